"""Windows that were cut from one recording, and share samples at different positions."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.spatial import KDTree

from spikeleak.seeds import generator

SAMPLE = 500  # records in which the start of any other is looked for
_LONGEST, _CHANNELS = 32, 16  # of a stretch that is compared
_LEAST_CHANGES = 12  # in a stretch. Flatter ones are equal by chance.
_TOLERANCE = 1e-4


def _sums(values: np.ndarray, length: int) -> np.ndarray:
    """Of each stretch along the second axis."""
    total = np.concatenate([np.zeros_like(values[:, :1]), values.cumsum(1)], 1)
    return total[:, length:] - total[:, :-length]


def _signatures(x: np.ndarray, length: int) -> np.ndarray:
    """Three numbers for each stretch of x [B, T, ...]. They are the same however a window's channels were rescaled."""
    rng, x = generator(0, "overlaps"), x.reshape(*x.shape[:2], -1).astype(np.float64)
    if x.shape[2] > _CHANNELS:
        x = x @ rng.standard_normal((x.shape[2], _CHANNELS))
    steps = np.diff(x, axis=1)
    sizes, changes = np.sqrt(_sums(steps**2, length - 1)), _sums(steps != 0, length - 1)
    sizes[changes == 0] = np.inf
    stretches = sliding_window_view(steps, length - 1, 1) / (sizes[..., None] + 1e-300)
    signatures = stretches.reshape(*stretches.shape[:2], -1) @ rng.standard_normal((x.shape[2] * (length - 1), 3))
    telling = (changes.sum(2) >= _LEAST_CHANGES) & (changes.max(2) >= 3)
    return np.where(telling[..., None], signatures, np.nan)


def overlapping(x: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Pairs [n, 2] of positions in `rows`, the first from a sample of x [N, T, ...], the second starting inside it."""
    length, at_once = min(x.shape[1] // 2, _LONGEST), max(1, 2**21 // x[0].size)
    if length < 4:
        return np.empty((0, 2), int)
    chunks = np.array_split(rows, len(rows) // at_once + 1)
    starts = np.concatenate([_signatures(x[some, :length], length)[:, 0] for some in chunks if len(some)])
    known = np.flatnonzero(np.isfinite(starts).all(1))
    tree, pairs = KDTree(starts[known]), []
    for position in generator(0, "overlaps", "sample").permutation(len(rows))[:SAMPLE]:
        later = _signatures(x[rows[position]][None], length)[0, 1:]
        distances, nearest = tree.query(later[np.isfinite(later).all(1)], distance_upper_bound=_TOLERANCE)
        pairs += [(position, other) for other in known[nearest[np.isfinite(distances)]] if other != position]
    return np.array(pairs, int).reshape(-1, 2)
