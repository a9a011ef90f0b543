"""Prepared records, mapped from disk."""

from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from spikeleak.data.events import EVENT, frames
from spikeleak.data.files import FACTS, TABLE, VALUES
from spikeleak.data.kinds import Kind
from spikeleak.data.sources import Source
from spikeleak.storage import Metadata

_KEPT_BYTES = 64 * 2**20


class DataMetadata(Metadata):
    source: Source
    fingerprint: str  # names this version of the records in all that is made from them
    files: str | None = None  # a hash of the files that they were read from; absent in format 1
    kind: Kind
    shape: tuple[int, ...]
    dtype: str | None
    records: int
    classes: list[str]
    warnings: list[str]
    # What was taken from all the records together, so that one of them could change the others or the network's shape.
    # That voids a DP guarantee. None where it was not recorded.
    inferred: list[str] | None = None
    inferred_from_a_person: list[str] | None = None  # what a whole person could change besides


class Records:
    """A data set's N records, in the folder that `prepare` wrote."""

    def __init__(self, folder: Path) -> None:
        self.folder, self.facts = folder, DataMetadata.read(folder / FACTS)
        self.table = pd.read_parquet(folder / TABLE)
        self.kind, self.classes, self.fingerprint = self.facts.kind, self.facts.classes, self.facts.fingerprint
        self.ids: np.ndarray = self.table["record"].to_numpy()
        self.labels: np.ndarray = self.table["label"].to_numpy()
        self.subjects: np.ndarray | None = self.table["subject"].to_numpy() if "subject" in self.table else None
        self.shape = self.facts.shape[-len(self.kind.axes.removeprefix("T")) :]  # of one step's input
        self.sensor = self.shape[1:] if self.kind.spatial else self.shape  # as `frames` and EventDrop take it
        own = self.facts.source.own
        self.as_stored = not self.kind.spatial or (own is not None and own.scale == "none")  # never to be rescaled
        self._starts = np.concatenate([[0], self.table["size"].cumsum()])
        self._kept: dict[tuple[int, int, str], np.ndarray] = {}
        self._room = _KEPT_BYTES

    def __len__(self) -> int:
        return len(self.table)

    @cached_property
    def values(self) -> np.ndarray:
        """All events end to end, or one array with a row for each record."""
        if self.kind.binned:
            return np.asarray(np.memmap(self.folder / VALUES, EVENT, "r"))
        assert self.facts.dtype
        return np.asarray(np.memmap(self.folder / VALUES, self.facts.dtype, "r", shape=(len(self), *self.facts.shape)))

    def events(self, row: int) -> np.ndarray:
        return self.values[self._starts[row] : self._starts[row + 1]]

    def _frames(self, row: int, steps: int, framing: str) -> np.ndarray:
        """A record's counts. The first that are read are kept, so that small data sets are not counted every epoch."""
        key = row, steps, framing
        if key in self._kept:
            return self._kept[key]
        counts = frames(self.events(row), steps, self.sensor, framing)
        if self._room >= counts.size and counts.max() <= 255:
            self._kept[key] = counts.astype(np.uint8)
            self._room -= counts.size + 300  # with the entry's own objects
        return counts

    def read(self, rows: np.ndarray, steps: int, framing: str, counts_as: type = np.int32) -> np.ndarray:
        """[B, *shape] for still records, and [B, T, *shape] for sequences. Events are framed as they are read."""
        if self.kind.binned:
            return np.array([self._frames(int(row), steps, framing) for row in rows], counts_as)
        values = self.values[rows]
        if self.kind.still:
            return values
        return values.reshape(len(rows), steps, -1, *self.shape).sum(2, dtype=np.float32)
