"""Which two cells, or two curves, of a study are compared."""

import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from spikeleak.report.groups import EPOCHS, SEED, UNDEFENDED, Curve, Repeats, attacked_alike, comes_first, differing
from spikeleak.report.labels import label
from spikeleak.report.results import Result

Side = TypeVar("Side", Repeats, Curve)
GRID = "grid"  # in the place of a setting, where two grids differ in several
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
    def by_name(self) -> bool:
        """Whether the sides are called by their names, and not by their values of the setting."""
        return self.setting == GRID or self.a.label != self.b.label

    def _values(self) -> list[Any]:
        return ["none" if (value := side.values.get(self.setting)) is None else value for side in (self.a, self.b)]

    @property
    def titles(self) -> list[str]:
        written = [name for name in (self.setting, *self.also) if name in {*self.a.written, *self.b.written}]
        return [label(side, written) for side in (self.a, self.b)] if self.by_name else list(map(str, self._values()))

    def spans(self, grid: int, other: int) -> bool:
        return any(grid in a.grids and other in b.grids for a, b in ((self.a, self.b), (self.b, self.a)))

    @property
    def names(self) -> dict[str, Any]:
        """The columns that say what is compared."""
        a, b = self.titles if self.setting == GRID else self._values()
        return {
            "study": self.a.first.study,
            "setting": self.setting,
            "a": a,
            "b": b,
            "also_differs": " ".join(self.also),
            "label_a": self.a.label and self.a.label.text,
            "label_b": self.b.label and self.b.label.text,
        }


def contrast(a: Result, b: Result, ignored: Iterable[str] = ()) -> tuple[str, list[str]] | None:
    """The one written setting in which two cells differ, and the derived ones that differ with it. Never the seed."""
    written, derived = differing(a, b, ignored)
    if len(written) != 1 or written == [SEED] or not attacked_alike(a, b):
        return None
    return written[0], derived


def other_data(a: Result, b: Result) -> list[str]:
    """The settings by which two cells are audited on other records, or in another way."""
    return [name for name in itertools.chain(*differing(a, b)) if name in _OF_THE_DATA]


def _of_two_grids(one: Side, other: Side, ignored: Sequence[str]) -> tuple[Pair[Side], tuple[int, float]]:
    """The pair, and how far apart its sides are."""
    written: list[str]
    derived: list[str]
    written, derived = differing(one.first, other.first, ignored)
    leading = next((name for name in written if name in ("strategy", *UNDEFENDED)), GRID)
    a, b = (one, other) if comes_first(one.first, other.first, leading) else (other, one)
    first, second = (Repeats(side.results).epochs or 0 for side in (one, other))
    return Pair(a, b, GRID, [*written, *derived]), (len(written), abs(first - second))


def _across_grids(sides: Sequence[Side], pairs: list[Pair[Side]], ignored: Sequence[str]) -> list[Pair[Side]]:
    """These pairs, and one with its nearest for each setting that has no partner in another grid of the same data."""
    pairs = list(pairs)
    for grid, other in itertools.combinations(sorted({number for side in sides for number in side.grids}), 2):
        served = {id(side) for pair in pairs if pair.spans(grid, other) for side in (pair.a, pair.b)}
        served |= {id(side) for side in sides if {grid, other} <= side.grids}
        candidates = [
            _of_two_grids(a, b, ignored)
            for a, b in itertools.product(*([side for side in sides if each in side.grids] for each in (grid, other)))
            if a is not b and not other_data(a.first, b.first) and attacked_alike(a.first, b.first)
        ]
        for pair, _ in sorted(candidates, key=lambda each: each[1]):
            if not {id(pair.a), id(pair.b)} <= served:
                served |= {id(pair.a), id(pair.b)}
                known = any({id(each.a), id(each.b)} == {id(pair.a), id(pair.b)} for each in pairs)
                pairs += [] if known else [pair]
    return pairs


def repeat_pairs(groups: Sequence[Repeats]) -> list[Pair[Repeats]]:
    pairs = [
        Pair.ordered(one, other, *found)
        for one, other in itertools.combinations(groups, 2)
        if (found := contrast(one.first, other.first, [SEED]))
    ]
    return _across_grids(groups, pairs, [SEED])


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
    pairs = [pair for pair, distance in candidates if all(nearest[key] == distance for key in seeks(pair))]
    return _across_grids(curves, pairs, [SEED, *EPOCHS])
