"""AEDAT 2.0 and 3.1, as jAER and cAER write them."""

import re
import struct
from pathlib import Path

import numpy as np

from spikeleak.data.clocks import unwrapped
from spikeleak.data.events import Columns, check_inside, truncated
from spikeleak.errors import InputError

_CONVERT = "Save it as .npz of t, x, y, p."
# Header lines start with "#", but so can a binary event. A line with a zero byte is therefore not header.
_HEADER_2 = re.compile(rb"#!AER-DAT2[^\n]*\n(#[^\0\n]*\n)*")
_HEADER_3 = re.compile(rb"#!AER-DAT3.*?#!END-HEADER\r\n", re.DOTALL)
_POLARITY_EVENTS = 1


def _words(content: bytes, path: Path) -> tuple[np.ndarray, np.ndarray, bytes]:
    """An AEDAT 2.0 file's addresses, times and header."""
    header = _HEADER_2.match(content)
    if header is None:
        raise InputError(f"{path}: is not AEDAT 2.0, 3.1 or 4. {_CONVERT}")
    start = header.end()
    if header[0].endswith(b"\n#\n") and (len(content) - start) % 8 == 6:
        start -= 2  # that last "header line" is really the start of a DAVIS event in row 140
    if (len(content) - start) % 8:
        raise truncated(path)
    address, t = np.frombuffer(content, ">u4", offset=start).reshape(-1, 2).T.astype(np.int64)
    return address, t, header[0]


def _dvs128(address: np.ndarray, t: np.ndarray) -> Columns:
    """Decode a DVS128's events. That chip counts from the bottom right, and its polarity bit is 0 for brighter."""
    return Columns(t, 127 - (address >> 1 & 127), 127 - (address >> 8 & 127), 1 - (address & 1))


def read_cifar10_dvs(path: Path, _size: tuple[int, ...]) -> Columns:
    """Read a recording with x and y swapped, as SpikingJelly reads this data set."""
    t, x, y, p = _dvs128(*_words(path.read_bytes(), path)[:2])
    return Columns(t, y, x, p)


def _aedat2(content: bytes, size: tuple[int, ...], path: Path) -> Columns:
    address, t, header = _words(content, path)
    named = re.search(rb"# *AEChip: *(\S+)", header)
    chip = named[1].decode("latin-1").rpartition(".")[2] if named else ""
    if chip and not re.search(r"dvs128|tmpdiff128|davis|sbret", chip.lower()):
        raise InputError(f"{path}: is from a {chip}, and AEDAT 2.0 is read for the DVS128 and DAVIS. {_CONVERT}")
    sample = (address >> 31).astype(bool)  # not events, but a DAVIS's picture or motion readings
    address, t = address[~sample], unwrapped(t[~sample], 32)
    davis = "128" not in chip if chip else (address >> 16).any()
    if not davis:
        return _dvs128(address, t).where((address >> 15) == 0)  # higher bits mark external signals
    t, x, y, p = Columns(t, address >> 12 & 1023, address >> 22, address >> 11 & 1).where((address >> 10 & 1) == 0)
    check_inside(x, y, size, str(path))
    return Columns(t, size[1] - 1 - x, size[0] - 1 - y, p)  # a DAVIS also counts from the bottom right


def _polarity_packets(body: memoryview, path: Path) -> list[tuple[int, int, int]]:
    """Each packet's start in bytes, its number of events, and how often its clock has overflowed."""
    packets, cameras, at = [], set(), 0
    while at < len(body):
        if at + 28 > len(body):
            raise truncated(path)
        kind, camera, size, _, overflow, capacity, number, _ = struct.unpack_from("<HHIIIIII", body, at)
        if kind >> 15:
            raise InputError(f"{path}: is compressed, and only RAW AEDAT 3.1 is read. {_CONVERT}")
        start, at = at + 28, at + 28 + size * capacity
        if at > len(body) or number > capacity:
            raise truncated(path)
        if kind == _POLARITY_EVENTS:
            packets.append((start, number, overflow))
            cameras.add(camera)
    if len(cameras) > 1:
        raise InputError(f"{path}: holds the events of {len(cameras)} cameras. Save each in a file of its own.")
    return packets


def _aedat3(body: memoryview, path: Path) -> Columns:
    """Packets are decoded straight into narrow columns, since several long recordings are read at once."""
    packets, filled = _polarity_packets(body, path), 0
    most = sum(number for _, number, _ in packets)
    columns = Columns(*(np.empty(most, kind) for kind in (np.int64, np.int16, np.int16, np.uint8)))
    for start, number, overflow in packets:
        words = np.frombuffer(body, "<u4", 2 * number, start).reshape(-1, 2)
        address, t = words[(words[:, 0] & 1) == 1].T  # noise filters clear this bit, and leave the event in place
        decoded = t + np.int64(overflow << 31), address >> 17, address >> 2 & 0x7FFF, address >> 1 & 1
        for column, values in zip(columns, decoded, strict=True):
            column[filled : filled + len(t)] = values
        filled += len(t)
    return Columns(*(column[:filled] for column in columns))


def read_aedat(path: Path, size: tuple[int, ...]) -> Columns:
    content = path.read_bytes()
    if header := _HEADER_3.match(content):
        return _aedat3(memoryview(content)[header.end() :], path)
    return _aedat2(content, size, path)
