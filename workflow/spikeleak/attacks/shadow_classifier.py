"""The paper's attack classifier: two hidden layers of 64, cross-entropy, and Adam at 0.001 on batches of 32.

It draws the weights and batches of scikit-learn's MLPClassifier, and takes the same steps. A step is so small that
nearly all of scikit-learn's time goes to Python, so here a whole epoch is compiled.
"""

import itertools
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from spikeleak.compiled import compiled, inline

Scorer = Callable[[np.ndarray], np.ndarray]
_UNITS, _BATCH, _RATE = 64, 32, 0.001
_NEGLIGIBLE = np.float32(1e-30)  # smaller moments are dropped, because processors are slow on denormal numbers


@inline
def _activate(values: Any, bias: Any) -> None:
    for row in range(len(values)):
        for unit in range(len(bias)):
            total = values[row, unit] + bias[unit]
            values[row, unit] = total if total > 0 else np.float32(0)


@inline
def _through_relu(gradient: Any, values: Any, to_bias: Any) -> None:
    for row in range(len(values)):
        for unit in range(len(to_bias)):
            passed = gradient[row, unit]
            gradient[row, unit] = passed = passed if values[row, unit] > 0 else np.float32(0)
            to_bias[unit] += passed


@inline
def _adam(weights: Any, gradient: Any, mean: Any, square: Any, step: int) -> None:
    """Update the weights, and clear the gradient."""
    rate = np.float32(_RATE * math.sqrt(1 - 0.999 ** float(step)) / (1 - 0.9 ** float(step)))
    for i in range(len(weights)):
        m = np.float32(0.9) * mean[i] + np.float32(0.1) * gradient[i]
        v = np.float32(0.999) * square[i] + np.float32(0.001) * gradient[i] * gradient[i]
        weights[i] -= rate * m / (math.sqrt(v) + np.float32(1e-8))
        mean[i] = m if abs(m) > _NEGLIGIBLE else np.float32(0)
        square[i] = v if v > _NEGLIGIBLE else np.float32(0)
        gradient[i] = 0


@compiled
def _epoch(x: Any, member: Any, state: Any, layers: Any, gradients: Any, buffers: Any, steps_before: int) -> None:
    """One pass over x [N, features]. `layers` and `gradients` are views of the first two arrays of `state`."""
    (w1, b1, w2, b2, w3, b3), (to_w1, to_b1, to_w2, to_b2, to_w3, to_b3) = layers, gradients
    for start in range(0, len(x), _BATCH):
        batch = x[start : start + _BATCH]
        size = len(batch)
        first, second, to_first, to_second = buffers[0, :size], buffers[1, :size], buffers[2, :size], buffers[3, :size]
        np.dot(batch, w1, first)
        _activate(first, b1)
        np.dot(first, w2, second)
        _activate(second, b2)
        for row in range(size):
            log_odds = b3[0]
            for unit in range(_UNITS):
                log_odds += second[row, unit] * w3[unit, 0]
            error = np.float32((1 / (1 + math.exp(min(-log_odds, 30.0))) - member[start + row]) / size)
            to_b3[0] += error
            for unit in range(_UNITS):
                to_w3[unit, 0] += error * second[row, unit]
                to_second[row, unit] = error * w3[unit, 0]
        _through_relu(to_second, second, to_b2)
        np.dot(first.T, to_second, to_w2)
        np.dot(to_second, w2.T, to_first)
        _through_relu(to_first, first, to_b1)
        np.dot(batch.T, to_first, to_w1)
        _adam(state[0], state[1], state[2], state[3], steps_before + start // _BATCH + 1)


def _initial_layers(features: int, rng: np.random.RandomState) -> list[np.ndarray]:
    """Each layer's weights and then its bias, drawn from Glorot's uniform distribution."""
    layers = []
    for inputs, outputs in itertools.pairwise((features, _UNITS, _UNITS, 1)):
        bound = math.sqrt(6 / (inputs + outputs))
        layers += [rng.uniform(-bound, bound, (inputs, outputs)), rng.uniform(-bound, bound, outputs)]
    return layers


def _views(flat: np.ndarray, like: list[np.ndarray]) -> tuple[np.ndarray, ...]:
    pieces = np.split(flat, np.cumsum([each.size for each in like[:-1]]))
    return tuple(piece.reshape(each.shape) for piece, each in zip(pieces, like, strict=True))


def _train(x: np.ndarray, member: np.ndarray, epochs: int, seed: int) -> tuple[np.ndarray, ...]:
    rng = np.random.RandomState(seed)
    initial = _initial_layers(x.shape[1], rng)
    weights = np.concatenate([each.ravel() for each in initial], dtype=np.float32)
    gradient, mean, square = np.zeros((3, len(weights)), np.float32)
    layers, gradients = _views(weights, initial), _views(gradient, initial)
    buffers, order = np.empty((4, _BATCH, _UNITS), np.float32), np.arange(len(x))
    for epoch in range(epochs):
        order, steps = order[rng.permutation(len(x))], epoch * math.ceil(len(x) / _BATCH)
        _epoch(x[order], member[order], (weights, gradient, mean, square), layers, gradients, buffers, steps)
    return layers


def fit_mlp(x: np.ndarray, member: np.ndarray, epochs: int, seed: int) -> Scorer:
    """Fit to standardised x [N, features]. Scores are log odds, which do not saturate."""
    x = np.asarray_chkfinite(x, np.float64)
    centre, spread = x.mean(0), x.std(0)
    constant = spread <= len(x) * np.finfo(float).eps * np.abs(centre)  # but for rounding
    spread[constant] = 1
    scaled = np.ascontiguousarray((x - centre) / spread, np.float32)
    w1, b1, w2, b2, w3, b3 = _train(scaled, member.astype(np.float32), epochs, seed)

    def score(rows: np.ndarray) -> np.ndarray:
        distinct, position = np.unique(rows, axis=0, return_inverse=True)  # so that equal rows tie exactly
        first = np.maximum((distinct - centre) / spread @ w1 + b1, 0)
        second = np.maximum(first @ w2 + b2, 0)
        return (second @ w3 + b3)[position.ravel(), 0]

    return score
