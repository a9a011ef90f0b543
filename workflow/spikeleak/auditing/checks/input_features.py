"""Records of any size, reduced to a row of numbers each."""

from collections.abc import Callable

import numpy as np

MOST_FEATURES = 1024


def _averaged(x: np.ndarray) -> np.ndarray:
    """Average neighbours along the longest axis, until a record is small enough."""
    while x[0].size > MOST_FEATURES:
        axis = 1 + int(np.argmax(x.shape[1:]))
        starts = np.arange(0, x.shape[axis], 2)
        x = np.add.reduceat(x, starts, axis) / 2
    return x.reshape(len(x), -1)


def features(records: np.ndarray) -> np.ndarray:
    """From [B, ...] to [B, F]: a small copy of each record, and what that hides of its range and its grain."""
    x = records.astype(np.float32).reshape(len(records), *records.shape[1:] or (1,))
    flat = x.reshape(len(x), -1)
    columns = [flat.mean(1), flat.std(1), flat.min(1), flat.max(1), (flat == 0).mean(1), (flat % 1 == 0).mean(1)]
    for axis in (axis for axis in range(1, x.ndim) if x.shape[axis] > 1):
        columns.append(np.abs(np.diff(x, axis=axis)).reshape(len(x), -1).mean(1))
    return np.column_stack([_averaged(x), *columns]).astype(np.float32)


def features_in_chunks(read: Callable[[slice], np.ndarray], records: int, values_each: int) -> np.ndarray:
    """Of all records, with only a few of them in memory at a time."""
    at_once = max(1, 2**23 // max(1, values_each))
    return np.concatenate([features(read(slice(first, first + at_once))) for first in range(0, records, at_once)])
