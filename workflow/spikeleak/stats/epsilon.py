"""A lower bound on epsilon from one training run with canaries, after Steinke, Nasr and Jagielski."""

import numpy as np
from scipy.optimize import brentq
from scipy.special import bdtrc, betaincinv, expit

_SHARES = np.array([0, 0.02, 0.05, 0.1, 0.2, 0.3, 0.4, 0.5])


def p_value(canaries: int, guesses: int, right: int, epsilon: float, delta: float) -> float:
    """The chance of at least `right` right guesses against an (epsilon, delta)-private algorithm."""
    back = np.arange(right + 1)
    tails = bdtrc(right - 1 - back, guesses, expit(epsilon))  # P[W >= right - back]
    return float(tails[0] + 2 * canaries * delta * ((tails[1:] - tails[0]) / back[1:]).max(initial=0))


def lower_bound(canaries: int, guesses: int, right: int, delta: float, alpha: float = 0.05) -> float:
    if right == 0 or p_value(canaries, guesses, right, 0, delta) >= alpha:
        return 0.0
    return float(brentq(lambda epsilon: p_value(canaries, guesses, right, epsilon, delta) - alpha, 0, 30, xtol=1e-6))


def _right(scores: np.ndarray, member: np.ndarray, top: np.ndarray | int, bottom: np.ndarray | int) -> np.ndarray:
    """Right guesses when the `top` scores are called members and the `bottom` ones non-members."""
    ranked = member[np.argsort(-scores, kind="stable")]  # ties fall in record order, which the coins ignore
    return np.cumsum(np.r_[0, ranked])[top] + np.cumsum(np.r_[0, ~ranked[::-1]])[bottom]


def choose_guesses(scores: np.ndarray, member: np.ndarray) -> tuple[int, int, float]:
    """How many canaries to call in and out, and how well that did, on stand-in models [S, canaries].

    Choosing on the target itself would claim a positive epsilon from pure noise in about half of all audits.
    """
    counts = (_SHARES * scores.shape[1]).astype(int)
    top, bottom = (each.ravel() for each in np.meshgrid(counts, counts))
    right = np.mean([_right(*row, top, bottom) for row in zip(scores, member, strict=True)], 0)
    precision = betaincinv(right + 1e-9, top + bottom - right + 1, 0.01)
    best = int(precision.argmax())
    return int(top[best]), int(bottom[best]), float(precision[best])


def audit(scores: np.ndarray, member: np.ndarray, guesses: list[tuple[int, int]], delta: float) -> float:
    """The largest bound over targets [M, canaries], each audited apart, corrected for taking that maximum."""
    rows = zip(scores, member, guesses, strict=True)
    return max(
        lower_bound(len(row), top + bottom, int(_right(row, truth, top, bottom)), delta, 0.05 / len(scores))
        for row, truth, (top, bottom) in rows
    )
