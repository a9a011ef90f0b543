"""What a file of `torch.save` holds, found without torch, so that planning stays quick. No value is read."""

import pickle
import zipfile
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any

from spikeleak.errors import InputError

SAVE = 'Save tensors with torch.save({"x": x, "y": y}, file).'


class _Inert:
    """Takes the place of a storage or a number type."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


class _Array(_Inert):
    """Takes the place of a tensor or a NumPy array."""

    def __init__(self, _storage: Any, _offset: Any, shape: Any, *_: Any) -> None:
        self.shape = shape

    def __setstate__(self, state: Any) -> None:
        self.shape = state[1]  # a NumPy array gets its shape only now


class _Outline(pickle.Unpickler):
    """Imports nothing that the file names, so the file can run no code."""

    def find_class(self, module: str, name: str) -> Any:
        if module.startswith(("torch", "numpy")) and name.startswith(("_rebuild_tensor_v", "_reconstruct")):
            return _Array
        if (module, name) == ("torch._utils", "_rebuild_parameter"):
            return lambda tensor, *_: tensor
        if (module, name) == ("collections", "OrderedDict"):
            return OrderedDict
        if module in ("torch", "torch.storage", "numpy", "_codecs"):
            return _Inert
        raise pickle.UnpicklingError(f"it holds {module}.{name}, and only plain tensors, arrays and lists are read")

    def persistent_load(self, _: Any) -> None:
        return None


def _unpickled(file: IO[bytes]) -> Any:
    if zipfile.is_zipfile(file):
        with zipfile.ZipFile(file) as archive:
            return _Outline(archive.open(f"{archive.namelist()[0].partition('/')[0]}/data.pkl")).load()
    file.seek(0)
    return [_Outline(file).load() for _ in range(4)][-1]  # before torch 1.6, three headers came first


def _shape(value: Any) -> tuple[int, ...]:
    if isinstance(value, list | tuple):
        return len(value), *(_shape(value[0]) if value else ())
    return tuple(value.shape) if isinstance(value, _Array) else ()


def named(content: Any, path: Path) -> dict[str, Any]:
    if isinstance(content, dict):
        return {str(name): value for name, value in content.items()}
    if isinstance(content, list | tuple) and len(content) == 2:
        return dict(zip("xy", content, strict=True))
    raise InputError(f"{path}: is a PyTorch file that holds neither a dict nor the pair (x, y). {SAVE}")


def shapes(path: Path) -> dict[str, tuple[int, ...]]:
    try:
        with path.open("rb") as file:
            content = _unpickled(file)
    except Exception as error:  # a damaged pickle can raise anything
        raise InputError(f"{path}: cannot be read as a PyTorch file ({error}). {SAVE}") from None
    return {name: _shape(value) for name, value in named(content, path).items()}
