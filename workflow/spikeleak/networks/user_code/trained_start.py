"""Whether an own network starts from weights that may have seen the records. DP-SGD cannot undo what those hold."""

import inspect
import math
import os
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cache, partial
from itertools import combinations, islice
from pathlib import Path
from types import CodeType
from typing import Any

import numpy as np
import pandas as pd
import torch
from numpy.lib.npyio import NpzFile
from torch import Tensor
from torch.optim.optimizer import register_optimizer_step_post_hook
from torch.utils.data import DataLoader, Dataset

from spikeleak.hooks import load
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.building import build
from spikeleak.networks.models.libraries import SelfReporting, state_keys
from spikeleak.networks.models.network import Network, Stack
from spikeleak.networks.randomness import seeded
from spikeleak.networks.user_code.neurons import OwnSurrogate

_CODE_AND_SETTINGS = (".py", ".pyc", ".so", ".json", ".yaml", ".yml", ".toml", ".ini", ".cfg")
_SYSTEM = ("/proc/", "/sys/", "/dev/urandom", "/dev/null")
_CONSTANTS = 32  # values in an array that may be typed in, such as a kernel or the channels' means
_SHARED_VALUES = 8  # more distinct values than a sparse or ternary draw repeats by chance


@cache
def _listeners() -> list[list[str]]:
    """Each list in here is told of the files that Python reads. An audit hook cannot be removed, so there is one."""
    listeners: list[list[str]] = []

    def note(event: str, arguments: tuple[Any, ...]) -> None:
        if listeners and event == "open" and not isinstance(arguments[0], int) and not arguments[2] & os.O_WRONLY:
            path = os.fsdecode(arguments[0])
            if not path.endswith(_CODE_AND_SETTINGS) and not path.startswith(_SYSTEM) and Path(path).is_file():
                listeners[-1].append(f"reads {Path(path).name}")

    sys.addaudithook(note)
    return listeners


@contextmanager
def _watched() -> Iterator[list[str]]:
    """What the block does that could give weights a past."""
    done: list[str] = []
    _listeners().append(done)
    try:
        with register_optimizer_step_post_hook(lambda *_: done.append("trains while it is built")):
            yield done
    finally:
        _listeners().pop()


def _tensors(network: Network) -> dict[str, Tensor]:
    """Parameters, buffers and plain attributes, each flattened, without the neurons' state."""
    network.rest()
    module, found = network.stored, {}
    # In a built-in network only the user's parts are in doubt. A reservoir's filters are the same under every seed.
    own_parts = [each for each in module.modules() if isinstance(each, SelfReporting | OwnSurrogate)]
    in_doubt = {layer for part in (own_parts if isinstance(module, Stack) else [module]) for layer in part.modules()}
    for path, layer in (each for each in module.named_modules() if each[1] in in_doubt):
        own = vars(layer) | dict(layer.named_buffers(recurse=False)) | dict(layer.named_parameters(recurse=False))
        for name, value in own.items():
            if isinstance(value, np.ndarray) and value.dtype.kind in "buif":
                value = torch.from_numpy(value.astype(np.float32))
            if isinstance(value, Tensor) and not torch.nn.parameter.is_lazy(value):
                found[f"{path}.{name}".lstrip(".")] = value.detach().to_dense().flatten().float().cpu()
    state = state_keys(module)
    return {name: value for name, value in found.items() if name not in state}


def _not_drawn(copies: list[Tensor]) -> bool:
    """Whether one tensor, built under several seeds, has a pattern that they all share. A constant has none."""
    first = copies[0]
    if len(first) < 2 or first.min() == first.max() or any(each.shape != first.shape for each in copies):
        return False
    same = (torch.stack(copies) == first).all(0)
    if same.all() or len(first[same].unique()) > _SHARED_VALUES:
        return True
    # Weights that were loaded and then perturbed. Independent draws have correlations of about 1 / sqrt(n).
    beyond_chance = min(5 / len(first) ** 0.5, 0.99)
    return len(first) > 4 and all(
        torch.corrcoef(torch.stack(pair))[0, 1] > beyond_chance for pair in combinations(copies, 2)
    )


def _is_data(value: Any, depth: int = 2) -> bool:
    """Whether this is or holds a network, or an array that is larger than a few constants."""
    if isinstance(value, torch.nn.Module):
        return any(True for _ in value.parameters())
    if isinstance(value, np.ndarray | Tensor | pd.DataFrame):
        return math.prod(value.shape) > _CONSTANTS
    if isinstance(value, NpzFile | Dataset | DataLoader):
        return True
    parts = value.values() if isinstance(value, Mapping) else value if isinstance(value, list | tuple) else ()
    return depth > 0 and any(_is_data(part, depth - 1) for part in islice(parts, 100))


def _names(code: CodeType) -> set[str]:
    return {*code.co_names}.union(*(_names(each) for each in code.co_consts if isinstance(each, CodeType)))


def _reached(value: Any) -> dict[str, Any]:
    """What a function or a class refers to, by name."""
    if isinstance(value, type):
        return dict(vars(value)) | {base.__name__: base for base in value.__bases__}
    function = inspect.unwrap(value.func if isinstance(value, partial) else value) if callable(value) else None
    if not inspect.isfunction(function):
        return {}
    names = _names(function.__code__)
    found = {name: function.__globals__[name] for name in names & function.__globals__.keys()}
    for module in [each for each in found.values() if inspect.ismodule(each)]:
        found |= {name: vars(module)[name] for name in names & vars(module).keys()}
    return found | {f"a default of {function.__name__}": function.__defaults__}


def _kept_from_import(hooks: Mapping[str, str]) -> str | None:
    """A global name with data or weights that the user's code can reach. It is read once, so no build shows it."""
    waiting, seen = [load(key, hook) for key, hook in hooks.items()], set[int]()
    packages = {hook.partition(":")[0].partition(".")[0] for hook in hooks.values()}
    while waiting:
        for name, value in sorted(_reached(waiting.pop()).items()):
            if _is_data(value):
                return name
            module = sys.modules.get(str(getattr(value, "__module__", "")))
            file = Path(getattr(module, "__file__", None) or sys.base_prefix)
            installed = "site-packages" in file.parts or file.is_relative_to(sys.base_prefix)
            package = module.__name__.partition(".")[0] if module else ""
            if id(value) not in seen and (package in packages or not (installed or package == "spikeleak")):
                seen.add(id(value))
                waiting.append(value)
    return None


def trained_start(inputs: Inputs) -> str:
    """What suggests that the network is not a fresh random draw, or nothing. It must have been built once before,
    so that the files which its imports read are not held against it."""
    if inputs.recipe.initial_weights:
        return "starts from initial_weights"
    if inputs.recipe.graph:  # nothing in the file tells a chosen threshold or time constant from a learned one
        return "gives the neurons constants that training may have set"
    if not inputs.recipe.own_layers:
        return ""
    builds = []
    with _watched() as done:
        for seed in range(1, 4):
            with seeded(seed):
                builds.append(_tensors(build(inputs.recipe, inputs.shape, inputs.classes, inputs.still)))
    if done:
        return done[0]
    if kept := _kept_from_import(inputs.recipe.hooks):
        return f"can use the data or weights in {kept}"
    shared = (name for name in builds[0] if all(name in each for each in builds))
    name = next((name for name in shared if _not_drawn([each[name] for each in builds])), None)
    return f"starts with much the same {name} under every seed" if name else ""
