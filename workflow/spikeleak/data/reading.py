"""What a loader hands over."""

from collections.abc import Callable, Iterable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np


class Record(NamedTuple):
    id: str
    label: str
    part: str  # train, test, or empty
    values: np.ndarray  # an image [C, H, W], frames [T, C, H, W], a vector [C], a series [T, C], or events
    subject: str = ""
    shape: tuple[int, ...] | None = None  # of one step, for events whose data set declares no size
    caveat: str = ""  # a warning, which is given once for all the records that have it
    inferred: str = ""  # what the other records decided about this one, and how to declare it instead
    settles: tuple[tuple[str, object], ...] = ()  # such choices, each with the answer for which this record speaks


# A loader yields reads: functions that each return a few records. Preparation runs them in threads, a few at a time.
# Between them it may yield warnings about the data set as a whole, as text.
Read = Callable[[], list[Record]]


def spike_train(name: str, label: str, part: str, spikes: np.ndarray, channels: int) -> Record:
    caveat = "" if len(spikes) else "have no spikes, and are kept as silent records"
    return Record(name, label, part, spikes, shape=(channels,), caveat=caveat)


def from_arrays(
    x: np.ndarray, y: Iterable[Any], part: str = "", more: Callable[[np.ndarray], dict[str, Any]] = lambda _: {}
) -> Iterator[Read]:
    """`more` gives a record's other fields from its values."""
    labels = [str(label) for label in y]

    def read(first: int) -> list[Record]:
        numbers = range(first, min(first + 1000, len(x)))
        return [Record(f"{part}/{i}" if part else str(i), labels[i], part, x[i], **more(x[i])) for i in numbers]

    return (partial(read, first) for first in range(0, len(x), 1000))
