"""What all figures share: a style, a grid of panels, and saving."""

import math
import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import matplotlib as mpl
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator
from PIL import Image

from spikeleak.storage import atomic

Style = dict[str, Any]  # arguments of a line
DPI = 300
COLOURS = [sns.color_palette("colorblind").as_hex()[number] for number in (0, 1, 2, 3, 4, 9, 7, 5)]
STRATEGIES = dict(zip(("snn", "ann", "conversion"), COLOURS, strict=False))
CHANCE: Style = {"color": "0.3", "linestyle": ":", "linewidth": 1}
_MARKERS = "os^Dv<>P"
_LETTERS = 15  # to an inch
_THEME: dict[Any, Any] = sns.axes_style("whitegrid") | {
    # Both come with Matplotlib. The first looks like Times, and is embedded in a third of the time.
    "font.family": ["STIXGeneral", "DejaVu Sans"],
    "axes.titlesize": 10,
    "axes.titley": 1.0,  # or Matplotlib measures every tick label to place each title
    "grid.color": "0.9",
    "lines.markersize": 4.5,
    "legend.frameon": False,
    "text.parse_math": False,  # a $ in a user's name is a $
    "text.usetex": False,
    "pdf.fonttype": 42,  # publishers refuse the default, Type 3
}


@contextmanager
def theme() -> Iterator[None]:
    """Make and save figures inside this. The caller's own Matplotlib settings are left as they were."""
    with mpl.rc_context(_THEME), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
        yield


def style(number: int) -> Style:
    """Of one of several lines."""
    dashes = ("-", "--", "-.")[number // len(COLOURS) % 3]
    return {"color": COLOURS[number % len(COLOURS)], "linestyle": dashes, "marker": _MARKERS[number % len(_MARKERS)]}


def wrapped(text: str, inches: float, most_lines: int = 3) -> str:
    return textwrap.fill(text, int(_LETTERS * inches), max_lines=most_lines, placeholder=" ...")


def sheet(
    title: str,
    panel: tuple[float, float],
    titles: Sequence[str] = ("",),
    columns: int = 1,
    legend: Mapping[str, Style] | None = None,
) -> tuple[Figure, list[Axes]]:
    """A panel for each of `titles`, of this size in inches with its labels, over a legend."""
    columns = min(columns, len(titles))
    rows, width = math.ceil(len(titles) / columns), max(columns * panel[0], 4)
    names = [wrapped(name, width - 0.9) for name in legend or ()]
    longest = max((len(line) for name in names for line in name.splitlines()), default=0)
    per_row = max(1, int(width / (longest / _LETTERS + 0.7)))
    legend_lines = math.ceil(sum(name.count("\n") + 1 for name in names) / per_row)
    figure = Figure((width, rows * panel[1] + 0.3 * bool(title) + 0.21 * legend_lines), DPI, layout="constrained")
    panels = [
        figure.add_subplot(rows, columns, number, title=wrapped(text, panel[0] - 0.5))
        for number, text in enumerate(titles, 1)
    ]
    if title:
        figure.suptitle(wrapped(title, 0.8 * width))
    if legend:
        handles = [Line2D([], [], **each) for each in legend.values()]
        figure.legend(handles, names, loc="outside lower center", ncols=per_row)
    return figure, panels


def in_percent(*axes: Axis) -> None:
    for axis in axes:
        axis.set_major_locator(MaxNLocator(6, steps=[1, 2, 5, 10]))
        axis.set_major_formatter(lambda value, _: f"{round(100 * value, 6) + 0:g}%")


def pixels(figure: Figure) -> Image.Image:
    canvas = FigureCanvasAgg(figure)
    canvas.draw()
    return Image.fromarray(np.asarray(canvas.buffer_rgba())).convert("RGB")


def save(figure: Figure, path: Path) -> Image.Image:
    """Write `path` as PNG, and a PDF beside it. Returns the pixels."""
    image = pixels(figure)
    figure.set_layout_engine(None)  # finding the margins again would take as long as the drawing
    with atomic(path) as temporary:
        image.save(temporary, dpi=(DPI, DPI), compress_level=1)
    with atomic(path.with_suffix(".pdf")) as temporary:
        figure.savefig(temporary, metadata={"CreationDate": None})
    return image
