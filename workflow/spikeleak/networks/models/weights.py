"""Saving and loading weights. No file can run code as it loads."""

import pickle
from collections import OrderedDict
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError
from safetensors.torch import load_file
from torch import Tensor

from spikeleak.errors import InputError, located
from spikeleak.networks.catalogue import is_graph
from spikeleak.networks.gpu.recurrent import allow_gradients_in_evaluation
from spikeleak.networks.models.libraries import by_prefix, constants, state_keys
from spikeleak.networks.models.network import Network
from spikeleak.networks.models.nir_graph import BLUEPRINT, Graph, stored_blueprint

State = dict[str, Tensor]
_USUAL_KEYS = ("state_dict", "model_state_dict", "module_state_dict", "model", "net")  # in training scripts
_WRAPPERS = ("_module", "module", "_orig_mod")  # added by Opacus, DataParallel and torch.compile
_BOOKKEEPING = ("total_ops", "total_params", "n_averaged")  # left by operation counters and weight averaging
_SAVE = "Save torch.save(model.state_dict(), file)."
_UNSAFE = f"is damaged, or holds objects that could run code. {_SAVE}"


def arrays_of(state: Mapping[str, Tensor]) -> dict[str, np.ndarray]:
    return {name: tensor.detach().cpu().numpy() for name, tensor in state.items()}


class _Skipped:
    """Stands in for any class or function that a checkpoint names, such as that of the script's arguments."""

    def __init__(self, *_: Any) -> None:
        pass

    def __setstate__(self, _: Any) -> None:
        pass


class _SkippedMapping:
    def __new__(cls, *_: Any) -> Any:
        return OrderedDict()  # the only mapping that torch's safe loader can fill


def _load(path: Path) -> Any:
    with path.open("rb") as file:
        if file.read(8) == b"\x89HDF\r\n\x1a\n":
            raise InputError(
                f"{path}: is an HDF5 file, such as a NIR graph, and not a state dict. A graph's name must end in .nir, "
                "and it must be the `model` too."
            )
    if path.suffix == ".safetensors":
        return load_file(path)
    try:
        return torch.load(path, "cpu", weights_only=True)
    except pickle.UnpicklingError:
        pass
    try:
        names = torch.serialization.get_unsafe_globals_in_checkpoint(path)
        stand_ins: Any = [(_SkippedMapping if name.lower().endswith("dict") else _Skipped, name) for name in names]
        with torch.serialization.safe_globals(stand_ins):
            return torch.load(path, "cpu", weights_only=True)
    except (pickle.UnpicklingError, ValueError, TypeError):
        raise InputError(f"{path}: {_UNSAFE}") from None


def _states(content: Any, place: str = "") -> Iterator[tuple[str, State]]:
    """Each mapping of names to tensors within a checkpoint, and its place."""
    if not isinstance(content, dict):
        return
    if usual := [key for key in _USUAL_KEYS if isinstance(content.get(key), dict)]:
        yield from _states(content[usual[0]], usual[0])
        return
    if tensors := {str(name): value for name, value in content.items() if isinstance(value, Tensor)}:
        yield place, tensors
    for key, value in content.items():
        yield from _states(value, f"{place}.{key}".lstrip("."))


def read_states(path: Path) -> dict[str, State]:
    """The state dicts in a .safetensors file, or in one written by torch.save."""
    try:
        content = _load(path)
    except FileNotFoundError:
        raise InputError(f"{path}: is missing.") from None
    except (SafetensorError, RuntimeError, EOFError, OSError, KeyError, IndexError, ValueError):
        raise InputError(f"{path}: is truncated or damaged. Replace it.") from None
    if states := dict(_states(content)):
        return states
    raise InputError(f"{path}: {_UNSAFE if isinstance(content, _Skipped) else f'is not a state dict. {_SAVE}'}")


def _bare(name: str) -> str:
    return ".".join(part for part in name.split(".") if part not in _WRAPPERS)


def _readings(state: State, wanted: State) -> Iterator[tuple[str, State]]:
    """For each prefix that the keys may have, such as Lightning's `model.`, the state with that prefix removed."""
    if set(state) == set(wanted):
        yield "", state
        return
    names, bare = {_bare(name): name for name in wanted}, {_bare(name): tensor for name, tensor in state.items()}
    first = next(iter(names), "")
    prefixes = [name.removesuffix(first) for name in bare if f".{name}".endswith(f".{first}")]
    complete = [prefix for prefix in prefixes if all(prefix + name in bare for name in names)]
    for prefix in complete or prefixes[:1] or [""]:
        reading = {}
        for name, tensor in bare.items():
            inside = name.startswith(prefix)
            of_a_loss = not inside and name.startswith(("criterion", "loss"))
            of_another_copy = not inside and name.startswith(tuple(complete))
            if not (of_a_loss or of_another_copy or name.rpartition(".")[2] in _BOOKKEEPING):
                reading[names.get(name.removeprefix(prefix), name)] = tensor
        yield prefix, reading


