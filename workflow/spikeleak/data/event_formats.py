"""Readers for recordings. They agree with SpikingJelly's, and also notice a truncated file."""

import re
import struct
import zipfile
import zlib
from pathlib import Path

import numpy as np

from spikeleak.data.events import Columns
from spikeleak.errors import InputError


def _truncated(path: Path) -> InputError:
    return InputError(f"{path}: is truncated: it ends in the middle of an event. Copy or download it again.")


def read_atis(path: Path) -> Columns:
    """Five bytes an event: x, y, then one bit of polarity and 23 of time."""
    raw = np.fromfile(path, np.uint8)
    if len(raw) % 5:
        raise _truncated(path)
    x, y, high, middle, low = raw.reshape(-1, 5).T.astype(np.int32)
    return Columns((high & 127) << 16 | middle << 8 | low, x, y, high >> 7)


def _aedat2(body: memoryview, path: Path) -> Columns:
    if len(body) % 8:
        raise _truncated(path)
    address, t = np.frombuffer(body, ">u4").reshape(-1, 2).T.astype(np.int64)
    if (address >> 16).any():
        raise InputError(f"{path}: AEDAT 2.0 is read for the DVS128 only. Save other sensors as .npz of t, x, y, p.")
    # The axes are swapped and mirrored and polarity is inverted, as SpikingJelly reads CIFAR10-DVS.
    return Columns(t, 127 - (address >> 8 & 127), 127 - (address >> 1 & 127), 1 - (address & 1))


def _aedat3(body: memoryview, path: Path) -> Columns:
    packets, at = [np.empty((0, 2), np.int64)], 0
    while at < len(body):
        if at + 28 > len(body):
            raise _truncated(path)
        kind, _, size, _, overflow, capacity, number, _ = struct.unpack_from("<HHIIIIII", body, at)
        start, at = at + 28, at + 28 + size * capacity
        if at > len(body):
            raise _truncated(path)
        if kind == 1:  # polarity events
            packets.append(np.frombuffer(body, "<u4", 2 * number, start).reshape(-1, 2) + np.array([0, overflow << 31]))
    address, t = np.concatenate(packets).T
    return Columns(t, address >> 17 & 0x7FFF, address >> 2 & 0x7FFF, address >> 1 & 1)


def read_aedat(path: Path) -> Columns:
    content = path.read_bytes()
    if header := re.match(rb"#!AER-DAT3.*?#!END-HEADER\r\n", content, re.DOTALL):
        return _aedat3(memoryview(content)[header.end() :], path)
    if header := re.match(rb"#!AER-DAT2[^\n]*\n(#[^\n]*\n)*", content):
        return _aedat2(memoryview(content)[header.end() :], path)
    raise InputError(f"{path}: is not AEDAT 2.0 or 3.1. Save it as .npz of t, x, y, p.")


def read_numpy(path: Path) -> Columns:
    """Named arrays or fields t, x, y, p, or a plain array with those four columns in that order."""
    try:
        stored = np.load(path)
        if not isinstance(stored, np.ndarray) and len(stored.files) == 1:
            stored = stored[stored.files[0]]
        names = stored.dtype.names if isinstance(stored, np.ndarray) else stored.files
        if names is None and stored.ndim == 2 and stored.shape[1] == 4:
            columns = list(stored.T)
            if (np.diff(columns[0].astype(np.float64)) < 0).any():
                raise InputError(f"{path}: its first column goes down, so it is not time. Use the order t, x, y, p.")
        elif names and set(Columns._fields) <= set(names):
            columns = [np.ravel(stored[name]) for name in Columns._fields]
        else:
            raise InputError(f"{path}: expected t, x, y and p, and found {names or stored.shape}.")
    except (ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise InputError(f"{path}: is truncated or not a NumPy file ({error}).") from None
    if len({len(column) for column in columns}) > 1 or not all(np.isfinite(column).all() for column in columns):
        raise InputError(f"{path}: t, x, y and p must be equally long and free of NaN.")
    if not np.isin(columns[3], (-1, 0, 1)).all():
        raise InputError(f"{path}: polarity p must be 0 and 1, or -1 and 1. Is the order t, x, y, p?")
    order = np.argsort(columns[0], kind="stable")
    return Columns(*(column[order] for column in columns))


READERS = {".bin": read_atis, ".aedat": read_aedat, ".npy": read_numpy, ".npz": read_numpy}
