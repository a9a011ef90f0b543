"""One audit, from answers to metrics. `spikeleak.audit` and the `attack` rule both run this."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spikeleak.attacks.catalogue import Chosen
from spikeleak.auditing.checks import blind, confounds, distinct, duplicates, learned, member_list, reference_fit
from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.protocol import GroundTruth, run_attack
from spikeleak.auditing.regression import ValueEvidence
from spikeleak.auditing.results import AttackResult, CellMetrics, RoundResult, Summary
from spikeleak.auditing.utility import utility
from spikeleak.stats.epsilon import audit
from spikeleak.stats.metrics import Scored
from spikeleak.stats.top_ranks import top_ranks

log = logging.getLogger(__name__)
Keep = Callable[[str, str, Scored], None]  # takes an attack's scores on a subset, so that only one's are in memory


def epsilon_bound(scored: Scored, rounds: list[RoundResult], delta: float) -> float:
    targets_a_round = len(scored.scores) // len(rounds)
    guesses = [each.decisions["canaries"].guesses or (0, 0) for each in rounds for _ in range(targets_a_round)]
    return audit(scored.scores, scored.member, guesses, delta)


def _attack(
    chosen: Chosen, evidence: Evidence, ground_truth: GroundTruth, delta: float, keep: Keep
) -> AttackResult | None:
    """None where the models do not show what the attack reads."""
    shown = evidence.read(chosen.query, 0)
    if chosen.attack.reads not in shown:
        log.warning("warning: %s is left out, because these models show no %s", chosen.name, chosen.attack.reads)
        return None
    scored, rounds = run_attack(chosen, evidence, ground_truth)
    rows = {subset: each.row() for subset, each in scored.items()}
    for subset, each in scored.items() if chosen.attack.access != "none" else ():
        guesses = top_ranks(each.scores, each.member, each.subjects)
        rows[subset] |= {f"top_ranks_{name}": value for name, value in guesses._asdict().items()}
    if "canaries" in rows:
        rows["canaries"]["epsilon_lower_bound"] = epsilon_bound(scored["canaries"], rounds, delta)
    for subset, each in scored.items():
        keep(chosen.name, subset, each)
    log.info("%s: AUC %.3f", chosen.name, next(iter(rows.values()))["auc"])
    no_membrane = chosen.attack.access == "membrane" and "membrane" not in shown
    return AttackResult(
        access="outputs" if no_membrane else chosen.attack.access,
        rows=rows,
        rounds=rounds,
        curve=scored["all"].curve() if "all" in scored else None,
    )


@dataclass(frozen=True)
class Premises:
    """What the checks know, beyond the models' answers."""

    inputs: np.ndarray | None = None  # [N, F], from `checks.features`
    overlaps: np.ndarray | None = None  # [pairs, 2], from `checks.overlaps`
    subjects: np.ndarray | None = None  # [N]
    random_split: bool = True  # members were drawn at random here
    classes: list[str] | None = None


def _checked(
    evidence: Evidence, ground_truth: GroundTruth, attacks: list[Chosen], premises: Premises, summary: Summary
) -> CellMetrics:
    checks, leak = [learned.check(summary, ground_truth)], None
    checks.append(distinct.check(evidence, ground_truth) if ground_truth.has_references else reference_fit.MISSING)
    if premises.inputs is not None:
        checks.append(duplicates.check(premises.inputs, premises.overlaps, ground_truth))
    if ground_truth.own:
        if ground_truth.parts:  # only on the records that references train on are their members like the target's
            evidence, ground_truth = (
                ground_truth.parts[0].evidence(evidence),
                ground_truth.parts[0].by_record or ground_truth,
            )
        if not isinstance(evidence, ValueEvidence):
            checks.append(learned.class_order(evidence, ground_truth, premises.classes))
        if ground_truth.has_references:
            control = member_list.strongest_control(evidence, ground_truth, attacks)
            checks += [reference_fit.check(evidence, ground_truth), member_list.check(control, ground_truth.size_ratio)]
            leak = control.theirs if control.references_leak and checks[-1].passed else None
    elif len(ground_truth.targets) == 1:
        control = member_list.strongest_control(evidence, ground_truth, attacks)
        leak = control.theirs if control.leak_together else None
    return CellMetrics(summary=summary, checks=checks, references_auc=leak)


def assess(
    evidence: Evidence,
    ground_truth: GroundTruth,
    attacks: list[Chosen],
    keep: Keep,
    premises: Premises,
    delta: float = 1e-5,
) -> CellMetrics:
    found = {
        each.name: _attack(each, evidence, ground_truth, delta, keep) for each in attacks if each.name != blind.NAME
    }
    control, asked = None, len(found) < len(attacks)
    if asked or not premises.random_split:
        chosen = blind.as_attack(premises.inputs, premises.subjects, ground_truth)
        control = _attack(chosen, evidence, ground_truth, delta, keep if asked else lambda *_: None)
        assert control
        control.rows = {subset: blind.widened(row) for subset, row in control.rows.items()}
        found[blind.NAME] = control if asked else None
    summary, tested = (
        utility(evidence, ground_truth),
        control.rows["all"] if control and not premises.random_split else None,
    )
    others = confounds.found(evidence, ground_truth) if ground_truth.own and ground_truth.has_references else {}
    assessment = _checked(evidence, ground_truth, attacks, premises, summary)
    seen = "true values" if isinstance(evidence, ValueEvidence) else "labels"
    assessment.checks.insert(0, blind.check(tested, seen if premises.inputs is None else f"inputs and {seen}", others))
    assessment.attacks = {name: each for name, each in found.items() if each}
    return assessment
