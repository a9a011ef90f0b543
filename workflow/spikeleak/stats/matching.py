"""The difference in leakage between two training curves, where both reach the same accuracy.

A curve has a point for each number of epochs. It is read where it first rises through a level of accuracy, along the
straight line between the two points on either side. Below its first point it is not read: a model that falls back to
such a level has overfitted, and leaks more than it did on its way up.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from spikeleak.stats.intervals import Z
from spikeleak.stats.over_seeds import Figure, Noise, bias, mean, of_two_sides

MORE, LESS, EQUIVALENT, UNDECIDED = "more", "less", "equivalent", "undecided"
SATURATED = 0.99  # accuracy stops near 100% while leakage goes on rising, so a higher level matches nothing
_CLEARANCE = 2.5  # standard errors by which a curve must pass a level, so that noise causes no extrapolation
_PLACES = (1 / 3, 2 / 3, 1)  # of the levels in the shared range. Its start says little: hardly any model leaks there.


@dataclass(frozen=True)
class Accuracies:
    """A curve's accuracy after each of E numbers of epochs, in rising order of epochs."""

    figures: Sequence[Figure]
    values: np.ndarray  # [E]
    errors: np.ndarray  # [E] standard errors

    @classmethod
    def of(cls, figures: Sequence[Figure]) -> "Accuracies":
        noise = Noise(figures)
        errors = np.sqrt([noise.variance(one) for one in np.eye(len(figures))])
        return cls(figures, np.array([mean(figure) for figure in figures]), errors)

    @property
    def reached(self) -> tuple[float, float]:
        """The range that the curve climbs beyond doubt. It is empty, with the ends swapped, for a flat curve."""
        clear = _CLEARANCE * self.errors
        return float(self.values[0] + clear[0]), float((self.values - clear).max())

    def crossing(self, level: float) -> tuple[int, float]:
        """The point after which the curve first crosses a level, and how far along that segment."""
        level = min(max(level, self.values[0]), self.values.max())
        for index, (start, end) in enumerate(itertools.pairwise(self.values)):
            if min(start, end) <= level <= max(start, end):
                return index, float((level - start) / (end - start)) if start != end else 0.0
        raise AssertionError("a curve crosses every level between its first point and its highest")

    def weights(self, level: float) -> np.ndarray:
        """[E]: what each point contributes to a reading at this level."""
        (index, along), weights = self.crossing(level), np.zeros(len(self.values))
        weights[index : index + 2] = 1 - along, along
        return weights


def shared_levels(a: Accuracies, b: Accuracies) -> list[float]:
    """Up to three accuracies that both curves cross, to a tenth of a point. Leakage plays no part in the choice."""
    low, high = max(a.reached[0], b.reached[0]), min(a.reached[1], b.reached[1], SATURATED)
    if not low <= high:
        return []
    levels = {math.floor(1000 * (low + place * (high - low)) + 1e-9) / 1000 for place in _PLACES}
    return sorted(level for level in levels if level >= low)


def bend(accuracies: Accuracies, leakage: np.ndarray, level: float) -> tuple[float, float]:
    """How far below and above the straight line the true curve may lie at this level.

    A curve that bends one way lies between the line and the continuation of each neighbouring segment. Where the
    neighbours disagree on the way, both are allowed. It is taken to stay between the leakages of its two points.
    """
    x, y = accuracies.values, leakage
    index, along = accuracies.crossing(level)
    line = y[index] + along * (y[index + 1] - y[index])
    lowest, highest = sorted(y[index : index + 2] - line)
    gaps = []
    for start, shared_point in ((index - 1, index), (index + 1, index + 1)):
        if 0 <= start < len(x) - 1 and (x[start + 1] - x[start]) * (x[index + 1] - x[index]) > 0:
            slope = (y[start + 1] - y[start]) / (x[start + 1] - x[start])
            gaps.append(min(max(y[shared_point] + slope * (level - x[shared_point]) - line, lowest), highest))
    if not gaps:
        return -lowest, highest
    if min(gaps) * max(gaps) > 0:
        gaps = [min(gaps, key=abs)]
    return -min(0.0, *gaps), max(0.0, *gaps)


@dataclass(frozen=True)
class _Reading:
    value: float
    bias: float
    below: float  # the room for interpolation error
    above: float
    # Its noise as weights on the curve's leakages and accuracies [2E], for an accuracy that is truly lower or higher.
    noise: list[np.ndarray]


def _read(accuracies: Accuracies, figures: Sequence[Figure], level: float) -> _Reading:
    weights, leakage = accuracies.weights(level), np.array([mean(figure) for figure in figures])
    value = float(weights @ leakage)
    # The slope is taken over the reach of the accuracy's noise, so that it sees a plateau that starts nearby.
    reach = max(Z * float(weights @ accuracies.errors), 1e-6)
    slopes = [(accuracies.weights(level + step) @ leakage - value) / step for step in (reach, -reach)]
    noise = [np.concatenate([weights, -slope * weights]) for slope in slopes]
    return _Reading(
        value, float(weights @ [bias(figure) for figure in figures]), *bend(accuracies, leakage, level), noise
    )


@dataclass(frozen=True)
class Matched:
    level: float
    a: float
    b: float
    low: float  # of a minus b
    high: float

    @property
    def difference(self) -> float:
        return self.a - self.b

    def verdict(self, margin: float | None) -> str:
        """A difference that is real, but within the margin, is `equivalent`: the margin says what matters."""
        if margin is not None and -margin <= self.low and self.high <= margin:
            return EQUIVALENT
        return MORE if self.low > 0 else LESS if self.high < 0 else UNDECIDED


def _compare(level: float, a: _Reading, b: _Reading, variance: Callable[[np.ndarray, np.ndarray], float]) -> Matched:
    noise = Z * math.sqrt(max(variance(first, second) for first in a.noise for second in b.noise))
    gap = a.value - b.value
    centre = gap - (a.bias - b.bias)
    low, high = centre - math.hypot(noise, a.below, b.above), centre + math.hypot(noise, a.above, b.below)
    return Matched(level, a.value, b.value, max(min(low, gap), -1.0), min(max(high, gap), 1.0))


def match(
    accuracies: tuple[Accuracies, Accuracies], leakages: tuple[Sequence[Figure], Sequence[Figure]], paired: bool
) -> list[Matched]:
    """The first curve's leakage minus the second's at each shared level. `paired` curves have the same splits."""
    sides = list(zip(accuracies, leakages, strict=True))
    first, second = ([*leakage, *accuracy.figures] for accuracy, leakage in sides)
    variance = of_two_sides(first, second, paired)
    return [
        _compare(level, _read(*sides[0], level), _read(*sides[1], level), variance)
        for level in shared_levels(*accuracies)
    ]
