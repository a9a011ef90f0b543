"""References that are one model, or that are listed with each other's members, calibrate nothing."""

import itertools

import numpy as np
from scipy.spatial.distance import pdist, squareform

from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.protocol import GroundTruth
from spikeleak.auditing.results import Check

NAME = "distinct"
_NEAR = 0.2  # of the usual distance between models
_BEYOND_LUCK = 5.5  # standard errors, for the largest of thousands


def equal_models(outputs: list[np.ndarray]) -> tuple[int, int] | None:
    """Two models with the very same outputs [N, classes]. Good models that show only a label can agree by right."""
    first_with: dict[bytes, int] = {}
    for number, each in enumerate(outputs):
        first = first_with.setdefault(each[:2000].tobytes(), number)
        if first != number and len(np.unique(each[:2000], axis=0)) > max(each.shape[1] + 1, len(each[:2000]) / 4):
            return first, number
    return None


def _near_copies(margins: np.ndarray) -> bool:
    """From [models, N], the target last: whether two references are far nearer to each other than to the target."""
    distances, differing = squareform(pdist(margins)), (margins[:-1] != margins[-1]).sum(1)
    return any(
        distances[one, other] < _NEAR * distances[one, -1] and differing[one] >= 30
        for one, other in itertools.combinations(range(len(margins) - 1), 2)
    )


def _mislisted(margins: np.ndarray, member: np.ndarray) -> bool:
    """Whether a reference [R, N] is surer of another's listed members than of its own."""
    ranks = margins.argsort(1).argsort(1).astype(np.float64)
    surer, listed = ranks - ranks.mean(0), member - member.mean(1, keepdims=True)
    scale = np.outer(surer.std(1), listed.std(1)) * np.sqrt(member.shape[1])
    fits = surer @ listed.T / (scale + 1e-30)
    own, best = np.abs(fits.diagonal()), fits.max(1)  # a model may also be less sure of its members
    return bool(((best > _BEYOND_LUCK) & (own < 0.3 * best)).any())


def check(evidence: Evidence, ground_truth: GroundTruth) -> Check:
    round_ = ground_truth.rounds[0]
    references, member = round_.references[: min(round_.gradable, 64)], round_.member[: min(round_.gradable, 64)]
    models = np.append(references, round_.targets[0])
    margins = evidence.standardised(evidence.FIT)[models]
    if equal_models([evidence.signals(model).values for model in models]) or (
        ground_truth.own
        and ground_truth.size_ratio > 0.5
        and _near_copies(margins)  # a model of few records is far from all
    ):
        cause = "Two models answer alike on every record, so they are copies. Train a new model on each set of records."
    elif ground_truth.own and ground_truth.subjects is None and _mislisted(margins[:-1], member):
        cause = "A reference seems trained on the records that are listed for another. List them in the same order."
    else:
        return Check(name=NAME, passed=True, message="The references are different models.")
    return Check(name=NAME, passed=False, message=f"{cause} As it is, the calibrated attacks may miss a leak.")
