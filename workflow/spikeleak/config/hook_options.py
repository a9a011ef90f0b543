"""`model_options` and the like: keyword arguments for the user's code. Each is a setting of its own."""

import json
import math
from collections.abc import Callable, Mapping
from typing import Any

from spikeleak.errors import InputError
from spikeleak.hooks import is_hook
from spikeleak.networks.catalogue import is_graph
from spikeleak.networks.recipe import OPTIONS, Recipe

_RESERVED = {
    "model_options": ("shape", "classes", "strategy", "activation"),
    "trainer_options": ("seed", "device"),
    "neuron_options": ("surrogate_function", "step_mode"),
    "loss_options": ("spikes",),
    "augmentation_options": ("rng",),
}
Accepted = dict[str, tuple[str, Callable[[Any], bool]]]  # for each option, what it takes in words and as a test


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool) and math.isfinite(value)


_POSITIVE = ("a positive number", lambda value: _is_number(value) and value > 0)
_OF_BUILT_IN_NEURONS: Accepted = {
    "v_threshold": _POSITIVE,
    "v_reset": ("a number, or null to subtract the threshold", lambda value: value is None or _is_number(value)),
}
_OF_GRAPH_NEURONS: Accepted = {
    "v_reset": ("null, to subtract the threshold, since a graph has its own values", lambda value: value is None),
    "multi_spike": ("true or false", lambda value: isinstance(value, bool)),
    "v_min": ("a number or null", lambda value: value is None or _is_number(value)),
}


def read_options(key: str, given: Any, where: str) -> dict[str, list[Any]]:
    """An axis such as `model_options.beta` for each option."""
    if not isinstance(given, dict):
        raise InputError(f"{where}: expected keyword arguments as `name: value` lines.")
    axes = {}
    for name, written in given.items():
        if not str(name).isidentifier():
            raise InputError(f"{where}: {name!r} cannot be the name of a keyword argument.")
        if name in _RESERVED[key]:
            raise InputError(f"{where}.{name}: spikeleak passes that argument itself. Remove or rename the option.")
        if written == []:
            raise InputError(f"{where}.{name}: is an axis without values. For an empty list as the value, write [[]].")
        values = written if isinstance(written, list) else [written]
        axes[f"{key}.{name}"] = list({json.dumps(value, sort_keys=True): value for value in values}.values())
    return axes


def for_other_neurons(written: Mapping[str, Any], axes: Mapping[str, list[Any]]) -> frozenset[str]:
    """The options that a built-in neuron leaves to a neuron of the user's, or to a graph, in the same grid."""
    if is_hook(written.get("neuron")) or is_graph(written.get("model")):
        return frozenset()
    shared = any(map(is_hook, axes.get("neuron", ()))) or any(map(is_graph, axes.get("model", ())))
    given = (name for name in written if shared and name.startswith("neuron_options."))
    return frozenset(name for name in given if name.partition(".")[2] not in _OF_BUILT_IN_NEURONS)


def _require(key: str, options: Mapping[str, Any], owner: str, accepted: Accepted) -> None:
    for name, value in options.items():
        if name not in accepted:
            raise InputError(f"{key}.{name}: {owner} has no such option. It has: {', '.join(accepted)}.")
        if not accepted[name][1](value):
            raise InputError(f"{key}.{name}: expected {accepted[name][0]}, not {value!r}.")


def require_known_options(s: Recipe) -> None:
    """Of built-in neurons and of graphs. Those of the user's code are checked when it is tried."""
    if s.graph:
        _require("model_options", s.model_options, "a NIR graph", {"dt": _POSITIVE})
        _require("neuron_options", s.neuron_options, "a NIR graph", _OF_GRAPH_NEURONS)
    elif "neuron" not in s.hooks:
        options: dict[str, Any] = s.neuron_options
        _require("neuron_options", options, s.neuron, _OF_BUILT_IN_NEURONS)
        if (options.get("v_reset") or 0) >= options.get("v_threshold", 1):
            raise InputError("neuron_options.v_reset: must be below v_threshold, or the neurons would always fire.")


def nested(written: Mapping[str, Any]) -> dict[str, Any]:
    """One point of a grid, with its options gathered into their mappings."""
    values: dict[str, Any] = {}
    for name, value in written.items():
        key, dot, option = name.partition(".")
        values[key] = values.get(key, {}) | {option: value} if dot else value
    return values


def columns(settings: Any) -> dict[str, Any]:
    """Each option as a table shows it. A blank means that it was not given, so None is spelt out."""

    def shown(value: Any) -> Any:
        plain = isinstance(value, str | int | float) and not isinstance(value, bool)
        return value if plain else json.dumps(value, sort_keys=True, ensure_ascii=False)

    return {f"{key}.{name}": shown(value) for key in OPTIONS for name, value in sorted(getattr(settings, key).items())}
