"""One word for an audit: `leaks`, `none_found` or `unreliable`."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from spikeleak.attacks.catalogue import attack_named
from spikeleak.auditing.attack_selection import AttackSelection
from spikeleak.auditing.checks.reference_fit import MISSING
from spikeleak.auditing.results import Check
from spikeleak.stats.metrics import FPRS

LEAKS, NONE_FOUND, UNRELIABLE = "leaks", "none_found", "unreliable"
TOP_RANKS = "top_ranks_p"
AT_MOST = ("auc", "tpr_at_0.01")  # the metrics in which the tables give the largest leak that could have been missed

Row = dict[str, Any]  # an attack's name, access, subset and metrics

_CHANCE = {"auc": 0.5} | {f"tpr_at_{fpr}": fpr for fpr in FPRS}
# Any figure but the picked attack's AUC is one of many, so its interval is stretched: to about 1 in 800 for the AUCs,
# which rise and fall together, and to about 1 in 10,000 for the rest.
_STRETCH, _AUC_STRETCH = 1.9, 1.55
# P-values of the top ranks, corrected for all that was tried. The tests overlap, so luck reaches them far less often.
_EXPOSED, _SUSPECT = 0.01, 0.08
_LARGE_LEAK = 0.75  # AUC


@dataclass(frozen=True)
class Verdict:
    word: str
    checks: list[Check]
    row: Row = field(default_factory=dict)  # of the attack that it rests on
    metric: str = "auc"  # that shows the leak; it may also be TOP_RANKS or `epsilon_lower_bound`
    confounded: bool = False  # an attack succeeds, but no better than `blind`
    rows: list[Row] = field(default_factory=list)  # of every attack that it took into account
    curves: dict[str, list[float]] = field(default_factory=dict)  # the ROC of the attacks that it rests on

    @property
    def failed(self) -> list[Check]:
        return [check for check in self.checks if not check.passed]

    @property
    def beyond_luck(self) -> bool:
        """Whether its leak would still count if it were the largest of hundreds."""
        exposed = self.row.get(TOP_RANKS, 1) * max(1, len(self.rows)) < 1e-4
        return exposed or any(_above_chance(self.row, metric, _STRETCH) for metric in _CHANCE)

    def at_most(self, metric: str) -> float:
        """The largest leak that these attacks could have missed. It is 1 where a check failed or data is too little."""
        limits = [row.get(f"{metric}_high", 1.0) for row in self.rows if row["subset"] == self.row.get("subset")]
        return 1.0 if self.failed else max(limits, default=1.0)


def _above_chance(row: Row, metric: str, stretch: float) -> bool:
    return metric in row and row[metric] - stretch * (row[metric] - row[f"{metric}_low"]) > _CHANCE[metric]


def is_inverted(row: Row) -> bool:
    return bool(row["auc"] + _STRETCH * (row["auc_high"] - row["auc"]) < 0.5)


def _rows(findings: AttackSelection) -> list[Row]:
    return [
        {"attack": name, "access": findings.access(name), "subset": subset, **row}
        for name in findings.attacks
        if findings.access(name) != "none"
        for subset, row in findings.rows(name).items()
    ]


def _most_exposed(rows: list[Row]) -> tuple[Row, float]:
    """The row whose top ranks are least likely by luck, and that chance, corrected for the number of rows."""
    row = min(rows, key=lambda row: row.get(TOP_RANKS, 1), default={})
    return row, min(1.0, row.get(TOP_RANKS, 1) * max(1, len(rows)))


def _signs(findings: AttackSelection, rows: list[Row]) -> Iterator[tuple[Row, str]]:
    """Each row and metric that shows a leak, the picked attack's first."""
    picked = findings.strongest
    if picked and picked["auc_low"] > 0.5:
        yield picked, "auc"
    if findings.epsilon.get("epsilon_lower_bound", 0) > 0:
        yield findings.best_on("canaries") | findings.epsilon, "epsilon_lower_bound"
    yield from ((row, "auc") for row in rows if _above_chance(row, "auc", _AUC_STRETCH))
    yield from ((row, metric) for metric in _CHANCE for row in rows if _above_chance(row, metric, _STRETCH))
    row, chance = _most_exposed(rows)
    if chance < _EXPOSED:
        yield row, TOP_RANKS


