"""What each artifact records about itself. Whether it is current is decided from this alone."""

from pathlib import Path
from typing import Any, Self

from spikeleak.auditing.results import CellMetrics
from spikeleak.config.cell import Cell
from spikeleak.config.paths import Layout
from spikeleak.names import md5
from spikeleak.networks.guarantee import Guarantee
from spikeleak.storage import Damaged, Metadata

# Raise it when attacks, checks or intervals change. Cells are then scored again, and keep their names and models.
SCORING = 5
WITHHELD = "withheld"  # in place of the fingerprint, in the folder of a DP model
POSITIONS = "positions"  # among the answers to a query that asks about only some records


class Origin(Metadata):
    """What an artifact was made from, beyond the settings in its name."""

    fingerprint: str  # of the records
    code: dict[str, str] | None = (
        None  # of each hook with its imports, and of the files that they read; absent in format 1
    )
    models: dict[str, str] = {}  # the checksums of the weights that it follows from  # noqa: RUF012
    checksum: str | None = None  # a model's own
    folder: str | None = None  # the hash of a downloaded challenge

    @classmethod
    def read(cls, path: Path) -> Self:
        """A DP model's facts are completed from its private folder, where that is at hand."""
        made = super().read(path)
        if made.fingerprint != WITHHELD:
            return made
        folder = path.absolute().parent
        private = Layout(folder.parent.parent).private(folder.name) / path.name
        whole = super().read(private) if private.exists() else made
        return whole if whole.checksum == made.checksum else made


class NetworkMetadata(Origin):
    cell: Cell
    device: str = "cpu"
    shape: tuple[int, ...]
    classes: int
    still: bool = True  # the records have no time axis
    diverged: bool = False
    settings: dict[str, Any] = {}  # for the tables, where the network is not as the cell says  # noqa: RUF012


class ModelMetadata(NetworkMetadata):
    privacy: Guarantee | None = None
    source: str | None = None  # the model that it was converted from
    files_watched: bool = False  # `code` has the files that the user's code read


class AnswerMetadata(NetworkMetadata):
    counts: int = 0  # spikes behind a rate of 1; 0 where outputs are logits
    records: str | None = None  # the checksum of the records that were asked about


class ScoreMetadata(Origin):
    scoring: int = 1
    submission: str | None = None  # which challenge it answers
    asked: list[str] = []  # noqa: RUF012


class CellMetadata(ScoreMetadata, CellMetrics):
    cell: Cell
    settings: dict[str, Any] = {}  # noqa: RUF012
    schedule: dict[str, int | float] = {}  # what training worked out for the settings left open  # noqa: RUF012
    beside: dict[str, str] = {}  # checksums of the tables in the cell's folder  # noqa: RUF012

    def write(self, path: Path) -> None:
        tables = filter(Path.exists, map(path.with_name, ("scores.parquet", "records.parquet")))
        Metadata.write(self.model_copy(update={"beside": {table.name: md5(table) for table in tables}}), path)


class EpochMetadata(ScoreMetadata):
    rows: list[dict[str, Any]]


def require_whole(weights: Path) -> Path:
    """The weights, if they are as their model's facts describe them. The user's own files have no such facts."""
    facts = weights.with_name("artifact.json")
    try:
        checksum = Origin.read(facts).checksum if weights.name == "weights.safetensors" else None
    except (FileNotFoundError, Damaged):
        return weights
    if checksum and weights.exists() and checksum != md5(weights):
        raise Damaged(f"{weights}: damaged, or changed since it was trained. Restore it, or delete it and run again.")
    return weights


class Gathered(Metadata):
    key: str
    files: list[str]  # under the results folder
