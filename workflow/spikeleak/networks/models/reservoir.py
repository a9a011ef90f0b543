"""`reservoir`: fixed filters and neurons that never saw a record, and a linear readout.

A whole record becomes one picture, which is shown to the neurons for a few steps.
"""

import math

import torch
from spikingjelly.activation_based import layer
from torch import Tensor, nn
from torch.nn import functional

from spikeleak.networks.models.architectures import Parts
from spikeleak.networks.models.network import Stack

STEPS = 4  # for which a sequence's picture is shown, and the parts into which its frames are added up
ORDERED_CHANNELS = 32  # so many are taken to lie side by side, as a cochlea's do
_SIDE, _BANDS = 48, 96  # the most pixels, or channels, that are filtered without shrinking them
_STANDARDISES = "subtracts the mean of all the picture's values, divides by their standard deviation"
_FRONT_ENDS = {
    "vector": "divides a record by its root mean square",
    "image": _STANDARDISES,
    "frames": f"adds up a record's channels within each quarter of its steps to a picture [4, H, W], {_STANDARDISES}",
    "bands": f"takes a record as a picture [1, steps, channels], {_STANDARDISES}",
    "series": "takes a record as a picture [channels, 1, steps], divides it by its root mean square r, appends "
    "the channels cos(2 ln r) and sin(2 ln r)",
}


def _root_mean_square(x: Tensor) -> Tensor:
    return x.square().mean(tuple(range(1, x.dim())), keepdim=True).clamp(min=1e-30).sqrt()


class FrontEnd(nn.Module):
    """Records [T, B, ...] to pictures [steps, B, C, H, W], whatever their unit. Each is scaled by its own size."""

    def __init__(self, kind: str, steps: int | None) -> None:
        super().__init__()
        self.kind, self.steps = kind, steps

    @property
    def description(self) -> str:
        """For those who run the layers behind it elsewhere."""
        steps = f"each of {self.steps} steps" if self.steps else "every step"
        return f"It lacks the front end, `model.body[0](x)`, which {_FRONT_ENDS[self.kind]}, and shows that at {steps}."

    def picture(self, x: Tensor) -> Tensor:
        if self.kind == "vector":
            return x[0] / _root_mean_square(x[0])
        if self.kind == "series":
            rows = x.permute(1, 2, 0)[:, :, None]
            size = _root_mean_square(rows)
            # The size says much about a signal. As an angle, it needs no knowledge of the unit.
            angle = (2 * size.log()).expand(-1, 1, 1, len(x))
            return torch.cat([rows / size, angle.cos(), angle.sin()], 1)
        if self.kind == "frames":
            picture = torch.stack([part.sum((0, 2)) for part in x.tensor_split(min(STEPS, len(x)))], 1)
        else:
            picture = x[0] if self.kind == "image" else x.transpose(0, 1)[:, None]
        picture = picture - picture.mean((1, 2, 3), keepdim=True)
        return picture / _root_mean_square(picture)

    def forward(self, x: Tensor) -> Tensor:
        picture = self.picture(x)
        return picture.expand(self.steps or len(x), *picture.shape)


class UnitLength(nn.Module):
    """Scales each record's features [T, B, D], so that their mean over the steps has length 1. No class changes."""

    def forward(self, x: Tensor) -> Tensor:
        return x / x.mean(0).norm(dim=1, keepdim=True).clamp(min=1e-12)


def _gabors(size: int, *scales: tuple[float, float]) -> Tensor:
    """[16 a scale, 1, size, size]: 4 directions and 4 phases for each wavelength and gain. None has a mean."""
    offsets, kernels = torch.arange(size) - size // 2, []
    down, across = offsets[:, None], offsets[None]
    for wavelength, gain in scales:
        envelope = torch.exp(-(down**2 + across**2) / (2 * (0.36 * wavelength) ** 2))
        for direction in torch.arange(4) * math.pi / 4:
            along = across * direction.cos() + down * direction.sin()
            for phase in torch.arange(4) * math.pi / 2:
                wave = envelope * torch.cos(2 * math.pi * along / wavelength + phase)
                wave -= envelope * wave.sum() / envelope.sum()
                kernels.append(gain * wave / wave.norm())
    return torch.stack(kernels)[:, None]


