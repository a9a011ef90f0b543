"""A study's cells, grouped into repeats over seeds and into curves over epochs, and which of them are compared."""

from collections.abc import Hashable, Iterable, Sequence, Set
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from spikeleak.report.labels import Label, label, setting_names, varying
from spikeleak.report.results import Result, grouped

SEED = "seed"
EPOCHS = ("epochs", "trainer_options.epochs")  # the built-in loop's, or those of the user's trainer
_FIRST = ("snn", "conversion")  # so that a difference reads SNN minus ANN
UNDEFENDED = {"augmentation": "none", "dp_epsilon": None, "weight_bits": None, "encoding": "direct"}
_PREFERRED = (
    *("spike_trace_outputs", "combined", "lira", "rmia", "lira_offline", "rmia_offline", "in_mean", "input_dropout"),
    *("spike_trace", "loss"),
)


def _without(values: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return values | dict.fromkeys(name for name in names if name in values)


def _key(values: dict[str, Any]) -> Hashable:
    return frozenset((name, value) for name, value in values.items() if value is not None)


class _Cells:
    """Several cells, which are named as their first is."""

    results: list[Result]

    @property
    def first(self) -> Result:
        return self.results[0]

    @property
    def written(self) -> Set[str]:
        return self.first.written

    @property
    def inert(self) -> Set[str]:
        return self.first.inert

    @property
    def label(self) -> Label | None:
        return self.first.label

    @cached_property
    def grids(self) -> set[int]:
        return {number for result in self.results for number in result.grids}


@dataclass
class Repeats(_Cells):
    """Finished cells that differ only in their seed, in its order."""

    results: list[Result]

    @cached_property
    def values(self) -> dict[str, Any]:
        return _without(self.first.values, [SEED])

    @property
    def splits(self) -> list[Hashable]:
        return [result.membership for result in self.results]

    @property
    def epochs(self) -> float | None:
        given = (self.values.get(name) for name in EPOCHS)
        return next((value for value in given if isinstance(value, int | float)), None)

    @cached_property
    def attacks(self) -> list[str]:
        return [name for name in self.first.findings.attacks if all(name in r.findings.attacks for r in self.results)]

    def has(self, attack: str, subset: str) -> bool:
        return attack in self.attacks and all(subset in r.findings.rows(attack) for r in self.results)

    def accuracy(self, name: str) -> float:
        return float(np.mean([result.summary.get(name, np.nan) for result in self.results]))

    @property
    def caveat(self) -> str:
        return min((result.caveat for result in self.results if result.caveat), default="")


@dataclass
class Curve(_Cells):
    """One setting after different numbers of epochs, in their order. Every point has the same seeds."""

    points: list[Repeats]

    def __post_init__(self) -> None:
        self.results = [result for point in self.points for result in point.results]

    @cached_property
    def values(self) -> dict[str, Any]:
        return _without(self.points[0].values, EPOCHS)

    def has(self, attack: str, subset: str) -> bool:
        return all(point.has(attack, subset) for point in self.points)


def repeats(results: Iterable[Result]) -> list[Repeats]:
    groups: dict[Hashable, list[Result]] = {}
    for result in results:
        if result.findings.attacks:
            groups.setdefault(_key(_without(result.values, [SEED])), []).append(result)
    return [Repeats(sorted(group, key=lambda result: result.values.get(SEED) or 0)) for group in groups.values()]


def _with_the_same_seeds(points: list[Repeats]) -> list[Repeats]:
    """Where some cells are unfinished: the most cells that still have every kept seed at every kept epoch."""
    seeds = [frozenset(result.values[SEED] for result in point.results) for point in points]

    def size(wanted: frozenset[int]) -> tuple[bool, int, int]:
        count = sum(wanted <= each for each in seeds)
        return count > 1, count * len(wanted), count

    kept = max((one & other for one in seeds for other in seeds if one & other), key=size)
    return [
        Repeats([result for result in point.results if result.values[SEED] in kept])
        for point, each in zip(points, seeds, strict=True)
        if kept <= each
    ]


def curves(groups: Sequence[Repeats]) -> list[Curve]:
    found: dict[Hashable, list[Repeats]] = {}
    for group in sorted((group for group in groups if group.epochs is not None), key=lambda group: group.epochs or 0):
        found.setdefault(_key(_without(group.values, EPOCHS)), []).append(group)
    order = {_key(_without(group.values, EPOCHS)): None for group in groups}
    return [Curve(_with_the_same_seeds(found[key])) for key in order if key in found]


def missing_curves(results: Sequence[Result]) -> dict[str, list[Result]]:
    """By label, the settings that would be compared at equal accuracy, but have no attacked model at any epoch."""
    axes = varying(results)
    names = [name for name in axes if name not in (SEED, *EPOCHS)]
    if not (names and set(axes) & set(EPOCHS)):
        return {}
    settings = grouped(results, lambda result: label(result, names))
    return {name: cells for name, cells in settings.items() if not any(cell.findings.attacks for cell in cells)}


def longest_trained(groups: Sequence[Repeats]) -> list[Repeats]:
    """Of settings that differ only in their epochs, the one with the most."""
    kept: dict[Hashable, Repeats] = {}
    for group in groups:
        key = _key(_without(group.values, EPOCHS))
        kept[key] = max(kept.get(key, group), group, key=lambda each: each.epochs or 0)
    return list(kept.values())


def differing(a: Result, b: Result, ignored: Iterable[str] = ()) -> tuple[list[str], list[str]]:
    """The settings in which two cells differ: those that the user wrote, and those that follow from them."""
    first, second, idle = a.values, b.values, {*a.inert, *b.inert, *ignored}
    names = [name for name in setting_names([first, second]) if first.get(name) != second.get(name)]
    names = [name for name in names if name not in idle]
    forced = {"pooling"} if "conversion" in (first["strategy"], second["strategy"]) else set()
    written = [name for name in names if (name in a.written or name in b.written) and name not in forced]
    return written, [name for name in names if name not in written]


def attacked_alike(a: Result, b: Result) -> bool:
    return all(a.attack_options.get(name) == b.attack_options.get(name) for name in {*a.asked} & {*b.asked})


def comes_first(a: Result, b: Result, setting: str) -> bool:
    """SNN before ANN, defended before undefended, and otherwise as written."""

    def rank(result: Result) -> int:
        value = result.values.get(setting)
        if setting == "strategy":
            return _FIRST.index(value) if value in _FIRST else len(_FIRST)
        return setting in UNDEFENDED and value in (UNDEFENDED[setting], None)

    return rank(a) <= rank(b)


def shown_attack(groups: Iterable[Repeats]) -> str | None:
    """The one attack under which these are compared. The order is fixed, so none is picked for its result."""
    groups = list(groups)
    findings = groups[0].first.findings
    common = [name for name in groups[0].attacks if all(group.has(name, "all") for group in groups)]
    common = [name for name in common if findings.access(name) != "none"]
    # An attack that sees more of one model than of another would not compare them fairly.
    common = [name for name in common if len({group.first.findings.access(name) for group in groups}) == 1] or common
    return next((name for name in _PREFERRED if name in common), common[0] if common else None)
