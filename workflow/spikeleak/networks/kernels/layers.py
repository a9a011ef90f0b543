"""Runs a network's own SpikingJelly layers and parameters through the kernels."""

from collections import deque
from typing import Any

import torch
from spikingjelly.activation_based import layer as spiking
from torch import Tensor, nn

from spikeleak.networks.kernels.convolution import convolve
from spikeleak.networks.kernels.equation import NO_DYNAMICS, dynamics_of
from spikeleak.networks.kernels.firing import Firing, convolve_and_fire, fire
from spikeleak.networks.kernels.linear import linear
from spikeleak.networks.kernels.moments import Norm
from spikeleak.networks.kernels.product import product
from spikeleak.networks.kernels.recurrence import step_through
from spikeleak.networks.models.network import Gain, Recurrent, Residual


def _time_inside(x: Tensor) -> Tensor:
    """[T, B, C, H, W] or [T, B, C] to [B, H, W, T, C]."""
    return (x if x.dim() == 5 else x[..., None, None]).permute(1, 3, 4, 0, 2)


def _is_idle(layer: nn.Module) -> bool:
    return isinstance(layer, spiking.Dropout | nn.Dropout) and (not layer.training or layer.p == 0)


def _halves(pool: nn.Module | None) -> bool:
    """Whether it pools whole windows of 2 x 2 that lie side by side."""
    if not isinstance(pool, nn.MaxPool2d | nn.AvgPool2d) or pool.padding != 0 or pool.ceil_mode:
        return False
    usual = pool.dilation == 1 if isinstance(pool, nn.MaxPool2d) else pool.divisor_override is None
    return usual and pool.kernel_size == pool.stride == 2


def _take_firing(pending: deque[nn.Module], steps: int) -> Firing | None:
    """Take [batch norm] neurons [2 x 2 pooling] from the front, if that is what comes next."""
    norm = pending[0] if pending and isinstance(pending[0], Norm) else None
    node, pool, *_ = [*list(pending)[norm is not None :], None, None]
    feedback = node.weight if isinstance(node, Recurrent) else None
    node = node.activation if isinstance(node, Recurrent) else node
    dynamics = NO_DYNAMICS if feedback is not None and type(node) is nn.Tanh else dynamics_of(node)
    if node is None or dynamics is None:
        return None
    pool = pool if _halves(pool) else None
    for _ in range(1 + (norm is not None) + (pool is not None)):
        pending.popleft()
    return Firing(norm, node, dynamics, pool, steps, feedback)


class _Pass:
    """One forward pass. Activations are [B, H, W, T, C], with a T of 1 while they are the same at every step."""

    def __init__(self, steps: int, flat: bool, convolutional: bool) -> None:
        self.steps = steps
        self.convolutional = convolutional  # such a network's linear layers have many weights and few steps
        self.flat = flat  # the plain layers would see [T, B, C] here
        self.spikes = False  # activations are sparse from the first neurons on

    def plain(self, x: Tensor) -> Tensor:
        """x as the plain layers would see it."""
        x = x.permute(3, 0, 4, 1, 2)
        x = x.flatten(2) if self.flat else x
        return x if len(x) == self.steps else x.expand(self.steps, *x.shape[1:])

    def run(self, layers: nn.Sequential, x: Tensor) -> Tensor:
        pending = deque(layer for layer in layers if not _is_idle(layer))
        while pending:
            if firing := _take_firing(pending, self.steps):
                x = self._activate(x, None, firing, pending)
                continue
            module = pending.popleft()
            if isinstance(module, nn.Conv2d | nn.Linear):
                x = self._weighted(module, x, pending)
            else:
                x = self._other(module, x)
        return x

    def _activate(self, y: Tensor, bias: Tensor | None, firing: Firing, pending: deque[nn.Module]) -> Tensor:
        """In `mlp` and `rnn`, units also take the linear layer that follows them from `pending`."""
        self.spikes = firing.spikes
        dense = not self.convolutional and y.shape[1:3] == (1, 1)
        following = pending[0] if dense and pending and isinstance(pending[0], nn.Linear) else None
        if following is not None:
            pending.popleft()
        elif firing.feedback is None:
            return fire(y, bias, firing)
        gain = float(last.gain) if pending and isinstance(last := pending[0], Gain) else 1.0
        if gain != 1:
            pending.popleft()
        return step_through(y, bias, firing, following, gain)

    def _weighted(self, module: nn.Conv2d | nn.Linear, x: Tensor, pending: deque[nn.Module]) -> Tensor:
        firing = _take_firing(pending, self.steps)
        if isinstance(module, nn.Linear):
            batch, height, width, steps, inputs = x.shape
            many_rows = not self.convolutional and height * width == 1 and batch * steps > inputs
            y = product(x, module.weight) if many_rows else linear(x, module)
        elif self.spikes:
            y = convolve(x, module)
        elif firing and x.shape[3] == self.steps and x.shape[4] == 2 and not x.requires_grad:
            self.spikes = True
            return convolve_and_fire(x, module, firing)
        elif x.shape[3] == 1:
            image = x[:, :, :, 0].contiguous().permute(0, 3, 1, 2)
            weight = module.weight.contiguous(memory_format=torch.channels_last)
            y = torch.conv2d(image, weight, None, module.stride, module.padding).movedim(1, -1).unsqueeze(3)
        else:
            stride, padding = (*module.stride, 1), (*map(int, module.padding), 0)
            weight = module.weight[..., None].contiguous(memory_format=torch.channels_last_3d)
            y = torch.conv3d(x.contiguous().permute(0, 4, 1, 2, 3), weight, None, stride, padding).movedim(1, -1)
        if firing:
            return self._activate(y, module.bias, firing, pending)
        return y if module.bias is None else y + module.bias

    def _other(self, module: Any, x: Tensor) -> Tensor:
        if isinstance(module, Residual):
            return self.run(module.branch, x) + self.run(module.shortcut, x)
        if isinstance(module, Gain):
            return module(x)
        if isinstance(module, nn.BatchNorm2d) and x.shape[3] == self.steps:
            rows = x.reshape(1, -1, 1, x.shape[-1]).permute(0, 3, 1, 2)
            return nn.BatchNorm2d.forward(module, rows).permute(0, 2, 3, 1).reshape(x.shape)
        if isinstance(module, nn.AdaptiveAvgPool2d) and module.output_size == 1:
            return x.mean((1, 2), keepdim=True)
        if isinstance(module, nn.Flatten):
            self.flat = True
            return x  # the linear kernel flattens as it reads
        if isinstance(module, spiking.Dropout):
            batch, height, width, _, channels = x.shape
            mask = module.create_mask(torch.empty(1, batch, channels, height, width))
            return x * _time_inside(mask).contiguous()
        return _time_inside(module(self.plain(x).contiguous()))


def through_kernels(layers: nn.Sequential, x: Tensor) -> Tensor:
    """What `layers(x)` gives from rest, for x [T, B, ...], where `kernels_cover` holds."""
    forward = _Pass(len(x), x.dim() == 3, any(isinstance(layer, nn.Conv2d) for layer in layers))
    # An image that is repeated by `expand` needs its first convolution only once.
    return forward.plain(forward.run(layers, _time_inside(x[:1] if x.stride(0) == 0 else x)))
