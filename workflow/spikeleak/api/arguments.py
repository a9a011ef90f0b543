"""The caller's arrays, checked. Every message names its argument."""

from typing import Any

import numpy as np
import pandas as pd

from spikeleak.errors import InputError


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
    if array.dtype.kind not in "buif":
        raise InputError(f"{name}: holds {array.dtype}, not numbers.")
    return array


def require_shape(name: str, array: np.ndarray, shape: tuple[int, ...], meaning: str) -> None:
    if array.shape != shape:
        raise InputError(f"{name}: has shape {list(array.shape)}. Expected {list(shape)}: {meaning}.")


def _column(array: np.ndarray) -> np.ndarray:
    return array[:, 0] if array.ndim == 2 and array.shape[1] == 1 else array


def labels_of(given: Any, records: int) -> np.ndarray:
    labels = _column(numbers("labels", given))
    require_shape(
        "labels", labels, (records,), "a class number for each record of `outputs`, whose first axis is records"
    )
    if (wrong := ~((labels >= 0) & (labels < 2**31) & (labels == labels // 1))).any():
        raise InputError(f"labels: holds {labels[wrong][0]}. Number the classes from 0, in the model's order.")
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
    inputs = numbers("inputs", given)
    require_shape("inputs", inputs, (records, *inputs.shape[1:]), "a row for each record of `outputs`")
    if not np.isfinite(inputs).all():
        raise InputError("inputs: holds NaN or infinity. Give the values that the model was given.")
    return inputs
