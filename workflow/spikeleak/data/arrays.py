"""Data sets that come as one array of records and one of labels."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from spikeleak.data import containers, layouts
from spikeleak.data.datasets import Dataset
from spikeleak.data.kinds import Kind
from spikeleak.data.reading import Read, from_arrays
from spikeleak.errors import InputError

_LARGE = 100  # inputs of this size keep neurons with a threshold of 1 firing at every step
_SCALE = "its scale was chosen from the range of all records (divide them by a fixed number, and declare `scale: none`)"


def _pixels(x: np.ndarray) -> tuple[np.ndarray, bool]:
    """Images [N, C, H, W] as bytes, which are later divided by 255, or as floats, which are used as they are.

    The flag says that their number type fixes this scale: integers are bytes, other types are already scaled, and
    the choice does not rest on a single record.
    """
    lows, highs, integers = x.min((1, 2, 3)), x.max((1, 2, 3)), x.dtype.kind in "iu"
    low, high = lows.min(), highs.max()
    if low < 0 or high < 2:  # already scaled; resizing can take values a little above 1
        return x.astype(np.float32), not integers and bool(high < 2 or (lows < 0).sum() > 1)
    if high <= 255 and (integers or (x == np.round(x)).all()):
        return x.astype(np.uint8), integers and bool((highs >= 2).sum() > 1)
    return (x / max(255.0, float(high))).astype(np.float32), False


def _stored(x: np.ndarray, data: Dataset) -> np.ndarray:
    """The records' own values, in the smallest number type that later stages can use."""
    if data.kind is Kind.vectors or x.dtype.kind == "f":
        return x.astype(np.float32)
    smallest = np.result_type(*map(np.min_scalar_type, (x.min(), x.max())))
    return x.astype(np.float32 if data.kind is Kind.images and smallest != np.uint8 else smallest)


def arrays(path: Path, data: Dataset) -> Iterator[Read | str]:
    assert data.kind
    stored = containers.read(path, "x")
    x = layouts.arranged(stored, data.layout, f"N{data.kind.axes}")
    y = containers.labels(path, "y", len(x))
    if x.dtype.kind not in "buif":
        raise InputError(f"{path}: x holds {x.dtype}, not numbers.")
    broken = ~np.isfinite(x).reshape(len(x), -1).all(1)
    if broken.any():
        first = f"x[{broken.argmax()}]" if data.layout.startswith("N") else f"record {broken.argmax()} of x"
        raise InputError(f"{path}: {first} holds NaN or infinity ({broken.sum()} records do). Fill them in.")
    if data.guessed and (doubt := layouts.doubt(stored, data.layout)):
        yield f"{path}: x {doubt}"
    if data.kind.signal and not data.as_stored and (largest := max(float(x.max()), -float(x.min()))) > _LARGE:
        yield (
            f"{path}: x reaches {largest:g}, and time series are used as they are. Networks learn best from values "
            "near 1: convert its unit, or set `scale: none` to accept it."
        )
    values, fixed = _pixels(x) if data.kind is Kind.images and not data.as_stored else (_stored(x, data), True)
    yield from from_arrays(values, y, inferred="" if fixed else _SCALE)


def purchase100(root: Path, _: Dataset) -> Iterator[Read]:
    path = root / "dataset_purchase"
    try:
        table = pd.read_csv(path, header=None, dtype=np.uint8).to_numpy()
    except ValueError as error:
        raise InputError(f"{path}: expected rows of a class and 600 features ({error}).") from None
    return from_arrays(table[:, 1:], table[:, 0] - 1)
