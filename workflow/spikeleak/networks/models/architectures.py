"""The built-in architectures. An SNN and its ANN differ only in their activations.

Each ends in a linear layer. `building.build` adds output neurons where the recipe's `readout` asks for them.
"""

import math
from dataclasses import dataclass

from spikingjelly.activation_based import layer
from spikingjelly.activation_based.neuron import BaseNode
from torch import Tensor, nn

from spikeleak.errors import InputError
from spikeleak.networks.catalogue import cnn_size
from spikeleak.networks.models.network import Residual, Stack
from spikeleak.networks.models.neurons import make_neuron
from spikeleak.networks.nir_file import Blueprint
from spikeleak.networks.recipe import Recipe

VOTERS = 10


@dataclass(frozen=True)
class Parts:
    """Layers as a recipe wants them. All take sequences [T, B, ...]."""

    recipe: Recipe
    shape: tuple[int, ...]  # of one image, frame or feature vector
    classes: int
    still: bool = True
    sample: Tensor | None = None  # a few records [T, B, ...] on which to try the user's code
    blueprint: Blueprint | None = None  # a stored model's, in place of its NIR file

    @property
    def spiking(self) -> bool:
        return self.recipe.method.trains_spikes

    def scaled(self, units: int) -> int:
        return max(1, round(units * self.recipe.width))

    def neurons(self, step_mode: str = "m") -> BaseNode:
        recipe = self.recipe
        node = make_neuron(recipe.neuron, recipe.surrogate, step_mode, recipe.tau, recipe.neuron_options)
        for setting in getattr(node, "ignores", ()):
            if getattr(recipe, setting) != Recipe.model_fields[setting].default:
                argument = "surrogate_function" if setting == "surrogate" else setting
                raise InputError(f"{setting}: {recipe.neuron} would ignore it. Give it a parameter named `{argument}`.")
        return node

    def activation(self, plain: type[nn.Module] = nn.ReLU, step_mode: str = "m") -> nn.Module:
        return self.neurons(step_mode) if self.spiking else plain()

    def convolution(self, inputs: int, outputs: int, size: int = 3, stride: int = 1) -> list[nn.Module]:
        layers = [layer.Conv2d(inputs, outputs, size, stride, size // 2, bias=False, step_mode="m")]
        if self.recipe.normalization == "batch":
            layers.append(layer.BatchNorm2d(outputs, step_mode="m"))
        elif self.recipe.normalization == "group":
            layers.append(layer.GroupNorm(math.gcd(outputs, 8), outputs, step_mode="m"))
        return layers

    def pool(self) -> nn.Module:
        return (layer.MaxPool2d if self.recipe.pooling == "max" else layer.AvgPool2d)(2, step_mode="m")

    def dropout(self) -> nn.Module:
        # One mask serves all steps of an SNN. To a usual ANN each frame is a sample of its own.
        rate = self.recipe.dropout
        return layer.Dropout(rate, step_mode="m") if self.recipe.fed_as_snn else nn.Dropout(rate)

    def three_channels(self) -> tuple[list[nn.Module], int]:
        """The paper's convolution from two polarities to three channels, and the channels that follow."""
        if self.shape[0] != 2:
            return [], self.shape[0]
        return [layer.Conv2d(2, 3, 1, bias=False, step_mode="m")], 3

    def network(self, layers: list[nn.Module], group: int = 1, name: str = "layers") -> Stack:
        return Stack(layers, None, group, name)


def cnn(parts: Parts) -> Stack:
    """Fang et al.'s network."""
    channels, height, width = parts.shape
    stages, units = cnn_size(parts.recipe.stages, parts.recipe.hidden, height, width)
    layers: list[nn.Module] = []
    for _ in range(stages):
        layers += [*parts.convolution(channels, parts.scaled(128)), parts.activation()]
        channels = parts.scaled(128)
        if min(height, width) > 1:
            layers.append(parts.pool())
            height, width = height // 2, width // 2
    hidden = parts.scaled(units)
    layers += [
        layer.Flatten(step_mode="m"),
        parts.dropout(),
        layer.Linear(channels * height * width, hidden, bias=False),
        parts.activation(),
        parts.dropout(),
        layer.Linear(hidden, VOTERS * parts.classes, bias=False),
    ]
    return parts.network(layers, VOTERS)


def vgg11(parts: Parts, drops_out: bool = False) -> Stack:
    layers, channels = parts.three_channels()
    height, width = parts.shape[1:]
    for stage in ((64,), (128,), (256, 256), (512, 512), (512, 512)):
        for units in map(parts.scaled, stage):
            layers += [*parts.convolution(channels, units), parts.activation()]
            channels = units
        if min(height, width) > 1:  # 28 x 28 is down to one pixel before the fifth pooling
            layers.append(parts.pool())
            height, width = height // 2, width // 2
    hidden = parts.scaled(4096)
    layers.append(layer.Flatten(step_mode="m"))
    for inputs in (channels * height * width, hidden):
        layers += [layer.Linear(inputs, hidden), parts.activation(), *([parts.dropout()] if drops_out else [])]
    return parts.network([*layers, layer.Linear(hidden, parts.classes)])


def vgg11_standard(parts: Parts) -> Stack:
    """With the dropouts and the first weights of torchvision's and SpikingJelly's VGG."""
    network = vgg11(parts, drops_out=True)
    for each in network.body:
        if isinstance(each, nn.Conv2d) and each.kernel_size != (1, 1):  # the one for two polarities is not VGG's
            nn.init.kaiming_normal_(each.weight, mode="fan_out", nonlinearity="relu")
        elif isinstance(each, nn.Linear):
            nn.init.normal_(each.weight, std=0.01)
            nn.init.zeros_(each.bias)
    return network


def resnet18(parts: Parts) -> Stack:
    layers, inputs = parts.three_channels()
    channels = parts.scaled(64)
    if min(parts.shape[1:]) > 64:
        layers += [*parts.convolution(inputs, channels, 7, 2), parts.activation(), parts.pool()]
    else:  # the usual stem for small images
        layers += [*parts.convolution(inputs, channels), parts.activation()]
    for size, stride in ((64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1)):
        units = parts.scaled(size)
        branch = [*parts.convolution(channels, units, 3, stride), parts.activation(), *parts.convolution(units, units)]
        shortcut = parts.convolution(channels, units, 1, stride) if stride > 1 else []
        layers += [Residual(nn.Sequential(*branch), nn.Sequential(*shortcut)), parts.activation()]
        channels = units
    layers += [
        layer.AdaptiveAvgPool2d(1, step_mode="m"),
        layer.Flatten(step_mode="m"),
        layer.Linear(channels, parts.classes),
    ]
    return parts.network(layers)


def mico_cnn(parts: Parts) -> Stack:
    """The MICO challenge's CIFAR-10 network, with its state dict's keys."""
    narrow, wide = parts.scaled(128), parts.scaled(256)
    height, width = ((side // 2 - 6) // 2 for side in parts.shape[1:])
    layers = [
        layer.Conv2d(parts.shape[0], narrow, 8, 2, 3, step_mode="m"),
        parts.activation(nn.Tanh),
        layer.MaxPool2d(3, 1, step_mode="m"),
        layer.Conv2d(narrow, wide, 3, step_mode="m"),
        parts.activation(nn.Tanh),
        layer.Conv2d(wide, wide, 3, step_mode="m"),
        parts.activation(nn.Tanh),
        layer.AvgPool2d(2, step_mode="m"),
        layer.Flatten(step_mode="m"),
        layer.Linear(wide * height * width, parts.classes),
    ]
    return parts.network(layers, name="cnn")


def mico_mlp(parts: Parts) -> Stack:
    """The MICO challenge's Purchase-100 network, with its state dict's keys."""
    hidden = parts.scaled(128)
    layers = [layer.Flatten(step_mode="m")] if len(parts.shape) > 1 else []
    layers += [
        layer.Linear(math.prod(parts.shape), hidden),
        parts.activation(nn.Tanh),
        layer.Linear(hidden, parts.classes),
    ]
    return parts.network(layers, name="mlp")
