"""Whether an audit shows that a model leaks less than some limits."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from spikeleak.auditing.attack_selection import AttackSelection
from spikeleak.auditing.limits import CHANCE, EPSILON, Limits
from spikeleak.auditing.protocol import GroundTruth
from spikeleak.auditing.verdict import UNRELIABLE, Row, Verdict, is_inverted
from spikeleak.errors import InputError
from spikeleak.seeds import generator
from spikeleak.stats.metrics import Scored

_USUAL_DELTA = 1e-5
_ON = {"all": "", "subjects": " on people", "subjects_unseen": " on people's other records"}


@dataclass(frozen=True)
class Finding:
    text: str
    usage: float = math.inf  # of the room between chance and the limit; above 1 it fails


@dataclass(frozen=True)
class Judgement:
    findings: list[Finding]

    @property
    def failures(self) -> list[Finding]:
        return [each for each in self.findings if not each.usage <= 1]

    @property
    def passes(self) -> bool:
        return not self.failures

    @property
    def distance(self) -> tuple[int, float]:
        """From passing: first how many failures are not a matter of degree, and then the worst of the rest."""
        usages = [each.usage for each in self.failures]
        return usages.count(math.inf), max((each for each in usages if each < math.inf), default=0.0)

    @property
    def why(self) -> str:
        return "; ".join(each.text for each in self.failures or self.findings)


def _on(subset: str) -> str:
    return _ON.get(subset, f" on the {subset}")


def _against(name: str, value: float, limit: float, chance: float, where: str = "") -> Finding:
    relation = "within" if value <= limit else "above"
    return Finding(f"{name} {value:.3g}{where}, {relation} {limit:g}", (value - chance) / (limit - chance))


def _reversed(verdict: Verdict) -> list[Row]:
    """An attack that clearly ranks members last is as good, with its sign turned, as one that ranks them first."""
    return [
        {"attack": f"{row['attack']} reversed", "subset": row["subset"], "auc_high": 1 - row["auc_low"]}
        for row in verdict.rows
        if is_inverted(row)
    ]


def _metric(verdict: Verdict, metric: str, limit: float) -> Finding:
    rows = [*verdict.rows, *(_reversed(verdict) if metric == "auc" else ())]
    worst = max(rows, key=lambda row: np.nan_to_num(row.get(f"{metric}_high", 2), nan=2))
    if not worst.get(f"{metric}_high", math.nan) <= 1:
        return Finding(f"there are too few non-members to measure {metric}{_on(worst['subset'])}")
    where = f" ({worst['attack']}{_on(worst['subset'])})"
    return _against(f"{metric} may be up to", worst[f"{metric}_high"], limit, CHANCE[metric], where)


def is_too_lax(delta: float, records: int) -> bool:
    """With a delta of 1 / records, a model may give a whole record away, whatever its epsilon."""
    return delta > _USUAL_DELTA and delta * records >= 1


def _findings(verdict: Verdict, audit: AttackSelection, limits: Limits) -> Iterator[Finding]:
    # A failed check can hide most of a leak, also where the rest was enough to say `leaks`.
    if verdict.failed or verdict.word == UNRELIABLE or not verdict.rows:
        names = ", ".join(check.name for check in verdict.failed)
        yield Finding(f"the audit is unreliable{f' (failed checks: {names})' if names else ''}")
    yield from (_metric(verdict, name, limit) for name, limit in limits.items() if name != EPSILON and verdict.rows)
    if set(limits) - {EPSILON}:
        strongest = max((row["auc_high"] for row in verdict.rows), default=1)
        unmeasured = [row for row in _reversed(verdict) if "auc" not in limits and row["auc_high"] > strongest]
        yield from (Finding(f"{row['attack']} would find more than was measured") for row in unmeasured[:1])
    claimed, audited = audit.summary.epsilon_claimed, audit.epsilon.get("epsilon_lower_bound", 0)
    if claimed is not None and audited > claimed:
        yield Finding(f"the canaries show an epsilon of {audited:.2f}, above the claimed {claimed:.2f}")
    if EPSILON in limits and claimed is not None and is_too_lax(audit.delta, audit.summary.records_used or 0):
        yield Finding(f"its delta of {audit.delta:g} is not below one over the number of records")
    elif EPSILON in limits and claimed is not None and audit.summary.for_release:
        yield _against("epsilon is", claimed, limits[EPSILON], 0)
    elif EPSILON in limits:
        yield Finding("it has no epsilon" if claimed is None else "its epsilon is not for release")


def judge(verdict: Verdict, audit: AttackSelection, limits: Limits) -> Judgement:
    """Every attack behind the verdict counts, on every subset, by the upper end of its interval."""
    return Judgement(list(_findings(verdict, audit, limits)))


def _guessing(truth: GroundTruth, subset: str) -> Mapping[str, Any]:
    """The upper ends that an attack usually gets where nothing leaks."""
    columns, rows = truth.columns[subset], []
    member, subjects = truth.member[:, columns], None if truth.subjects is None else truth.subjects[columns]
    for draw in range(5):
        scores = generator(0, "guessing", draw).random(member.shape)
        rows.append(Scored(scores, member, scores > 0.5, subjects=subjects).estimates())
    return {name: float(np.median([row[name].high for row in rows])) for name in rows[0]}


def require_enough_data(ground_truth: GroundTruth, limits: Limits, study: str) -> None:
    """Refuse a limit that even a model without any leak would fail."""
    parts = [each for part in ground_truth.parts for each in (part.by_record, part.by_person) if each]
    for truth in (parts or [ground_truth]) if set(limits) - {EPSILON} else ():
        for subset, columns in truth.columns.items():
            highs = _guessing(truth, subset)
            for name, limit in limits.items():
                if name == EPSILON or highs.get(name, 1) <= limit:
                    continue
                result = f"its interval would reach {highs[name]:.3f}" if name in highs else "it cannot be measured"
                counted = {"all": "records", "canaries": "canaries"}.get(subset, "people")
                raise InputError(
                    f"gate.{name}: the {len(columns)} {counted} of {study} are too few to show {limit:g}. Even without "
                    f"a leak, {result}. Use more {counted} or a larger pool, or raise or remove the limit."
                )
