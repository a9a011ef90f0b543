"""Spiking neurons and surrogate gradients, at SpikingJelly's other constants, with a detached reset."""

import copy
from collections.abc import Mapping
from typing import Any

import torch
from spikingjelly.activation_based import neuron, surrogate
from torch import Tensor, nn

from spikeleak.hooks import is_hook, resolve
from spikeleak.networks.catalogue import NEURONS, OTHER_SURROGATES, SURROGATES
from spikeleak.networks.gpu.neurons import fused
from spikeleak.networks.kernels.equation import Dynamics, dynamics_of
from spikeleak.networks.models.libraries import SelfReporting
from spikeleak.networks.user_code.neurons import OwnSurrogate, own_neurons


def atan() -> nn.Module:
    return surrogate.ATan(alpha=2.0)


def piecewise_leaky_relu() -> nn.Module:
    return surrogate.PiecewiseLeakyReLU(w=1.0, c=0.01)


def lif(gradient: nn.Module, tau: float, **levels: Any) -> neuron.BaseNode:
    """h = v + (x - v) / tau"""
    return neuron.LIFNode(tau=tau, surrogate_function=gradient, detach_reset=True, **levels)


def plif(gradient: nn.Module, tau: float, **levels: Any) -> neuron.BaseNode:
    """h = v + (x - v) sigmoid(w), with one learned w a layer"""
    return neuron.ParametricLIFNode(init_tau=tau, surrogate_function=gradient, detach_reset=True, **levels)


def eif(gradient: nn.Module, tau: float, **levels: Any) -> neuron.BaseNode:
    """h = v + (x - v + exp(v - 0.8)) / tau, starting from and resetting to -0.1"""
    return neuron.EIFNode(tau=tau, surrogate_function=gradient, detach_reset=True, **levels)


def izhikevich(gradient: nn.Module, tau: float, **levels: Any) -> neuron.BaseNode:
    """h = v + (x + (v + 0.1)(v - 0.8)) / tau. At the default a = b = 0 the recovery current stays 0."""
    return neuron.IzhikevichNode(tau=tau, surrogate_function=gradient, detach_reset=True, **levels)


def integrate_and_fire(gradient: nn.Module, _tau: float, **levels: Any) -> neuron.BaseNode:
    """h = v + x"""
    return neuron.IFNode(surrogate_function=gradient, detach_reset=True, **levels)


def subtracting() -> neuron.BaseNode:
    """The neuron of a converted network: h = v + x, and a spike subtracts the threshold."""
    return neuron.IFNode(v_reset=None, surrogate_function=atan(), detach_reset=True, step_mode="m")


def make_surrogate(name: str) -> nn.Module:
    if is_hook(name):
        return OwnSurrogate(name)
    return resolve(SURROGATES[name])() if name in SURROGATES else getattr(surrogate, OTHER_SURROGATES[name])()


def make_neuron(
    name: str, gradient: str, step_mode: str = "m", tau: float = 2.0, options: Mapping[str, Any] | None = None
) -> neuron.BaseNode:
    if is_hook(name):
        node = own_neurons(name, make_surrogate(gradient), tau, options or {})
    else:
        levels = {key: None if value is None else float(value) for key, value in (options or {}).items()}
        node = resolve(NEURONS[name])(make_surrogate(gradient), tau, **levels)
    node.step_mode = step_mode
    return node


def _by_equation(n: Dynamics, current: Tensor) -> Tensor:
    charged, v = torch.empty_like(current), current.new_full(current.shape[1:], n.reset)
    for step, h in zip(current, charged, strict=True):
        drift = (n.c2 * v + n.c1) * v + n.c0
        if n.c3:
            drift += n.c3 * torch.exp(v - n.onset)
        torch.add(v, step + drift, alpha=n.rate, out=h)
        v = torch.where(h >= n.threshold, h - n.threshold if n.subtract else n.reset, h)
    return charged


def _by_twin(node: neuron.BaseNode, current: Tensor) -> Tensor:
    """For any neuron: a twin that cannot fire, started from the same state at each step, never resets."""
    twin = copy.copy(node)
    twin.v_threshold = 1e30
    state = node.materialize_states((current[0],), tuple(node.memories()), "s")
    charged = []
    for step in current:
        charged.append(twin.single_step_functional_forward((step,), state)[1][0])
        state = node.single_step_functional_forward((step,), state)[1]
    return torch.stack(charged)


@torch.no_grad()
def potentials(node: neuron.BaseNode, current: Tensor) -> Tensor:
    """The potential before reset, [T, B, M], of a layer at rest that is fed `current` [T, B, M].

    SpikingJelly keeps only the potential after reset, and its first step costs a job seconds of imports.
    """
    node.reset()
    if isinstance(node, SelfReporting):
        return node.potentials(current)
    if kernel := fused(node):
        return kernel.potentials(current)
    constants = dynamics_of(node)
    usual_start = isinstance(node.v, float) and node.v == (node.v_reset or 0.0)
    if constants is None or not usual_start or not node.surrogate_function.spiking:
        return _by_twin(node, current)
    return _by_equation(Dynamics(*constants.tolist()), current)
