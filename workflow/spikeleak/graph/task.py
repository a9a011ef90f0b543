"""One job: what it reads and writes, what it is told, and what it costs."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from spikeleak.config.cell import Cell


@dataclass(frozen=True)
class Work:
    """What a first attempt asks of a cluster, and what the estimates add up."""

    megabytes: float = 4000
    minutes: float = 60
    threads: int = 1
    trained: float = 0  # records through a training step
    queried: float = 0  # records through a forward pass
    disk: float = 0  # bytes


@dataclass(eq=False)
class Task:
    rule: str
    wildcards: dict[str, str]
    inputs: list[Path]
    outputs: list[Path]
    log: Path
    arguments: Sequence[str]  # of the method of `Job` that is named after the rule
    cost: Work = field(default_factory=Work)
    # A gate makes nothing that results follow from. It runs whenever a job that waits for it does.
    gate: bool = False
    bundle: str = ""  # tasks of one rule that share this key run as one job
    # What its outputs must record, to be current:
    facts: Sequence[Path] = ()  # the outputs that do the recording
    cell: Cell | None = None  # whose data and code
    hooks: Sequence[str] = ()  # the user's code, beyond the cell's
    attacks: Sequence[str] = ()
    tracked: bool = False
    needs_torch: bool = False  # for a rule that usually does not
