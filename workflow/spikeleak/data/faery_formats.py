"""The recordings that faery decodes: AEDAT 4, and Prophesee's .raw and .dat."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from spikeleak.data.events import Columns, truncated
from spikeleak.errors import InputError

_ANY_SENSOR = (16384, 16384)  # for headers that give no size; events are checked against `size` later
_WORD_BYTES = {"evt2": 4, "evt2.1": 8, "evt3": 2, "dat1": 8, "dat2": 8}
_TEXT_HEADER = re.compile(rb"(%[\t\r -~]*\n)*?% end\r?\n|(% [^\0-\x08\n]*\n)*")


@contextmanager
def _decoding(path: Path, what: str) -> Iterator[Any]:
    try:
        import faery  # only these formats need it, and it is installed only where it has a wheel
    except ImportError:
        raise InputError(
            f"{path}: is {what}, which needs the package faery. Install Rust (https://rustup.rs) and then "
            "`pip install 'faery>=0.7,<0.8'`, or save the recordings as .npz of t, x, y, p."
        ) from None

    try:
        yield faery
    except BaseException as error:
        # Rust's panics are not Exceptions, and their class cannot be imported.
        if not isinstance(error, RuntimeError) and type(error).__name__ != "PanicException":
            raise
        raise InputError(f"{path}: is truncated or not {what} ({error}). Replace or remove it.") from None


def _columns(packets: list[np.ndarray], polarity: str = "on") -> Columns:
    if not packets:
        return Columns(*np.empty((4, 0), np.int64))
    events = np.concatenate(packets)
    return Columns(events["t"].astype(np.int64), events["x"], events["y"], events[polarity].astype(np.uint8))


def _check_whole(path: Path, version: str, preamble: int = 0) -> None:
    """Refuse a file that ends in the middle of an event, which faery would accept without a word."""
    with path.open("rb") as file:
        header = _TEXT_HEADER.match(file.read(100_000))
    if header and (path.stat().st_size - header.end() - preamble) % _WORD_BYTES[version]:
        raise truncated(path)


def read_aedat4(path: Path) -> Columns:
    with _decoding(path, "AEDAT 4") as faery, faery.aedat.Decoder(path) as decoder:
        cameras = sum(track.data_type == "events" for track in decoder.tracks())
        if cameras > 1:
            raise InputError(f"{path}: holds {cameras} streams of events. Save each in a file of its own.")
        return _columns([packet for track, packet in decoder if track.data_type == "events"])


def read_raw(path: Path) -> Columns:
    with _decoding(path, "a Prophesee recording") as faery, faery.evt.Decoder(path, _ANY_SENSOR, None) as decoder:
        _check_whole(path, decoder.version)
        return _columns([packet["events"] for packet in decoder if "events" in packet])


def read_dat(path: Path) -> Columns:
    with _decoding(path, "a Prophesee recording") as faery, faery.dat.Decoder(path, _ANY_SENSOR, None) as decoder:
        if decoder.event_type == "trigger":
            raise InputError(f"{path}: holds trigger signals, not a camera's events. Remove it.")
        _check_whole(path, decoder.version, preamble=2)  # two bytes give the events' type and size
        return _columns(list(decoder), "payload")
