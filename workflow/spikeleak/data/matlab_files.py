"""MATLAB's .mat files, with arrays in the shape that MATLAB shows. Version 7.3 is HDF5, and SciPy reads the rest."""

import warnings
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from scipy import io, sparse

from spikeleak.errors import InputError

_PLAIN = (
    "Save numbers, characters or cell arrays of them: convert a string or categorical with cellstr(y), a table with "
    "table2array(t), and a struct with save(file, '-struct', 's')."
)
_NUMBERS = ("double", "single", "int", "uint", "logical")


@contextmanager
def _opened(path: Path) -> Iterator[h5py.File | None]:
    """The HDF5 file of version 7.3, or None for an older one."""
    try:
        if io.matlab.matfile_version(str(path))[0] == 2:
            with h5py.File(path, "r", locking=False) as file:
                yield file
        else:
            with warnings.catch_warnings(action="error", category=np.exceptions.ComplexWarning):
                yield None
    except np.exceptions.ComplexWarning:  # SciPy would drop the imaginary parts
        raise InputError(f"{path}: holds complex numbers. Save their two parts as channels.") from None
    except TypeError as error:  # how SciPy fails on an object
        raise InputError(f"{path}: is damaged, or holds MATLAB objects ({error}). {_PLAIN}") from None
    except (OSError, ValueError, IndexError, zlib.error, io.matlab.MatReadError) as error:
        raise InputError(f"{path}: is truncated or not a MATLAB file ({error}). Save it with save(file).") from None


def _class(item: Any) -> str:
    return np.bytes_(item.attrs.get("MATLAB_class", "")).decode()


def _shape_73(item: Any) -> tuple[int, ...]:
    if "MATLAB_sparse" in item.attrs:
        return int(item.attrs["MATLAB_sparse"]), len(item["jc"]) - 1
    shape = (0, 0) if "MATLAB_empty" in item.attrs else getattr(item, "shape", (1, 1))[::-1]
    return shape[:-1] if _class(item) == "char" else shape


def _values_73(item: Any) -> Any:
    """What SciPy gives for the same variable in an older file."""
    if "MATLAB_sparse" in item.attrs:
        return sparse.csc_array((item.get("data", []), item.get("ir", []), item["jc"]), _shape_73(item))
    if "MATLAB_empty" in item.attrs:
        return np.empty((0, 0))
    if not _class(item).startswith((*_NUMBERS, "char", "cell")):
        raise InputError(f"{item.file.filename}: holds a MATLAB {_class(item) or 'object'}. {_PLAIN}")
    values = item[()].T  # MATLAB stores columns first
    if _class(item) == "char":
        return np.array([row.astype("<u2").tobytes().decode("utf-16-le") for row in values])
    if _class(item) == "cell":
        return np.frompyfunc(lambda reference: _values_73(item.file[reference]), 1, 1)(values)
    return values.astype(bool) if _class(item) == "logical" else values


def _without_row_axis(shape: tuple[int, ...]) -> tuple[int, ...]:
    """MATLAB has no array with one axis, and writes a list as one row."""
    return shape[1:] if len(shape) == 2 and shape[0] == 1 else shape


def shapes(path: Path) -> dict[str, tuple[int, ...]]:
    with _opened(path) as file:
        if file is None:
            found = {name: shape for name, shape, _ in io.whosmat(str(path))}
        else:
            found = {name: _shape_73(item) for name, item in file.items() if not name.startswith("#")}
    return {name: _without_row_axis(shape) for name, shape in found.items()}


def read(path: Path, name: str) -> np.ndarray:
    with _opened(path) as file:
        # Without mat_dtype, doubles come in the smallest type that holds them all, which one record could change.
        values = _values_73(file[name]) if file else io.loadmat(str(path), variable_names=[name], mat_dtype=True)[name]
    values = values.toarray() if sparse.issparse(values) else values
    if values.dtype.names:
        raise InputError(f"{path}: {name} holds a struct or complex numbers. {_PLAIN}")
    if values.dtype == object:
        if odd := [row for row, cell in enumerate(values.flat) if np.size(cell) != 1]:
            raise InputError(
                f"{path}: {name}{{{odd[0] + 1}}} holds {np.size(values.flat[odd[0]])} values, and a cell must hold one "
                "number or name. Join records into one array with cat, and give each record one label."
            )
        values = np.array([np.ravel(cell)[0] for cell in values.flat]).reshape(values.shape)
    if values.dtype.kind == "U":
        values = np.char.rstrip(values)  # the rows of a character matrix are padded
    return values.reshape(_without_row_axis(values.shape))
