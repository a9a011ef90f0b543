"""Putting a network on the fast path. Only networks that use the CPU kernels import numba."""

from collections import deque

import torch
from spikingjelly.activation_based.neuron import BaseNode
from torch import Tensor, nn

from spikeleak.networks.gpu.neurons import fuse
from spikeleak.networks.kernels.coverage import kernels_cover, usual_layers
from spikeleak.networks.kernels.fixed_layers import run_reservoir
from spikeleak.networks.models.network import Network, Recurrent, Stack
from spikeleak.networks.models.reservoir import FrontEnd

_SAME_AT_EVERY_STEP = (nn.Conv2d, nn.Linear, nn.GroupNorm, nn.Flatten)


def run(layers: nn.Sequential, x: Tensor) -> Tensor:
    """What `layers(x)` gives from rest, for x [T, B, ...]."""
    if x.dtype != torch.float32 or not kernels_cover(layers, x.dim()):
        return layers(x)
    from spikeleak.networks.kernels.layers import through_kernels

    return through_kernels(layers, x)


def run_calling_layers(layers: nn.Sequential, x: Tensor) -> Tensor:
    """As `run`, with kernels for the neurons alone, so that hooks see each layer that has weights."""
    steps, pending = len(x), deque(layers)
    x = x[:1] if x.stride(0) == 0 else x  # an image is the same at every step, up to the first neurons
    while pending:
        layer = pending.popleft()
        if not isinstance(layer, _SAME_AT_EVERY_STEP):
            x = x.expand(steps, *x.shape[1:])
        if isinstance(layer, BaseNode):
            pooled = pending and isinstance(pending[0], nn.MaxPool2d | nn.AvgPool2d)
            x = run(nn.Sequential(layer, *([pending.popleft()] if pooled else [])), x)
        elif getattr(layer, "p", None) != 0:  # dropout that drops nothing
            x = layer(x)
    return x.expand(steps, *x.shape[1:])


def _run_output_neurons(layers: nn.Sequential, x: Tensor) -> Tensor:
    """For an ANN that ends in spiking neurons. torch is faster on its other layers."""
    return run(layers, x) if isinstance(layers[0], BaseNode) else layers(x)


def _breaks_channels_last(module: nn.Module) -> bool:
    """oneDNN overruns a buffer in such a layer's weight gradient, and crashes or returns wrong values.

    https://github.com/uxlfoundation/oneDNN/issues/6035
    """
    if not isinstance(module, nn.Conv2d):
        return False
    return module.kernel_size == (1, 1) and module.stride != (1, 1) and module.in_channels % 16 != 0


def accelerate(network: Network, device: torch.device) -> Network:
    """Put a built-in network on the fast path, in place. Only its weights' order in memory changes."""
    if not isinstance(network, Stack):
        return network
    if device.type == "cuda" and usual_layers(network.body):
        fuse(network, device)
    on_cpu = device.type == "cpu"
    if isinstance(network.body[0], FrontEnd):
        network.runner = run_reservoir if on_cpu and not network.culprit else None  # own neurons may be random
        return network
    kernels = on_cpu and any(isinstance(module, BaseNode | Recurrent) for module in network.body.modules())
    if kernels:
        network.runner = run
    else:
        network.runner = _run_output_neurons if on_cpu and network.output is not None else None
    channels_last = not on_cpu or not any(map(_breaks_channels_last, network.modules()))
    for module in network.modules():
        if isinstance(module, nn.Conv2d | nn.Linear | Recurrent) and kernels:
            order = [*range(2, module.weight.dim()), 1, 0]
            stored = module.weight.data.permute(order).contiguous()
            module.weight.data = stored.permute([order.index(axis) for axis in range(len(order))])
        elif isinstance(module, nn.Conv2d) and channels_last:
            module.weight.data = module.weight.data.to(memory_format=torch.channels_last)
    return network
