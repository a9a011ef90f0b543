"""Accuracy against leakage, with the gate and the candidate that is chosen for release."""

from collections.abc import Iterator, Sequence
from typing import Any

import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from spikeleak.auditing.limits import CHANCE as GUESSING
from spikeleak.report.figures.sheet import CHANCE, COLOURS, Style, in_percent, sheet
from spikeleak.report.labels import SUBSETS, label, metric_name, varying
from spikeleak.report.results import Result, Run

CHOSEN, PASSES, FAILS = "chosen for release", "passes the gate", "fails the gate, on any panel or limit"
_DOUBTFUL, _UNJUDGED = "collapsed or unreliable", ""
_MARKERS = {CHOSEN: "*", PASSES: "o", FAILS: "X", _DOUBTFUL: "v", _UNJUDGED: "s"}
_LIMIT: Style = {"color": "#a4262c", "linestyle": "--", "linewidth": 1.2}


def _outcome(result: Result, chosen: Result | None) -> str:
    if result.gate is None:
        return _DOUBTFUL if result.caveat else _UNJUDGED
    return CHOSEN if chosen and chosen.cell == result.cell else PASSES if result.gate.passes else FAILS


def _names(results: Sequence[Result]) -> list[str]:
    """By as many settings as there are colours for. Seeds are repeats, and share one."""
    settings = [name for name in varying(results) if name != "seed"]
    while settings and len({label(result, settings) for result in results}) > len(COLOURS):
        settings.pop()
    return [label(result, settings) for result in results]


def _heights(result: Result, metric: str, gated: bool) -> Iterator[dict[str, Any]]:
    """Under a gate the mark is at the figure that is judged. At the estimate, a failing cell could seem to pass."""
    assert result.verdict
    low, high = f"{metric}_low", f"{metric}_high"
    if not gated:
        yield from (
            {"subset": s, "y": row[metric], "low": row[low], "high": row[high]} for s, row in result.figures.items()
        )
        return
    for subset in dict.fromkeys(row["subset"] for row in result.verdict.rows):
        worst = max((row for row in result.verdict.rows if row["subset"] == subset), key=lambda row: row.get(high, 1))
        yield {"subset": subset, "y": worst.get(high, 1), "low": worst.get(low, 0), "high": worst.get(high, 1)}


def _panel(axes: Axes, points: pd.DataFrame, metric: str, limit: float | None, palette: dict[str, Any]) -> None:
    axes.vlines(points["x"], points["low"], points["high"], [palette[name] for name in points["name"]], linewidth=1)
    sizes = dict.fromkeys(_MARKERS, 60) | {CHOSEN: 300}
    looks: Style = {"hue": "name", "palette": palette, "style": "outcome", "markers": _MARKERS}
    sns.scatterplot(points, x="x", y="y", size="outcome", sizes=sizes, legend=False, zorder=3, ax=axes, **looks)
    axes.axhline(GUESSING[metric], **CHANCE)
    axes.margins(0.1)
    if limit:
        axes.axhline(limit, **_LIMIT)
        bottom, top = axes.get_ylim()
        top = max(top, limit + 0.15 * (limit - bottom))
        axes.axhspan(limit, top, color=_LIMIT["color"], alpha=0.07, linewidth=0)
        axes.set_ylim(bottom, top)
    in_percent(axes.xaxis, axes.yaxis)


def tradeoff(results: Sequence[Result], run: Run, title: str, columns: int = 2) -> Figure:
    """A panel for each kind of record and each limit. The protocols' attacks differ too much to share one."""
    limits = {name: limit for name, limit in (run.limits or {}).items() if name in GUESSING}
    names, chosen = _names(results), run.chosen
    points = pd.DataFrame(
        {"name": name, "outcome": _outcome(result, chosen), "x": result.summary["test_accuracy"], "metric": metric}
        | {"protocol": result.values["protocol"], **height}
        for metric in limits or ["auc"]
        for result, name in zip(results, names, strict=True)
        for height in _heights(result, metric, bool(limits))
    )
    palette = {name: COLOURS[number % len(COLOURS)] for number, name in enumerate(dict.fromkeys(names))}
    legend: dict[str, Style] = {name: {"color": colour, "linewidth": 5} for name, colour in palette.items()}
    for outcome in (each for each in _MARKERS if each and each in set(points["outcome"])):
        size = 12 if outcome == CHOSEN else 7
        legend[outcome] = {"marker": _MARKERS[outcome], "markersize": size, "linestyle": "", "color": "0.3"}
    legend |= ({"the gate's limit": _LIMIT} if limits else {}) | {"guessing": CHANCE}
    groups = list(points.groupby(["metric", "protocol", "subset"], sort=False))
    several = points["protocol"].nunique() > 1
    titles = [SUBSETS[subset].capitalize() + f", {protocol} protocol" * several for (_, protocol, subset), _ in groups]
    figure, panels = sheet(title, (4, 3.1) if len(groups) > 1 or columns == 1 else (7, 3.8), titles, columns, legend)
    for axes, ((metric, _, _), group) in zip(panels, groups, strict=True):
        _panel(axes, group, metric, limits.get(metric), palette)
        height = "worst attack's upper end" if limits else "with its 95% interval"
        axes.set(xlabel="Test accuracy", ylabel=f"{metric_name(metric)}, {height}")
    return figure
