"""Figures with a bar or a point for each cell."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spikeleak.report.figures.sheet import (
    CHANCE,
    MARKERS,
    STRATEGIES,
    Style,
    in_percent,
    inches,
    name_axes,
    sheet,
    wrapped,
)
from spikeleak.report.results import Result, cell_labels

_BLOCK: Style = {"linewidth": 7, "solid_capstyle": "butt"}


def _points(results: Sequence[Result]) -> pd.DataFrame:
    return pd.DataFrame(
        [r.key | r.summary | r.findings.best | r.findings.paper_maximum | {"caveat": r.caveat} for r in results]
    )


def _strategies(table: pd.DataFrame) -> dict[str, Style]:
    return {name: _BLOCK | {"color": STRATEGIES[name]} for name in table["strategy"].unique()}


def leakage(results: Sequence[Result], title: str) -> Figure:
    """The paper's Figures 2 and 3: attack accuracy beside test accuracy and generalization gap."""
    table, rows = _points(results), np.arange(len(results))
    names = [wrapped(text, 3.4) for text in cell_labels(results, "strategy")]
    cross: Style = {"color": "k", "marker": "x", "linestyle": ""}
    shades = {"test_accuracy": "0.35", "generalization_gap": "0.7"}
    legend = _strategies(table) | {"95% interval": {"color": "k"}, "chance": CHANCE}
    if "paper_max_balanced_accuracy" in table:
        legend["paper's maximum (biased upward)"] = cross
    legend |= {name.replace("_", " "): _BLOCK | {"color": shade} for name, shade in shades.items()}
    height = len(rows) * (0.12 + 0.15 * max(name.count("\n") + 1 for name in names))
    figure, (left, right) = sheet(title, (3.3, height), ("", ""), 2, legend, inches(names) + 0.25, (0.45, 0.55))

    colours = [STRATEGIES[name] for name in table["strategy"]]
    left.barh(rows, table["balanced_accuracy"] - 0.5, 0.7, left=0.5, color=colours)
    left.hlines(rows, table["balanced_accuracy_low"], table["balanced_accuracy_high"], color="k", linewidth=1)
    if "paper_max_balanced_accuracy" in table:
        left.plot(table["paper_max_balanced_accuracy"], rows, **cross)
    left.axvline(0.5, **CHANCE)
    left.set_xlim(min(0.49, table["balanced_accuracy_low"].min() - 0.01), max(0.55, left.get_xlim()[1]))
    for (name, shade), offset in zip(shades.items(), (-0.18, 0.18), strict=True):
        right.barh(rows + offset, table[name], 0.36, color=shade)
    right.set(xlim=(min(0, table["generalization_gap"].min()), 1), yticks=[])
    left.set_yticks(rows, names)
    for axes, name in ((left, "Balanced accuracy of the best listed attack, picked blind"), (right, "Target model")):
        axes.set_ylim(len(rows) - 0.5, -0.5)
        axes.yaxis.grid(False)
        name_axes(axes, name)
        in_percent(axes.xaxis)
    return figure


def _markers(column: pd.Series) -> dict[str, Style]:
    return {
        name: {"marker": MARKERS[number % len(MARKERS)], "markersize": 6, "linestyle": "", "color": "0.3"}
        for number, name in enumerate(column.unique())
    }


def _scatter(axes: Axes, table: pd.DataFrame, x: str, y: str, marked_by: str, markers: dict[str, Style]) -> None:
    axes.vlines(table[x], table[f"{y}_low"], table[f"{y}_high"], color="0.75", linewidth=1, zorder=1)
    for (strategy, mark, caveat), points in table.groupby(["strategy", marked_by, table["caveat"] != ""], sort=False):
        marker: Style = markers[mark] | {"color": STRATEGIES[strategy], "fillstyle": "none" if caveat else "full"}
        axes.plot(points[x].to_numpy(), points[y].to_numpy(), **marker)
    axes.axhline(0.5, **CHANCE)
    in_percent(axes.xaxis, axes.yaxis)


def _scatter_legend(table: pd.DataFrame, markers: dict[str, Style]) -> dict[str, Style]:
    hollow = {"hollow: collapsed or unreliable": {"marker": "o", "fillstyle": "none", "linestyle": "", "color": "0.3"}}
    return _strategies(table) | markers | {"chance": CHANCE} | (hollow if table["caveat"].ne("").any() else {})


def gap(results: Sequence[Result]) -> Figure:
    """The paper's Figure 4."""
    table = _points(results)
    markers = _markers(table["dataset"])
    figure, (axes,) = sheet("", (5.5, 3.2), legend=_scatter_legend(table, markers))
    _scatter(axes, table, "generalization_gap", "balanced_accuracy", "dataset", markers)
    name_axes(axes, "Generalization gap", "Balanced accuracy of the best listed attack")
    return figure
