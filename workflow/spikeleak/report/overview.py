"""Short tables for people, on the page and on the terminal."""

from collections.abc import Callable

import pandas as pd

from spikeleak.attacks.catalogue import ACCESS
from spikeleak.report import attacker
from spikeleak.report.exposure import above_chance
from spikeleak.report.formats import percent, with_interval, with_ties, without_blank_columns
from spikeleak.report.labels import label, metric_name, varying
from spikeleak.report.results import Result
from spikeleak.report.verdicts import UNITS
from spikeleak.stats.metrics import FPRS

_HOLDS = {"subjects": "records that were trained on", "subjects_unseen": "only other records"}
_MOST_PEOPLE = 5


def cell_names(results: list[Result]) -> list[str]:
    """Each result's name within its study."""
    studies = {result.study for result in results}
    names = {study: varying([r for r in results if r.study == study]) for study in studies}
    return [label(result, ["dataset", "strategy", *names[result.study]]) for result in results]


def _epsilon(value: float | None) -> str:
    return "" if value is None else f"{value:.2f}"


def _leak_row(r: Result) -> dict[str, str]:
    return {
        "Verdict": r.verdict_word or "",
        "Gate": "" if r.gate is None else "passes" if r.gate.passes else "fails",
        "Status": "" if r.status == "ok" else r.status,
        "Test accuracy": percent(r.summary.get("test_accuracy")),
        "Test error": percent(r.summary.get("test_error")),
        **attacker.columns(r.figure),
        "AUC at most": percent(r.at_most()),
    }


def _model_row(r: Result) -> dict[str, str]:
    return {
        "Failed checks": ", ".join(check.name for check in r.verdict.failed) if r.verdict else "",
        "Training accuracy": percent(r.summary.get("train_accuracy")),
        "Training error": percent(r.summary.get("train_error")),
        "Gap": percent(r.summary.get("generalization_gap")),
        "On new people": percent(r.summary.get("new_people_accuracy")),
        "On known people": percent(r.summary.get("known_people_accuracy")),
        "Error on new people": percent(r.summary.get("new_people_error")),
        "Error on known people": percent(r.summary.get("known_people_error")),
        "Decoding": r.summary.get("decoding", "mean").removesuffix("mean"),
        "Agrees with its ANN": percent(r.summary.get("agreement")),
        "Claimed epsilon": _epsilon(r.summary.get("epsilon_claimed")),
        "For one": UNITS[r.values["dp_unit"]] if "epsilon_claimed" in r.summary else "",
        "Audited epsilon, at least": _epsilon(r.findings.epsilon.get("epsilon_lower_bound")),
    }


def _table(results: list[Result], row: Callable[[Result], dict[str, str]]) -> pd.DataFrame:
    several = len({result.study for result in results}) > 1
    return without_blank_columns(
        [
            {"Study": result.study * several, "Cell": name * (len(results) > 1)} | row(result)
            for result, name in zip(results, cell_names(results), strict=True)
        ]
    )


def overview(results: list[Result]) -> pd.DataFrame:
    """Each cell's verdict and figure."""
    return _table(results, _leak_row)


def models(results: list[Result]) -> pd.DataFrame:
    """What each cell's models learned, and what is claimed of them."""
    return _table(results, _model_row)


def ranking(result: Result) -> pd.DataFrame:
    """A cell's attacks, from least access to most, and the strongest first within each."""
    found = [
        (name, subset, row) for name in result.findings.attacks for subset, row in result.findings.rows(name).items()
    ]
    found.sort(key=lambda each: (each[1], ACCESS.index(result.findings.access(each[0])), -each[2]["auc"]))
    metrics = {"Balanced accuracy": "balanced_accuracy", "AUC": "auc"}
    return without_blank_columns(
        [
            {"Records": subset, "Access": result.findings.access(name), "Attack": name}
            | {title: with_interval(row, metric) for title, metric in metrics.items()}
            | {metric_name(f"tpr_at_{fpr}"): with_ties(row, f"tpr_at_{fpr}") for fpr in FPRS}
            | {"Finds / accuses, aiming at 1%": attacker.finds_and_accuses(row, 0.01)}
            | {"Top tie": f"{row['top_tie']:.0f}"}
            for name, subset, row in found
        ]
    )


def people(results: list[Result], exposed: pd.DataFrame) -> pd.DataFrame:
    """The first few of each cell's exposed people."""
    rows, by_cell = [], dict(list(exposed.groupby(["study", "cell"], sort=False)))
    for result, name in zip(results, cell_names(results), strict=True):
        of_cell = by_cell.get((result.study, result.cell))
        if of_cell is None:
            continue
        for subset, group in of_cell.groupby("subset", sort=False):
            if above_chance(result, str(subset), group["fpr"].iloc[0]):
                rows += [
                    ({"Study": result.study, "Cell": name} if len(results) > 1 else {})
                    | {"The attacker holds": _HOLDS[str(subset)], "Person": row.subject}
                    | {"Found in": f"{round(row.found * row.times_member)} of {row.times_member} models"}
                    | {"At an FPR of": f"{row.fpr:.0%}", "Outscores": f"{row.rank:.1%} of non-members"}
                    for row in group[group["found"] > 0].head(_MOST_PEOPLE).itertuples()
                ]
    return pd.DataFrame(rows)


def challenge(scores: pd.DataFrame) -> pd.DataFrame:
    return without_blank_columns(
        [
            {"Scenario": row["scenario"], "Models": row["phase"], "Attack": row["attack"]}
            | {"TPR below 10% FPR": percent(row["score"]) if row["scenario"] == "mean" else with_interval(row, "score")}
            | {"mico's lead": with_interval(row, "mico_lead")}
            for _, row in scores.iterrows()
        ]
    )
