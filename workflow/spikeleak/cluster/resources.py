"""What a job asks of a cluster."""

import math
from collections.abc import Callable
from typing import Any

from spikeleak.config.execution import Execution
from spikeleak.graph.order import Order

_SPARE_MEMORY = 1.25  # estimates are rough, and a job that passes its request is killed


def resources(rule: str, order_of: Callable[[Any], Order], execution: Execution) -> dict[str, Any]:
    """A rule's resources, as functions of its wildcards. Each attempt doubles them, up to the config's maximum."""

    def megabytes(wildcards: Any, attempt: int) -> int:
        wanted = _SPARE_MEMORY * order_of(wildcards).cost.megabytes * 2 ** (attempt - 1)
        return round(min(wanted, 1000 * execution.max_memory_gb))

    def minutes(wildcards: Any, attempt: int) -> int:
        return min(math.ceil(order_of(wildcards).cost.minutes) * 2 ** (attempt - 1), execution.max_minutes)

    return {"mem_mb": megabytes, "runtime": minutes}
