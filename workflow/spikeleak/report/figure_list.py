"""Which figures a run gets, and saving them."""

import io
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import pandas as pd
from PIL import Image

from spikeleak.report.comparisons import Compared
from spikeleak.report.exposure import above_chance
from spikeleak.report.figures import cells, roc, sheet, single, studies
from spikeleak.report.figures.studies import Drawn
from spikeleak.report.figures.tradeoff import tradeoff
from spikeleak.report.formats import file_name
from spikeleak.report.results import Result, Run, cell_labels, distinct, grouped

# Beyond these a figure, or the page, is unreadable. The tables have every cell.
MOST_BARS, MOST_PANELS, MOST_CELLS, MOST_OF_A_STUDY = 48, 24, 12, 12
_PREVIEW = 2  # the page's copy has this many times fewer pixels a side


@dataclass(frozen=True)
class Picture:
    kind: str
    title: str
    preview: bytes  # a small PNG, for the page
    inches: float  # its width


def _first(title: str, results: list[Result], most: int) -> tuple[list[Result], str]:
    return results[:most], title if len(results) <= most else f"{title}: the first {most} of {len(results)} cells"


def _placed(results: list[Result]) -> list[Result]:
    """Those that have a place in a picture of accuracy against leakage. One alone would show nothing."""
    placed = distinct([result for result in results if result.figure and "test_accuracy" in result.summary])
    return placed if len(placed) > 1 else []


def _tradeoffs(run: Run) -> Iterator[Drawn]:
    for study, results in run.studies.items():
        if placed := _placed(results):
            yield "study", study, tradeoff(placed, run, study)
    for name, group in grouped(_placed(run.results), lambda result: result.values["dataset"]).items():
        yield "tradeoff", name, tradeoff(group, run, group[0].dataset_title)


def _of_grid(results: list[Result]) -> Iterator[Drawn]:
    attacked = distinct([result for result in results if result.findings.best])
    if len(attacked) > 1:
        for name, group in grouped(attacked, lambda result: result.values["dataset"]).items():
            yield "leakage", name, cells.leakage(*_first(group[0].dataset_title, group, MOST_BARS))
        yield "gap", "all", cells.gap(attacked)
    with_curves = [result for result in results if any(each.curve for each in result.findings.attacks.values())]
    for study, group in grouped(with_curves, lambda result: result.study).items():
        yield "roc", study, roc.by_cell(*_first(study, group, MOST_PANELS))


def _of_cells(results: list[Result], kind: str, table: pd.DataFrame) -> Iterator[Drawn]:
    groups = table.groupby(["study", "cell"], sort=False)
    listed = distinct([result for result in results if (result.study, result.cell) in groups.indices])
    for result, title in zip(listed, cell_labels(listed, "dataset", "strategy"), strict=True):
        rows = groups.get_group((result.study, result.cell))
        if kind != "exposed":
            yield kind, result.cell, getattr(single, kind)(rows, title)
        elif result.picture and above_chance(result, "all", rows["fpr"].iloc[0]):
            yield kind, result.cell, single.exposed(rows, result.picture, title)


def _every(run: Run, tables: dict[str, pd.DataFrame], compared: dict[str, Compared]) -> Iterator[Drawn]:
    yield from _tradeoffs(run)
    yield from _of_grid(run.results)
    for study, found in compared.items():
        for draw in (studies.training_curves, studies.overlaid_rocs, studies.numeric_axes):
            yield from islice(draw(study, found), MOST_OF_A_STUDY)
    for kind, table in (("epochs", "epochs"), ("exposed", "exposed_records"), ("importance", "importance")):
        shown = [r for r in run.results if kind != "exposed" or run.options.shows_records_of(r.values.get("dataset"))]
        yield from islice(_of_cells(shown, kind, tables[table]), MOST_CELLS)
    for scenario, rows in run.challenge_importance.groupby("scenario", sort=False):
        yield "importance", f"challenge-{scenario}", single.importance(rows, f"MICO scenario {scenario}")


def _preview(image: Image.Image) -> bytes:
    buffer = io.BytesIO()
    image.reduce(_PREVIEW).quantize(method=Image.Quantize.FASTOCTREE).save(buffer, "png")
    return buffer.getvalue()


def _answer(run: Run) -> Iterator[Picture]:
    """For the first screen, wide and then for a phone. Its title is the release's, if other cells are left out."""
    every = _placed(run.results)
    shown = _placed(run.candidates) or every
    for columns in (2, 1) if shown else ():
        figure = tradeoff(shown, run, "", columns)
        title = run.release or "" if len(shown) < len(every) else ""
        yield Picture("answer", title, _preview(sheet.pixels(figure)), figure.get_figwidth())


def draw_all(run: Run, tables: dict[str, pd.DataFrame], compared: dict[str, Compared], folder: Path) -> list[Picture]:
    folder.mkdir(parents=True, exist_ok=True)
    with sheet.theme():
        pictures = list(_answer(run))
        for kind, name, figure in _every(run, tables, compared):
            image = sheet.save(figure, folder / f"{kind}-{file_name(name)}.png")
            pictures.append(Picture(kind, name, _preview(image), figure.get_figwidth()))
    return pictures
