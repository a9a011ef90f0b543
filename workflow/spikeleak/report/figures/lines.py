"""Leakage along a training curve, or along a numeric setting. A point is a row of `pooled.csv`."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spikeleak.report.figures.sheet import CHANCE, Style, in_percent, sheet, style
from spikeleak.report.labels import SUBSETS, metric_name

Row = Mapping[str, Any]
Lines = Mapping[str, Sequence[Row]]
_ACCURACIES = {"test_accuracy": "Test accuracy", "train_accuracy": "Training accuracy"}
_HOLLOW: Style = {"marker": "o", "fillstyle": "none", "linestyle": "", "color": "0.3"}


def _metrics(lines: Lines) -> list[str]:
    rows = [row for line in lines.values() for row in line]
    return ["auc", *[name for name in ("tpr_at_0.01", "tpr_at_0.1") if all(name in row for row in rows)][:1]]


def _legend(lines: Lines) -> dict[str, Style]:
    legend = {name: style(number) for number, name in enumerate(lines)} | {"chance": CHANCE}
    if any(row["caveat"] for line in lines.values() for row in line):
        legend["hollow: collapsed or unreliable"] = _HOLLOW
    return legend


def _draw(axes: Axes, x: Sequence[float], rows: Sequence[Row], metric: str, line: Style) -> None:
    places, values = np.array(x), np.array([row[metric] for row in rows])
    if f"{metric}_low" in rows[0]:
        low, high = ([row[f"{metric}_{end}"] for row in rows] for end in ("low", "high"))
        axes.vlines(places, low, high, color=line["color"], linewidth=0.8, alpha=0.6)
    axes.plot(places, values, **line)
    if doubtful := [number for number, row in enumerate(rows) if row["caveat"]]:
        hollow: Style = line | {"linestyle": "", "markerfacecolor": "white"}
        axes.plot(places[doubtful], values[doubtful], **hollow)


def _frame(axes: Axes, x: str, metric: str, subset: str = "all") -> None:
    if metric not in _ACCURACIES:
        axes.axhline(0.5 if metric == "auc" else float(metric.rpartition("_")[2]), **CHANCE)
    name = _ACCURACIES.get(metric) or metric_name(metric)
    axes.set(xlabel=x, ylabel=name if subset == "all" else f"{name}, {SUBSETS[subset]}")
    in_percent(axes.yaxis)


def against_accuracy(subsets: Mapping[str, Lines], title: str) -> Figure:
    """A row of panels for each subset. A line joins a setting's epochs in their order."""
    wanted = [
        (subset, on, metric) for subset, lines in subsets.items() for on in _ACCURACIES for metric in _metrics(lines)
    ]
    legend = _legend(subsets["all"])
    figure, panels = sheet(title, (3.8, 2.6), [""] * len(wanted), 2, legend)
    for axes, (subset, on, metric) in zip(panels, wanted, strict=True):
        for name, rows in subsets[subset].items():
            _draw(axes, [row[on] for row in rows], rows, metric, legend[name])
        _frame(axes, _ACCURACIES[on], metric, subset)
        in_percent(axes.xaxis)
    return figure


def _places(values: set[float | None]) -> dict[float | None, float]:
    """On a log scale if the values span a factor of 8. `none`, as in no quantisation, comes after the largest."""
    numbers = np.array(sorted(value for value in values if value is not None))
    scaled = np.log(numbers) if numbers[0] > 0 and numbers[-1] >= 8 * numbers[0] else numbers
    places: dict[float | None, float] = dict(zip(numbers.tolist(), scaled.tolist(), strict=True))
    return places | ({None: scaled[-1] + (np.ptp(scaled) / 3 or 1)} if None in values else {})


def against_setting(lines: Lines, unaffected: set[str], setting: str, title: str) -> Figure:
    """The lines that are `unaffected` by the setting have one row each, and are drawn level."""
    places = _places({row.get(setting) for name in lines.keys() - unaffected for row in lines[name]})
    metrics, legend = [*_metrics(lines), "test_accuracy"], _legend(lines)
    legend |= {name: legend[name] | {"marker": "", "linestyle": "--"} for name in unaffected}
    figure, panels = sheet(title, (3.1, 2.6), [""] * len(metrics), 3, legend)
    ticks, span = dict[float, str](), np.ptp(list(places.values()))
    for value, place in places.items():
        if all(abs(place - other) >= span / 8 for other in ticks):  # closer labels would overlap
            ticks[place] = "none" if value is None else f"{value:g}"
    for axes, metric in zip(panels, metrics, strict=True):
        for name, rows in lines.items():
            if name in unaffected:
                axes.axhline(rows[0][metric], **legend[name])
            else:
                ordered = sorted(rows, key=lambda row: places[row.get(setting)])
                _draw(axes, [places[row.get(setting)] for row in ordered], ordered, metric, legend[name])
        axes.set_xticks(list(ticks), list(ticks.values()))
        _frame(axes, setting, metric)
    return figure