def _colour_filters(channels: int) -> Tensor:
    """Edges of the brightness, and patches in which it, or one channel, is high or low."""
    edges = _gabors(7, (4, 2), (7, 1)).expand(-1, channels, -1, -1) / channels
    bell = torch.exp(-((torch.arange(7) - 3) ** 2) / 4.5)
    hues, brightness = torch.eye(channels) - 1 / channels, torch.ones(1, channels) / channels
    mixes = torch.cat([3 * hues, 9 * hues, 2 * brightness])
    return torch.cat([edges, torch.cat([mixes, -mixes])[..., None, None] * torch.outer(bell, bell) / bell.sum() ** 2])


def _series_filters(channels: int, length: int, rng: torch.Generator) -> Tensor:
    """[128, channels, 1, length]. Each reads two channels: a quarter their level, and the rest their course."""
    kernels = torch.randn(64, channels, length, generator=rng)
    kernels[::4] = kernels[::4, :, :1].clone()
    kernels[torch.arange(64) % 4 > 0] -= kernels[torch.arange(64) % 4 > 0].mean(2, keepdim=True)
    kernels *= (torch.rand(64, channels, generator=rng).argsort(1) < 2)[..., None]
    kernels = 3 * functional.normalize(kernels.flatten(1)).view_as(kernels)
    kernels[::4] /= 2 * math.sqrt(length)
    return torch.cat([kernels, -kernels])[:, :, None]


def _picture_filters(kind: str, channels: int, side: int) -> Tensor:
    if kind == "bands":
        return _gabors(11, (8, 2))
    if kind == "image" and channels > 1:
        return _colour_filters(channels)
    kernels = _gabors(7, (5.5, 0.5)) if side >= 16 else _gabors(7, (4, 1), (7, 0.5))
    return torch.block_diag(*[kernels.flatten(1)] * channels).view(-1, channels, 7, 7)  # each part on its own


def _filtering(parts: Parts, kernels: Tensor, sides: list[int], strides: list[int]) -> tuple[list[nn.Module], int]:
    """The convolution, its neurons, and the sums of their spikes over windows that overlap by half."""
    outputs, inputs, *size = kernels.shape
    convolution = layer.Conv2d(inputs, outputs, size, padding=[each // 2 for each in size], bias=False, step_mode="m")
    convolution.weight.data = kernels.contiguous()
    windows = [min(2 * stride, side) for stride, side in zip(strides, sides, strict=True)]
    places = math.prod((side - size) // stride + 1 for side, size, stride in zip(sides, windows, strides, strict=True))
    pool = layer.AvgPool2d(tuple(windows), tuple(strides), divisor_override=1, step_mode="m")
    return [convolution, parts.activation(), pool, layer.Flatten(step_mode="m")], outputs * places


def _fixed_layers(parts: Parts, kind: str) -> tuple[list[nn.Module], int]:
    """The layers between the front end and the readout, and how many features they give."""
    rng, steps, channels = torch.Generator().manual_seed(0), parts.recipe.time_steps, parts.shape[0]
    if kind == "vector":
        linear, directions = layer.Linear(channels, 2048, bias=False), torch.randn(1024, channels, generator=rng)
        linear.weight.data = 2 * functional.normalize(torch.cat([directions, -directions]))
        return [linear, parts.activation()], 2048
    if kind == "series":
        kernels = _series_filters(channels + 2, min(max(steps // 6, 9), 33) | 1, rng)
        return _filtering(parts, kernels, [1, steps], [1, max(1, steps // 12)])
    sides = [steps, channels] if kind == "bands" else list(parts.shape[1:])
    factors = [math.ceil(side / (_BANDS if kind == "bands" else _SIDE)) for side in sides]
    sides = [side // factor for side, factor in zip(sides, factors, strict=True)]
    kernels = _picture_filters(kind, min(STEPS, steps) if kind == "frames" else channels, max(sides))
    layers, features = _filtering(parts, kernels, sides, [min(max(side // 7, 1), 4) for side in sides])
    return [layer.AvgPool2d(tuple(factors), step_mode="m"), *layers] if max(factors) > 1 else layers, features


def reservoir(parts: Parts) -> Stack:
    if len(parts.shape) == 3:
        kind = "image" if parts.still else "frames"
    else:
        kind = "vector" if parts.still else "bands" if parts.shape[0] >= ORDERED_CHANNELS else "series"
    fixed, features = _fixed_layers(parts, kind)
    readout = layer.Linear(features, parts.classes, bias=False)
    nn.init.zeros_(readout.weight)
    nn.Sequential(*fixed).requires_grad_(False)
    front_end = FrontEnd(kind, None if parts.still else STEPS if parts.spiking else 1)
    return Stack([front_end, *fixed, UnitLength(), readout], None)