def _beats_blind(row: Row, metric: str, findings: AttackSelection, blind: Check | None, stretch: float) -> bool:
    if blind is None or blind.passed or row["subset"] == "canaries":  # a coin decided on each canary
        return True
    subset = row["subset"] if row["subset"] in blind.measured else "all"
    if row["subset"] not in (subset, "challenge"):  # blind was measured on records, so the attack is too
        row = findings.best_on("all")
    control = blind.measured.get(subset, {})
    if f"{metric}_high" not in control or metric not in row:
        return False
    reach = np.hypot(row[metric] - row[f"{metric}_low"], control[f"{metric}_high"] - control[metric])
    return bool(row[metric] - control[metric] > stretch * reach)


def _attacks(rows: list[Row], lacks_calibrated: bool) -> Check:
    """Whether the attacks that found nothing were strong enough for that to mean something."""
    if lacks_calibrated:
        message = (
            "No calibrated attack ran, and the others miss most small leaks. Run the audit again with this version."
        )
        return Check(name="attacks", passed=False, message=message)
    for row in rows:
        if is_inverted(row):
            message = (
                f"{row['attack']} ranks members below the others, with an AUC of {row['auc']:.1%}, so its opposite "
                "would find them. A higher score must mean member. Members and non-members may also be swapped."
            )
            return Check(name="attacks", passed=False, message=message)
    names = ", ".join(dict.fromkeys(row["attack"] for row in rows))
    return Check(name="attacks", passed=True, message=f"These ran, and found nothing: {names}.")


def _top_ranks(rows: list[Row]) -> Check:
    row, chance = _most_exposed(rows)
    if chance >= _SUSPECT:
        return Check(name="top_ranks", passed=True, message="No attack is right about its surest guesses beyond luck.")
    message = (
        f"{row['attack']} is right in {row['top_ranks_right']} of its {row['top_ranks_guessed']} surest guesses. That "
        "is too few for proof, and too many to rule out a few exposed records. Audit again with other references."
    )
    return Check(name="top_ranks", passed=False, message=message)


def _sample_size(row: Row, leaking: float | None) -> Check:
    """Finding nothing means little where a large leak, or the references' own, could not have been told from none."""
    message = f"The interval leaves room for an AUC of up to {row['auc_high']:.1%}."
    if row["auc_high"] > _LARGE_LEAK:
        message += " So a large leak may have been missed. Use more records or people, or a larger pool."
    elif leaking:
        message += (
            f" Models that were trained in the same way leak, with an AUC of {leaking:.1%}, so this one probably does "
            "too. Its members or its non-members are too few to show that. Use more records, or more references."
        )
    return Check(name="sample_size", passed=row["auc_high"] <= _LARGE_LEAK and not leaking, message=message)


def _verdict(findings: AttackSelection) -> Verdict:
    checks, rows = list(findings.assessment.checks), _rows(findings)
    blind = next((check for check in checks if check.name == "blind"), None)
    signs = list(_signs(findings, rows))
    for number, (row, metric) in enumerate(signs):
        # Under a failed `blind`, trying sign after sign would sooner or later beat it by luck.
        if _beats_blind(row, metric, findings, blind, _STRETCH if number else 1):
            return Verdict(LEAKS, checks, row, metric, rows=rows)
    if signs:
        return Verdict(UNRELIABLE, checks, *signs[0], confounded=True, rows=rows)
    calibrated = {row["attack"] for row in rows if attack_named(row["attack"]).calibrated and TOP_RANKS in row}
    best = findings.only(calibrated).strongest
    if rows and MISSING in checks:  # that check has failed, and no interval says how large a leak is still possible
        checks += [_attacks(rows, lacks_calibrated=False), _top_ranks(rows)]
    elif rows:
        sample_size = _sample_size(best or findings.strongest or rows[0], findings.assessment.references_auc)
        checks += [sample_size, _attacks(rows, lacks_calibrated=not best), _top_ranks(rows)]
    sound = rows and all(check.passed for check in checks)
    return Verdict(NONE_FOUND if sound else UNRELIABLE, checks, best or findings.strongest, rows=rows)


def decide(findings: AttackSelection) -> Verdict:
    verdict = _verdict(findings)
    names = verdict.row.get("attack", "").split("+")
    curves = {name: each.curve for name, each in findings.attacks.items() if name in names and each.curve}
    return replace(verdict, curves=curves)
