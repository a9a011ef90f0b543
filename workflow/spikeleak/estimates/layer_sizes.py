"""The sizes of the built-in networks, worked out without torch. A test compares them with the real networks'."""

import math
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from spikeleak.errors import InputError
from spikeleak.networks.catalogue import DENSE_UNITS, cnn_size
from spikeleak.networks.nir_file import read_graph
from spikeleak.networks.recipe import Recipe

_CLASSES = 10  # planning does not know them, and the last layer is seldom a large one


@dataclass
class Anatomy:
    """Layers are added in order. Biases and normalisation are too small to count."""

    shape: tuple[int, ...]  # of the last layer's output
    width: float
    parameters: int = 0
    units: int = 0  # outputs of all convolutions and linear layers, for one step of one record
    operations: int = 0  # multiplications and additions, likewise

    def scaled(self, units: int) -> int:
        return max(1, round(units * self.width))

    def add(self, shape: tuple[int, ...], inputs_a_unit: int) -> None:
        self.shape = shape
        self.parameters += shape[0] * inputs_a_unit
        self.units += math.prod(shape)
        self.operations += 2 * math.prod(shape) * inputs_a_unit

    def convolution(self, channels: int, size: int = 3, stride: int = 1, padding: int | None = None) -> None:
        padding = size // 2 if padding is None else padding
        sides = ((side + 2 * padding - size) // stride + 1 for side in self.shape[1:])
        self.add((channels, *sides), self.shape[0] * size**2)

    def three_channels(self) -> None:
        if self.shape[0] == 2:
            self.convolution(3, size=1)

    def linear(self, units: int) -> None:
        self.add((units,), math.prod(self.shape))

    def pool(self) -> None:
        if min(self.shape[1:]) > 1:
            self.shape = (self.shape[0], *(side // 2 for side in self.shape[1:]))


def _cnn(net: Anatomy, recipe: Recipe) -> None:
    stages, hidden = cnn_size(recipe.stages, recipe.hidden, *net.shape[1:])
    for _ in range(stages):
        net.convolution(net.scaled(128))
        net.pool()
    net.linear(net.scaled(hidden))
    net.linear(10 * _CLASSES)


def _vgg11(net: Anatomy, _: Recipe) -> None:
    net.three_channels()
    for stage in ((64,), (128,), (256, 256), (512, 512), (512, 512)):
        for channels in stage:
            net.convolution(net.scaled(channels))
        net.pool()
    for units in (net.scaled(4096), net.scaled(4096), _CLASSES):
        net.linear(units)


def _resnet18(net: Anatomy, _: Recipe) -> None:
    net.three_channels()
    if min(net.shape[1:]) > 64:
        net.convolution(net.scaled(64), 7, 2)
        net.pool()
    else:
        net.convolution(net.scaled(64))
    for channels, stride in ((64, 1), (64, 1), (128, 2), (128, 1), (256, 2), (256, 1), (512, 2), (512, 1)):
        inputs = net.shape[0]
        net.convolution(net.scaled(channels), 3, stride)
        net.convolution(net.scaled(channels))
        if stride > 1:
            net.add(net.shape, inputs)  # the shortcut
    net.add((_CLASSES,), net.shape[0])


def _mico_cnn(net: Anatomy, _: Recipe) -> None:
    net.convolution(net.scaled(128), 8, 2, 3)
    net.shape = (net.shape[0], *(side - 2 for side in net.shape[1:]))  # pooling with a stride of 1
    net.convolution(net.scaled(256), padding=0)
    net.convolution(net.scaled(256), padding=0)
    net.pool()
    net.linear(_CLASSES)


def _mico_mlp(net: Anatomy, _: Recipe) -> None:
    net.linear(net.scaled(128))
    net.linear(_CLASSES)


def _dense(net: Anatomy, recipe: Recipe) -> None:
    """The recurrence of `rnn` is as large as the second layer of `mlp`."""
    units = net.scaled(recipe.hidden or DENSE_UNITS)
    for each in (units, units, _CLASSES):
        net.linear(each)


def _reservoir(net: Anatomy, _: Recipe) -> None:
    """Its filters depend on the kind of record, and are never many."""
    net.linear(2048) if len(net.shape) == 1 else net.convolution(32, 7, math.ceil(net.shape[1] / 48))
    net.add((_CLASSES,), 2048)


def _graph(net: Anatomy, recipe: Recipe) -> None:
    """As if its nodes were in a row. The check before training says what is wrong with a file."""
    with suppress(InputError):
        for node in read_graph(Path(recipe.model).expanduser())[0].nodes.values():
            stride = max(1, int(np.min(node.get("stride", 1))))
            net.shape = (net.shape[0], *(math.ceil(side / stride) for side in net.shape[1:]))
            if "weight" in node and node["type"] != "Scale":
                outputs, *inputs = node["weight"]
                net.add((outputs, *(net.shape[1:] if "stride" in node else ())), math.prod(inputs))


_LAYERS = {
    "cnn": _cnn,
    "vgg11": _vgg11,
    "vgg11_standard": _vgg11,
    "resnet18": _resnet18,
    "mico_cnn": _mico_cnn,
    "mico_mlp": _mico_mlp,
    "mlp": _dense,
    "rnn": _dense,
    "reservoir": _reservoir,
}


def is_known(recipe: Recipe) -> bool:
    return recipe.model in _LAYERS


def anatomy(recipe: Recipe, shape: tuple[int, ...]) -> Anatomy:
    """For inputs of this shape. The user's own network is taken to be like `resnet18`, or `mlp` without pictures."""
    net = Anatomy(shape, recipe.width)
    _LAYERS.get(recipe.model, _graph if recipe.graph else _resnet18 if len(shape) == 3 else _dense)(net, recipe)
    return net
