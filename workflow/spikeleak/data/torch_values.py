"""The values in a file of `torch.save`. This module is named by a string, so that planning does not import torch."""

import pickle
from pathlib import Path
from typing import Any

import numpy as np
import torch

from spikeleak.data.torch_files import SAVE, named
from spikeleak.errors import InputError

_REBUILD = np.empty(0).__reduce__()[0]
_NUMPY: list[Any] = [
    _REBUILD,
    (_REBUILD, "numpy.core.multiarray._reconstruct"),  # its name before NumPy 2
    np.ndarray,
    np.dtype,
    *{type(np.dtype(code)) for code in "?bBhHiIlLqQefdSU"},
]


def _array(value: Any) -> np.ndarray:
    if isinstance(value, torch.Tensor):
        narrow = value.is_floating_point() and value.element_size() < 4  # NumPy has no bfloat16
        return (value.float() if narrow else value).numpy(force=True)
    return np.asarray([_array(each) for each in value] if isinstance(value, list | tuple) else value)


def read(path: Path, name: str) -> np.ndarray:
    try:
        with torch.serialization.safe_globals(_NUMPY):
            return _array(named(torch.load(path, "cpu", weights_only=True), path)[name])
    except pickle.UnpicklingError:
        raise InputError(f"{path}: holds objects that torch's safe loader refuses. {SAVE}") from None
    except (RuntimeError, EOFError) as error:
        raise InputError(f"{path}: is a truncated or damaged PyTorch file ({error}). Save it again.") from None
    except ValueError:
        raise InputError(f"{path}: the records in {name} differ in shape. Cut or pad them to one shape.") from None
