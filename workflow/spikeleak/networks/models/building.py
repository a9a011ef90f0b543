"""From a recipe to a network."""

from dataclasses import replace
from itertools import pairwise
from pathlib import Path

from spikingjelly.activation_based.neuron import BaseNode
from torch import Tensor, nn

from spikeleak.errors import located
from spikeleak.hooks import resolve
from spikeleak.networks.catalogue import ENCODINGS, FACTORY
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.kernels.runner import accelerate
from spikeleak.networks.models.architectures import Parts
from spikeleak.networks.models.conversion import convert
from spikeleak.networks.models.network import Network, Stack
from spikeleak.networks.models.outputs import usual_loss
from spikeleak.networks.models.quantisation import quantise
from spikeleak.networks.models.weights import restore
from spikeleak.networks.nir_file import Blueprint
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.user_code.factory import own_network


def _wake(layers: nn.Sequential) -> None:
    """At torch's usual weights, dense layers of neurons start silent, and DP's noise drowns what would wake them."""
    for linear, following in pairwise(layers):
        if isinstance(linear, nn.Linear) and isinstance(following, BaseNode):
            nn.init.normal_(linear.weight, std=4 * linear.in_features**-0.5)


def _built_in(parts: Parts) -> Stack:
    recipe = parts.recipe
    network: Stack = resolve(recipe.architecture.builder)(parts)
    if recipe.auto and recipe.architecture.snn_output_fires:
        _wake(network.body)
    if recipe.output_fires:
        seen_once = parts.still and not (recipe.method.spikes or recipe.encoded)
        network.end_in(parts.neurons(), hold=recipe.time_steps if seen_once else 1)
    if key := next((key for key in ("neuron", "surrogate") if key in recipe.hooks), None):
        network.culprit = f"{key}: {recipe.hooks[key]}"
    return network


def build(
    recipe: Recipe,
    shape: tuple[int, ...],
    classes: int,
    still: bool = True,
    sample: Tensor | None = None,
    blueprint: Blueprint | None = None,
) -> Network:
    """An untrained network. Under `conversion` it is the source ANN. The user's code is tried on `sample`."""
    parts = Parts(recipe, shape, classes, still, sample, blueprint)
    make = resolve(FACTORY.builder) if recipe.architecture is FACTORY else _built_in
    network: Network = own_network(make, parts) if recipe.own_forward else make(parts)
    network.input_shape = (recipe.steps(still), *shape)
    loss = usual_loss(network.kind) if recipe.loss == "auto" else recipe.loss
    network.kind = replace(network.kind, scale=1.0 if loss == "mse" else recipe.logit_scale)
    if recipe.own_forward and not recipe.trainer:
        network.settings |= {"loss": loss} | ({"logit_scale": None} if loss == "mse" else {})
    if "neuron" in recipe.hooks:
        network.settings |= {name: None for layer in network.modules() for name in getattr(layer, "ignores", ())}
    if encoder := ENCODINGS[recipe.encoding]:
        network.encoder = resolve(encoder)
    return network


def blank(
    recipe: Recipe,
    shape: tuple[int, ...],
    classes: int,
    still: bool = True,
    sample: Tensor | None = None,
    blueprint: Blueprint | None = None,
) -> Network:
    """A network that the recipe's stored weights fit."""
    network = build(recipe, shape, classes, still, sample, blueprint)
    if recipe.method.converted:
        assert isinstance(network, Stack)
        return convert(network, {})
    return network


def network_for(inputs: Inputs, fast: bool = True, weights: Path | None = None) -> Network:
    """A network for these records, on their device: untrained, or with stored weights at `weight_bits`."""
    recipe = inputs.recipe
    # Under DP, made-up records are probed: what a probe finds decides the loss and the range of the inputs.
    sample = inputs.sample().cpu() if recipe.own_forward and not recipe.private else None
    network = blank(recipe, inputs.shape, inputs.classes, inputs.still, sample)
    if weights:
        restore(network, weights)
        if recipe.weight_bits:
            quantise(network, recipe.weight_bits)
    network.to(inputs.device)
    return accelerate(network, inputs.device) if fast and recipe.kernels == "fast" else network


def first_network(inputs: Inputs, fast: bool = True) -> Network:
    """The network with which a training begins."""
    network = network_for(inputs, fast)
    if start := inputs.recipe.initial_weights:
        with located("initial_weights: "):
            restore(network, Path(start).expanduser())
    return network.train()
