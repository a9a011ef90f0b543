"""A trained network as a NIR graph, in the few kinds of node that every importer knows."""

import math
from collections import deque
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import nir
import numpy as np
import torch
from spikingjelly.activation_based import layer
from spikingjelly.activation_based.neuron import BaseNode, IFNode
from torch import Tensor, nn

from spikeleak.networks.kernels.coverage import BATCH_NORMS, LINEAR
from spikeleak.networks.kernels.equation import Dynamics, dynamics_of
from spikeleak.networks.models.network import Gain, Network, Recurrent, Residual, Stack
from spikeleak.networks.models.nir_graph import Graph
from spikeleak.networks.models.reservoir import FrontEnd, UnitLength
from spikeleak.networks.nir_file import write_with_weights
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.user_code.network import OwnNetwork

_LEAKY_STEP = 1e-4  # seconds. Any would do, and snnTorch's importer takes no other.
_NO_CLASS_CHANGES = (nn.Identity, nn.Dropout, layer.Dropout, UnitLength)
_NORMS = (*BATCH_NORMS, nn.BatchNorm1d, nn.BatchNorm2d)
_POOLS = (nn.AvgPool2d, layer.AvgPool2d, nn.MaxPool2d, layer.MaxPool2d)


class Inexpressible(Exception):
    """The message says what NIR has no node for."""


def _array(values: Tensor) -> np.ndarray:
    return values.detach().cpu().contiguous().numpy()


def _folded(weighted: Any, pending: deque[nn.Module]) -> tuple[Tensor, Tensor]:
    """The weight and bias, with the batch norm and the gain that follow, which are taken from `pending`."""
    weight = weighted.weight
    bias = torch.zeros(len(weight)) if weighted.bias is None else weighted.bias
    while pending and type(pending[0]) in (*_NORMS, Gain):
        following: Any = pending.popleft()
        if isinstance(following, Gain):
            factor, bias = following.gain.expand(len(weight)), bias * following.gain
        elif following.affine and following.track_running_stats:
            factor = following.weight * torch.rsqrt(following.running_var + following.eps)
            bias = (bias - following.running_mean) * factor + following.bias
        else:
            raise Inexpressible("a batch norm without stored statistics and weights")
        weight = weight * factor.view(-1, *[1] * (weight.dim() - 1))
    return weight, bias


