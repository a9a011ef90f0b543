"""A calibrated attack from one shadow model, which trained on none of the target's records.

The shadow's answer says how hard a record is, and what the target's answer shows beyond that is the score. To learn
which statistics tell, the roles are swapped. That takes the target's answers, and never its membership.
"""

import numpy as np

from spikeleak.auditing.evidence import AttackScores, Round
from spikeleak.seeds import generator

_FOLDS = 5
_REVERSED = 3  # standard errors by which members must be lower, for a statistic to count the other way


def _standardised(values: np.ndarray) -> np.ndarray:
    return (values - values.mean(0)) / (values.std(0) + 1e-9)


def _gap(values: np.ndarray, member: np.ndarray) -> np.ndarray:
    both = member.any() and not member.all()
    return values[member].mean(0) - values[~member].mean(0) if both else np.zeros(values.shape[1])


def _weights(residuals: np.ndarray, member: np.ndarray) -> np.ndarray:
    """Each statistic counts by how likely it is to be the one that tells. On a faint leak they all count alike."""
    t = _gap(residuals, member) * np.sqrt(member.var() * len(member))
    is_reversed = t < -_REVERSED
    evidence = np.where(is_reversed, t, np.maximum(t, 0)) ** 2 / 4
    weights = np.exp(evidence - evidence.max())
    return np.where(is_reversed, -weights, weights) / weights.sum()


def with_one_reference(statistics: np.ndarray, round_: Round, seed: int) -> AttackScores:
    """From statistics [M, N, F] that are usually higher for members."""
    member, usable = round_.member[0], round_.usable[0]
    shadow = _standardised(statistics[round_.references[0]].astype(np.float64))
    as_if_out = shadow - member[:, None] * _gap(shadow[usable], member[usable])
    fold = generator(seed, "one reference").permutation(len(member)) % _FOLDS
    scores, validation = [], np.zeros(len(member))
    for target in map(_standardised, statistics[round_.targets].astype(np.float64)):
        slope = (target * as_if_out)[usable].mean(0)
        known = shadow - slope * target
        spread = known[usable].std(0) + 1e-9
        known, unknown = known / spread, (target - slope * as_if_out) / spread
        for number in range(_FOLDS):
            fitted = usable & (fold != number)
            validation[fold == number] = known[fold == number] @ _weights(known[fitted], member[fitted])
        scores.append(unknown @ _weights(known[usable], member[usable]))
    return AttackScores(np.stack(scores), validation[None])
