"""An audit of outputs that are already at hand."""

import warnings
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from spikeleak.api import arguments
from spikeleak.api.outputs import read_outputs
from spikeleak.api.predictions import read_predictions
from spikeleak.api.result import AuditResult
from spikeleak.attacks.catalogue import ATTACKS, OUTPUTS, Chosen, ClassifierOptions, choose_attack, for_verdict
from spikeleak.attacks.user_attack import with_function
from spikeleak.auditing.assess import Premises, assess
from spikeleak.auditing.attack_selection import AttackSelection
from spikeleak.auditing.checks.distinct import equal_models
from spikeleak.auditing.checks.input_features import features_in_chunks
from spikeleak.auditing.checks.overlaps import overlapping
from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.membership import Membership
from spikeleak.auditing.protocol import arrange, independent
from spikeleak.auditing.subjects import splits_people, with_people
from spikeleak.auditing.verdict import decide
from spikeleak.errors import InputError, unknown
from spikeleak.hooks import is_hook
from spikeleak.report.results import Result, Run
from spikeleak.stats.metrics import Scored

AttackName = str | Callable[..., Any]
_NO_INPUTS = (
    "Without `inputs`, the records themselves were not checked for duplicates, nor for a difference between members "
    "and the others that could pass for a leak. Pass them."
)


def _references_needed(chosen: Chosen) -> int:
    learns = chosen.attack.calibrated or chosen.attack.options is ClassifierOptions
    return max(chosen.attack.min_pool - 2, int(learns))  # a pool also holds the target and its partner


def _choose(given: AttackName, possible: dict[str, Chosen], kind: str) -> Chosen:
    if callable(given):
        chosen = choose_attack(f"{getattr(given, '__module__', 'own')}:{getattr(given, '__name__', 'attack')}")
        return replace(chosen, attack=replace(chosen.attack, score=partial(with_function, given)))
    if is_hook(given):
        return choose_attack(given)
    name = str(given).strip().lower()
    if name in ATTACKS and name not in possible:
        needs = "a classifier" if kind == "values" else "more than outputs"
        raise InputError(f"attacks: {name} needs {needs}. Choose from: {', '.join(possible)}.")
    if name not in possible:
        raise InputError(f"attacks: {unknown('attack', given, possible)}")
    return possible[name]


def _attacks(given: AttackName | Iterable[AttackName] | None, references: int, kind: str) -> list[Chosen]:
    possible = {
        chosen.name: chosen
        for chosen in map(choose_attack, ATTACKS)
        if (chosen.query == OUTPUTS or chosen.attack.access == "label") and chosen.attack.reads == "outputs"
        if chosen.attack.on_values or kind != "values"
    }
    if given is None:
        strategy = "snn" if kind == "spikes" else "ann"
        suited = [
            c for c in possible.values() if strategy in c.attack.strategies and _references_needed(c) <= references
        ]
        # The classifiers are slow, and weaker than the rest. `combined` knows all that `label_only` would.
        left_out = {"label_only", "combined" if references < 2 else "shadow_calibrated"}
        return [c for c in suited if c.attack.options is not ClassifierOptions and c.name not in left_out]
    listed = [given] if isinstance(given, str) or callable(given) else list(given)
    attacks: dict[str, Chosen] = {}
    for each in listed:
        chosen = _choose(each, possible, kind)
        if _references_needed(chosen) > references:
            needed = _references_needed(chosen)
            models = f"{needed} models" if needed > 1 else "1 model"
            raise InputError(f"references: {chosen.name} needs at least {models}, and there are {references}.")
        if callable(each) and chosen.name in attacks:
            raise InputError(f"attacks: two functions are named {chosen.name}. Give each a name of its own.")
        attacks[chosen.name] = chosen
    if not attacks:
        raise InputError("attacks: is empty. Name at least one, or pass None for the usual ones.")
    return list(attacks.values())


def _with_those_for_the_verdict(chosen: list[Chosen], references: int, kind: str) -> list[Chosen]:
    asked = [each.name for each in chosen]
    more = [choose_attack(name) for name in for_verdict(references, outputs_only=True) if name not in asked]
    chosen = [*chosen, *(each for each in more if each.attack.on_values or kind != "values")]
    # Without references nothing can say which attack is best, so the first counts as that. It must always be the same.
    return chosen if references else sorted(chosen, key=lambda each: each.name != "loss")


def _evidence(outputs: Any, references: Any, labels: Any, kind: str) -> tuple[Evidence, str]:
    """Of each reference and then the target, and how the outputs were arranged."""
    if kind == "values":
        return read_predictions(outputs, references, labels), ""
    given = read_outputs(outputs, references, labels, kind)
    loss = "mse" if given.counts else "cross_entropy"
    evidence = Evidence(given.labels, len(given.answers), given.counts, lambda _, model: given.answers[model], loss)
    return evidence, given.arrangement


