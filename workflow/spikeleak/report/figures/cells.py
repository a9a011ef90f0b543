"""The paper's figures with a bar or a point for each cell."""

from collections.abc import Sequence

import pandas as pd
import seaborn as sns
from matplotlib.figure import Figure

from spikeleak.report.figures.sheet import CHANCE, STRATEGIES, Style, in_percent, sheet, wrapped
from spikeleak.report.results import Result, cell_labels

_ATTACK = "Balanced accuracy of the best listed attack"
_SHADES = {"test_accuracy": "0.35", "generalization_gap": "0.7"}


def _points(results: Sequence[Result]) -> pd.DataFrame:
    return pd.DataFrame(
        [r.key | r.summary | r.findings.best | r.findings.paper_maximum | {"caveat": r.caveat} for r in results]
    )


def leakage(results: Sequence[Result], title: str) -> Figure:
    """Figures 2 and 3: attack accuracy beside test accuracy and generalization gap."""
    table, names = _points(results), [wrapped(text, 3) for text in cell_labels(results, "strategy")]
    cross: Style = {"color": "k", "marker": "x", "linestyle": ""}
    colours = {name: STRATEGIES[name] for name in table["strategy"]} | _SHADES
    legend: dict[str, Style] = {name.replace("_", " "): {"color": c, "linewidth": 6} for name, c in colours.items()}
    legend |= {"paper's maximum (biased upward)": cross} if "paper_max_balanced_accuracy" in table else {}
    height = 0.6 + len(names) * (0.12 + 0.15 * max(name.count("\n") + 1 for name in names))
    figure, (left, right) = sheet(title, (4.5, height), ("", ""), 2, legend | {"chance": CHANCE})
    rows = table.index
    left.barh(rows, table["balanced_accuracy"] - 0.5, 0.7, left=0.5, color=table["strategy"].map(STRATEGIES))
    left.hlines(rows, table["balanced_accuracy_low"], table["balanced_accuracy_high"], color="k", linewidth=1)
    if "paper_max_balanced_accuracy" in table:
        left.plot(table["paper_max_balanced_accuracy"], rows, **cross)
    left.axvline(0.5, **CHANCE)
    left.set_xlim(min(0.49, table["balanced_accuracy_low"].min() - 0.01), max(0.55, left.get_xlim()[1]))
    bars = table[list(_SHADES)].melt(ignore_index=False).reset_index()
    sns.barplot(bars, x="value", y="index", hue="variable", palette=_SHADES, orient="h", legend=False, ax=right)
    right.set(xlabel="Target model", ylabel="", yticks=[])
    left.set(xlabel=_ATTACK, ylim=right.get_ylim(), yticks=rows, yticklabels=names)
    left.yaxis.grid(False)
    in_percent(left.xaxis, right.xaxis)
    return figure


def gap(results: Sequence[Result]) -> Figure:
    """Figure 4."""
    table, x, y = _points(results), "generalization_gap", "balanced_accuracy"
    table["strategy"] = table["strategy"].where(table["caveat"] == "", "collapsed or unreliable")
    figure, (axes,) = sheet("", (7, 3.6))
    axes.vlines(table[x], table[f"{y}_low"], table[f"{y}_high"], color="0.75", linewidth=1, zorder=1)
    palette = STRATEGIES | {"collapsed or unreliable": "0.6"}
    sns.scatterplot(table, x=x, y=y, hue="strategy", palette=palette, style="dataset", s=50, ax=axes)
    sns.move_legend(axes, "upper left", bbox_to_anchor=(1, 1))
    axes.axhline(0.5, **CHANCE)
    axes.set(xlabel="Generalization gap", ylabel=_ATTACK)
    in_percent(axes.xaxis, axes.yaxis)
    return figure
