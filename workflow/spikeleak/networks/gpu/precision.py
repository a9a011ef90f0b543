"""The `precision` setting. It applies inside a training step, and everything else is float32."""

import logging
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

import torch
from torch import Tensor, nn

from spikeleak.networks.gpu.neurons import fused
from spikeleak.networks.models.libraries import neurons_of
from spikeleak.networks.models.network import Network

log = logging.getLogger(__name__)


def set_arithmetic(tf32: bool = False, tuned: bool = False) -> None:
    """`tuned` lets cuDNN time its algorithms for each new shape, which pays only where shapes repeat."""
    backends: Any = torch.backends
    backends.cudnn.allow_tf32 = backends.cuda.matmul.allow_tf32 = tf32
    backends.cudnn.benchmark = tuned
    if not hasattr(backends, "fp32_precision"):  # before torch 2.9
        return
    # These newer switches outrank the others, and some make a CPU round too.
    backends.fp32_precision = backends.cudnn.fp32_precision = "none"
    for operation in (backends.cudnn.conv, backends.cudnn.rnn, backends.cuda.matmul):
        operation.fp32_precision = "tf32" if tf32 else "ieee"
    for operation in (backends.mkldnn.conv, backends.mkldnn.rnn, backends.mkldnn.matmul):
        operation.fp32_precision = "ieee"


@contextmanager
def arithmetic(device: torch.device, tf32: bool = False, tuned: bool = False) -> Iterator[None]:
    """By default true float32, whatever torch or the user's code has chosen. It leaves true float32 behind."""
    set_arithmetic(tf32 and device.type == "cuda", tuned)
    try:
        yield
    finally:
        set_arithmetic()


def has_tensor_formats() -> bool:
    """Whether the card computes in TF32 and bfloat16. Both came with compute capability 8.0."""
    return torch.cuda.is_bf16_supported(including_emulation=False)


def _cpu_has_bfloat16() -> bool:
    """Without these instructions, bfloat16 is emulated and slower than float32."""
    return torch.cpu._is_avx512_bf16_supported()


def _obstacle(network: Network, device: torch.device) -> str | None:
    """What keeps this network from a faster precision on this device."""
    if device.type == "cuda":
        return None if has_tensor_formats() else torch.cuda.get_device_name(device)
    if network.runner is not None or neurons_of(network):
        return "a spiking or recurrent network on a CPU"
    return None if _cpu_has_bfloat16() else "this CPU"


def available(precision: str, network: Network, device: torch.device) -> str:
    """The precision in which this device will train the network."""
    if precision == "float32" or (device.type != "cuda" and precision != "cpu_bfloat16"):
        return "float32"
    wanted = precision.removeprefix("cpu_")
    if obstacle := _obstacle(network, device):
        log.warning("warning: %s has no %s, so it trains in float32.", obstacle, wanted)
        return "float32"
    return wanted


def needing_float32(network: Network) -> list[nn.Module]:
    """The layers of neurons that must not be fed bfloat16.

    Unfused neurons keep their potential in the type of their input. Output spikes are averaged for the loss.
    """
    layers = [each.layer for each in neurons_of(network)]
    return [layer for layer in layers if not fused(layer) or (network.votes and layer is layers[-1])]


def _as_float32(_layer: nn.Module, inputs: tuple[Any, ...]) -> tuple[Any, ...]:
    return tuple(each.float() if isinstance(each, Tensor) and each.is_floating_point() else each for each in inputs)


@contextmanager
def bfloat16(device: torch.device, except_for: list[nn.Module]) -> Iterator[None]:
    """A forward pass with convolutions and matrix products in bfloat16."""
    # A CUDA graph cannot capture casts of the weights that are cached.
    with torch.autocast(device.type, torch.bfloat16, cache_enabled=False), ExitStack() as hooks:
        for layer in except_for:
            hooks.enter_context(layer.register_forward_pre_hook(_as_float32))
        yield
