"""A NIR graph as a torch module. It is built with new weights, and only `restore` gives it the file's."""

import json
import math
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spikeleak.errors import InputError, located
from spikeleak.networks.models.neurons import make_surrogate
from spikeleak.networks.models.nir_neurons import FiringNeurons, Integrators
from spikeleak.networks.nir_file import NEURON_FIELDS, Blueprint, Node, read_graph
from spikeleak.networks.recipe import Recipe

BLUEPRINT = "blueprint"  # its key in the state dict, through which a stored model needs no other file
_SPREAD = 2.0  # of the currents from inputs of size 1, in thresholds, where the file's weights may not be read


class Scale(nn.Module):
    """One factor for all units is a constant, and a factor for each is a weight."""

    def __init__(self, node: Node) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.ones(node["weight"])) if "weight" in node else node["scale"]

    def forward(self, x: Tensor) -> Tensor:
        return x * self.weight


def _size(value: Any) -> Any:
    return value if isinstance(value, str) else tuple(map(int, value)) if isinstance(value, list) else int(value)


def _layer(node: Node, dt: float, recipe: Recipe) -> nn.Module:
    """Neurons take [T, B, ...], and all other layers [B, ...]."""
    kind, bias = node["type"], "bias" in node
    if kind in NEURON_FIELDS:
        if "v_threshold" not in node:
            return Integrators(node, dt)
        return FiringNeurons(node, dt, make_surrogate(recipe.surrogate), recipe.neuron_options)
    if kind in ("Affine", "Linear"):
        outputs, inputs = node["weight"]
        return nn.Linear(inputs, outputs, bias)
    if kind in ("Conv1d", "Conv2d"):
        outputs, inputs, *kernel = node["weight"]
        sizes = {name: _size(node[name]) for name in ("stride", "padding", "dilation", "groups")}
        convolution = nn.Conv1d if kind == "Conv1d" else nn.Conv2d
        return convolution(inputs * sizes["groups"], outputs, _size(kernel), bias=bias, **sizes)
    if kind in ("SumPool2d", "AvgPool2d"):
        sizes = {name: _size(node[name]) for name in ("kernel_size", "stride", "padding")}
        return nn.AvgPool2d(**sizes, divisor_override=1 if kind == "SumPool2d" else None)
    if kind == "Flatten":
        return nn.Flatten(*(axis + (axis >= 0) for axis in (node["start_dim"], node["end_dim"])))
    return Scale(node) if kind == "Scale" else nn.Identity()


def _fed_as(plan: Blueprint, shape: tuple[int, ...]) -> tuple[int, ...]:
    """The shape in which the graph takes one step of a record. Exporters may leave a batch axis of 1 in front."""
    sides = tuple(np.atleast_1d(next(iter(plan.nodes.values()))["shape"]).astype(int).tolist())
    if sides[-2:] == (1, *shape) and any(node["type"] == "Conv1d" for node in plan.nodes.values()):
        return (1, *shape)  # a vector as one channel
    while len(sides) > len(shape) and sides[0] == 1:
        sides = sides[1:]
    if sides == shape or math.prod(sides) == sides[-1] == math.prod(shape):
        return shape if sides == shape else sides[-1:]
    raise InputError(
        f"takes inputs of shape {list(sides)} at each step, and the data set's are {list(shape)}. "
        "Check the data set's `size` and `layout`, and `channels`."
    )


