"""Every table, figure and the page."""

import shutil
import tempfile
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from spikeleak.report import comparisons, exposure, ownership, page, paper_tables, study_tables, tables
from spikeleak.report.comparisons import Compared
from spikeleak.report.figure_list import draw_all
from spikeleak.report.formats import file_name, write_csv, write_for_paper
from spikeleak.report.results import Run
from spikeleak.storage import write_text

STAGING = ".partial-report-"


def _write_tables(run: Run, compared: dict[str, Compared], folder: Path) -> dict[str, pd.DataFrame]:
    made = {
        "summary": tables.summary(run),
        "checks": tables.checks(run),
        "attacks": tables.attacks(run),
        "comparisons": comparisons.comparisons(run, compared),
        "pooled": comparisons.pooled(run, compared),
        "matched": comparisons.matched(run, compared),
        "epochs": tables.epochs(run),
        "importance": tables.importance(run),
        "exposed_records": exposure.exposed_records(run.results),
        "exposed_people": exposure.exposed_people(run.results),
    }
    made["exposed_classes"] = exposure.exposed_classes(made["exposed_records"])
    for name, table in made.items():
        write_csv(folder / f"{name}.csv", table)
    return made


def _write_studies(run: Run, compared: dict[str, Compared], folder: Path) -> dict[str, pd.DataFrame]:
    studies = {name: study_tables.study_table(name, results) for name, results in run.studies.items()}
    for study, table in studies.items():
        name, shared = file_name(study), study_tables.shared_headers(run.studies[study])
        write_csv(folder / "studies" / f"{name}.csv", table)
        write_for_paper(folder / "studies" / name, table, study_tables.note(run.studies[study]), shared)
        if len(leakage := paper_tables.leakage(compared[study])):
            write_for_paper(folder / "leakage" / name, leakage, paper_tables.LEAKAGE_NOTE)
        if len(matched := paper_tables.matched(compared[study])):
            write_for_paper(folder / "matched" / name, matched, paper_tables.MATCHED_NOTE)
    return studies


def _remove_killed_reports(folder: Path) -> None:
    """They may hold pictures of records."""
    for path in filter(Path.is_dir, folder.glob(f"{STAGING}*")):
        if {each.name for each in path.iterdir()} <= {"tables", "figures", "report.html", "scores.parquet"}:
            shutil.rmtree(path)


def publish(run: Run, folder: Path, parquet: Mapping[str, pd.DataFrame] | None = None) -> list[str]:
    """All is made apart and then moved in, so that a failure leaves the last report as it was. Returns the files."""
    folder.mkdir(parents=True, exist_ok=True)
    _remove_killed_reports(folder)
    with tempfile.TemporaryDirectory(prefix=STAGING, dir=folder) as name:
        staging, compared = Path(name), comparisons.compare(run)
        made = _write_tables(run, compared, staging / "tables")
        studies = _write_studies(run, compared, staging / "tables")
        pictures = draw_all(run, made, compared, staging / "figures")
        write_text(staging / "report.html", page.render(run, made, compared, studies, pictures))
        for file, table in (parquet or {}).items():
            table.to_parquet(staging / file)
        return ownership.move_in(staging, folder)
