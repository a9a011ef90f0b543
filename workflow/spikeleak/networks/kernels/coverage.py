"""Which networks the shortcuts compute rightly. They read a layer's weights in place of calling it, so they would
miss any option, subclass or hook that they were not written for. All that is not listed here runs as plain torch.
"""

from collections.abc import Iterator
from typing import Any

from spikingjelly.activation_based import layer as spiking
from spikingjelly.activation_based.neuron import BaseNode
from torch import nn

from spikeleak.networks.models.network import Gain, Recurrent, Residual
from spikeleak.networks.models.reservoir import FrontEnd, UnitLength
from spikeleak.networks.models.sequences import StepNorm
from spikeleak.networks.queries.activity import SpikeCounter

LINEAR = (nn.Linear, spiking.Linear)
BATCH_NORMS = (spiking.BatchNorm2d, StepNorm)
WEIGHTED = (*LINEAR, *BATCH_NORMS, spiking.Conv2d, spiking.GroupNorm, Recurrent)
_DROPOUTS = (nn.Dropout, spiking.Dropout)
_POOLS = (spiking.MaxPool2d, spiking.AvgPool2d, spiking.AdaptiveAvgPool2d)
_ELEMENTWISE = (nn.Identity, nn.ReLU, nn.LeakyReLU, nn.GELU, nn.SiLU, nn.Softplus, nn.Sigmoid, nn.Tanh, Gain)
_OTHERS = (spiking.Flatten, Residual, nn.Sequential, SpikeCounter, FrontEnd, UnitLength)
_NO_KERNEL = (nn.Sequential, FrontEnd, UnitLength)
_KNOWN = frozenset({*WEIGHTED, *_DROPOUTS, *_POOLS, *_ELEMENTWISE, *_OTHERS})


def _all_layers(module: nn.Module) -> Iterator[nn.Module]:
    """Unlike `modules()`, it yields a layer as often as it is used."""
    yield module
    if not isinstance(module, BaseNode):
        for child in module._modules.values():
            yield from () if child is None else _all_layers(child)


def _is_usual(module: nn.Module) -> bool:
    options = vars(module)
    if module._forward_hooks or module._forward_pre_hooks or module._backward_hooks or options.get("inplace"):
        return False
    if isinstance(module, BaseNode):
        return True  # `dynamics_of` decides, and other neurons are called
    if type(module) not in _KNOWN or "forward" in options:
        return False
    if type(module) not in LINEAR and options.get("_step_mode", "m") != "m":
        return False
    if isinstance(module, nn.Conv2d):
        return module.padding_mode == "zeros" and not isinstance(module.padding, str)
    return not isinstance(module, nn.Flatten) or (module.start_dim, module.end_dim) == (1, -1)


def usual_layers(layers: nn.Module) -> bool:
    """Whether each layer is of a known kind, is used once, and keeps the steps and records on their axes."""
    found = list(_all_layers(layers))
    return len(set(map(id, found))) == len(found) and all(map(_is_usual, found))


def _axes_after(layers: Any, axes: int | None) -> int | None:
    """How many axes the outputs have, for inputs with `axes`, or None if a kernel would misread a layer."""
    unflattened = False  # the linear kernel flattens as it reads, and no other does
    for module in layers:
        kind = type(module)
        if axes not in (3, 5) or (unflattened and kind not in (*LINEAR, *_DROPOUTS)) or kind in _NO_KERNEL:
            return None
        if kind is Residual:
            ends = {_axes_after(module.branch, axes), _axes_after(module.shortcut, axes)}
            axes = axes if ends == {axes} else None
        elif kind is spiking.Flatten:
            axes, unflattened = 3, axes == 5
        elif kind in (*LINEAR, StepNorm, Recurrent):
            axes, unflattened = 3 if axes == 3 else None, False
        elif kind is spiking.Conv2d and (module.dilation != (1, 1) or module.groups != 1):
            return None
        if kind in BATCH_NORMS and not (module.affine and module.track_running_stats and module.momentum):
            return None
        if isinstance(module, BaseNode) and module.step_mode != "m":
            return None
    return axes


def kernels_cover(layers: nn.Sequential, axes: int) -> bool:
    """For inputs [T, B, C] or [T, B, C, H, W]."""
    return usual_layers(layers) and _axes_after(layers, axes) in (3, 5)
