"""Figures of one cell."""

from collections.abc import Callable

import numpy as np
import pandas as pd
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from spikeleak.report.figures.sheet import CHANCE, COLOURS, in_percent, sheet, wrapped

_MOST_RECORDS, _MOST_FEATURES = 8, 20


def epochs(table: pd.DataFrame, title: str) -> Figure:
    """The paper's Figure 5, from one cell's rows of `epochs.csv`."""
    figure, panels = sheet(title, (3.4, 3.6), [""] * 3, 3)
    table = table.astype({"epoch": int})
    for axes, what in zip(panels, ("accuracy", "loss"), strict=False):
        curves = table.drop_duplicates("epoch").set_index("epoch").filter(regex=f"^(target|shadow)_.*_{what}$")
        curves = curves.rename(columns=lambda name: ", ".join(name.split("_")[:2])).astype(float)
        sns.lineplot(curves, palette=["k", "k", "0.65", "0.65"], dashes=["", (3, 2)] * 2, errorbar=None, ax=axes)
    sns.lineplot(
        table, x="epoch", y="balanced_accuracy", hue="attack", palette="colorblind", errorbar=None, ax=panels[2]
    )
    panels[2].axhline(0.5, **CHANCE)
    in_percent(panels[0].yaxis, panels[2].yaxis)
    for axes, name in zip(panels, ("Accuracy", "Loss", "Balanced accuracy of attacks"), strict=True):
        sns.move_legend(axes, "upper center", bbox_to_anchor=(0.5, -0.2), ncols=2, title=None)
        axes.xaxis.set_major_locator(MaxNLocator(5, integer=True))
        axes.set(xlabel="Epoch", ylabel=name)
    return figure


def _draw_record(axes: Axes, values: np.ndarray) -> None:
    """A signal [T, C] as traces or, with many channels, as a raster. An image [C, H, W] as it is."""
    if values.ndim == 2 and values.shape[1] <= 8:
        axes.plot(values, linewidth=0.8)
        return
    values = (values - values.min()) / (np.ptp(values) or 1)
    if values.ndim == 2:
        axes.imshow(values.T, cmap="gray_r", aspect="auto", origin="lower", interpolation="nearest")
        return
    if len(values) == 2:  # events, summed: red for on, blue for off
        values = 1 - np.stack([values[0], values.max(0), values[1]])
    axes.imshow(values[:3].transpose(1, 2, 0) if len(values) > 1 else values[0], cmap="gray", interpolation="nearest")


def exposed(records: pd.DataFrame, picture: Callable[[str], np.ndarray], title: str) -> Figure:
    """The first rows of a cell's exposure table, as pictures."""
    shown = records.head(_MOST_RECORDS).to_dict("records")
    figure, panels = sheet(title, (1.25, 2.1), [""] * len(shown), _MOST_RECORDS)
    for axes, record in zip(panels, shown, strict=True):
        _draw_record(axes, picture(record["record"]).astype(float))
        found = f"found in {round(record['found'] * record['times_member'])} of {record['times_member']}"
        axes.set(xticks=[], yticks=[])
        axes.set_xlabel(f"{record['record'][-18:]}\nclass {record['class'][:12]}\n{found}", fontsize=9)
    return figure


def importance(table: pd.DataFrame, title: str) -> Figure:
    """Each feature's mean over rounds and repeats, and their quartiles."""
    order = table.groupby("feature")["auc_drop"].mean().nlargest(_MOST_FEATURES).index
    figure, (axes,) = sheet(title, (7, 0.7 + 0.22 * len(order)))
    lines = {"color": "k", "linewidth": 1}
    sns.barplot(
        table, x="auc_drop", y="feature", order=order, color=COLOURS[0], errorbar=("pi", 50), err_kws=lines, ax=axes
    )
    axes.set(xlabel="Drop in AUC on held-out models when shuffled: mean and quartiles", ylabel="")
    axes.set_yticks(range(len(order)), [wrapped(name, 3, 1) for name in order])
    return figure
