"""A statistic under the references that trained on each record (IN), and under those that did not (OUT)."""

from dataclasses import dataclass, replace

import numpy as np


@dataclass(frozen=True)
class Side:
    """Arrays are [N, ...], or broadcast against that."""

    mean: np.ndarray
    squares: np.ndarray  # summed squared deviations from the mean
    count: np.ndarray  # of references
    weight: np.ndarray  # what the mean is worth, in references
    pooled: np.ndarray  # [...]: the variance within a record, over all records

    @property
    def repeats(self) -> bool:
        """Whether any record has the two values that a variance takes."""
        return bool((self.count > 1).any())

    def with_variance_of(self, other: "Side") -> "Side":
        return self if self.repeats else replace(self, pooled=other.pooled)

    def variance(self, prior: float) -> np.ndarray:
        """Each record's variance, shrunk toward the pooled one with the weight of `prior` observations."""
        shrunk = (self.squares + prior * self.pooled) / (np.maximum(self.count - 1, 0) + prior)
        # A mean from fewer references than usual is less sure, which widens what to expect of the target.
        return shrunk * (1 + 1 / self.weight) / (1 + 1 / self.weight.mean(0))


def _side(values: np.ndarray, chosen: np.ndarray) -> Side:
    chosen = chosen.reshape(*chosen.shape, *[1] * (values.ndim - 2))
    count = chosen.sum(0).astype(values.dtype)
    # A reference at a time, which stays in the processor's cache.
    rows, zero = list(zip(values, chosen, strict=True)), np.zeros(values.shape[1:], values.dtype)
    mean = sum((row * counted for row, counted in rows), zero) / np.maximum(count, 1)
    squares = sum((((row - mean) * counted) ** 2 for row, counted in rows), zero)
    return Side(mean, squares, count, count, squares.sum(0) / max(1, np.maximum(count - 1, 0).sum()))


def _topped_up(side: Side, other: Side) -> Side:
    """Where a record has fewer references than usual on this side, or none, the other side's mean helps.

    A line through all records predicts one mean from the other. It counts for as many references as its error
    allows, and never for more than the record lacks.
    """
    usual, both = side.count.mean(), ((side.count > 0) & (other.count > 0)).ravel()
    if both.sum() < 3:  # nothing relates the sides, so a missing one is taken to equal the other
        return replace(side, mean=np.where(side.count > 0, side.mean, other.mean), weight=np.maximum(side.count, 1))
    if (side.count == usual).all():
        return side
    x, y = other.mean[both], side.mean[both]
    slope = ((x - x.mean(0)) * (y - y.mean(0))).mean(0) / (x.var(0) + 1e-30)
    predicted = np.clip(y.mean(0) + slope * (other.mean - x.mean(0)), y.min(0), y.max(0))
    missed = (y - predicted[both]) ** 2
    error = np.maximum((missed - side.pooled / side.count[both]).mean(0), 0.05 * missed.mean(0))
    worth = np.maximum(side.pooled / (error + 1e-30), 0.1)
    added = np.minimum(worth, np.maximum(usual - side.count, 0))
    weight = side.count + added
    return replace(side, mean=(side.count * side.mean + added * predicted) / weight, weight=weight)


def summarise(values: np.ndarray, member: np.ndarray, counted: np.ndarray | None = None) -> tuple[Side, Side]:
    """IN and OUT, from the references' values [R, N, ...] and their membership [R, N]."""
    inside, outside = (_side(values, side if counted is None else side & counted) for side in (member, ~member))
    inside, outside = inside.with_variance_of(outside), outside.with_variance_of(inside)
    return _topped_up(inside, outside), _topped_up(outside, inside)
