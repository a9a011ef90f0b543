"""Short names that tell cells apart."""

from collections.abc import Iterable, Sequence, Set
from dataclasses import dataclass
from typing import Any, Protocol

OPTIONS = "attack_options"  # among a cell's values, but not one of its settings
_SPEAK_FOR_THEMSELVES = ("dataset", "model", "strategy", "neuron", "surrogate", "loss", "optimizer", "protocol")
SUBSETS = {
    "all": "ordinary records",
    "canaries": "canaries",
    "subjects": "people",
    "subjects_unseen": "people, by other records",
    "challenge": "white-box records",
}
_USUAL = (("augmentation", "none"), ("encoding", "direct"))


@dataclass(frozen=True)
class Label:
    """The name that the user gave a grid."""

    text: str
    axes: frozenset[str] = frozenset()  # the settings that tell its cells apart


class Point(Protocol):
    """A point of a grid."""

    @property
    def label(self) -> Label | None:
        """That of its grid."""

    @property
    def values(self) -> dict[str, Any]:
        """Every setting; None where it has no effect or no value."""

    @property
    def written(self) -> Set[str]:
        """The settings that the user wrote."""

    @property
    def inert(self) -> Set[str]:
        """The settings that have no effect."""


def setting_names(values: Iterable[Iterable[str]]) -> list[str]:
    """Of several points together. Each may have options of its own."""
    return list(dict.fromkeys(name for each in values for name in each if name != OPTIONS))


def varying(points: Sequence[Point]) -> list[str]:
    """The written settings that take more than one value, where they have an effect."""
    values = [point.values for point in points]
    names, written = setting_names(values), set().union(*(point.written for point in points))

    def distinct(among: list[str]) -> int:
        return len({tuple(each.get(name) for name in among) for each in values})

    def varies(name: str) -> bool:
        return len({each.get(name) for each, point in zip(values, points, strict=True) if name not in point.inert}) > 1

    found = [name for name in names if name in written and varies(name)]
    return [*found, OPTIONS] if distinct(names) < distinct([*names, OPTIONS]) else found


def words(values: dict[str, Any]) -> str:
    def word(name: str, value: Any) -> str:
        plain = name in (*_SPEAK_FOR_THEMSELVES, OPTIONS) or (name == "augmentation" and value != "none")
        return str(value) if plain else f"{'T' if name == 'time_steps' else name}={value}"

    return ", ".join(word(name, value) for name, value in values.items() if value is not None)


def metric_name(metric: str) -> str:
    if metric.startswith("tpr_at_"):
        return f"TPR at {100 * float(metric.removeprefix('tpr_at_')):g}% FPR"
    return "AUC" if metric == "auc" else metric.replace("_", " ").capitalize()


def described(values: dict[str, Any], names: Iterable[str]) -> str:
    """The values of these settings. Having no augmentation or encoder goes without saying."""
    return words({name: values.get(name) for name in names if (name, values.get(name)) not in _USUAL})


def label(point: Point, names: Sequence[str]) -> str:
    """The point's values of these settings. Its grid's label stands for those that the whole grid shares."""
    if given := point.label:
        rest = described(point.values, (name for name in names if name in given.axes))
        return f"{given.text}, {rest}" if rest else given.text
    return described(point.values, names) or point.values.get("strategy") or "your model"


def label_column(point: Point) -> dict[str, str]:
    return {"label": point.label.text} if point.label else {}
