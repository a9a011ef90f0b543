"""What one run tells its jobs. A cluster's node reads only this, so editing the config disturbs no job."""

from pathlib import Path
from typing import Self

from pydantic import BaseModel

from spikeleak.config.execution import Execution
from spikeleak.graph.task import Work
from spikeleak.storage import write_text


class _Stored(BaseModel):
    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.model_validate_json(path.read_bytes())

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json())


class Run(_Stored):
    folder: Path  # of this run alone, with its orders and receipts
    results: Path
    data: Path
    origin: str  # the config file, for messages
    execution: Execution
    challenge: str | None
    release: bool

    def order(self, job: str) -> Path:
        return self.folder / f"orders/{job}.json"


class Step(BaseModel):
    log: Path
    arguments: list[str]  # of the method of `Job` that is named after the rule


class Order(_Stored):
    """What a job has left to do."""

    rule: str
    steps: list[Step]
    logs: list[Path] = []  # of every task that it stands for
    reads: list[Path] = []  # the files that earlier jobs of this run write for it
    cost: Work = Work()
    needs_torch: bool = False
