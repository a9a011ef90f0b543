"""Readers for cameras' recordings. All give x from the left, y from the top, and polarity 1 for brighter."""

from pathlib import Path

import numpy as np

from spikeleak.data.aedat import read_aedat
from spikeleak.data.clocks import unwrapped
from spikeleak.data.events import Columns, truncated
from spikeleak.data.faery_formats import read_aedat4, read_dat, read_raw
from spikeleak.data.listing import ARRAY_SUFFIXES
from spikeleak.data.record_files import read_events

_ATIS_ROWS = 240  # of the sensor; an "event" in row 240 marks an overflow of the clock


def read_atis(path: Path, size: tuple[int, ...] = (_ATIS_ROWS, 304)) -> Columns:
    """Five bytes an event: x, y, then one bit of polarity and 23 of time."""
    raw = np.fromfile(path, np.uint8)
    if len(raw) % 5:
        raise truncated(path)
    x, y, high, middle, low = raw.reshape(-1, 5).T.astype(np.int32)
    events = Columns((high & 127) << 16 | middle << 8 | low, x, y, high >> 7)
    if size[0] <= _ATIS_ROWS and (marker := y == _ATIS_ROWS).any():
        events = events._replace(t=events.t + (np.cumsum(marker) << 13)).where(~marker)
    return events._replace(t=unwrapped(events.t, 23))


def read_recording(path: Path, size: tuple[int, ...]) -> Columns:
    """`size` is the sensor's height and width."""
    suffix = path.suffix.lower()
    if suffix in ARRAY_SUFFIXES:
        return read_events(path)
    with path.open("rb") as file:
        if suffix == ".aedat4" or file.read(10) == b"#!AER-DAT4":
            return read_aedat4(path)
    if suffix in (".raw", ".dat"):
        return read_raw(path) if suffix == ".raw" else read_dat(path)
    return read_atis(path, size) if suffix == ".bin" else read_aedat(path, size)
