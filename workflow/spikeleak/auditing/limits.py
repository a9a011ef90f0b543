"""The limits of a gate, as a config or a caller writes them."""

import math
from collections.abc import Mapping
from typing import Any

from spikeleak.errors import InputError, unknown

EPSILON = "epsilon"
CHANCE = {"balanced_accuracy": 0.5, "auc": 0.5} | {f"tpr_at_{fpr}": fpr for fpr in (0.1, 0.01, 0.001)}
Limits = dict[str, float]


def read_limits(given: Any, where: str) -> Limits:
    if not isinstance(given, Mapping) or not given:
        raise InputError(f"{where}: expected upper limits, such as {{auc: 0.55, tpr_at_0.01: 0.03, epsilon: 8}}.")
    limits = {}
    for key, value in given.items():
        name = str(key).strip().lower()
        if name not in (*CHANCE, EPSILON):
            raise InputError(f"{where}: {unknown('metric', key, [*CHANCE, EPSILON])}")
        low, high = (0, math.inf) if name == EPSILON else (CHANCE[name], 1)
        try:
            limits[name] = math.nan if isinstance(value, bool) else float(value)
        except (TypeError, ValueError):
            limits[name] = math.nan
        if not low < limits[name] < high:
            wanted = "a positive number" if name == EPSILON else f"a share between {low:g}, which is chance, and 1"
            raise InputError(f"{where}.{name}: must be {wanted}, not {value}.")
    return limits
