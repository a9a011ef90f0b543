"""The short result with which a run ends on the terminal."""

from collections import Counter
from pathlib import Path

import pandas as pd

from spikeleak.report import gate, overview, verdicts
from spikeleak.report.results import Run
from spikeleak.report.terminal import show

MOST_CELLS = 16  # beyond these, a line for each study takes the place of a line for each cell


def _by_study(run: Run) -> pd.DataFrame:
    counts = {name: Counter(r.verdict_word or r.status for r in results) for name, results in run.studies.items()}
    tallies = {name: ", ".join(f"{word} in {count}" for word, count in each.items()) for name, each in counts.items()}
    return pd.DataFrame({"Study": list(tallies), "Verdicts of its cells": list(tallies.values())})


def print_result(run: Run, report: Path) -> None:
    few = len(run.results) <= MOST_CELLS
    cells = overview.overview(run.results) if few else _by_study(run)
    for table in (cells, overview.challenge(run.challenge_scores)):
        if len(table):
            show(list(table.columns), table.head(100).to_numpy())
    if few and "AUC" in cells:
        print("Percentages, with 95% intervals. Finds / accuses is for a threshold set without the truth.")
    said = [*verdicts.cautions(run), *verdicts.headline(run.results), *gate.outcome(run)]
    print(*said, f"The full report is {report}", sep="\n")
