"""The caller's arrays, checked. Every message names its argument."""

from typing import Any

import numpy as np
import pandas as pd

from spikeleak.errors import InputError

FOR_VALUES = 'For regression or a forecast, pass kind="values".'


def as_array(name: str, given: Any) -> np.ndarray:
    if isinstance(given, list | tuple) and given and hasattr(given[0], "detach"):
        given = [as_array(name, each) for each in given]
    if hasattr(given, "detach"):  # a torch tensor, perhaps on a GPU and in a type that NumPy lacks
        given = (given.float() if given.is_floating_point() and given.element_size() < 4 else given).detach().cpu()
    try:
        return np.asarray(given)
    except ValueError:
        raise InputError(f"{name}: its parts differ in shape. Give every model the same records and classes.") from None


def numbers(name: str, given: Any) -> np.ndarray:
    array = as_array(name, given)
    if array.dtype == object and isinstance(given, pd.DataFrame):
        return np.column_stack([numbers(f"{name}, column {title!r}", column) for title, column in given.items()])
    if array.dtype == object:  # as pandas gives nullable types, and rows of several types
        array = as_array(name, np.where(pd.isna(array), np.nan, array).tolist())
    if array.dtype.kind not in "buif":
        held = "text" if array.dtype.kind in "SUT" else array.dtype
        raise InputError(f"{name}: holds {held}, not numbers. Give the numbers that stand for it in the model.")
    return array


def require_finite(name: str, values: np.ndarray, advice: str) -> None:
    if (broken := ~np.isfinite(values).all(tuple(range(1, values.ndim)))).any():
        raise InputError(
            f"{name}: record {broken.argmax()} holds NaN or infinity ({broken.sum()} records do). {advice}"
        )


def require_shape(name: str, array: np.ndarray, shape: tuple[int, ...], meaning: str) -> None:
    if array.shape != shape:
        raise InputError(f"{name}: has shape {list(array.shape)}. Expected {list(shape)}: {meaning}.")


def _column(array: np.ndarray) -> np.ndarray:
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def refuse_label_columns(labels: np.ndarray) -> None:
    """A column of 0 and 1 for each class is neither a class number nor a value to predict."""
    if labels.ndim != 2 or labels.shape[1] < 2 or not np.isin(labels, (0, 1)).all():
        return
    if (labels.sum(1) == 1).all():
        raise InputError('labels: is one-hot. Give class numbers, `labels.argmax(1)`, and do not use kind="values".')
    raise InputError(
        "labels: is multi-label, with several classes or none for a record, which no attack here reads. "
        'Audit each label k as two classes, with `outputs[:, k]` and `labels[:, k]`, and do not use kind="values".'
    )


def labels_of(given: Any, records: int) -> np.ndarray:
    labels = _column(np.atleast_1d(numbers("labels", given)))
    require_finite("labels", labels, "Leave records without a label out of every argument.")
    refuse_label_columns(labels)
    if (fractions := labels != labels // 1).any() or (labels.ndim > 1 and len(labels) == records):
        held = f"holds {labels[fractions][0]:g}" if fractions.any() else f"has shape {list(labels.shape)}"
        raise InputError(f"labels: {held}, and a class is one whole number. {FOR_VALUES}")
    require_shape(
        "labels", labels, (records,), "a class number for each record of `outputs`, whose first axis is records"
    )
    if (wrong := ~((labels >= 0) & (labels < 2**31))).any():
        raise InputError(
            f"labels: holds {labels[wrong][0]}. Number the classes from 0, in the model's order. {FOR_VALUES}"
        )
    return labels.astype(np.int64)


def mask(name: str, given: Any, shape: tuple[int, ...], meaning: str) -> np.ndarray:
    array = numbers(name, given)
    array = _column(array) if len(shape) == 1 else array
    require_shape(name, array, shape, meaning)
    if not np.isin(array, (0, 1)).all():
        raise InputError(f"{name}: must hold only True and False, or 1 and 0. It is a mask, not a list of positions.")
    member = array.astype(bool)
    if (np.minimum(member.sum(-1), (~member).sum(-1)) < 2).all():
        raise InputError(
            f"{name}: has {member.sum(-1).max()} members among {shape[-1]} records. "
            "An audit needs at least 2 members and 2 non-members."
        )
    return member


def subjects_of(given: Any, records: int) -> np.ndarray:
    subjects = _column(as_array("subjects", given))
    require_shape("subjects", subjects, (records,), "whose each record is")
    names = np.char.strip(np.char.decode(subjects, "utf-8") if subjects.dtype.kind == "S" else subjects.astype(str))
    if (blank := pd.isna(subjects) | (names == "")).any():
        raise InputError(f"subjects: record {blank.argmax()} has none. Give every record its subject.")
    return names


def inputs_of(given: Any, records: int) -> np.ndarray:
    if isinstance(given, pd.Series | pd.DataFrame):  # only the checks read these, so any coding of categories will do
        given = pd.DataFrame(given).apply(lambda column: column.cat.codes if column.dtype == "category" else column)
    inputs = numbers("inputs", given)
    require_shape("inputs", inputs, (records, *inputs.shape[1:]), "a row for each record of `outputs`")
    if not np.isfinite(inputs).all():
        raise InputError("inputs: holds NaN or infinity. Give the values that the model was given.")
    return inputs
