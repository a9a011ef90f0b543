"""One audit, from answers to metrics. `spikeleak.audit` and the `attack` rule both run this."""

import logging
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from spikeleak.attacks.catalogue import Chosen
from spikeleak.auditing.checks import blind, confounds, distinct, duplicates, learned, member_list, reference_fit
from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.protocol import Trial, run_attack
from spikeleak.auditing.results import Assessment, AttackResult, RoundResult, Summary
from spikeleak.auditing.subjects import accuracies
from spikeleak.stats.epsilon import audit
from spikeleak.stats.metrics import Scored
from spikeleak.stats.top_ranks import top_ranks

log = logging.getLogger(__name__)
Keep = Callable[[str, str, Scored], None]  # takes an attack's scores on a subset, so that only one's are in memory


def epsilon_bound(scored: Scored, rounds: list[RoundResult], delta: float) -> float:
    targets_a_round = len(scored.scores) // len(rounds)
    guesses = [each.decisions["canaries"].guesses or (0, 0) for each in rounds for _ in range(targets_a_round)]
    return audit(scored.scores, scored.member, guesses, delta)


def _collapsed(accuracy: float, labels: np.ndarray) -> bool:
    """No better on its own training records than always naming the commonest class."""
    commonest = np.bincount(labels).max() / len(labels)
    return bool(accuracy - commonest <= max(0.05 * (1 - commonest), np.sqrt(commonest * (1 - commonest) / len(labels))))


def _utility(evidence: Evidence, trial: Trial) -> Summary:
    correct, trained = evidence.statistic("correct"), trial.member & ~trial.canary
    train, test = ((correct[trial.targets] * group).sum(1) / group.sum(1) for group in (trained, trial.held_out))
    collapsed = sum(
        _collapsed(accuracy, evidence.labels[group]) for accuracy, group in zip(train, trained, strict=True)
    )
    turn = trial.rounds[0]
    return Summary(
        status="collapsed" if collapsed else "ok",
        collapsed_targets=collapsed,
        train_accuracy=train.mean(),
        test_accuracy=test.mean(),
        generalization_gap=train.mean() - test.mean(),
        train_records=trial.member.sum(1).mean(),
        records_used=len(evidence.labels),
        decoding=evidence.decoding,
        reference_train_accuracy=correct[turn.references][turn.member].mean() if trial.own else None,
        **accuracies(correct[trial.targets], trial),
    )


def _attack(chosen: Chosen, evidence: Evidence, trial: Trial, delta: float, keep: Keep) -> AttackResult | None:
    """None where the models do not show what the attack reads."""
    shown = evidence.read(chosen.query, 0)
    if chosen.attack.reads not in shown:
        log.warning("warning: %s is left out, because these models show no %s", chosen.name, chosen.attack.reads)
        return None
    scored, rounds = run_attack(chosen, evidence, trial)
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
    evidence: Evidence, trial: Trial, attacks: list[Chosen], premises: Premises, summary: Summary
) -> Assessment:
    checks, leak = [learned.check(summary, trial), distinct.check(evidence, trial)], None
    if premises.inputs is not None:
        checks.append(duplicates.check(premises.inputs, premises.overlaps, trial))
    if trial.own:
        if trial.parts:  # only on the records that references train on are their members like the target's
            evidence, trial = trial.parts[0].evidence(evidence), trial.parts[0].by_record or trial
        control = member_list.strongest_control(evidence, trial, attacks)
        checks.append(learned.class_order(evidence, trial, premises.classes))
        checks += [reference_fit.check(evidence, trial), member_list.check(control, trial.size_ratio)]
        leak = control.theirs if control.references_leak and checks[-1].passed else None
    elif len(trial.targets) == 1:
        control = member_list.strongest_control(evidence, trial, attacks)
        leak = control.theirs if control.leak_together else None
    return Assessment(summary=summary, checks=checks, references_auc=leak)


def assess(
    evidence: Evidence, trial: Trial, attacks: list[Chosen], keep: Keep, premises: Premises, delta: float = 1e-5
) -> Assessment:
    found = {each.name: _attack(each, evidence, trial, delta, keep) for each in attacks if each.name != blind.NAME}
    control, asked = None, len(found) < len(attacks)
    if asked or not premises.random_split:
        chosen = blind.as_attack(premises.inputs, premises.subjects, trial)
        control = _attack(chosen, evidence, trial, delta, keep if asked else lambda *_: None)
        assert control
        control.rows = {subset: blind.widened(row) for subset, row in control.rows.items()}
        found[blind.NAME] = control if asked else None
    summary, tested = _utility(evidence, trial), control.rows["all"] if control and not premises.random_split else None
    others = confounds.found(evidence, trial) if trial.own else {}
    assessment = _checked(evidence, trial, attacks, premises, summary)
    assessment.checks.insert(0, blind.check(tested, premises.inputs is not None, others))
    assessment.attacks = {name: each for name, each in found.items() if each}
    return assessment
