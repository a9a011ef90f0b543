"""One equation that covers every neuron of the grid.

    h = v + rate (x + drift(v)),    drift(v) = c0 + c1 v + c2 v^2 + c3 exp(v - onset)

A neuron fires when h reaches its threshold. Then it resets, or subtracts the threshold.
"""

from typing import Any, NamedTuple

import numpy as np
from spikingjelly.activation_based import neuron, surrogate
from torch import nn


class Dynamics(NamedTuple):
    rate: float
    c0: float = 0.0
    c1: float = 0.0
    c2: float = 0.0
    c3: float = 0.0
    onset: float = 0.0
    threshold: float = 1.0
    reset: float = 0.0
    subtract: float = 0.0  # 1 for reset by subtraction
    alpha: float = 0.0  # of ATan; 0 selects the piecewise surrogate
    half_width: float = 1.0
    leak: float = 0.0


NO_DYNAMICS = np.array(Dynamics(0.0), np.float32)  # for units that are not neurons


def _charging(node: Any, rest: float) -> Dynamics | None:
    kind = type(node)
    if kind is neuron.IFNode:
        return Dynamics(1.0)
    if kind is neuron.LIFNode and node.decay_input:
        return Dynamics(1 / node.tau, rest, -1.0)
    if kind is neuron.ParametricLIFNode and node.decay_input:
        return Dynamics(node.w.detach().sigmoid().item(), rest, -1.0)
    if kind is neuron.EIFNode and node.delta_T == 1:
        return Dynamics(1 / node.tau, node.v_rest, -1.0, 0.0, 1.0, node.theta_rh)
    if kind is neuron.IzhikevichNode and node.a == node.b == node.w_rest == 0:
        a0, low, high = node.a0, node.v_rest, node.v_c
        return Dynamics(1 / node.tau, a0 * low * high, -a0 * (low + high), a0)
    return None


def dynamics_of(node: nn.Module | None) -> np.ndarray | None:
    """The constants of a SpikingJelly neuron, or None for a module that the equation does not cover."""
    if not isinstance(node, neuron.BaseNode) or not node.detach_reset:
        return None
    if not all(isinstance(each, int | float | None) for each in (node.v_threshold, node.v_reset)):
        return None  # learned, or one for each neuron
    found, gradient = _charging(node, node.v_reset or 0.0), node.surrogate_function
    if found is None or type(gradient) not in (surrogate.ATan, surrogate.PiecewiseLeakyReLU) or not gradient.spiking:
        return None
    start = node.get_reset_value("v")
    if not isinstance(start, int | float) or start != (node.v_reset or 0.0):
        return None
    found = found._replace(threshold=node.v_threshold, reset=node.v_reset or 0.0, subtract=node.v_reset is None)
    if type(gradient) is surrogate.ATan:
        return np.array(found._replace(alpha=gradient.alpha), np.float32)
    return np.array(found._replace(half_width=gradient.w, leak=gradient.c), np.float32)