def _refuse_copies(evidence: Evidence, models: list[int]) -> None:
    if equal := equal_models([evidence.read(OUTPUTS, model)["outputs"] for model in models]):
        first, second = ("outputs" if each == len(models) - 1 else f"references[{models[each]}]" for each in equal)
        raise InputError(
            f"references: {first} and {second} are equal on every record, so they are copies of one model. "
            "Train a new model for each row of `reference_member`; do not fit one object again."
        )


def _overlaps(inputs: np.ndarray) -> np.ndarray:
    """Time may be either of the first two axes of a record."""
    views = [inputs.swapaxes(1, axis) for axis in range(1, min(inputs.ndim, 3))]
    return np.concatenate([np.empty((0, 2), int), *(overlapping(view, np.arange(len(view))) for view in views)])


def audit(
    outputs: Any,
    labels: Any,
    member: Any,
    references: Any = None,
    reference_member: Any = None,
    kind: str = "logits",
    inputs: Any = None,
    subjects: Any = None,
    attacks: AttackName | Iterable[AttackName] | None = None,
) -> AuditResult:
    """Measure how much a model's outputs reveal about which records it trained on.

    outputs: the target's, [N, classes] or [N, T, classes]; [N] or [N, 1] for two classes; [N, ...] for values.
    labels: [N] class numbers, or the true values in the shape of `outputs`.
    member: [N], True for the target's training records. It grades the attacks, and none of them sees it.
    references: [M, N, ...], the outputs of models trained in the same way on other parts of these records.
        Without them an audit can show a leak, and can never clear a model.
    reference_member: [M, N], their training records, in any pattern.
    kind: "logits", "probabilities", "spikes" for counts or rates, or "values" for regression and forecasts.
    inputs: [N, ...], the records themselves, for the checks.
    subjects: [N], whose each record is. Where all models leave out whole people, those are audited too.
    attacks: names, or functions of your own. By default, all that need only outputs, but `outputs` and `top3`.
        They choose the rows of the tables. The verdict also takes `loss` and the calibrated attacks into account.
    """
    if (references is None) != (reference_member is None):
        missing = "references" if references is None else "reference_member"
        raise InputError(f"{missing}: is missing. Give both the references' outputs and their members, or neither.")
    evidence, arrangement = _evidence(outputs, references, labels, kind)
    labels, records, models = evidence.labels, len(evidence.labels), evidence.models - 1
    member = arguments.mask("member", member, (records,), "True or False for each record of `outputs`")
    known = np.empty((0, records), bool)
    if models:
        known = arguments.mask(
            "reference_member", reference_member, (models, records), "a row for each of `references`"
        )
    inputs = None if inputs is None else arguments.inputs_of(inputs, records)
    subjects = None if subjects is None else arguments.subjects_of(subjects, records)
    kept = independent(known, member)
    if not kept.all():
        which = f"reference_member: rows {np.flatnonzero(~kept).tolist()} are the target's own split or its complement"
        if not (kept & known.any(1) & ~known.all(1)).any():
            raise InputError(f"{which}, which would give its members away. Train references on other random halves.")
        warnings.warn(f"{which}, so they are left out.", stacklevel=2)
    _refuse_copies(evidence, [*np.flatnonzero(kept), models])
    chosen = _attacks(attacks, int(kept.sum()), kind)

    asked = [each.name for each in chosen]
    chosen = _with_those_for_the_verdict(chosen, int(kept.sum()), kind)
    evidence = evidence.decoded(np.array([models]))
    evaluated = np.ones((models + 1, records), bool)
    membership = Membership(np.arange(records), labels, np.zeros(records, bool), known, ~known, evaluated)
    ground_truth, scored = arrange(membership, True, member, subjects=subjects), dict[tuple[str, str], Scored]()
    if splits_people(ground_truth):
        with suppress(InputError):  # too few people on a side; the result says that it did not ask about people
            ground_truth = with_people(ground_truth)
    described = None if inputs is None else features_in_chunks(lambda some: inputs[some], records, inputs[0].size)
    premises = Premises(described, None if inputs is None else _overlaps(inputs), subjects, random_split=False)
    assessment = assess(
        evidence, ground_truth, chosen, lambda name, subset, each: scored.update({(name, subset): each}), premises
    )
    assessment.summary.decoding = ", ".join(filter(None, [assessment.summary.decoding, arrangement])) or None
    findings = AttackSelection(assessment, lambda attack, subset: scored[attack, subset])

    ids, classes = np.arange(records).astype(str), "" if kind == "values" else labels.astype(str)
    result = Result(
        "audit",
        "own",
        findings.only(asked),
        decide(findings),
        asked=asked,
        own=True,
        people=lambda subset: ground_truth.ids(ids)[subset],
        has_subjects=subjects is not None,
        records=lambda: pd.DataFrame({"record": ids, "class": classes}).iloc[ground_truth.columns["all"]],
    )
    shown = {key: each for key, each in scored.items() if key[0] in asked}
    return AuditResult(Run([result], notes=[_NO_INPUTS] if inputs is None else []), shown, ground_truth.ids(ids))
