from pathlib import Path

import nir
import pytest
import torch

from spikeleak.networks.models.building import blank, build
from spikeleak.networks.models.nir_export import Inexpressible, to_nir, write_nir
from spikeleak.networks.models.weights import restore
from spikeleak.networks.recipe import Recipe
from tests.networks.other_libraries import in_norse, in_snntorch
from tests.networks.test_reservoir import SHAPES, made_up


def lively(settings):
    torch.manual_seed(0)
    network = build(Recipe(**{"width": 0.125, "time_steps": 5} | settings), (2, 8, 8), 3, still=False)
    x = 3 * torch.rand(5, 6, 2, 8, 8)
    for name, parameter in network.named_parameters():
        parameter.data = 2 * parameter if name.endswith("weight") else parameter + 0.8  # so that deep layers fire
    for _ in range(20):
        network(x)  # gives the batch norms their statistics
    return network.eval(), x


def through_a_file(network):
    nir.write("model.nir", to_nir(network))
    return nir.read("model.nir")


@pytest.mark.parametrize("library", [in_norse, in_snntorch])
@pytest.mark.parametrize("kind", SHAPES)
def test_another_library_gives_a_reservoirs_answers(kind, library):
    network, x = made_up(kind)
    theirs, ours = library(through_a_file(network), network.body[0](x)), network(x).mean(0)
    torch.testing.assert_close(*map(torch.nn.functional.normalize, (theirs, ours)), atol=1e-3, rtol=0)


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "cnn", "tau": 1.2},
        {"model": "cnn", "pooling": "avg", "neuron": "plif", "readout": "membrane", "tau": 1.5},
        {"model": "mlp"},
        {"model": "rnn"},
    ],
    ids=str,
)
def test_norse_gives_a_trainable_networks_outputs(settings):
    network, x = lively(settings)
    ours = network.eval()(x).mean(0)
    assert ours.std(0).max() > 0
    torch.testing.assert_close(in_norse(through_a_file(network), x), ours, atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize(
    ("settings", "what"),
    [
        ({"strategy": "ann"}, "its ReLU"),
        ({"normalization": "group"}, "its GroupNorm"),
        ({"neuron": "eif"}, "EIFNode"),
        ({"strategy": "conversion", "pooling": "avg"}, "reset by subtraction"),
    ],
)
def test_what_nir_lacks_is_named(settings, what):
    with pytest.raises(Inexpressible, match=what):
        to_nir(blank(Recipe(width=0.125, **settings), (1, 8, 8), 3))


@pytest.mark.parametrize("model", ["resnet18", "rnn"])
def test_an_export_runs_as_a_model_and_is_exported_again_with_new_weights(model):
    network, x = lively({"model": model, "width": 0.06})
    write_nir(network, Recipe(), Path("first.nir"))
    recipe = Recipe(model="first.nir", time_steps=5)
    graph = restore(build(recipe, (2, 8, 8), 3, still=False), Path("first.nir"))
    torch.testing.assert_close(graph(x), network(x), atol=1e-3, rtol=1e-3)
    for parameter in graph.parameters():
        parameter.data *= 1.1
    write_nir(graph, recipe, Path("second.nir"))
    again = restore(build(recipe, (2, 8, 8), 3, still=False), Path("second.nir"))
    torch.testing.assert_close(again.state_dict(), graph.state_dict())
    assert nir.read("second.nir").nodes.keys() == nir.read("first.nir").nodes.keys()
