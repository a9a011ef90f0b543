"""Calibrated attacks assume that the references were trained, and are asked, as the target is."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.special import stdtrit

from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.protocol import GroundTruth
from spikeleak.auditing.regression import ValueEvidence
from spikeleak.auditing.results import Check

NAME = "references"
MISSING = Check(
    name="calibration",
    passed=False,
    message="There are no references, so only attacks without calibration ran, and those miss most small leaks. "
    "A leak of any size may be hidden, and one that was found may only mean that the members are easier records. "
    "Train models in the same way on `spikeleak.splits`, and pass them as `references`.",
)
_POINTS, _SPREAD = 0.15, 0.7  # of room in accuracy and in log spread, for each factor of e in the number of records


@dataclass(frozen=True)
class Measure:
    words: str
    target: float
    references: np.ndarray
    least: float  # a smaller difference does no harm, however steady the references are
    noise: float = 0.0  # the standard error that the number of records alone gives
    form: str = "{:.0%}"
    logarithmic: bool = False
    room: tuple[float, float] = (0.0, 0.0)  # how far below and above them its number of records may put the target

    @property
    def differs(self) -> bool:
        """By more than one reference in a thousand would, or by far where references are too few to say."""
        target, others = self.target, self.references
        if self.logarithmic:
            target, others = np.log(target), np.log(others)
        count = len(others)
        spread = max(others.std(ddof=1) if count > 1 else 0.0, self.noise) * np.sqrt(1 + 1 / count)
        gap = max(others.mean() - target - self.room[0], target - others.mean() - self.room[1])
        unusual = stdtrit(count - 1, 0.9995) * spread if count > 1 else np.inf
        return bool(gap > max(self.least, unusual) or gap > max(3 * self.least, 4 * spread))

    def __str__(self) -> str:
        target, others = self.form.format(self.target), self.form.format(self.references.mean())
        return f"{self.words} is {target}, and the references' {others}"


def _accuracy(words: str, correct: np.ndarray, chosen: np.ndarray) -> Measure:
    """From [models, N], the target last."""
    accuracy, error = (correct * chosen).sum(1) / chosen.sum(1), correct[chosen].std() / np.sqrt(chosen[-1].sum())
    return Measure(words, accuracy[-1], accuracy[:-1], 0.04, error)


def _error(words: str, loss: np.ndarray, chosen: np.ndarray) -> Measure:
    """From minus the log squared errors [models, N], the target last. A few wild records rule a plain mean."""
    logs = -loss / 2
    typical, error = np.exp(logs.mean(1, where=chosen)), logs[chosen].std() / np.sqrt(chosen[-1].sum())
    return Measure(words, typical[-1], typical[:-1], np.log(1.1), error, "{:.1%}", logarithmic=True)


def _agreement(margins: np.ndarray, chosen: np.ndarray) -> Measure:
    """Whether the target finds the same records hard as the references do.

    Models agree more on records that both trained on or both did not, so this compares only records that neither did.
    """
    models = min(len(margins) - 1, 16)
    ranks = margins[[*range(models), -1]].argsort(1).argsort(1).astype(np.float64)
    unseen, between = ~chosen[[*range(models), -1]], np.full((models + 1, models), np.nan)
    for row, column in np.ndindex(between.shape):
        if row != column and (both := unseen[row] & unseen[column]).sum() >= 30:
            between[row, column] = np.corrcoef(ranks[row, both], ranks[column, both])[0, 1]
    means = np.ma.masked_invalid(between).mean(1)
    if means.mask.any():  # too few references or records to say
        means = np.ma.zeros(models + 1)
    words = "its agreement with references on which records are hard"
    return Measure(words, means[-1], means[:-1].data, 0.08, 0.5 / np.sqrt(unseen[-1].sum()), "{:.2f}")


def _size(evidence: Evidence, models: np.ndarray) -> Measure:
    outputs = (evidence.signals(model).values for model in models)
    sizes = np.array([values.std(1).mean() + 1e-12 for values in outputs])
    return Measure("the spread of its outputs", sizes[-1], sizes[:-1], np.log(1.3), form="{:.3g}", logarithmic=True)


def check(evidence: Evidence, ground_truth: GroundTruth) -> Check:
    round_ = ground_truth.rounds[0]
    models = np.append(round_.references[: round_.gradable], round_.targets)
    member = np.concatenate([round_.member[: round_.gradable], ground_truth.member])
    fit = evidence.statistic(evidence.FIT, models=models)
    # A model of more records generalises better, and may fit each of them better or worse.
    size = float(np.log(ground_truth.size_ratio))
    points, spread = _POINTS * abs(size), _SPREAD * abs(size)
    if isinstance(evidence, ValueEvidence):
        measures = [
            replace(_error("its typical error on its members", fit, member), room=(spread, spread)),
            replace(
                _error("its typical error on other records", fit, ~member),
                room=(spread, 0) if size > 0 else (0, spread),
            ),
        ]
        advice = "Give every model's predictions in one unit, and train the references as it was trained."
    else:
        correct = evidence.statistic("correct", models=models)
        measures = [
            replace(_accuracy("its accuracy on its members", correct, member), room=(points, points)),
            replace(
                _accuracy("its accuracy on other records", correct, ~member),
                room=(0, points) if size > 0 else (points, 0),
            ),
            replace(_size(evidence, models), room=(spread, spread)),
        ]
        advice = (
            "Give it inputs scaled as in its training (`scale`, `predict`), and train the references as it was trained "
            "(`trainer`, `epochs`, `time_steps`, `train_fraction`)."
        )
    measures.append(replace(_agreement(fit, member), room=(points, 0)))
    if unlike := [str(measure) for measure in measures if measure.differs]:
        message = (
            f"Your model is unlike its references: {'; '.join(unlike)}. That weakens the calibrated attacks, so the "
            f"leak may be understated. {advice}"
        )
        return Check(name=NAME, passed=False, message=message)
    return Check(name=NAME, passed=True, message=f"Your model fits and answers like its references: {measures[1]}.")
