"""A learned attack from two or three references.

A reference cannot stand in for the target with only its partner to compare with, because the partner's membership
gives its own away. So it is compared with the target, which takes the target's answers and never its membership.
"""

import numpy as np
from scipy.stats import rankdata

from spikeleak.attacks import classifiers
from spikeleak.attacks.mixture import log_ratio
from spikeleak.auditing.evidence import AttackScores, Round
from spikeleak.seeds import generator

FOLDS = 5
INVERSE_PENALTY = 0.01  # strong, because there are only two or three rows a record


def _compared(model: np.ndarray, other: np.ndarray) -> np.ndarray:
    """[..., N, 3 F]: one model's statistics beside those of another, whose membership is not used."""
    model, other = np.broadcast_arrays(model, other)
    return np.arcsinh(np.concatenate([model, other, model - other], -1))


def _attack_each_other(
    target: np.ndarray, references: np.ndarray, round_: Round, fold_of: np.ndarray, seed: int
) -> tuple[np.ndarray, np.ndarray]:
    """Log odds [R, N] for the target compared with each reference, and for each reference compared with the target.

    Both come from a classifier that was fitted on the second kind, and on other records.
    """
    unknown, known = _compared(target, references), _compared(references, target)
    of_target, of_references = np.zeros((2, *round_.member.shape))
    rng = generator(seed, "few references", "rows")
    for fold in (fold_of == number for number in np.unique(fold_of)):
        rows = rng.permutation(np.flatnonzero(round_.usable & ~fold))[: classifiers.MOST_ROWS]
        truth = round_.member.ravel()[rows]
        if truth.any() and not truth.all():
            log_odds = classifiers.linear(known.reshape(-1, known.shape[2])[rows], truth, INVERSE_PENALTY)
            of_target[:, fold], of_references[:, fold] = log_odds(unknown[:, fold]), log_odds(known[:, fold])
    return of_target, of_references


def _distributed_like(scores: np.ndarray, pattern: np.ndarray) -> np.ndarray:
    """Scores in the same order, with the distribution of `pattern`."""
    shares = (rankdata(scores) - 0.5) / len(scores)
    spread = np.interp(shares, (np.arange(pattern.size) + 0.5) / pattern.size, np.sort(pattern, None))
    return spread + 1e-9 * shares  # ties in the pattern must not become ties in the scores


def without_stand_ins(statistics: np.ndarray, round_: Round, units: np.ndarray, seed: int) -> AttackScores:
    """From statistics [M, N, F]. Each target is scored alone, because its partner would give its members away."""
    fold_of = generator(seed, "few references", "folds").permutation(units.max() + 1)[units] % FOLDS
    size = statistics[round_.references].std((0, 1)) + 1e-12
    references, scores, validations = statistics[round_.references] / size, [], []
    for target in statistics[round_.targets] / size:
        compared, validation = _attack_each_other(target, references, round_, fold_of, seed)
        best = compared.mean(0) + log_ratio(target, references, round_.member, round_.usable.min(0))
        # Only the comparison with one model can be tried on references, so thresholds are set on its scale. They
        # then accuse as many records as it would. The full score picks those better, so fewer are non-members.
        scores.append(_distributed_like(best, compared))
        validations.append(validation)
    return AttackScores(
        np.stack(scores), np.stack([validations[r % len(validations)][r] for r in range(round_.gradable)])
    )
