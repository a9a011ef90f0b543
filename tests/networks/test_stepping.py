"""The kernels of `mlp` and `rnn` against the plain networks."""

import copy
import math

import pytest
import torch
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from spikingjelly.activation_based.neuron import BaseNode
from torch import nn

from spikeleak.networks.catalogue import NEURONS, SURROGATES
from spikeleak.networks.kernels.runner import accelerate
from spikeleak.networks.models.building import build
from spikeleak.networks.models.network import Recurrent, Stack
from spikeleak.networks.models.neurons import potentials
from spikeleak.networks.recipe import Recipe

CPU = torch.device("cpu")
CASES = {
    "steps": st.sampled_from([19, 1, 3]),  # 19 fills a tile of the backward pass and starts another
    "batch": st.sampled_from([6, 2, 35]),  # 35 gives a part two groups, of which the last is not full
    "units": st.sampled_from([21, 16, 3, 80]),
    "kind": st.sampled_from(["spikes", "series", "still", "frames"]),
    "normalization": st.sampled_from(["batch", "none", "group"]),
    "dropout": st.sampled_from([0, 0.3]),
    "training": st.sampled_from([True, True, False]),
    "seed": st.integers(0, 10_000),
}


def inputs(kind, steps, batch):
    if kind == "still":
        return torch.randn(1, batch, 5).expand(steps, -1, -1)
    if kind == "series":
        return torch.randn(steps, batch, 5)
    return torch.poisson(torch.full((steps, batch, *((70,) if kind == "spikes" else (2, 3, 2))), 0.3))


def closest_call(network, x):
    """How near any neuron comes to its threshold. Nearer than rounding, either answer is right."""
    network, currents = copy.deepcopy(network), {}
    for node in network.modules():
        if isinstance(node, BaseNode):
            node.register_forward_pre_hook(lambda node, given: currents.setdefault(node, []).append(given[0].detach()))
    torch.manual_seed(1)
    network(x)
    by_step = {node: torch.stack(each) if node.step_mode == "s" else each[0] for node, each in currents.items()}
    return min(((potentials(node, each) - 1).abs().min() for node, each in by_step.items()), default=math.inf)


def assert_same(plain, x):
    """Outputs, running statistics, and the gradients of the parameters and the inputs."""
    fast, found = accelerate(copy.deepcopy(plain), CPU), []
    for network in (plain, fast):
        torch.manual_seed(1)
        source = (x[:1] if x.stride(0) == 0 else x).clone().requires_grad_()
        outputs = network(source.expand_as(x))
        (outputs * torch.randn(outputs.shape)).sum().backward()
        found.append([outputs, source.grad, *(parameter.grad for parameter in network.parameters())])
    torch.testing.assert_close(fast.state_dict(), plain.state_dict(), atol=1e-5, rtol=1e-5)
    for theirs, ours in zip(*found, strict=True):
        theirs = torch.zeros_like(ours) if theirs is None else theirs  # one step never uses the recurrent weights
        torch.testing.assert_close(ours, theirs, rtol=0, atol=3e-4 * max(theirs.abs().max().item(), 1))


def check(recipe, steps, batch, units, kind, normalization, dropout, training, seed):
    torch.manual_seed(seed)
    x = inputs(kind, steps, batch)
    recipe = Recipe(**recipe, hidden=units, normalization=normalization, dropout=dropout, tau=3)
    network = build(recipe, x.shape[2:], 3).train(training)
    assume(closest_call(network, x) > 1e-5)
    assert_same(network, x)


@pytest.mark.parametrize("model", ["mlp", "rnn"])
@pytest.mark.parametrize("surrogate", SURROGATES)
@pytest.mark.parametrize("neuron", NEURONS)
@settings(max_examples=5)
@given(**CASES)
def test_every_neuron_has_the_plain_gradients(model, neuron, surrogate, **case):
    check({"model": model, "neuron": neuron, "surrogate": surrogate}, **case)


@settings(max_examples=25)
@given(**CASES)
def test_the_anns_recurrence_has_the_plain_gradients(**case):
    check({"model": "rnn", "strategy": "ann"}, **case)


@pytest.mark.parametrize("recipe", [{"model": "rnn"}, {"model": "mlp"}, {"model": "rnn", "strategy": "ann"}])
def test_no_layer_of_units_runs_in_python(recipe, monkeypatch):
    network = accelerate(build(Recipe(**recipe, hidden=8), (5,), 3), CPU)
    for module in network.modules():
        if isinstance(module, BaseNode | Recurrent | nn.Linear | nn.BatchNorm1d):
            monkeypatch.setattr(type(module), "forward", lambda module, *_: pytest.fail(f"{module} ran"))
    assert network(torch.randn(9, 4, 5)).shape == (9, 4, 3)


def test_a_layer_that_the_kernels_do_not_know_sees_the_spikes():
    plain = build(Recipe(model="rnn", hidden=20, dropout=0), (5,), 3)
    assert_same(Stack([*plain.body[:3], nn.Softplus(), *plain.body[3:]], None), torch.randn(9, 4, 5))


def test_an_ann_that_is_fed_nan_answers_nan():
    network, x = accelerate(build(Recipe(model="rnn", strategy="ann"), (5,), 3), CPU).eval(), torch.randn(4, 2, 5)
    x[1, 0, 0] = math.nan
    assert network(x).isnan().all(-1).T.tolist() == [[False, True, True, True], [False] * 4]
