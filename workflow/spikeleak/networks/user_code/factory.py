"""The user's own network, from `package.module:factory` or a NIR file, and any network under the user's `predict`."""

from collections.abc import Callable
from typing import Any

import torch
from torch import nn

from spikeleak.errors import InputError
from spikeleak.hooks import accepted, blamed, load, with_options
from spikeleak.networks.catalogue import CARRIED_BY
from spikeleak.networks.models.architectures import Parts
from spikeleak.networks.models.libraries import Neurons, neurons_of
from spikeleak.networks.models.nir_graph import graph_of
from spikeleak.networks.randomness import seeded
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.user_code.calling import Predicted, direct
from spikeleak.networks.user_code.network import OwnNetwork
from spikeleak.networks.user_code.probe import probe

_OURS = "made_by_activation"


def _arguments(factory: Callable[..., Any], parts: Parts) -> dict[str, Any]:
    recipe = parts.recipe

    def activation() -> nn.Module:
        layer = parts.activation(step_mode="s")
        setattr(layer, _OURS, True)
        return layer

    everything = {"shape": parts.shape, "classes": parts.classes, "strategy": recipe.strategy, "width": recipe.width}
    offered = accepted(factory, everything | {"activation": activation if parts.spiking else nn.ReLU})
    for setting, argument in CARRIED_BY.items():
        carried = argument in offered and argument not in recipe.model_options
        if getattr(recipe, setting) != Recipe.model_fields[setting].default and not carried:
            raise InputError(
                f"{setting}: {recipe.model} would ignore it. Give the factory a parameter named `{argument}`."
            )
    return offered


def from_factory(parts: Parts) -> nn.Module:
    if parts.recipe.graph:
        return graph_of(parts.recipe, parts.shape, parts.blueprint)
    name = parts.recipe.model
    factory = load("model", name)
    arguments = with_options(factory, "model", name, _arguments(factory, parts), parts.recipe.model_options)
    with blamed("model", name):
        module = factory(**arguments)
    if not isinstance(module, nn.Module):
        raise InputError(f"model: {name} returned {type(module).__name__}, not a torch.nn.Module.")
    return module


def _wrap(module: nn.Module, parts: Parts) -> OwnNetwork:
    recipe = parts.recipe
    if recipe.predict:
        feed = Predicted(load("predict", recipe.predict), parts.classes, parts.still)
        network = OwnNetwork(module, feed, "predict", recipe.predict)
    else:
        called = direct(module, neurons_of(module), parts.classes, (recipe.steps(parts.still), *parts.shape))
        network = OwnNetwork(module, called, "model", recipe.model)
    # Made-up records, so that layers which size themselves learn nothing. Two sizes show which axis is the batch.
    for batch in (2, 3):
        x = torch.rand(recipe.steps(parts.still), batch, *parts.shape)
        try:
            with torch.no_grad():
                network.eval()(x)
        except InputError as error:
            if recipe.graph and not recipe.predict:
                raise
            how = f" They came {network.fed}. If it must be called another way, give a `predict` function."
            advice = "" if recipe.predict else how
            raise InputError(f"{str(error).rstrip('.')}. It was fed records of shape {parts.shape}.{advice}") from None
    network.rest()
    return network


def _require_strategy(recipe: Recipe, firing: list[Neurons]) -> None:
    if recipe.method.spikes and not firing:
        raise InputError(
            f"model: {recipe.model} has no spiking neurons of SpikingJelly, snnTorch, Norse or Sinabs. Use "
            "`strategy: ann`, or build it from its `activation` parameter. Other neurons need a `predict` function."
        )
    if firing and not recipe.method.spikes:
        raise InputError(
            f"model: {recipe.model} has spiking neurons, so use `strategy: snn`, "
            "or build it from its `activation` parameter."
        )


def _settings(parts: Parts, firing: list[Neurons]) -> dict[str, Any]:
    """What the factory made of the settings that it may ignore."""
    recipe = parts.recipe
    offered = _arguments(load("model", recipe.model), parts)
    found = {"width": recipe.width if "width" in offered and "width" not in recipe.model_options else None}
    if not recipe.method.spikes:
        return found
    if firing and all(hasattr(each.layer, _OURS) for each in firing):
        tau = None if recipe.neuron == "if" else recipe.tau
        return found | {name: getattr(recipe, name) for name in ("neuron", "surrogate")} | {"tau": tau}
    return found | {"neuron": "+".join(sorted({each.name for each in firing})) or None}


def own_network(make: Callable[[Parts], nn.Module], parts: Parts) -> OwnNetwork:
    network, recipe = _wrap(make(parts), parts), parts.recipe
    # A twin from a fixed seed is probed, so that all of a cell's models are read alike.
    with seeded(0):
        twin = _wrap(make(parts), parts)
        if {id(each) for each in twin.parameters() if each.requires_grad} & set(map(id, network.parameters())):
            raise InputError(
                f"model: {recipe.model} returns the same layers at every call, so each model would start from the "
                "last one's training. Build them inside the factory."
            )
        steps = recipe.steps(parts.still)
        traits = probe(twin, torch.rand(steps, 8, *parts.shape) if parts.sample is None else parts.sample)
    traits.apply(network)
    firing = [network.neurons[number] for number in traits.called if network.neurons[number].fires]
    if recipe.graph:
        network.settings = {"neuron": "+".join(sorted({each.name for each in firing})) or None}
    elif not recipe.predict:
        _require_strategy(recipe, firing)
    if "model" in recipe.hooks:
        network.settings = _settings(parts, firing)
    return network.train()
