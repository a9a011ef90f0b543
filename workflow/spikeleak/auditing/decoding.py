"""How a network's outputs over time become its class, and what their timing shows besides.

Labels are no secret, so a network's decoding is found as the one that classifies best.
"""

from collections.abc import Mapping

import numpy as np

MEAN = "mean"
OVER_TIME = ("first_spike", "peak", "last")
_SMALL_CLASS = 10  # records; keeps the few of a rare class from deciding
_SPANS = 4
_CLEARLY = 3  # standard errors


def decoded(steps: np.ndarray) -> dict[str, np.ndarray]:
    """From outputs [..., T, classes], each of OVER_TIME as [..., classes]. The highest names the class."""
    silent_so_far = np.logical_and.accumulate(steps <= 0, -2)
    readings = -silent_so_far.sum(-2), steps.max(-2), steps[..., -1, :]
    return {name: values.astype(np.float32) for name, values in zip(OVER_TIME, readings, strict=True)}


def reversed_readings(outputs: np.ndarray) -> dict[str, np.ndarray]:
    """For spike times or distances, where the lowest output names the class. A time of 0 or -1 may mean no spike."""
    silent = outputs == min(outputs.min(), 0)
    return {"lowest": -outputs, "lowest_fired": -np.where(silent, 1.1 * outputs.max(), outputs)}


def time_statistics(steps: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[N, F] from [N, T, classes]: the label's value and its margin, under each decoding and in each span of time."""
    spans = [span.mean(1) for span in np.array_split(steps, min(_SPANS, steps.shape[1]), 1)]
    readings = np.stack([steps.mean(1), *decoded(steps).values(), *spans], 1)
    is_label = (np.arange(steps.shape[2]) == labels[:, None])[:, None]
    own = (readings * is_label).sum(2)
    return np.hstack([own, own - np.where(is_label, -np.inf, readings).max(2)]).astype(np.float32)


def hits(outputs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """[..., N]: whether outputs [..., N, classes] name each label. Tied outputs share the credit."""
    top = outputs == outputs.max(-1, keepdims=True)
    return (top & (np.arange(outputs.shape[-1]) == labels[:, None])).sum(-1) / top.sum(-1)


def best_reading(right: Mapping[str, np.ndarray], labels: np.ndarray) -> str:
    """From each reading's hits [N]: the first, unless another clearly beats both it and the commonest class.

    Classes count about equally, or a reading that always names a dominant class would win.
    """
    sizes = np.bincount(labels)
    weights = 1 / (sizes[labels] + _SMALL_CLASS)
    usual, best = next(iter(right)), max(right, key=lambda name: right[name] @ weights)
    gains = (weights * (right[best] - other) for other in (right[usual], labels == sizes.argmax()))
    return best if all(gain.mean() > _CLEARLY * gain.std() / np.sqrt(len(gain)) for gain in gains) else usual
