"""An exact test for a few exposed records, which move no average.

With no leak, every order of members and non-members is equally likely. So the number of members among the highest
scores, and of non-members among the lowest, is hypergeometric.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.special import chdtrc, gammaln

from spikeleak.seeds import generator
from spikeleak.stats.people import People

_SIZES = (4, 8, 16, 32, 64, 128)
_CLUSTERED = 0.01  # the p-value below which membership is taken to go by person


class Guesses(NamedTuple):
    p: float
    guessed: int  # records, or people, at the ends of the ranking
    right: int


def _log_choose(n: np.ndarray | int, k: np.ndarray | int) -> np.ndarray:
    n, k = np.broadcast_arrays(n, k)
    return np.where((k >= 0) & (k <= n), gammaln(abs(n) + 1) - gammaln(abs(k) + 1) - gammaln(abs(n - k) + 1), -np.inf)


def tail(records: int, members: int, top: int, bottom: int, right: int) -> float:
    """The chance of at least `right` right guesses, if the `top` are called members and the `bottom` non-members."""
    above, below = np.arange(top + 1)[:, None], np.arange(bottom + 1)  # members at each end
    ways = _log_choose(top, above) + _log_choose(bottom, below)
    ways = ways + _log_choose(records - top - bottom, members - above - below) - _log_choose(records, members)
    return min(1.0, float(np.exp(ways)[above + bottom - below >= right].sum()))


def _guesses(ranked: np.ndarray, top: int, bottom: int) -> Guesses:
    right = int(ranked[:top].sum() + (~ranked[::-1][:bottom]).sum())
    return Guesses(tail(len(ranked), int(ranked.sum()), top, bottom, right), top + bottom, right)


def _tests(scores: np.ndarray, member: np.ndarray) -> Iterator[Guesses]:
    order = np.lexsort((generator(0, "ties").random(len(scores)), -scores))  # records are often sorted by membership
    ranked, offsets = member[order], scores[order] - np.median(scores)
    furthest_is_top = offsets[np.argsort(-np.abs(offsets), kind="stable")] > 0
    # The members above every non-member. That count is one statistic, whatever it comes to. So is its opposite.
    yield _guesses(ranked, int(ranked.argmin()), 0)
    yield _guesses(ranked, 0, int(ranked[::-1].argmax()))
    for size in (size for size in _SIZES if size <= len(scores) // 2):
        top = int(furthest_is_top[:size].sum())
        yield from (_guesses(ranked, *ends) for ends in ((size, 0), (0, size), (top, size - top)))


def _goes_by_person(member: np.ndarray, people: People) -> bool:
    sizes, members = people.sums(np.stack([np.ones(len(member)), member]))
    share = member.mean()
    excess = ((members - share * sizes) ** 2 / (sizes * share * (1 - share))).sum()
    return bool(len(people) > 1 and chdtrc(len(people) - 1, excess) < _CLUSTERED)


def _units(scores: np.ndarray, member: np.ndarray, people: People | None) -> tuple[np.ndarray, np.ndarray]:
    """Where members are whole people, each person counts once, by their highest score."""
    if people is None or not _goes_by_person(member, people):
        return scores, member
    highest = people.places(generator(0, "ties").random(len(scores)), -scores) == 0
    return scores[highest], member[highest]


def top_ranks(scores: np.ndarray, member: np.ndarray, subjects: np.ndarray | None = None) -> Guesses:
    """The least likely result over targets [M, N] and numbers of guesses, with its p-value corrected for both."""
    people = None if subjects is None else People.of(subjects)
    tests = [test for row in zip(scores, member, strict=True) for test in _tests(*_units(*row, people))]
    return min(tests)._replace(p=min(1.0, len(tests) * min(tests).p))
