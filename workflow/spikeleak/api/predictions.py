"""Predicted values and the true ones, of any shape, as a row for each record."""

from typing import Any

from spikeleak.api.arguments import numbers, refuse_label_columns, require_finite
from spikeleak.auditing.regression import ValueEvidence
from spikeleak.errors import InputError


def _sizes(shape: tuple[int, ...]) -> list[int]:
    """[N] and [N, 1] are the same. Any other difference could pair a prediction with another step's truth."""
    return [*shape[:1], *(size for size in shape[1:] if size != 1)]


def read_predictions(outputs: Any, references: Any, labels: Any) -> ValueEvidence:
    target, true = numbers("outputs", outputs), numbers("labels", labels)
    if true.ndim == 0 or true.size == 0 or _sizes(target.shape) != _sizes(true.shape):
        raise InputError(
            f'outputs: has shape {list(target.shape)}, and `labels` {list(true.shape)}. With kind="values", give '
            "the predicted and the true values in one shape, [N] or [N, ...]."
        )
    require_finite("labels", true, "Leave records without a true value out of every argument.")
    refuse_label_columns(true)
    if (true == true[0]).all():
        raise InputError("labels: is the same for every record, so there is nothing to predict. Give the true values.")
    models = [("outputs", target)]
    if references is not None:
        others = numbers("references", references)
        if _sizes(others.shape[1:]) != _sizes(target.shape) or others.size == 0:
            raise InputError(
                f"references: has shape {list(others.shape)}, and `outputs` {list(target.shape)}. "
                f"Expected [models, {', '.join(map(str, target.shape))}], with at least one model."
            )
        models[:0] = [(f"references[{number}]", each) for number, each in enumerate(others)]
    for name, values in models:
        require_finite(name, values, "Check that the model did not diverge, and that its inputs are finite.")
    return ValueEvidence.of([values.reshape(len(true), -1) for _, values in models], true.reshape(len(true), -1))
