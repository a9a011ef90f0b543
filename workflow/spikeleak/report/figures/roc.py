"""Log-log ROC curves, down to the lowest FPR that each target's non-members can show."""

from collections.abc import Mapping, Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spikeleak.report.figures.sheet import CHANCE, Style, sheet, style
from spikeleak.report.groups import Repeats
from spikeleak.report.results import Result, cell_labels
from spikeleak.stats.metrics import CURVE

_COLUMNS = 4
_TICKS = {-4: "0.01%", -3: "0.1%", -2: "1%", -1: "10%", 0: "100%"}


def _lowest(result: Result, attack: str) -> float:
    row = result.findings.rows(attack)["all"]
    return float(max(CURVE[0], (2 if row["targets"] > 1 else 1) / row["non_members"]))


def _styles(names: Sequence[str]) -> dict[str, Style]:
    return {name: style(number) | {"marker": ""} for number, name in enumerate(dict.fromkeys(names))}


def _draw(axes: Axes, curve: Sequence[float], line: Style, label: str = "") -> None:
    # Logarithms on linear axes. Logarithmic axes make dozens of minor ticks each, which is slow.
    axes.plot(np.log10(CURVE), np.log10(np.maximum(curve, 1e-6)), drawstyle="steps-post", label=label, **line)


def _frame(axes: Axes, lowest: float, first_column: bool) -> None:
    start = min(np.log10(lowest), -1)
    ticks = {place: text for place, text in _TICKS.items() if place >= start - 1e-9}
    axes.plot([start, 0], [start, 0], **CHANCE)
    axes.set_xticks(list(ticks), list(ticks.values()))
    axes.set_yticks(list(ticks), list(ticks.values()))
    axes.set(xlim=(start, 0), ylim=(start, 0))
    axes.set(xlabel="False positive rate", ylabel="True positive rate" if first_column else "")


def by_cell(results: Sequence[Result], title: str) -> Figure:
    """A panel for each cell, with its attacks. That of its verdict is added, or a leak could look like chance."""
    listed = [{name: found.curve for name, found in r.findings.attacks.items() if found.curve} for r in results]
    curves = [each | (r.verdict.curves if r.verdict else {}) for r, each in zip(results, listed, strict=True)]
    styles = _styles([name for each in curves for name in each])
    titles = cell_labels(results, "strategy")
    size = (2.5, 2.7) if len(results) > 1 else (4.5, 4)
    figure, panels = sheet(title, size, titles, _COLUMNS, styles | {"chance": CHANCE})
    for number, (axes, result, each) in enumerate(zip(panels, results, curves, strict=True)):
        for name, curve in each.items():
            _draw(axes, curve, styles[name])
        _frame(axes, max(_lowest(result, name) for name in listed[number]), number % _COLUMNS == 0)
    return figure


def overlaid(panels: Mapping[str, tuple[str, Mapping[str, Repeats]]], title: str) -> Figure:
    """`panels` has, by title, an attack and the settings to compare. A line is the mean over a setting's seeds."""
    styles = _styles([name for _, lines in panels.values() for name in lines])
    titles = [f"{text}: {attack} attack" for text, (attack, _) in panels.items()]
    figure, drawn = sheet(title, (3.3, 3.3), titles, 3, styles | {"chance": CHANCE})
    for number, (axes, (attack, lines)) in enumerate(zip(drawn, panels.values(), strict=True)):
        for name, group in lines.items():
            curve = np.mean([result.findings.attacks[attack].curve or [] for result in group.results], 0)
            _draw(axes, curve, styles[name], f"{group.accuracy('test_accuracy'):.1%} {group.caveat}".strip())
        _frame(axes, max(_lowest(group.first, attack) for group in lines.values()), number % 3 == 0)
        axes.legend(title="Test accuracy", loc="lower right", fontsize=8, title_fontsize=8, labelspacing=0.2)
    return figure
