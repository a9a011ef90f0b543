"""Choosing a calibrated attack's statistic and parameters on references, never on the target."""

import itertools
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from spikeleak.attacks.catalogue import (
    OUTPUTS,
    ViewOptions,
)
from spikeleak.auditing.evidence import AttackScores, Evidence, Round

Formula = Callable[..., np.ndarray]  # (target, inside, outside, **parameters) to scores


def tuned(round_: Round, statistics: dict[str, np.ndarray], formula: Formula, **grid: Sequence[Any]) -> AttackScores:
    """Score with the statistic and parameters that do best on references standing in for the target."""
    choices = [dict(zip(grid, values, strict=True)) for values in itertools.product(*grid.values())]
    stand_ins, best = round_.stand_ins(), None
    for name, values in statistics.items():
        given = [(values[each.targets], *each.sides(values)) for each in stand_ins]
        for choice in choices:
            validation = np.concatenate([formula(*arguments, **choice) for arguments in given])
            strength = round_.strength(validation)
            if best is None or strength > best[0]:
                best = strength, name, choice, validation
    assert best is not None
    _, name, choice, validation = best
    scores = formula(statistics[name][round_.targets], *round_.sides(statistics[name]), **choice)
    return AttackScores(scores, validation, {"statistic": name, **choice})


def candidates(
    evidence: Evidence, options: ViewOptions, *names: str, temperature: float = 1.0
) -> dict[str, np.ndarray]:
    """Each statistic of the record itself and, against an augmented model, its mean with augmented views."""
    found = {name: evidence.standardised(name, OUTPUTS, temperature) for name in names}
    if evidence.query != OUTPUTS:
        for name in names:
            summed = found[name] + options.views * evidence.standardised(name, evidence.query, temperature)
            found[f"{name} with views"] = summed / (options.views + 1)
    return found
