"""95% intervals for a mean over targets, when both the records and the pairs of models are a sample."""

from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, ndtri, stdtrit

Z = float(ndtri(0.975))


def _student(freedom: float) -> float:
    """The factor on a variance that turns normal limits into Student's."""
    return float(stdtrit(freedom, 0.975) / Z) ** 2 if np.isfinite(freedom) else 1.0


@dataclass(frozen=True)
class Design:
    """How the scores came about, as far as their variance depends on it."""

    linked: bool = False  # each pair's scores were computed with the other pairs' membership
    freedom: float = np.inf  # of the variance over people, where they are resampled in place of records


@dataclass(frozen=True)
class Spread:
    """What moves an estimate: each record or person within each pair [P, N], and each pair as a whole [P]."""

    cells: np.ndarray
    pairs: np.ndarray
    design: Design

    @classmethod
    def of(cls, influence: np.ndarray, values: np.ndarray, design: Design) -> "Spread":
        """From each record's influence on each target's value, [M, N], and those values [M]."""
        pairs = max(1, len(values) // 2)
        by_pair = values.reshape(pairs, -1).mean(1)
        cells = influence.reshape(pairs, -1, influence.shape[1]).sum(1) / len(values)
        return cls(cells, (by_pair - by_pair.mean()) / pairs, design)

    def _parts(self, other: "Spread") -> tuple[float, float]:
        """Covariance between pairs, and what shared records add to it."""
        records, count = float(self.cells.sum(0) @ other.cells.sum(0)), len(self.pairs)
        if count == 1:
            return 0.0, records
        unbiased = count / (count - 1)
        return unbiased * float(self.pairs @ other.pairs), unbiased * (
            records - float(np.vdot(self.cells, other.cells))
        )

    def _between_linked_pairs(self) -> float:
        """An allowance for the covariance of pairs that are each other's references.

        If two pairs' members look alike by chance, an attack fitted on either does well on the other. That luck
        counts twice in the mean, and shows neither between pairs nor in any one record. It can double V_cells.
        """
        linked = self.design.linked and len(self.pairs) > 1
        return float((self.cells**2).sum()) if linked else 0.0

    def variance(self) -> float:
        """V_records + V_pairs - V_cells, widened by Student's t as far as it rests on a few pairs or people."""
        freedom = self.design.freedom
        if freedom < 0.5:  # one person is all or nearly all of a side
            return np.inf
        (pairs, records), linked = self._parts(self), self._between_linked_pairs()
        total = pairs + max(records, 0.0) + linked
        widening = _student(freedom)
        if pairs > 0:
            widening = max(widening, _student((len(self.pairs) - 1) * (total / pairs) ** 2))
        # A few pairs can agree by chance, so the result is at least what the records alone give.
        at_least = float((self.cells.sum(0) ** 2).sum()) + linked
        return max(total * widening, at_least * _student(freedom))

    def correlation(self, other: "Spread") -> float:
        scale = sum(self._parts(self)) * sum(other._parts(other))
        return float(np.clip(sum(self._parts(other)) / np.sqrt(scale), -1, 1)) if scale > 0 else 0.0


@dataclass(frozen=True)
class Estimate:
    value: float
    low: float
    high: float
    spread: Spread


def proportion_limits(value: float, variance: float, distinct: int, most: float = np.inf) -> tuple[float, float]:
    """Clopper-Pearson limits at the number of independent trials, up to `most`, that would have this variance."""
    if not np.isfinite(variance):
        return 0.0, 1.0
    edge = min(value, 1 - value) < 1e-12
    trials = min(distinct if edge else value * (1 - value) / variance if variance > 1e-20 else np.inf, most)
    if np.isinf(trials):  # every record tied
        return value, value
    hits, misses = value * trials, (1 - value) * trials
    low = betaincinv(hits, misses + 1, 0.025) if value > 1e-12 else 0.0
    high = betaincinv(hits + 1, misses, 0.975) if value < 1 - 1e-12 else 1.0
    return float(low), float(high)


def with_unseen_share(value: float, low: float, high: float, units: int) -> tuple[float, float]:
    """Limits with room for a share of a group that is too small to have been seen among its `units`."""
    share = 1 - 0.025 ** (1 / units)
    return min(low, value * (1 - share)), max(high, value + share * (1 - value))


def difference(a: Estimate, b: Estimate, paired: bool) -> tuple[float, float, float]:
    """a - b and its limits, recovered from the two intervals and their correlation (Zou and Donner's MOVER)."""
    correlation = a.spread.correlation(b.spread) if paired else 0.0

    def reach(first: float, second: float) -> float:
        return float(np.sqrt(max(0.0, first**2 + second**2 - 2 * correlation * first * second)))

    gap = a.value - b.value
    return gap, gap - reach(a.value - a.low, b.high - b.value), gap + reach(a.high - a.value, b.value - b.low)
