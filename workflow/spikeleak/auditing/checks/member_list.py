"""A model that is like its references should give away its members about as much as they give away theirs."""

from dataclasses import dataclass

import numpy as np

from spikeleak.attacks.catalogue import FOR_VERDICTS, Chosen
from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.protocol import GroundTruth, attack_own
from spikeleak.auditing.results import Check
from spikeleak.stats.intervals import Z
from spikeleak.stats.metrics import Scored

NAME = "member_list"


@dataclass(frozen=True)
class Control:
    """One attack's AUC on the target, and on references in its place, with standard errors."""

    found: float
    error: float
    theirs: float
    their_error: float

    @property
    def references_leak(self) -> bool:
        return self.theirs - 0.5 > 3 * self.their_error

    @property
    def leak_together(self) -> bool:
        """For a target and its shadow, which are two samples of one recipe."""
        return bool(self.found + self.theirs - 1 > Z * np.hypot(self.error, self.their_error))


def _auc(scores: np.ndarray, member: np.ndarray, usable: np.ndarray, ground_truth: GroundTruth) -> tuple[float, float]:
    subjects = None if ground_truth.subjects is None else ground_truth.subjects[usable]
    estimate = Scored(scores[None, usable], member[None, usable], member[None, usable], subjects=subjects).auc()
    return estimate.value, (estimate.high - estimate.low) / (2 * Z)


def _control(chosen: Chosen, evidence: Evidence, ground_truth: GroundTruth) -> Control:
    outcome, round_ = attack_own(chosen, evidence, ground_truth), ground_truth.rounds[0]
    rows = zip(outcome.validation, round_.member, round_.usable, strict=False)
    aucs, errors = np.transpose([_auc(*row, ground_truth) for row in rows])
    found = _auc(outcome.scores[0], ground_truth.member[0], ground_truth.columns["all"], ground_truth)
    return Control(*found, aucs.mean(), errors.mean() / np.sqrt(max(1, len(aucs) / 2)))  # partners err alike


def strongest_control(evidence: Evidence, ground_truth: GroundTruth, attacks: list[Chosen]) -> Control:
    """For a single target: of the verdict's attacks, the one that does best on the references."""
    controls = [_control(chosen, evidence, ground_truth) for chosen in attacks if chosen.name in FOR_VERDICTS]
    return max(controls, key=lambda control: control.theirs)


def check(c: Control, size_ratio: float) -> Check:
    # Each record moves a model less, the more records it has. References of another size also calibrate it less well.
    share = min(size_ratio, 1 / size_ratio)
    expected = share * (c.theirs - 0.5)
    shortfall = (0.5 + expected - c.found) / np.hypot(c.error, share * c.their_error)
    far_short = c.found - 0.5 < 0.6 * expected and shortfall > 3.5
    nothing_found = c.found - 0.5 < Z * c.error and shortfall > Z
    message = f"The AUC for your model's listed members is {c.found:.1%}, and for the references' {c.theirs:.1%}."
    if c.found < 0.5 - 3.3 * c.error:
        cause = "It looks trained on the records that are not listed, so members and non-members may be swapped."
    elif c.references_leak and (far_short or nothing_found):
        cause = "Either the member list does not belong to this model, or it was trained or fed otherwise than they."
    else:
        return Check(name=NAME, passed=True, message=message)
    advice = (
        "The leak may be understated. Check that the list has the model's training records, in this data's row order."
    )
    return Check(name=NAME, passed=False, message=f"{message} {cause} {advice}")