class Graph(nn.Module):
    """Maps [T, B, ...] to [T, B, ...], from rest. The inputs of a node are added up."""

    step_mode = "m"

    def __init__(self, plan: Blueprint, recipe: Recipe, shape: tuple[int, ...]) -> None:
        super().__init__()
        assert plan.dt
        self.plan, self.names, self.given_dt = plan, list(plan.nodes), recipe.model_options.get("dt")
        self.fed_as = _fed_as(plan, shape)
        self.nodes = nn.ModuleList()
        for name, node in plan.nodes.items():
            try:
                self.nodes.append(_layer(node, plan.dt, recipe))
            except (ValueError, TypeError, RuntimeError) as error:
                raise InputError(f"node {name!r} ({node['type']}) cannot be built: {error}") from None
        place = self.names.index
        self.recurrent = any(place(source) >= place(name) for name in self.names for source in plan.sources[name])
        self.register_buffer(BLUEPRINT, torch.tensor(list(json.dumps(asdict(plan)).encode()), dtype=torch.uint8))

    def _pass(self, x: Tensor, values: dict[str, Tensor], silent: bool = False) -> Tensor:
        """Update each node's entry in `values`. Feedback finds the entry of the step before."""
        for name, layer in zip(self.names, self.nodes, strict=True):
            arriving = [values[source] for source in self.plan.sources[name] if source in values] or [x]
            try:
                if any(each.shape != arriving[0].shape for each in arriving):
                    raise RuntimeError("they cannot be added")
                total = sum(arriving[1:], arriving[0])
                if isinstance(layer, Integrators):
                    values[name] = torch.zeros_like(total) if silent else layer(total)
                else:
                    values[name] = layer(total.flatten(0, 1)).unflatten(0, total.shape[:2])
            except (RuntimeError, IndexError) as error:
                if isinstance(error, torch.OutOfMemoryError):
                    raise
                shapes = " and ".join(str(list(each.shape[2:])) for each in arriving)
                kind = self.plan.nodes[name]["type"]
                raise ValueError(f"node {name!r} ({kind}) failed on inputs of shape {shapes}: {error}") from error
        return values[self.names[-1]]

    def forward(self, x: Tensor) -> Tensor:
        for layer in self.nodes:
            if isinstance(layer, Integrators):
                layer.reset()
        x, values = x.reshape(*x.shape[:2], *self.fed_as), dict[str, Tensor]()
        if not self.recurrent:
            return self._pass(x, values)
        self._pass(torch.zeros_like(x[:1]), values, silent=True)  # so that feedback has its bias at the first step
        return torch.cat([self._pass(step, values) for step in x.split(1)])

    def _needed_input(self, name: str) -> float:
        """Of the first neurons that a node feeds."""
        waiting = [name]
        for each in waiting:
            if isinstance(layer := self.nodes[self.names.index(each)], Integrators):
                return layer.needed_input
            waiting += [other for other in self.names if each in self.plan.sources[other] and other not in waiting]
        return 1 / _SPREAD

    @torch.no_grad()
    def draw(self, weights: Mapping[str, Mapping[str, np.ndarray]]) -> None:
        """New weights. Of each matrix in `weights` only the mean size is read, and only to two digits."""
        for name, layer in zip(self.names, self.nodes, strict=True):
            if "weight" not in self.plan.nodes[name]:
                continue
            size = float(f"{np.abs(weights[name]['weight']).mean():.1e}") if name in weights else 0.0
            weight, bias = layer.get_parameter("weight"), getattr(layer, "bias", None)
            if isinstance(layer, Scale):
                weight.fill_(size or 1.0)
                continue
            usual = _SPREAD * self._needed_input(name) / math.sqrt(weight[0].numel())
            weight.normal_(std=size * math.sqrt(math.pi / 2) or usual)
            if bias is not None:
                bias.zero_()

    def state_in(self, path: Path) -> dict[str, Tensor]:
        """The weights of a NIR file, as this module's state dict."""
        with located(f"{path}: "):
            plan, weights = read_graph(path)
            self.require_same(plan.with_step(self.given_dt or plan.dt or self.plan.dt))  # type: ignore[arg-type]
        found = {f"nodes.{self.names.index(name)}.{key}": each[key] for name, each in weights.items() for key in each}
        return {key: torch.from_numpy(each) for key, each in found.items()} | {BLUEPRINT: self.get_buffer(BLUEPRINT)}

    def require_same(self, other: Blueprint) -> None:
        if difference := other.difference(self.plan):
            raise InputError(f"is another graph than `model`: {difference}. Give the same graph as both.")


def stored_blueprint(state: Mapping[str, Tensor]) -> Blueprint:
    return Blueprint(**json.loads(bytes(state[BLUEPRINT].tolist())))


def graph_of(recipe: Recipe, shape: tuple[int, ...], plan: Blueprint | None = None) -> Graph:
    """The recipe's graph with new weights. A stored model brings its own `plan`."""
    weights: dict[str, Any] = {}
    with located(f"model: {recipe.model}: "):
        if plan is None:
            plan, weights = read_graph(Path(recipe.model).expanduser())
            plan = plan.with_step(recipe.model_options.get("dt"))  # type: ignore[arg-type]
        graph = Graph(plan, recipe, shape)
    # Even the size of trained weights follows from the records, with no noise.
    graph.draw({} if recipe.private else weights)
    return graph
