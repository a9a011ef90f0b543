"""EventDrop: a recording loses a window of time, a box of the sensor, a random share, or nothing."""

import numpy as np


def drop_time(events: np.ndarray, _size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    t, ratio = events["t"], rng.integers(1, 10) / 10
    span = float(t.max() - t.min())
    start = t.min() + rng.uniform(0, 1 - ratio) * span
    return (t >= start) & (t <= start + ratio * span)


def drop_box(events: np.ndarray, size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    ratio = rng.integers(1, 6) / 20
    height, width = (max(1, round(ratio * side)) for side in size)
    top, left = rng.integers(size[0] - height + 1), rng.integers(size[1] - width + 1)
    box = np.zeros((2, *size), bool)
    box[:, top : top + height, left : left + width] = True
    return box.ravel()[events["address"]]


def drop_random(events: np.ndarray, _size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    dropped = np.zeros(len(events), bool)
    dropped[rng.choice(len(events), round(len(events) * rng.integers(1, 10) / 10), replace=False, shuffle=False)] = True
    return dropped


def eventdrop(events: np.ndarray, size: tuple[int, ...], rng: np.random.Generator) -> np.ndarray:
    drop = (None, drop_time, drop_box, drop_random)[rng.integers(4)]
    if drop is None:
        return events
    dropped = drop(events, size, rng)
    return events if dropped.all() else events[~dropped]
