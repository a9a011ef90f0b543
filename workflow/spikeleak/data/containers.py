"""Files of named arrays: NumPy's .npz, HDF5, PyTorch's .pt and MATLAB's .mat."""

import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np

from spikeleak.data import torch_files
from spikeleak.data.file_types import HDF5, MATLAB, TORCH, is_of
from spikeleak.errors import InputError
from spikeleak.hooks import resolve

CONTINUOUS = (
    "The workflow trains classifiers, so put a continuous target into classes, or audit your own model's predictions "
    'with spikeleak.audit(..., kind="values").'
)
MULTI_LABEL = "Multi-label targets are not supported: give each record one class."


def is_hdf5(path: Path) -> bool:
    return is_of(path, HDF5)


@contextmanager
def hdf5(path: Path) -> Iterator[Any]:
    import h5py  # slow to import, and most runs need none

    try:
        with h5py.File(path, "r", locking=False) as file:  # clusters' file systems often have no locks
            yield file
    except OSError as error:
        raise InputError(f"{path}: is truncated or not an HDF5 file ({error}). Get or save it again.") from None


@contextmanager
def _zipped(path: Path) -> Iterator[zipfile.ZipFile]:
    try:
        with zipfile.ZipFile(path) as archive:
            yield archive
    except (zipfile.BadZipFile, ValueError) as error:
        raise InputError(f"{path}: not a readable .npz ({error}). Save it with np.savez(file, x=x, y=y).") from None


def _shapes(path: Path) -> dict[str, tuple[int, ...]]:
    return torch_files.shapes(path) if is_of(path, TORCH) else resolve("data.matlab_files:shapes")(path)


def names(path: Path) -> list[str]:
    if is_of(path, TORCH + MATLAB):
        return list(_shapes(path))
    if is_hdf5(path):
        found: list[str] = []
        with hdf5(path) as file:
            file.visit(found.append)
            return [name for name in found if hasattr(file[name], "shape")]
    with _zipped(path) as archive:
        return [name.removesuffix(".npy") for name in archive.namelist()]


def x_and_y(path: Path) -> tuple[str, str]:
    """The names of the records and the labels, either of which may be a capital."""
    found = names(path)
    x, y = (name.upper() if name not in found and name.upper() in found else name for name in "xy")
    return x, y


def shape(path: Path, name: str) -> tuple[int, ...]:
    """The shape of a named array, found without reading its values."""
    if is_of(path, TORCH + MATLAB):
        return _shapes(path)[name]
    if is_hdf5(path):
        with hdf5(path) as file:
            return tuple(file[name].shape)
    with _zipped(path) as archive, archive.open(f"{name}.npy") as file:
        first = np.lib.format.read_magic(file) == (1, 0)
        return (np.lib.format.read_array_header_1_0 if first else np.lib.format.read_array_header_2_0)(file)[0]


def read(path: Path, name: str) -> np.ndarray:
    if is_of(path, TORCH + MATLAB):  # their libraries are slow to import
        return resolve("data.torch_values:read" if is_of(path, TORCH) else "data.matlab_files:read")(path, name)
    if is_hdf5(path):
        with hdf5(path) as file:
            return np.asarray(file[name][()])
    try:
        with np.load(path) as file:
            return file[name]
    except ValueError as error:
        raise InputError(
            f"{path}: {name} cannot be read ({error}). Save plain arrays; text as {name}.astype(str)."
        ) from None
    except (zipfile.BadZipFile, zlib.error, EOFError) as error:
        raise InputError(f"{path}: is damaged ({error}). Save it again.") from None


def as_text(values: np.ndarray, what: str) -> list[str]:
    """One name for each record, from integers, whole floats, strings or bytes. Errors call the array `what`."""
    values = values[:, 0] if values.ndim == 2 and values.shape[1] == 1 else values
    if values.ndim != 1:
        raise InputError(f"{what} has shape {values.shape}. Give one value a record; for one-hot rows, use argmax(1).")
    if values.dtype.kind == "f":
        whole = np.isfinite(values) & (values == np.round(values))
        if not whole.all():
            raise InputError(
                f"{what} holds NaN or fractions, first in row {whole.argmin()}. Give every record an integer or a name."
            )
        values = values.astype(np.int64)
    try:
        return [value.decode() if isinstance(value, bytes) else str(value) for value in values.tolist()]
    except UnicodeDecodeError as error:
        raise InputError(f"{what} holds {error.object!r}, which is not UTF-8 text. Save it as strings.") from None


def _require_classes(values: np.ndarray, what: str) -> None:
    """Refuse the targets of other tasks than classification."""
    if values.dtype.kind not in "buif" or values.ndim not in (1, 2):
        return
    rows = values[:, None] if values.ndim == 1 else values
    if (missing := ~np.isfinite(rows).all(1)).any():
        raise InputError(
            f"{what} holds NaN or infinity in {missing.sum():,} rows, first in row {missing.argmax()}. "
            "Give those records a class, or remove them."
        )
    if rows.shape[1] == 1 and (fraction := rows[:, 0] % 1 != 0).any():
        raise InputError(f"{what} holds fractions, such as {rows[fraction.argmax(), 0]:g}. {CONTINUOUS}")
    if rows.shape[1] > 1 and len(rows) > 1 and np.isin(rows, (0, 1)).all() and (several := rows.sum(1) > 1).any():
        raise InputError(f"{what} marks several classes in row {several.argmax()}. {MULTI_LABEL}")


def labels(path: Path, name: str, records: int, of_classes: bool = True) -> list[str]:
    """A class for each record, or another name such as its subject."""
    values = read(path, name)
    if of_classes:
        _require_classes(values, f"{path}: {name}")
    found = as_text(values, f"{path}: {name}")
    if len(found) != records:
        raise InputError(f"{path}: has {records} records and {name} has {len(found)} values. Give one a record.")
    return found
