"""Which two cells, or two curves, of a study are compared."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from spikeleak.report.groups import EPOCHS, SEED, Curve, Repeats, attacked_alike, comes_first, differing
from spikeleak.report.results import Result

Side = TypeVar("Side", Repeats, Curve)
# Each of these needs its own learning rate, batch size and so on. At equal accuracy that is a fair comparison.
_TUNED_APART = ("strategy", "dp_epsilon")
_OF_THE_DATA = (
    *("dataset", "records", "split", "test_fraction", "train_fraction"),
    *("protocol", "pool_size", "canaries", "unit"),
)


@dataclass
class Pair(Generic[Side]):
    a: Side
    b: Side
    setting: str
    also: list[str]  # other settings that differ

    @classmethod
    def ordered(cls, one: Side, other: Side, setting: str, also: list[str]) -> "Pair[Side]":
        a, b = (one, other) if comes_first(one.first, other.first, setting) else (other, one)
        return cls(a, b, setting, also)

    @property
    def values(self) -> dict[str, Any]:
        """The settings that both sides share."""
        shared = {name: value for side in (self.b, self.a) for name, value in side.values.items() if value is not None}
        return shared | dict.fromkeys([self.setting, *self.also])

    @property
    def names(self) -> dict[str, Any]:
        """The columns that say what is compared."""
        a, b = ("none" if (value := side.values.get(self.setting)) is None else value for side in (self.a, self.b))
        return {
            "study": self.a.first.study,
            "setting": self.setting,
            "a": a,
            "b": b,
            "also_differs": " ".join(self.also),
        }


def contrast(a: Result, b: Result, ignored: Iterable[str] = ()) -> tuple[str, list[str]] | None:
    """The one written setting in which two cells differ, and the derived ones that differ with it. Never the seed."""
    written, derived = differing(a, b, ignored)
    if len(written) != 1 or written == [SEED] or not attacked_alike(a, b):
        return None
    return written[0], derived


def repeat_pairs(groups: Sequence[Repeats]) -> list[Pair[Repeats]]:
    return [
        Pair.ordered(one, other, *found)
        for one, other in itertools.combinations(groups, 2)
        if (found := contrast(one.first, other.first, [SEED]))
    ]


def _candidates(curves: Sequence[Curve]) -> Iterator[tuple[Pair[Curve], float]]:
    """Each pair that could be compared, and in how many written settings it differs. Attack options count half."""
    for one, other in itertools.combinations(curves, 2):
        written, derived = differing(one.first, other.first, [SEED, *EPOCHS])
        leading = [name for name in written if name in _TUNED_APART or len(written) == 1]
        same_data = len(written) == 1 or not set(written) & set(_OF_THE_DATA)
        if len(leading) == 1 and same_data:
            also = [name for name in (*written, *derived) if name != leading[0]]
            distance = len(written) + (0 if attacked_alike(one.first, other.first) else 0.5)
            yield Pair.ordered(one, other, leading[0], also), distance


def curve_pairs(curves: Sequence[Curve]) -> list[Pair[Curve]]:
    """Curves that differ in one setting. For `strategy` and `dp_epsilon`, also those that have no nearer partner."""

    def seeks(pair: Pair[Curve]) -> list[tuple[int, str, Any]]:
        sides = ((pair.a, pair.b), (pair.b, pair.a))
        return [(id(curve), pair.setting, partner.values.get(pair.setting)) for curve, partner in sides]

    candidates, nearest = list(_candidates(curves)), dict[tuple[int, str, Any], float]()
    for pair, distance in candidates:
        for key in seeks(pair):
            nearest[key] = min(distance, nearest.get(key, distance))
    return [pair for pair, distance in candidates if all(nearest[key] == distance for key in seeks(pair))]
