"""Many statistics of a record, compared with the references' and combined by classifiers that learn from them."""

import numpy as np

from spikeleak.attacks import classifiers, lira
from spikeleak.attacks.catalogue import TIMING
from spikeleak.attacks.few_references import without_stand_ins
from spikeleak.attacks.one_reference import with_one_reference
from spikeleak.auditing.evidence import AttackScores, Evidence, Round
from spikeleak.seeds import generator

STAND_INS = 16
PRIOR = 32.0
CLASS_PRIOR = 10  # records; keeps a small class's mean near the overall one


def centred(values: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """Remove from values [N, F] how much one model happens to favour each class, which no one record causes."""
    sums = np.zeros((labels.max() + 1, values.shape[1]))
    np.add.at(sums, labels, values)
    means = (sums + CLASS_PRIOR * values.mean(0)) / (np.bincount(labels)[:, None] + CLASS_PRIOR)
    return values - means[labels]


def timing(evidence: Evidence, model: int, membrane: bool) -> list[np.ndarray]:
    """Statistics [N, F] of spike times and potentials, where a model shows them, in their own standard deviations."""
    answers = evidence.read(TIMING, model)
    names = ["output times", "membrane times"] if membrane else ["output times"]
    columns = [centred(answers[name].astype(np.float64), evidence.labels) for name in names if name in answers]
    return [each / (each.std(0) + 1e-9) for each in columns]


def _calibrated(statistics: np.ndarray, round_: Round) -> np.ndarray:
    """[targets, N, 4 F]"""
    target, (inside, outside) = statistics[round_.targets], round_.sides(statistics)
    ratios = lira.log_ratio(target, inside, outside, PRIOR)
    return np.arcsinh(np.concatenate([target, target - inside.mean, target - outside.mean, ratios], -1))


def _with_stand_ins(statistics: np.ndarray, round_: Round, units: np.ndarray, rng: np.random.Generator) -> AttackScores:
    """The mean log odds of a linear model, which needs few rows, and of boosted trees, which fit the tail."""
    known = np.concatenate([_calibrated(statistics, each) for each in round_.stand_ins(STAND_INS)])
    target = _calibrated(statistics, round_)
    member, odd = round_.member[: len(known)], rng.permutation(units.max() + 1)[units] % 2 == 1
    scores, validation = np.zeros(target.shape[:2]), np.zeros(member.shape)
    # Each half of the records or people is validated by a fit on the other. Trees recognise a record that they saw
    # under another stand-in, and would seem stronger than they are on the target, which both fits score.
    for fold in (odd, ~odd):
        rows = rng.permutation(np.flatnonzero(round_.usable[: len(known)] & fold))[: classifiers.MOST_ROWS]
        x, truth = known.reshape(-1, known.shape[2])[rows], member.ravel()[rows]
        if truth.all() or not truth.any():
            continue
        for log_odds in (classifiers.linear(x, truth, 0.1), classifiers.trees(x, truth, int(rng.integers(2**31)))):
            validation[:, ~fold] += log_odds(known[:, ~fold]) / 2
            scores += log_odds(target) / 4
    return AttackScores(scores, validation)


def learned(statistics: np.ndarray, evidence: Evidence, round_: Round) -> AttackScores:
    """An attack on statistics [M, N, F] that are on one scale for all models."""
    if len(round_.references) == 1:
        return with_one_reference(statistics, round_, evidence.seed)
    units = np.arange(statistics.shape[1]) if evidence.people is None else evidence.people
    if round_.has_stand_ins:
        return _with_stand_ins(statistics, round_, units, generator(evidence.seed, "spike_trace"))
    return without_stand_ins(statistics, round_, units, evidence.seed)
