"""Evidence from models that predict values. Attacks and checks read statistics of their errors."""

from collections.abc import Sequence

import numpy as np

from spikeleak.attacks.catalogue import OUTPUTS, Query
from spikeleak.auditing.evidence import Evidence

_FLOOR = 1e-10  # of a squared error. Trees and nearest neighbours reproduce their members exactly.
_DIGITS = 9  # kept of a standardised value, so that the rounding errors of a change of unit break no tie
_MOST_WHITENED = 1024  # outputs
_SHRINKAGE = 0.1  # toward outputs whose noise is unrelated


def _spread(predictions: Sequence[np.ndarray], true: np.ndarray) -> np.ndarray:
    """[D]: what each output is divided by. Always predicting the mean then has a mean squared error of 1."""
    # An output that hardly varies would otherwise drown the rest in its errors.
    usual_error = np.median([np.sqrt(np.square(each - true).mean(0)) for each in predictions], 0)
    spread = np.maximum(true.std(0), usual_error)
    spread[spread <= 1e-12 * np.abs(true).max(0)] = np.inf  # constant, and known to the models
    return spread * np.sqrt(np.square(true.std(0) / spread).mean())


def _aligned(residual: np.ndarray, usual: np.ndarray, true: np.ndarray) -> np.ndarray:
    """[N, D], less the offset and gain by which one model's outputs differ from the usual. No record causes those."""
    apart, predicted = (each - each.mean(0) for each in (residual - usual, true - usual))
    gain = (apart * predicted).mean(0) / (predicted.var(0) + _FLOOR)
    return usual + apart - gain * predicted


def _whitened(usual: np.ndarray, residuals: Sequence[np.ndarray]) -> np.ndarray:
    """`usual` [N, D], with less weight on the directions in which models differ anyway (Fisher's discriminant)."""
    if usual.shape[1] > _MOST_WHITENED:
        return usual
    noise = np.mean([(each - usual).T @ (each - usual) for each in residuals], 0) / len(usual)
    ridge = _SHRINKAGE * noise.diagonal().mean() + _FLOOR
    return np.linalg.solve(noise + ridge * np.eye(len(noise)), usual.T).T


def _along(residuals: Sequence[np.ndarray], direction: np.ndarray) -> np.ndarray:
    """[M, N]: the signed part of each error that lies in its record's direction [N, D]."""
    unit = direction / np.sqrt(np.square(direction).mean(1, keepdims=True) + _FLOOR)
    return np.stack([(each * unit).mean(1) for each in residuals])


def _statistics(residuals: Sequence[np.ndarray], true: np.ndarray) -> dict[str, np.ndarray]:
    """Each is [M, N] and higher for members. They use every model's answers alike, and no model's membership."""
    found = {
        "loss": -np.log(np.stack([np.square(each).mean(1) for each in residuals]) + _FLOOR),
        "absolute error": -np.log(np.stack([np.abs(each).mean(1) for each in residuals]) + np.sqrt(_FLOOR)),
    }
    # Training on a record pulls a prediction from where models usually put it toward the truth. An error's size
    # mixes that with noise in every other direction, and cannot tell falling short from overshooting.
    usual = sum(residuals, np.zeros(1)) / len(residuals)
    aligned = [_aligned(each, usual, true) for each in residuals]
    for name, direction in (("pull", usual), ("whitened pull", _whitened(usual, aligned))):
        along = _along(aligned, direction)
        found |= {name: -along, f"relative {name}": -along / np.sqrt(np.square(along).mean(0) + _FLOOR)}
    return found


class ValueEvidence(Evidence):
    """`labels` are the true values [N, D], and `outputs` the predictions, both in the user's unit."""

    FIT = "loss"
    STATISTICS = ("loss", "absolute error", "pull", "relative pull", "whitened pull", "relative whitened pull")

    @classmethod
    def of(cls, predictions: Sequence[np.ndarray], true: np.ndarray) -> "ValueEvidence":
        """From each model's predictions [N, D]."""
        true = true.astype(np.float64)
        spread = _spread(predictions, true)
        standard = np.round((true - true.mean(0)) / spread, _DIGITS)
        statistics = _statistics([np.round((true - each) / spread, _DIGITS) for each in predictions], standard)
        answers = [
            {name: values[model] for name, values in statistics.items()} | {"outputs": outputs, "true": standard}
            for model, outputs in enumerate(predictions)
        ]
        return cls(true, len(answers), 0, lambda _, model: answers[model])

    @property
    def true(self) -> np.ndarray:
        """[N, D], without unit or offset."""
        return self.read(OUTPUTS, 0)["true"]

    @property
    def squared_errors(self) -> np.ndarray:
        """[M, N], where always predicting the mean averages 1."""
        return np.maximum(np.exp(-self.answers("loss")) - _FLOOR, 0)

    def decoded(self, targets: np.ndarray, own_loss: bool = False) -> Evidence:
        return self

    def statistic(self, name: str, query: Query = OUTPUTS, models: np.ndarray | None = None) -> np.ndarray:
        return self.answers(name) if models is None else self.answers(name)[models]

    def standardised(self, name: str, query: Query = OUTPUTS, temperature: float = 1.0) -> np.ndarray:
        """All models predict in one unit, so their errors can be compared as they are."""
        return self.answers(name)