class _Graph:
    """Nodes are added in order. The next one takes the sum of those in `ends`, which have this `shape`."""

    def __init__(self, shape: tuple[int, ...], leaks: bool) -> None:
        self.nodes: dict[str, Any] = {"input": nir.Input({"input": np.array(shape)})}
        self.edges: list[tuple[str, str]] = []
        self.ends, self.shape, self.leaks = ["input"], shape, leaks
        self.dt = _LEAKY_STEP if leaks else 1.0

    def add(self, node: Any, shape: Iterable[int]) -> None:
        name = f"{len(self.nodes):02}_{type(node).__name__.lower()}"
        self.nodes[name] = node
        self.edges += [(end, name) for end in self.ends]
        self.ends, self.shape = [name], tuple(map(int, shape))

    def convolution(self, weight: Tensor, bias: Tensor, stride: Any, padding: Any, dilation: Any = (1, 1)) -> None:
        shape = torch.conv2d(torch.zeros(1, *self.shape), weight, None, stride, padding, dilation).shape[1:]
        self.add(nir.Conv2d(self.shape[1:], _array(weight), stride, padding, dilation, 1, _array(bias)), shape)

    def affine(self, weight: Tensor, bias: Tensor) -> None:
        if len(self.shape) > 1:
            raise Inexpressible("a linear layer on more than one axis")
        self.add(nir.Affine(_array(weight), _array(bias)), [len(weight)])

    def neurons(self, threshold: float, rate: float | None) -> None:
        """`rate` is the share of the potential that leaks in a step."""
        ones = np.ones(self.shape, np.float32)
        if rate is None:
            self.add(nir.IF(r=ones / self.dt, v_threshold=threshold * ones), self.shape)
        else:
            node = nir.LIF(tau=ones * self.dt / rate, r=ones, v_leak=0 * ones, v_threshold=threshold * ones)
            self.add(node, self.shape)

    def spiking(self, node: nn.Module) -> None:
        constants = dynamics_of(node)
        n = None if constants is None else Dynamics(*constants.tolist())
        if n is None or n.c2 or n.c3 or n.reset or n.subtract:
            what = "neurons that reset by subtraction" if n and n.subtract else f"these {type(node).__name__} units"
            raise Inexpressible(what)
        self.neurons(n.threshold, n.rate if n.c1 else None)

    def pooling(self, size: Any, stride: Any, divisor: int | None) -> None:
        """As a convolution, since Norse imports only sums of windows, and snnTorch only their means."""
        size, stride = (tuple(map(int, np.broadcast_to(each, 2))) for each in (size, stride))
        windows = torch.eye(self.shape[0])[..., None, None].expand(-1, -1, *size) / (divisor or size[0] * size[1])
        self.convolution(windows, torch.zeros(len(windows)), stride, (0, 0))

    def _pool(self, pool: Any) -> None:
        of_spikes = all(isinstance(self.nodes[end], nir.LIF | nir.IF) for end in self.ends) and len(self.ends) == 1
        is_max = isinstance(pool, nn.MaxPool2d)
        if np.any(pool.padding) or pool.ceil_mode or (is_max and not (of_spikes and pool.dilation == 1)):
            raise Inexpressible("this kind of pooling")
        self.pooling(pool.kernel_size, pool.stride, 1 if is_max else pool.divisor_override)
        if is_max:  # neurons that fire whenever any of their inputs does
            self.neurons(0.25, 0.5 if self.leaks else None)

    def _recurrent(self, recurrent: Recurrent) -> None:
        self.spiking(recurrent.activation)
        neurons = self.ends
        self.affine(recurrent.weight, torch.zeros(len(recurrent.weight)))
        self.edges.append((self.ends[0], neurons[0]))
        self.ends = neurons

    def _residual(self, block: Residual) -> None:
        start = self.ends, self.shape
        self.layers(block.branch)
        branch, (self.ends, self.shape) = self.ends, start
        self.layers(block.shortcut)
        self.ends = branch + self.ends

    def layers(self, layers: Iterable[nn.Module]) -> None:
        pending = deque(layers)
        while pending:
            each: Any = pending.popleft()
            kind = type(each)  # a subclass may compute anything
            if kind in (nn.Conv2d, layer.Conv2d) and each.groups == 1 and each.padding_mode == "zeros":
                self.convolution(*_folded(each, pending), each.stride, each.padding, each.dilation)
            elif kind in LINEAR:
                self.affine(*_folded(each, pending))
            elif isinstance(each, BaseNode):
                self.spiking(each)
            elif kind in _POOLS:
                self._pool(each)
            elif kind is layer.AdaptiveAvgPool2d and each.output_size == 1:
                self.pooling(self.shape[1:], 1, None)
            elif kind in (nn.Flatten, layer.Flatten):
                self.add(nir.Flatten({"input": np.array(self.shape)}, -len(self.shape)), [math.prod(self.shape)])
            elif kind is nn.Sequential:
                pending.extendleft(reversed(each))
            elif kind in (Recurrent, Residual):
                (self._recurrent if kind is Recurrent else self._residual)(each)
            elif kind not in _NO_CLASS_CHANGES:
                raise Inexpressible(f"its {kind.__name__}")


@torch.no_grad()
def to_nir(network: Network) -> nir.NIRGraph:
    """The mean of its outputs over the steps names the network's class. An encoder or a front end stays outside."""
    shape = network.input_shape[1:]
    if isinstance(network, Stack):
        layers = [*network.body, *([] if network.output is None else [network.output])]
    elif isinstance(network, OwnNetwork) and network.key == "model" and not network.single_output:
        layers = [network.stored]
    else:
        raise Inexpressible("the code that calls it")
    if isinstance(layers[0], FrontEnd):
        shape = layers.pop(0)(torch.ones(network.input_shape)[:, None]).shape[2:]
    neurons = [each for each in network.modules() if isinstance(each, BaseNode)]
    graph = _Graph(tuple(shape), leaks=not all(isinstance(each, IFNode) for each in neurons))
    graph.layers(layers)
    if isinstance(network, Stack) and network.group > 1:
        votes = torch.eye(graph.shape[0] // network.group).repeat_interleave(network.group, 1) / network.group
        graph.affine(votes, torch.zeros(len(votes)))
    graph.nodes["output"] = nir.Output({"output": np.array(graph.shape)})
    return nir.NIRGraph(
        graph.nodes, [*graph.edges, *((end, "output") for end in graph.ends)], metadata={"dt": graph.dt}
    )


def write_nir(network: Network, recipe: Recipe, path: Path) -> float:
    """Returns the graph's step."""
    if not isinstance(module := network.stored, Graph):
        nir.write(path, graph := to_nir(network))
        return float(graph.metadata["dt"])
    if recipe.neuron_options:
        raise Inexpressible("its neuron_options")
    assert module.plan.dt
    layers = zip(module.names, module.nodes, strict=True)
    weights = {name: {key: _array(each) for key, each in node.named_parameters()} for name, node in layers}
    write_with_weights(Path(recipe.model).expanduser(), weights, module.plan.dt, path)
    return module.plan.dt
