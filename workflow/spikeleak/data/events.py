"""Events as they are stored, and frames made from them."""

from typing import NamedTuple

import numpy as np

from spikeleak.errors import InputError

# Time counts from the recording's start. The address is (polarity * height + y) * width + x.
EVENT = np.dtype([("t", "<u4"), ("address", "<u4")])


class Columns(NamedTuple):
    t: np.ndarray
    x: np.ndarray
    y: np.ndarray
    p: np.ndarray


def pack(columns: Columns, size: tuple[int, ...], name: str) -> np.ndarray:
    """Check a recording against its sensor's (height, width), and store it."""
    t, x, y, p = columns
    height, width = size
    if len(t) == 0:
        raise InputError(f"{name}: has no events. Replace or remove it.")
    outside = (x < 0) | (x >= width) | (y < 0) | (y >= height)
    if outside.any():
        first = outside.argmax()
        raise InputError(
            f"{name}: an event at x={x[first]}, y={y[first]} is outside the sensor, "
            f"which is {height} high and {width} wide. Check the file and the data set's `size`."
        )
    t = t - t.min()
    if t.max() >= 2**32 or (t.dtype.kind == "f" and (t != np.round(t)).any()):
        t = np.round(t.astype(np.float64) * ((2**32 - 1) / float(t.max())))  # only relative times matter
    events = np.empty(len(t), EVENT)
    events["t"], events["address"] = t, ((p > 0) * height + y.astype(np.int64)) * width + x.astype(np.int64)
    return events


def frames(events: np.ndarray, steps: int, size: tuple[int, ...], framing: str) -> np.ndarray:
    """Event counts [T, 2, H, W]. Frames hold equal numbers of events or equal durations; the last takes the rest."""
    if framing == "count":
        each = len(events) // steps
        step = np.arange(len(events)) // each if each else np.full(len(events), steps)
    else:
        t = events["t"].astype(np.int64) - int(events["t"].min())
        width = t.max() // steps
        # Whole ticks a frame, as in SpikingJelly, unless the rest could lengthen the last frame by a tenth.
        step = t // width if width >= 10 * steps else t * steps // (t.max() + 1)
    cells = 2 * size[0] * size[1]
    counts = np.bincount(np.minimum(step, steps - 1) * cells + events["address"], minlength=steps * cells)
    return counts.reshape(steps, 2, *size)