def _mismatch(state: State, wanted: State, ignored: set[str]) -> str | None:
    for name in (*wanted, *state):
        found, expected = (list(side[name].shape) if name in side else "absent" for side in (state, wanted))
        if found != expected and name not in ignored:
            return f"{name} is {found} there and {expected} in the model"
    return None


def _shown(tensor: Tensor) -> str:
    low, high = float(tensor.min()), float(tensor.max())
    return f"{low:g}" if low == high else f"{low:g} to {high:g}"


def _require_followed(network: Network, state: State, path: Path) -> None:
    """Refuse values that would load, and that the network would then not compute with."""
    built = network.stored.state_dict()
    for prefix, neurons in by_prefix(network.stored).items():
        for name, (argument, values) in neurons.modes.items():
            saved, own = (dict(enumerate(values)).get(int(side[prefix + name])) for side in (state, built))
            if saved != own:
                raise InputError(
                    f"{path}: was saved with {argument}={saved!r} ({prefix}{name}), and the model is built with "
                    f"{own!r}, which loading does not change. Build it with {argument}={saved!r}."
                )
    for name, tensor in state.items():
        if not built[name].is_floating_point() and (tensor.to(built[name].dtype) != tensor).any():
            raise InputError(
                f"{path}: {name} is {_shown(tensor)} there, and the model holds it as a whole number, which would "
                "round it. Build the model with a float, such as 1.0 for 1."
            )


def _unshare(network: Network) -> None:
    """Loading writes in place, and Sinabs's default threshold is one tensor for all networks, later ones included."""
    for neurons in by_prefix(network.stored).values():
        for parameter in neurons.layer.parameters(recurse=False):
            parameter.data = parameter.data.clone()
        for name, buffer in list(neurons.layer.named_buffers(recurse=False)):
            setattr(neurons.layer, name, buffer.clone())


def require_same_constants(restored: Network, fresh: Network, trained: Network, path: Path) -> None:
    """Refuse an audited model whose neurons differ from those that its references will get.

    `fresh` and `trained` were built from different seeds, so what they share is neither drawn nor set by training.
    """
    saved, built, after = (constants(network.stored) for network in (restored, fresh, trained))
    for name, value in built.items():
        fixed = name in after and torch.equal(value, after[name])
        if fixed and not torch.allclose(saved[name].float(), value.float(), rtol=2**-8):  # as bfloat16 rounds
            raise InputError(
                f"{path}: its neurons' {name} is {_shown(saved[name])}, and the model is built with {_shown(value)}, "
                "so the references would be other networks than yours. Build the model with the value that you "
                "trained with or, if it was learned, as a trainable parameter."
            )


def _states_for(module: torch.nn.Module, path: Path) -> dict[str, State]:
    if not isinstance(module, Graph):
        return read_states(path)
    if is_graph(path):
        return {"": module.state_in(path)}
    states = read_states(path)
    with located(f"{path}: "):
        for state in (state for state in states.values() if BLUEPRINT in state):
            module.require_same(stored_blueprint(state))
    return states


def _why_not(network: Network, state: State, wanted: State, ignored: set[str]) -> str:
    layers = by_prefix(network.stored)
    owners = {name: layers.get(name.removesuffix(name.rpartition(".")[2])) for name in wanted if name not in state}
    learned = {name: owner.name for name, owner in owners.items() if owner and name not in ignored}
    if learned and not _mismatch(state, wanted, ignored | set(learned)):
        name = next(iter(learned))
        return (
            f"has the model's weights, but not {name}, which its {learned[name]} neurons learn. Save the spiking "
            "network, or build it with that value fixed."
        )
    return f"is another architecture: {_mismatch(state, wanted, ignored | set(learned))}."


def restore(network: Network, path: Path) -> Network:
    network.rest()
    wanted = network.stored.state_dict()
    ignored = state_keys(network.stored) | {name for name in wanted if name.rpartition(".")[2] in _BOOKKEEPING}
    readings = {
        f"{place}.{prefix}".strip("."): reading
        for place, state in _states_for(network.stored, path).items()
        for prefix, reading in _readings(state, wanted)
    }
    fitting = [place for place, state in readings.items() if not _mismatch(state, wanted, ignored)]
    if not fitting:  # an ANN that was saved before its conversion has no neurons, so theirs stay as they were built
        fixed = {name: wanted[name] for name in constants(network.stored)}
        readings = {place: fixed | state for place, state in readings.items()}
        fitting = [place for place, state in readings.items() if not _mismatch(state, wanted, ignored)]
    if not fitting:
        nearest = max(readings.values(), key=lambda state: len(set(state) & set(wanted)))
        raise InputError(f"{path}: {_why_not(network, nearest, wanted, ignored)}")
    if len(fitting) > 1:
        raise InputError(f"{path}: holds several models that fit: {', '.join(fitting)}. Save the one to audit alone.")
    kept = {name: tensor for name, tensor in readings[fitting[0]].items() if name not in ignored}
    _require_followed(network, kept, path)
    _unshare(network)
    network.stored.load_state_dict(wanted | kept)
    allow_gradients_in_evaluation(network)
    return network.eval()
