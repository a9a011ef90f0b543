"""How well the targets do their task: a classifier's accuracy, or the error of predicted values."""

import numpy as np

from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.protocol import GroundTruth
from spikeleak.auditing.regression import ValueEvidence
from spikeleak.auditing.results import Summary
from spikeleak.auditing.subjects import new_and_known

_LEAST_GAIN = 0.05  # of the room above a model that ignores its input


def _collapsed(accuracy: float, labels: np.ndarray) -> bool:
    """No better on its own training records than always naming the commonest class."""
    commonest = np.bincount(labels).max() / len(labels)
    by_luck = np.sqrt(commonest * (1 - commonest) / len(labels))
    return bool(accuracy - commonest <= max(_LEAST_GAIN * (1 - commonest), by_luck))


def utility(evidence: Evidence, ground_truth: GroundTruth) -> Summary:
    of_records = evidence.squared_errors if isinstance(evidence, ValueEvidence) else evidence.statistic("correct")
    trained, round_ = ground_truth.member & ~ground_truth.canary, ground_truth.rounds[0]
    groups = {"train": trained, "test": ground_truth.held_out} | new_and_known(ground_truth)
    means = {name: (of_records[ground_truth.targets] * group).sum(1) / group.sum(1) for name, group in groups.items()}
    of_targets = zip(means["train"], trained, strict=True)
    if isinstance(evidence, ValueEvidence):
        collapsed = sum(each >= (1 - _LEAST_GAIN) * evidence.true[group].var(0).mean() for each, group in of_targets)
        figures = {f"{name}_error": np.sqrt(each).mean() for name, each in means.items()}
        figures["generalization_gap"] = figures["test_error"] - figures["train_error"]
    else:
        collapsed = sum(_collapsed(each, evidence.labels[group]) for each, group in of_targets)
        figures = {f"{name}_accuracy": each.mean() for name, each in means.items()}
        figures["generalization_gap"] = figures["train_accuracy"] - figures["test_accuracy"]
        if ground_truth.own and ground_truth.has_references:
            figures["reference_train_accuracy"] = of_records[round_.references][round_.member].mean()
    return Summary(
        status="collapsed" if collapsed else "ok",
        collapsed_targets=int(collapsed),
        train_records=ground_truth.member.sum(1).mean(),
        records_used=len(evidence.labels),
        decoding=None if isinstance(evidence, ValueEvidence) else evidence.decoding,
        **figures,
    )
