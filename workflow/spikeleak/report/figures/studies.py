"""Which of a study's settings are drawn together, as lines of one figure."""

from collections.abc import Iterator, Sequence
from typing import TypeVar

from matplotlib.figure import Figure

from spikeleak.report.comparisons import Compared
from spikeleak.report.figures import lines, roc
from spikeleak.report.figures.sheet import STRATEGIES
from spikeleak.report.groups import EPOCHS, Curve, Repeats, curves, longest_trained, shown_attack
from spikeleak.report.labels import described, label, varying
from spikeleak.report.results import grouped

Line = TypeVar("Line")
Drawn = tuple[str, str, Figure]  # its kind and name
MOST_LINES, MOST_PANELS = 8, 9
_APART = ("dataset", "protocol", "unit")  # their figures differ too much to share axes


def _places(groups: Sequence[Repeats], *more: str) -> dict[str, list[Repeats]]:
    names = ["dataset", *(name for name in varying(groups) if name in (*_APART, *more))]
    # In this order the strategies get the colours that they have in the other figures.
    ordered = sorted(groups, key=lambda group: list(STRATEGIES).index(group.values.get("strategy", "snn")))
    return grouped(ordered, lambda group: described(group.values, names))


def _title(study: str, place: str) -> str:
    return study if study == place else f"{study}, {place}"


def _in_parts(name: str, every: dict[str, Line]) -> Iterator[tuple[str, dict[str, Line]]]:
    """As many lines at a time as can be told apart."""
    items = list(every.items())
    for number, start in enumerate(range(0, len(items), MOST_LINES), 1):
        yield name if number == 1 else f"{name}, part {number}", dict(items[start : start + MOST_LINES])


def _named(points: Sequence[Repeats | Curve]) -> list[str]:
    names = ["strategy", *varying(points)]
    return [label(point, names) for point in points]


def overlaid_rocs(study: str, found: Compared) -> Iterator[Drawn]:
    panels = {}
    for place, groups in _places(longest_trained(found.repeats), "model").items():
        for title, part in _in_parts(place, dict(zip(_named(groups), groups, strict=True))):
            if len(groups) > 1 and (attack := shown_attack(part.values())):
                panels[title] = attack, part
    if panels:
        title = study if len(panels) <= MOST_PANELS else f"{study}: the first {MOST_PANELS} of {len(panels)} panels"
        yield "overlay", study, roc.overlaid(dict(list(panels.items())[:MOST_PANELS]), title)


def training_curves(study: str, found: Compared) -> Iterator[Drawn]:
    for place, groups in _places(found.repeats).items():
        every = [curve for curve in curves(groups) if len(curve.points) > 1]
        for name, part in _in_parts(_title(study, place), dict(zip(_named(every), every, strict=True))):
            if attack := shown_attack(point for curve in part.values() for point in curve.points):
                subsets = {
                    subset: {
                        text: [found.row(point, attack, subset) for point in curve.points]
                        for text, curve in part.items()
                        if curve.has(attack, subset)
                    }
                    for subset in ("all", "subjects", "canaries")
                }
                shown = {subset: rows for subset, rows in subsets.items() if rows}
                yield "curves", name, lines.against_accuracy(shown, f"{name}: {attack} attack")


def _is_numeric(setting: str, groups: Sequence[Repeats]) -> bool:
    values = [group.values.get(setting) for group in groups]
    return all(type(value) in (int, float) for value in values if value is not None)


def _along(setting: str, groups: list[Repeats], found: Compared, name: str) -> Iterator[Drawn]:
    others = ["strategy", *(each for each in varying(groups) if each != setting)]
    every = {  # a line may run through several grids, and then has no one label
        label(line[0], others) if len({group.label for group in line}) == 1 else text: line
        for text, line in grouped(groups, lambda group: described(group.values, others)).items()
    }
    for part_name, part in _in_parts(f"{name}, {setting}", every):
        attack = shown_attack(group for line in part.values() for group in line)
        if attack and any(len({group.values.get(setting) for group in line}) > 1 for line in part.values()):
            rows = {text: [found.row(group, attack) for group in line] for text, line in part.items()}
            unaffected = {text for text, line in part.items() if setting in line[0].inert}
            yield "axis", part_name, lines.against_setting(rows, unaffected, setting, f"{name}: {attack} attack")


def numeric_axes(study: str, found: Compared) -> Iterator[Drawn]:
    for place, groups in _places(found.repeats).items():
        for setting in varying(groups):
            if _is_numeric(setting, groups):
                shown = groups if setting in EPOCHS else longest_trained(groups)
                yield from _along(setting, shown, found, _title(study, place))
