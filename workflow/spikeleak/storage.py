"""Artifacts on disk: written whole or not at all, with a record of what made them."""

import json
import os
import zlib
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache
from importlib.metadata import distributions
from pathlib import Path
from typing import Any, Self

import numpy as np
from pydantic import BaseModel, ConfigDict, ValidationError
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from spikeleak import __version__
from spikeleak.errors import InputError

FORMAT = 1
LIBRARIES = ("torch", "spikingjelly", "numba", "numpy", "scikit-learn")


class Damaged(InputError):
    """A stored file that cannot be read."""


def damaged(path: Path) -> Damaged:
    return Damaged(f"{path}: truncated or damaged. Delete it and run again.")


@contextmanager
def atomic(path: Path) -> Iterator[Path]:
    """Yield a temporary name, which becomes `path` if the block succeeds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    temporary = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        yield temporary
        temporary.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)  # a failed write() does not name its file
        raise
    finally:
        temporary.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic(path) as temporary:
        temporary.write_text(text, encoding="utf-8")


@cache
def _libraries() -> dict[str, str]:
    installed = {name: found.version for name in LIBRARIES for found in distributions(name=name)}
    return {"spikeleak": __version__, **installed}


def _encode(facts: Mapping[str, Any]) -> str:
    return json.dumps({"format": FORMAT, "libraries": _libraries(), "device": "cpu", **facts}, indent=1)


def _decode(text: str, path: Path) -> dict[str, Any]:
    try:
        facts: dict[str, Any] = json.loads(text)
        newer = facts["format"] > FORMAT
    except (ValueError, KeyError, TypeError):
        raise damaged(path) from None
    if newer:
        raise InputError(f"{path}: written in format {facts['format']} by a newer spikeleak. Upgrade to open it.")
    return facts


def write_metadata(path: Path, facts: Mapping[str, Any]) -> None:
    write_text(path, _encode(facts))


def read_metadata(path: Path) -> dict[str, Any]:
    return _decode(path.read_text(encoding="utf-8", errors="replace"), path)


class Metadata(BaseModel):
    """What an artifact records about itself. A field that is added needs a default, so that older files open."""

    model_config = ConfigDict(frozen=True, ser_json_inf_nan="constants")

    def write(self, path: Path) -> None:
        write_metadata(path, self.model_dump())

    def write_with(self, path: Path, arrays: Mapping[str, np.ndarray]) -> None:
        write_arrays(path, arrays, self.model_dump())

    @classmethod
    def read(cls, path: Path) -> Self:
        """From a JSON file, or from the header of a file of arrays."""
        try:
            return cls.model_validate(
                read_arrays(path, [])[1] if path.suffix == ".safetensors" else read_metadata(path)
            )
        except ValidationError as error:
            raise damaged(path) from error


def _crc(array: np.ndarray) -> int:
    return zlib.crc32(array.reshape(-1).view(np.uint8).data)


def write_arrays(path: Path, arrays: Mapping[str, np.ndarray], facts: Mapping[str, Any]) -> None:
    dense = {name: np.asarray(array, order="C") for name, array in arrays.items()}
    sums = {name: _crc(array) for name, array in sorted(dense.items())}
    with atomic(path) as temporary:
        temporary.write_bytes(save(dense, {"facts": _encode({**facts, "crc32": sums})}))


def read_arrays(path: Path, names: list[str] | None = None) -> tuple[dict[str, np.ndarray], dict[str, Any]]:
    """The named arrays (all by default) and the facts stored with them."""
    try:
        with safe_open(path, "numpy") as file:
            arrays = {name: file.get_tensor(name) for name in (file.keys() if names is None else names)}
            facts = _decode((file.metadata() or {}).get("facts", ""), path)
    except SafetensorError as error:
        raise Damaged(f"{path}: truncated or damaged ({error}). Delete it and run again.") from error
    sums = facts.pop("crc32", {})
    if any(_crc(array) != sums[name] for name, array in arrays.items() if name in sums):
        raise damaged(path)
    return arrays, facts
