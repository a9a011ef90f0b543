"""The summary, check, attack, epoch and importance tables."""

from collections.abc import Iterator
from typing import Any

import pandas as pd

from spikeleak.attacks.catalogue import FOR_VERDICTS
from spikeleak.auditing.verdict import AT_MOST
from spikeleak.report import attacker
from spikeleak.report.formats import frame
from spikeleak.report.results import Result, Run
from spikeleak.stats.metrics import ATTACKER_COLUMNS, COLUMNS, TIES_COLUMNS

_SIZES = ("members", "non_members")
ATTACK_COLUMNS = (
    *("attack", "subset", "access", *_SIZES, *COLUMNS),
    *("targets", "top_tie", "epsilon_claimed", "epsilon_lower_bound", *ATTACKER_COLUMNS, *TIES_COLUMNS),
)
_TOP_RANKS = tuple(f"top_ranks_{name}" for name in ("p", "guessed", "right"))
_VERDICT = (
    "verdict",
    "failed_checks",
    *(f"verdict_{name}" for name in ("attack", "subset", "auc", "auc_low", "auc_high")),
)
_QUOTED = ("verdict_tpr_at_0.01", "verdict_found", "verdict_accused")


def _verdict(result: Result) -> dict[str, Any]:
    if result.verdict is None:
        return {}
    rests_on = {f"verdict_{name}": value for name, value in result.verdict.row.items()}
    fpr = attacker.aim(result.figure)
    rests_on |= {f"verdict_{what}": result.figure.get(f"{what}_at_{fpr}") for what in ("found", "accused")}
    failed = " ".join(check.name for check in result.verdict.failed)
    limits = {f"{metric}_at_most": result.verdict.at_most(metric) for metric in AT_MOST}
    gate = {"passes_gate": result.gate.passes} if result.gate else {}
    return rests_on | limits | {"verdict": result.verdict.word, "failed_checks": failed or None} | gate


def summary(run: Run) -> pd.DataFrame:
    rows = [
        r.key | r.summary | r.findings.best | r.findings.paper_maximum | r.findings.epsilon | _verdict(r)
        for r in run.results
    ]
    columns = (
        *run.key_columns,
        *("status", "train_accuracy", "test_accuracy", "generalization_gap", "attack", "access", *_SIZES, *COLUMNS),
        *("targets", "top_tie", "paper_max_attack", "paper_max_balanced_accuracy", "records_used", "train_records"),
        *(
            "collapsed_targets",
            "agreement",
            "source_test_accuracy",
            "epsilon_claimed",
            "epsilon_lower_bound",
            "for_release",
        ),
        *ATTACKER_COLUMNS,
        *TIES_COLUMNS,
    )
    more = "new_people_accuracy", "known_people_accuracy", "no_epsilon_because", "decoding"
    limits = (f"{metric}_at_most" for metric in AT_MOST)
    return frame(rows, run.named((*columns, *_VERDICT, *more, *limits, "passes_gate", *_QUOTED)))


def checks(run: Run) -> pd.DataFrame:
    rows = [
        {"study": r.study, "cell": r.cell, "check": check.name, "passed": check.passed, "message": check.message}
        for r in run.results
        for check in (r.verdict.checks if r.verdict else ())
    ]
    return frame(rows, ("study", "cell", "check", "passed", "message"))


def _attack_rows(result: Result) -> Iterator[dict[str, Any]]:
    """Of the study's own attacks, and then of those that ran for the verdict."""
    findings = result.findings
    for attack in findings.attacks:
        for subset, row in findings.rows(attack).items():
            yield {"attack": attack, "subset": subset, "access": findings.access(attack)} | row
    for row in result.verdict.rows if result.verdict else ():
        if row["attack"] in FOR_VERDICTS and row["attack"] not in findings.attacks:
            yield row


def attacks(run: Run) -> pd.DataFrame:
    rows = [r.key | r.summary | row for r in run.results for row in _attack_rows(r)]
    return frame(rows, (*run.key_columns, *ATTACK_COLUMNS, *_TOP_RANKS))


def epochs(run: Run) -> pd.DataFrame:
    rows = [r.key | row for r in run.results for row in r.epochs if row["attack"] in r.findings.attacks]
    curves = (
        f"{who}_{part}_{what}"
        for who in ("target", "shadow")
        for what in ("loss", "accuracy")
        for part in ("train", "test")
    )
    return frame(rows, (*run.key_columns, "epoch", "attack", *curves, *COLUMNS))


def importance(run: Run) -> pd.DataFrame:
    """The drop in AUC on held-out models when a feature is shuffled, for every round and repeat."""
    rows = [
        {"study": r.study, "cell": r.cell, "feature": feature, "auc_drop": drop}
        for r in run.results
        for attack in r.findings.attacks.values()
        for each in attack.rounds
        for feature, drops in each.tuned.get("importance", {}).items()
        for drop in drops
    ]
    return frame(rows, ("study", "cell", "feature", "auc_drop"))
