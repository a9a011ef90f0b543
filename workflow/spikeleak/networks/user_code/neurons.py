"""The user's own neuron and surrogate, in the form that the built-in architectures take."""

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any

import torch
from spikingjelly.activation_based import surrogate
from spikingjelly.activation_based.neuron import BaseNode
from torch import Tensor, nn

from spikeleak.errors import InputError
from spikeleak.hooks import accepted, blamed, load, with_options
from spikeleak.networks.kernels.equation import dynamics_of
from spikeleak.networks.models.libraries import SelfReporting, neurons_of

_ONE_STEP = {"forward", "single_step_forward", "single_step_functional_forward"}
_ALL_STEPS = {"multi_step_forward", "multi_step_functional_forward"}
_IN_PARTS = {"neuronal_charge", "neuronal_fire", "neuronal_reset"}


def _spikes(key: str, name: str, function: Callable[[Tensor], Any], x: Tensor) -> Tensor:
    with blamed(key, name):
        spikes = function(x)
    if not isinstance(spikes, Tensor) or spikes.shape != x.shape:
        got = f"shape {list(spikes.shape)}" if isinstance(spikes, Tensor) else type(spikes).__name__
        raise InputError(f"{key}: {name} returned {got}. Return spikes in the shape of its input, {list(x.shape)}.")
    return spikes.to(x.dtype)


class OwnSurrogate(surrogate.SurrogateFunctionBase):
    """From a module's class, an autograd Function or a plain function."""

    def __init__(self, name: str) -> None:
        super().__init__()
        self.label = name
        found: Any = load("surrogate", name)
        with blamed("surrogate", name):
            if isinstance(found, type):
                found = found.apply if issubclass(found, torch.autograd.Function) else found()
        self.function = copy.deepcopy(found) if isinstance(found, nn.Module) else found

    def forward(self, x: Tensor) -> Tensor:
        return _spikes("surrogate", self.label, self.function, x)


class OwnNeurons(SelfReporting):
    """Calls the user's layer one step [B, ...] at a time."""

    def __init__(self, name: str, layer: Any) -> None:
        super().__init__(name)
        self.layer = layer

    def reset(self) -> None:
        with blamed("neuron", self.label):
            self.layer.reset()

    def forward(self, x: Tensor) -> Tensor:
        # A copy, since the steps of an image share their memory, and the layer may keep its input and add to it.
        if self.step_mode == "s":
            return _spikes("neuron", self.label, self.layer, x.clone())
        return torch.stack([_spikes("neuron", self.label, self.layer, step.clone()) for step in x])

    def potentials(self, current: Tensor) -> Tensor:
        """At each step, a twin that cannot fire shows the potential before the reset."""
        charged = []
        for step in current:
            twin = copy.deepcopy(self.layer)
            if isinstance(getattr(twin, "v_threshold", None), int | float):
                twin.v_threshold = 1e30
            for part in twin.modules():
                if isinstance(part, surrogate.SurrogateFunctionBase):
                    part.register_forward_hook(lambda _part, _inputs, spikes: torch.zeros_like(spikes))
            for layer in (twin, self.layer):
                _spikes("neuron", self.label, layer, step.clone())
            if not isinstance(v := getattr(twin, "v", None), Tensor) or v.shape != step.shape:
                raise InputError(f"neuron: {self.label} must keep its potential in `self.v`, in its input's shape.")
            charged.append(v)
        return torch.stack(charged)


def _construct(name: str, offered: dict[str, Any], options: Mapping[str, Any]) -> tuple[Any, set[str]]:
    """The layer, and which of the offered arguments it took."""
    make = load("neuron", name)
    offered = {key: value for key, value in accepted(make, offered).items() if key not in options}
    with blamed("neuron", name):
        while True:
            try:
                return make(**with_options(make, "neuron", name, offered, options)), set(offered)
            except TypeError as error:
                # Behind **kwargs, it may set an argument itself, or pass it to a class that has no such parameter.
                unnamed = set(offered) - set(inspect.signature(make).parameters)
                if not (refused := {key for key in unnamed if f"argument '{key}'" in str(error)}):
                    raise
                offered = {key: value for key, value in offered.items() if key not in refused}


def _require_steps(name: str, layer: Any) -> None:
    """Refuse what is no neuron, and methods that would never run, since the parent's figures would pass for its own."""
    if not isinstance(layer, nn.Module) or not callable(getattr(layer, "reset", None)):
        found = neurons_of(layer) if isinstance(layer, nn.Module) else []
        what = f"one of {found[0].library}'s neurons" if found else f"a {type(layer).__name__}"
        raise InputError(
            f"neuron: {name} is {what}, and not a torch.nn.Module with a reset() method. Derive it from SpikingJelly's "
            "neuron.SimpleBaseNode. Other libraries' neurons go in a network of your own (`model`)."
        )
    own_classes = [kind for kind in type(layer).__mro__ if not kind.__module__.startswith(("spikingjelly.", "torch."))]
    written = {method for kind in own_classes for method in vars(kind)}
    if written & _ONE_STEP:
        return
    if isinstance(layer, BaseNode) and written & _IN_PARTS:
        raise InputError(
            f"neuron: {name} defines {min(written & _IN_PARTS)}, which SpikingJelly 2's BaseNode never calls. "
            "Derive it from neuron.SimpleBaseNode or neuron.SimpleLIFNode."
        )
    if written & _ALL_STEPS and not written & _IN_PARTS:
        raise InputError(
            f"neuron: {name} defines only {min(written & _ALL_STEPS)}, and is called a step at a time. "
            "Define single_step_forward."
        )


def own_neurons(name: str, gradient: nn.Module, tau: float, options: Mapping[str, Any]) -> BaseNode:
    """Its `ignores` lists the settings that the user's class did not take."""
    layer, taken = _construct(name, {"surrogate_function": gradient, "tau": tau, "detach_reset": True}, options)
    _require_steps(name, layer)
    if hasattr(layer, "step_mode"):
        with blamed("neuron", name):
            layer.step_mode = "s"
    used = {"tau": "tau" in taken, "surrogate": any(part is gradient for part in layer.modules())}
    node = OwnNeurons(name, layer) if dynamics_of(layer) is None else layer
    node.ignores = [setting for setting, is_used in used.items() if not is_used]
    return node
