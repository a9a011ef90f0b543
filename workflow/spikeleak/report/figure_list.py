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


def _tradeoffs(run: Run) -> Iterator[Drawn]:
    placed = [result for result in run.results if result.figure and "test_accuracy" in result.summary]
    if len(distinct(placed)) < 2:
        return
    for study, group in grouped(placed, lambda result: result.study).items():
        if len(group) > 1:
            yield "study", study, tradeoff(group, run, study)
    for name, group in grouped(distinct(placed), lambda result: result.values["dataset"]).items():
        yield "tradeoff", name, tradeoff(group, run, group[0].dataset_title)


def _of_grid(results: list[Result]) -> Iterator[Drawn]:
    attacked = [result for result in results if result.findings.best]
    with_settings = [result for result in distinct(attacked) if result.values]
    for name, group in grouped(with_settings, lambda result: result.values["dataset"]).items():
        yield "leakage", name, cells.leakage(*_first(group[0].dataset_title, group, MOST_BARS))
    if with_settings:
        yield "gap", "all", cells.gap(with_settings)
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


def draw_all(run: Run, tables: dict[str, pd.DataFrame], compared: dict[str, Compared], folder: Path) -> list[Picture]:
    folder.mkdir(parents=True, exist_ok=True)
    pictures = []
    with sheet.theme():
        for kind, name, figure in _every(run, tables, compared):
            image = sheet.save(figure, folder / f"{kind}-{file_name(name)}.png")
            pictures.append(Picture(kind, name, _preview(image), figure.get_figwidth()))
    return pictures
