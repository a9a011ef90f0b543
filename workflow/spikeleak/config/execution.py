"""The config's `execution` section."""

from typing import Annotated

from pydantic import Field

from spikeleak.values import Count, Positive, Strict, nothing


class Execution(Strict):
    """How jobs run. Nothing here is part of an identity."""

    threads: Annotated[Count | None, nothing("auto")] = None
    jobs_per_gpu: Annotated[Count, Field(le=64)] = 1
    max_hours: Annotated[Positive, Field(le=24 * 365)] = 24.0  # that any job asks of a cluster
    max_memory_gb: Annotated[float, Field(ge=2, le=1e6)] = 128.0  # likewise; a cell that needs more is refused
    gpu_memory_gb: Annotated[Positive | None, nothing()] = None  # of one card; a cell that needs more is refused

    @property
    def max_minutes(self) -> int:
        return max(1, round(60 * self.max_hours))
