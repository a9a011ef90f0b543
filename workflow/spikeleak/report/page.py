"""`report.html`: one page that needs no other file."""

import base64
from collections.abc import Callable
from dataclasses import replace
from itertools import compress

import jinja2
import pandas as pd

from spikeleak import __version__
from spikeleak.report import attacker, cell_warnings, gate, overview, paper_tables, study_tables, verdicts
from spikeleak.report.comparisons import Compared
from spikeleak.report.figure_list import Picture
from spikeleak.report.formats import percent, without_blank_columns
from spikeleak.report.hundreds import hundreds
from spikeleak.report.lay_summary import plain
from spikeleak.report.results import Result, Run, distinct

MOST_ROWS = 300  # of any table on the page; the CSV files have all
# For checks whose failure lists the names of classes, which may be people's.
_WITHOUT_NAMES = {
    "class_order": "Your model seems to use another class order, so the leak is understated. "
    "tables/checks.csv has the order."
}


def _embedded(png: bytes) -> str:
    return f"data:image/png;base64,{base64.b64encode(png).decode()}"


def _of_studies(compared: dict[str, Compared], rows: Callable[[Compared], list[dict[str, str]]]) -> pd.DataFrame:
    several = len(compared) > 1
    return without_blank_columns([{"Study": name * several} | row for name in compared for row in rows(compared[name])])


def _without_names(result: Result) -> Result:
    if result.verdict is None:
        return result
    checks = [
        check if check.passed else check.model_copy(update={"message": _WITHOUT_NAMES.get(check.name, check.message)})
        for check in result.verdict.checks
    ]
    return replace(result, verdict=replace(result.verdict, checks=checks))


def render(
    run: Run,
    tables: dict[str, pd.DataFrame],
    compared: dict[str, Compared],
    studies: dict[str, pd.DataFrame],
    pictures: list[Picture],
) -> str:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("spikeleak.report", "."), autoescape=True, trim_blocks=True
    )
    environment.filters |= {"embedded": _embedded, "percent": percent}
    shown = [run.options.shows_records_of(result.values.get("dataset")) for result in run.results]
    results = [result if show else _without_names(result) for result, show in zip(run.results, shown, strict=True)]
    run, people = replace(run, results=results), tables["exposed_people"]
    people = people[people["cell"].isin([result.cell for result in compress(results, shown)])]
    named = list(zip(results, overview.cell_names(results), strict=True))[:MOST_ROWS]
    judged = [result.verdict for result in distinct(results) if result.verdict]
    return environment.get_template("page.html.j2").render(
        version=__version__,
        most_rows=MOST_ROWS,
        plain=plain(run),
        grid=len(distinct(results)) > 1,
        several_studies=len(studies) > 1,
        shadow=any(result.values.get("protocol") == "shadow" for result in results),
        canaries=any("canaries" in result.figures for result in results),
        gated=bool(set(run.limits or ()) - {"epsilon"}),
        hundreds=hundreds(judged[0]) if len(judged) == 1 else None,
        headline=[*verdicts.headline(results), *gate.outcome(run)],
        failures=verdicts.failures(results),
        limits=[*run.notes[:5], *verdicts.limits(results)],
        overview=overview.overview(results),
        models=overview.models(results),
        matched={name: table for name, found in compared.items() if len(table := paper_tables.matched(found))},
        unmatched=_of_studies(compared, paper_tables.unmatched),
        differences=_of_studies(compared, paper_tables.differences),
        left_out=not all(shown),
        people=overview.people(results, people),
        challenge=overview.challenge(run.challenge_scores),
        studies={  # without the columns that the overview has, so that they fit
            name: (
                table.drop(columns=list(attacker.columns({})), errors="ignore"),
                study_tables.note(run.studies[name]),
            )
            for name, table in studies.items()
        },
        pictures=pictures,
        flags=cell_warnings.flags(run),
        skipped=pd.DataFrame(run.skipped),
        cells=[(result, name, overview.ranking(result)) for result, name in named],
        credits=run.credits,
    )
