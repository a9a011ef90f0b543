"""Means over seeds, and the noise of any weighted sum of such means.

Seeds repeat an experiment with new models, and often with the same records. So the pairs of models of all seeds are
treated as one large pool, in which a record that several seeds share counts once.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy.special import stdtrit

from spikeleak.stats.intervals import Estimate, Z


@dataclass(frozen=True)
class Repeat:
    """One seed's estimate."""

    estimate: Estimate
    units: np.ndarray  # [N]: a number for each record or person in its spread, the same in every seed
    bias: float = 0.0  # a TPR is read at a whole number of false positives, which moves it by this much

    @cached_property
    def unexplained(self) -> float:
        """The variance in the estimate's interval that its spread does not show, as when nothing at all was found."""
        return max(0.0, ((self.estimate.high - self.estimate.low) / (2 * Z)) ** 2 - self.estimate.spread.variance())


Figure = Sequence[Repeat]  # one figure, such as an AUC, in each seed


def mean(figure: Figure) -> float:
    return float(np.mean([repeat.estimate.value for repeat in figure]))


def bias(figure: Figure) -> float:
    return float(np.mean([repeat.bias for repeat in figure]))


def _widening(freedom: float) -> float:
    """The factor on a variance that turns normal limits into Student's."""
    return float(stdtrit(freedom, 0.975) / Z) ** 2 if np.isfinite(freedom) else 1.0


def _influences(repeats: Sequence[Repeat]) -> tuple[np.ndarray, np.ndarray]:
    """One seed's influences side by side [figures, pairs, units], and the numbers of those units."""
    first = repeats[0].units
    if all(repeat.units is first for repeat in repeats):
        return np.stack([repeat.estimate.spread.cells for repeat in repeats]), first
    units = np.unique(np.concatenate(list({id(repeat.units): repeat.units for repeat in repeats}.values())))
    stacked = np.zeros((len(repeats), len(repeats[0].estimate.spread.pairs), len(units)))
    for row, repeat in zip(stacked, repeats, strict=True):
        row[:, np.searchsorted(units, repeat.units)] = repeat.estimate.spread.cells
    return stacked, units


class Noise:
    """How F figures vary together, when they were measured on the same splits. Each matrix is [F, F]."""

    def __init__(self, figures: Sequence[Figure]) -> None:
        count, self._seeds = len(figures), len(figures[0])
        repeats = [repeat for figure in figures for repeat in figure]
        self._pairs = self._seeds * len(repeats[0].estimate.spread.pairs)
        self._linked = any(repeat.estimate.spread.design.linked for repeat in repeats) and self._pairs > self._seeds
        self._freedom = min(repeat.estimate.spread.design.freedom for repeat in repeats)

        by_seed = [_influences(one_seed) for one_seed in zip(*figures, strict=True)]
        by_unit = np.zeros((count, max(units.max() for _, units in by_seed) + 1))
        self._within = np.zeros((count, count))  # each unit within each pair
        for influences, units in by_seed:
            by_unit[:, units] += influences.sum(1)
            flat = influences.reshape(count, -1)
            self._within += flat @ flat.T / self._seeds**2
        self._units = by_unit @ by_unit.T / self._seeds**2

        def pair_values(estimate: Estimate) -> np.ndarray:
            return estimate.value + estimate.spread.pairs * len(estimate.spread.pairs)

        values = np.array([[pair_values(repeat.estimate) for repeat in figure] for figure in figures])  # [F, S, P]
        self._between_pairs = self._of_a_mean(values.reshape(count, -1))
        self._between_seeds = self._of_a_mean(values.mean(2))
        self._unexplained = np.diag([sum(repeat.unexplained for repeat in figure) for figure in figures])
        self._unexplained = self._unexplained / self._seeds**2

    @staticmethod
    def _of_a_mean(values: np.ndarray) -> np.ndarray:
        centred, count = values - values.mean(1, keepdims=True), values.shape[1]
        return centred @ centred.T / max(1, count * (count - 1))

    def variance(self, weights: np.ndarray) -> float:
        """Of the figures' weighted sum, widened by Student's t. The terms are those of `Spread.variance`."""
        if self._freedom < 0.5:  # one person is all or nearly all of a side
            return np.inf
        units, within, pairs, seeds, unexplained = (
            max(0.0, float(weights @ matrix @ weights))
            for matrix in (self._units, self._within, self._between_pairs, self._between_seeds, self._unexplained)
        )
        linked = within if self._linked else 0.0
        shared = max(0.0, units - within) * self._pairs / (self._pairs - 1) if self._pairs > 1 else 0.0
        total = pairs + shared + linked
        # A seed's choice of records also changes what its models learn, which shows only between seeds.
        excess = max(0.0, seeds - max(total, units + linked))
        total += excess
        doubt = pairs**2 / max(1, self._pairs - 1) + excess**2 / max(1, self._seeds - 1)  # Welch and Satterthwaite
        freedom = min(self._freedom, total**2 / doubt if doubt > 0 else np.inf)
        return max(total * _widening(freedom), (units + linked + excess) * _widening(self._freedom)) + unexplained


def of_two_sides(a: Sequence[Figure], b: Sequence[Figure], paired: bool) -> Callable[[np.ndarray, np.ndarray], float]:
    """From weights on each side's figures to the variance of the first sum minus the second."""
    if paired:
        both = Noise([*a, *b])
        return lambda first, second: both.variance(np.concatenate([first, -second]))
    one, other = Noise(a), Noise(b)
    return lambda first, second: one.variance(first) + other.variance(second)


def difference(a: Figure, b: Figure, paired: bool) -> tuple[float, float, float]:
    """The mean of `a` minus that of `b`, and its 95% limits."""
    gap, reach = mean(a) - mean(b), Z * np.sqrt(of_two_sides([a], [b], paired)(np.ones(1), np.ones(1)))
    return gap, max(-1.0, gap - reach), min(1.0, gap + reach)


def pooled_limits(figure: Figure, low: float, high: float) -> tuple[float, float]:
    """Narrow the mean of the seeds' own limits as far as pooling reduces the noise. They keep their asymmetry."""
    single = np.mean([repeat.estimate.high - repeat.estimate.low for repeat in figure]) / 2
    share = Z * np.sqrt(Noise([figure]).variance(np.ones(1))) / single
    if not np.isfinite(share):
        return 0.0, 1.0
    value = mean(figure)
    centre = float(np.clip(value - bias(figure), low, high))
    low, high = centre - share * (centre - low), centre + share * (high - centre)
    return float(np.clip(low, 0, value)), float(np.clip(high, value, 1))
