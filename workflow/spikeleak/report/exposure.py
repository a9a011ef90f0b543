"""Which records, classes and people the strongest attack finds."""

import numpy as np
import pandas as pd

from spikeleak.auditing.verdict import LEAKS
from spikeleak.report.results import Result
from spikeleak.stats.roc import allowed

RECORD_COLUMNS = (
    "study",
    "cell",
    "attack",
    "record",
    "class",
    "fpr",
    "times_member",
    "found",
    "falsely_accused",
    "rank",
)
PEOPLE_COLUMNS = (*RECORD_COLUMNS[:3], "subset", "subject", *RECORD_COLUMNS[5:])
CLASS_COLUMNS = ("study", "cell", "attack", "class", "fpr", "records", "found", "falsely_accused")


def _exposure(result: Result, subset: str, listed: pd.DataFrame) -> pd.DataFrame:
    """`listed` has a row for each record or person of the subset. They come back most exposed first."""
    scored = result.findings.picked_scores(result.findings.picks(subset=subset), subset)
    fpr = 0.01 if allowed(0.01, len(scored.rocs[0].others)) else 0.1
    accused = scored.scores > np.array([roc.threshold(allowed(fpr, len(roc.others))) for roc in scored.rocs])[:, None]
    ranks = np.stack(
        [roc.placements(*row) for roc, *row in zip(scored.rocs, scored.scores, scored.member, strict=True)]
    )

    def mean(values: np.ndarray, where: np.ndarray) -> np.ndarray:
        return np.ma.masked_array(values.astype(float), ~where).mean(0).filled(np.nan)

    table = listed.assign(
        study=result.study,
        cell=result.cell,
        attack=result.findings.best_on(subset)["attack"],
        subset=subset,
        fpr=fpr,
        times_member=scored.member.sum(0),
        found=mean(accused, scored.member),
        falsely_accused=mean(accused, ~scored.member),
        rank=mean(ranks, scored.member),
    )
    return table.sort_values(["found", "rank"], ascending=False, kind="stable")


def _joined(tables: list[pd.DataFrame], columns: tuple[str, ...]) -> pd.DataFrame:
    return pd.concat(tables)[list(columns)] if tables else pd.DataFrame(columns=columns)


def exposed_records(results: list[Result]) -> pd.DataFrame:
    tables = [_exposure(r, "all", r.records()) for r in results if r.records and r.findings.picks()]
    return _joined(tables, RECORD_COLUMNS)


def exposed_people(results: list[Result]) -> pd.DataFrame:
    tables = [
        _exposure(r, subset, pd.DataFrame({"subject": r.people(subset)}))
        for r in results
        for subset in ("subjects", "subjects_unseen")
        if r.people and r.findings.picks(subset=subset)
    ]
    return _joined(tables, PEOPLE_COLUMNS)


def above_chance(result: Result, subset: str, fpr: float) -> bool:
    """Otherwise those at the top are there by luck, and showing them would accuse them."""
    row, metric = result.findings.best_on(subset), f"tpr_at_{fpr}"
    mostly_real = row["auc_low"] > 0.5 and row.get(metric, 0) >= 3 * fpr
    return result.verdict_word == LEAKS and (mostly_real or row.get(f"{metric}_low", 0) > fpr)


def exposed_classes(records: pd.DataFrame) -> pd.DataFrame:
    groups = records.groupby(list(CLASS_COLUMNS[:5]), sort=False, as_index=False)
    return groups.agg(records=("record", "size"), found=("found", "mean"), falsely_accused=("falsely_accused", "mean"))
