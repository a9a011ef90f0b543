"""The user's attack: a function from arrays to scores, which is called for each target and each stand-in."""

from collections.abc import Callable
from typing import Any

import numpy as np

from spikeleak import hooks
from spikeleak.attacks.catalogue import OwnOptions
from spikeleak.auditing.evidence import AttackScores, Evidence, Round
from spikeleak.errors import InputError


def _checked(name: str, returned: Any, records: int) -> np.ndarray:
    with hooks.blamed("attacks", f"reading the scores of {name}"):
        scores = np.asarray(returned, np.float64)
    if scores.shape != (records,):
        raise InputError(
            f"attacks: {name} returned shape {list(scores.shape)}. Return one score a record: [{records}]."
        )
    if not np.isfinite(scores).all():
        raise InputError(f"attacks: {name} returned NaN or infinity. Guard its logarithms and divisions.")
    return scores


def with_function(function: Callable[..., Any], evidence: Evidence, round_: Round, options: OwnOptions) -> AttackScores:
    name, answers = evidence.attack, evidence.answers("outputs" if options.ask else options.reads)
    if len(round_.references) < 3 and hooks.accepted(function, {"references": None, "reference_member": None}):
        raise InputError(
            f"attacks: {name} takes references, and needs at least three. Use `protocol: pool` with a pool_size of 6."
        )

    def score(of: Round) -> np.ndarray:
        rows = []
        for target in of.targets:
            offered = {
                "target": answers[target],
                "labels": evidence.labels,
                "references": answers[of.references],
                "reference_member": of.member,
            }
            # Copies, because a view would lead back to every model's arrays, and could be changed in place.
            given = {key: array.copy() for key, array in hooks.accepted(function, offered).items()}
            with hooks.blamed("attacks", name):
                returned = function(**given, **options.model_extra or {})
            rows.append(_checked(name, returned, len(evidence.labels)))
        return np.stack(rows)

    scores = score(round_)
    return AttackScores(scores, np.concatenate([scores[:0], *map(score, round_.stand_ins())]))


def from_hook(evidence: Evidence, round_: Round, options: OwnOptions) -> AttackScores:
    return with_function(hooks.load("attacks", evidence.attack), evidence, round_, options)
