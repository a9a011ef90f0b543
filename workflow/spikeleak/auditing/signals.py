"""Numbers from a model's outputs [..., classes] for which higher means more confident in the label."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import log_softmax, logsumexp, softmax

from spikeleak.losses import LOSSES


def _at(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.take_along_axis(values, np.broadcast_to(labels, values.shape[:-1])[..., None], -1)[..., 0]


def _without(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    return np.where(np.arange(values.shape[-1]) == labels[..., None], -np.inf, values)


def _log_sum(logs: np.ndarray) -> np.ndarray:
    # Sorted, so that the same rates in another order give the very same number, and tie.
    return logsumexp(np.sort(logs, -1), -1)


class _ArrayOps:
    """What the losses ask of torch."""

    square = np.square

    @staticmethod
    def log_softmax(values: np.ndarray, axis: int) -> np.ndarray:
        """Unlike SciPy's, it tells a probability of 1 - 1e-20 from 1."""
        shifted = values - values.max(axis, keepdims=True)
        below_top = np.delete(np.sort(shifted, axis), -1, axis)
        return shifted - np.log1p(np.exp(below_top).sum(axis, keepdims=True))


@dataclass
class Signals:
    raw: np.ndarray
    labels: np.ndarray  # broadcast against all axes but the last
    counts: int  # spikes behind a rate of 1; 0 where outputs are logits
    trained_with: str = "mse"

    @cached_property
    def values(self) -> np.ndarray:
        values = self.raw.astype(np.float64)
        return np.round(values * self.counts) / self.counts if self.counts else values

    @cached_property
    def log_confidence(self) -> np.ndarray:
        """Of the softmax, or of rates smoothed to (c + 0.5) / (n + 1), since rates of 0 and 1 are the normal case."""
        if self.counts:
            return np.log((np.round(self.values * self.counts) + 0.5) / (self.counts + 1))
        return log_softmax(self.values, -1)

    def visible(self) -> np.ndarray:
        """Firing rates, or confidence scores."""
        return self.values if self.counts else np.exp(self.log_confidence)

    def confidence(self) -> np.ndarray:
        return np.exp(_at(self.log_confidence, self.labels))

    def correct(self) -> np.ndarray:
        return (self.values.argmax(-1) == self.labels).astype(np.float64)

    def _log_odds(self, logs: np.ndarray, labels: np.ndarray) -> np.ndarray:
        return _at(logs, labels) - _log_sum(_without(logs, labels))

    def logit(self) -> np.ndarray:
        return self._log_odds(self.log_confidence if self.counts else self.values, self.labels)

    def margin(self) -> np.ndarray:
        units = np.round(self.values * self.counts) if self.counts else self.values
        return (_at(units, self.labels) - _without(units, self.labels).max(-1)) / (self.counts or 1)

    def maximum(self) -> np.ndarray:
        """The largest rate, or the log odds of the largest probability, which do not saturate."""
        return self.values.max(-1) if self.counts else self._log_odds(self.values, self.values.argmax(-1))

    def loss(self) -> np.ndarray:
        """Minus the training loss."""
        # The label first and the rest sorted, so that the same rates in another order tie.
        others = np.sort(_without(self.values, self.labels), -1)[..., 1:]
        outputs = np.concatenate([_at(self.values, self.labels)[..., None], others], -1)
        name = ("mse" if self.counts else "cross_entropy") if self.trained_with == "auto" else self.trained_with
        losses: np.ndarray = LOSSES[name](outputs, np.arange(outputs.shape[-1]) == 0, _ArrayOps)
        return -(np.round(losses, 13) if self.counts else losses)  # so do other rates with the same loss

    def mentr(self) -> np.ndarray:
        """Minus the modified entropy."""
        log_p = self.log_confidence.copy()
        log_rest = np.log1p(-np.exp(np.minimum(log_p, -1e-9)))
        if not self.counts:  # only the largest probability can round to 1
            top, odds = self.values.argmax(-1)[..., None], self.maximum()[..., None]
            np.put_along_axis(log_p, top, -np.logaddexp(0, -odds), -1)
            np.put_along_axis(log_rest, top, -np.logaddexp(0, odds), -1)
        true = np.arange(log_p.shape[-1]) == self.labels[..., None]
        return np.sort(np.where(true, np.exp(log_rest) * log_p, np.exp(log_p) * log_rest), -1).sum(-1)


@dataclass
class Standardised:
    """The statistics of calibrated attacks, from logits or rates that were divided by their model's scale."""

    values: np.ndarray
    labels: np.ndarray
    counts: float  # spikes behind a standardised rate of 1; 0 where outputs are logits

    def _smoothed(self) -> np.ndarray:
        return (self.values * self.counts + 0.5) / (self.counts + 1)

    def margin(self) -> np.ndarray:
        return _at(self.values, self.labels) - _without(self.values, self.labels).max(-1)

    def logit(self) -> np.ndarray:
        logs = np.log(self._smoothed()) if self.counts else self.values
        others = _without(logs, self.labels)
        best = others.max(-1)
        return _at(logs, self.labels) - best - np.log(np.exp(others - best[..., None]).sum(-1))

    def confidence(self) -> np.ndarray:
        return _at(self._smoothed() if self.counts else softmax(self.values, -1), self.labels)
