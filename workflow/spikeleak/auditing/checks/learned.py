"""A model that has learned nothing leaks nothing, and so does one that is asked the wrong way."""

import numpy as np
from scipy.optimize import linear_sum_assignment

from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.protocol import GroundTruth
from spikeleak.auditing.results import Check, Summary

NAME = "learned"
DIVERGED = Check(
    name=NAME, passed=False, message="A model gave NaN, so nothing was attacked. Lower the `learning_rate`."
)


def _of_values(error: float, collapsed: bool) -> Check:
    message = f"The error on the training records is {error:.1%} of that of always predicting the mean."
    if collapsed:
        message += (
            " Your model does no better than their mean, so a failed attack says nothing. Check that its predictions "
            "have the unit and the row order of the true values, and that its inputs are scaled as in its training."
        )
    return Check(name=NAME, passed=not collapsed, message=message)


def check(summary: Summary, ground_truth: GroundTruth) -> Check:
    if summary.train_error is not None:
        return _of_values(summary.train_error, bool(summary.collapsed_targets))
    accuracy = f"Accuracy on the training records is {summary.train_accuracy:.1%}."
    if not summary.collapsed_targets:
        return Check(name=NAME, passed=True, message=accuracy)
    if ground_truth.own:
        who, advice = (
            "Your model does",
            "Check that its inputs are scaled, and its classes numbered, as in its training.",
        )
    else:
        who = f"{summary.collapsed_targets} of {len(ground_truth.member)} targets do"
        advice = "Train for longer, or with another `learning_rate`."
    message = f"{accuracy} {who} no better than naming the commonest class, so a failed attack says nothing. {advice}"
    return Check(name=NAME, passed=False, message=message)


def class_order(evidence: Evidence, ground_truth: GroundTruth, names: list[str] | None) -> Check:
    """Whether the target would be far more accurate if its outputs stood for other classes."""
    outputs = evidence.signals(ground_truth.targets[0]).values
    predicted, labels, classes = outputs.argmax(1), evidence.labels, outputs.shape[1]
    counts = np.bincount(predicted * classes + labels, minlength=classes**2).reshape(classes, classes)
    order = linear_sum_assignment(counts + 0.5 * np.eye(classes), maximize=True)[1]
    accuracy, reordered = (predicted == labels).mean(), (order[predicted] == labels).mean()
    by_luck = 2 * np.sqrt(classes / len(labels))  # what the best order gains on random predictions, at most
    if reordered - accuracy <= max(0.05, min(by_luck, 0.3)):
        return Check(name="class_order", passed=True, message="No other class order fits your model's outputs better.")
    listed = ", ".join(str(names[label] if names else label) for label in order[:30]) + ", ..." * (classes > 30)
    message = (
        f"Your model seems to use another class order: its accuracy is {accuracy:.0%}, and would be {reordered:.0%} if "
        f"its outputs stood for {listed}. The attacks read the wrong outputs, so the leak is understated. "
        + ("Set `classes` for the data set, in the model's order." if names else "Number `labels` as the model does.")
    )
    return Check(name="class_order", passed=False, message=message)
