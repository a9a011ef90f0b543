"""Data sets that come as one array of records and one of labels, or as a table."""

import logging
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import pandas as pd

from spikeleak.data import containers, layouts, table_columns, table_files
from spikeleak.data.datasets import Dataset
from spikeleak.data.kinds import Kind
from spikeleak.data.reading import Read, from_arrays
from spikeleak.errors import InputError

log = logging.getLogger(__name__)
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


def _records(path: Path, stored: np.ndarray, y: list[str], data: Dataset) -> Iterator[Read | str]:
    assert data.kind
    x = layouts.arranged(stored, data.layout, f"N{data.kind.axes}")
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
    if data.kind is not Kind.images or data.as_stored:
        yield from from_arrays(_stored(x, data), y)
        return
    values, fixed = _pixels(x)

    def scale(image: np.ndarray) -> dict[str, object]:
        decides = image.max() >= 2 if image.dtype == np.uint8 else image.min() < 0
        return {"inferred": "" if fixed else _SCALE, "settles": ((_SCALE, True),) if decides else ()}

    yield from from_arrays(values, y, more=scale)


def arrays(path: Path, data: Dataset) -> Iterator[Read | str]:
    x, y = containers.x_and_y(path)
    stored = containers.read(path, x)
    return _records(path, stored, containers.labels(path, y, stored.shape[data.layout.index("N")]), data)


def table(path: Path, data: Dataset) -> Iterator[Read | str]:
    file = table_files.open_table(path)
    columns, cells = table_columns.columns_of(file, data.subject_column), table_files.cells(file)
    x = table_files.numbers(file, cells[columns.features])
    y = table_files.texts(file, cells[columns.label])
    if unused := [file.names[at] or f"column {at + 1}" for at in columns.unused if (cells[at] != "").any()]:
        yield (
            f"{path}: these columns are not used, since they are an index or named like an id, a person, a split or "
            f"a label: {', '.join(unused)}. Rename any that is a feature. In member lists and tables of subjects, a "
            "record's id is its row number from 0, whatever these columns hold."
        )
    names = [file.names[at] for at in columns.features]
    log.info("%d features: %s", len(names), ", ".join(names if len(names) < 30 else [*names[:20], "...", *names[-5:]]))
    yield from table_columns.hidden_ids(file, columns.features, x)
    yield from _records(path, x, y, data)


def purchase100(root: Path, _: Dataset) -> Iterator[Read]:
    path, expected = root / "dataset_purchase", "rows of a class from 1 to 100 and 600 features that are 0 or 1"
    try:
        rows = pd.read_csv(path, header=None, dtype=np.int16).to_numpy()
    except ValueError as error:
        raise InputError(f"{path}: expected {expected} ({error}).") from None
    x, y = rows[:, 1:], rows[:, 0]
    if x.shape[1] != 600 or x.min() < 0 or x.max() > 1 or y.min() < 1 or y.max() > 100:
        raise InputError(
            f"{path}: expected {expected}, and found classes from {y.min()} to {y.max()} and {x.shape[1]} features "
            f"from {x.min(initial=1)} to {x.max(initial=0)}. Get the publisher's file, or give this one a header with "
            "`label` and declare it as a .csv under `datasets`."
        )
    return from_arrays(x.astype(np.uint8), y - 1)
