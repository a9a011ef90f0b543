"""`readout`, `logit_scale` and `ann_style`: what an SNN and its ANN share."""

import math
import shutil

import numpy as np
import pytest
import torch
from torch import nn

from spikeleak.auditing.signals import Signals
from spikeleak.jobs.context import JobContext
from spikeleak.networks.models.building import build
from spikeleak.networks.models.conversion import convert
from spikeleak.networks.models.neurons import make_neuron
from spikeleak.networks.queries import blackbox
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.training.per_record_gradients import record_gradients
from tests.helpers import CPU, ROOT, bench_of, plan_of, prepared


def with_tanh_units(network):
    """The network with one and the same activation in place of its hidden neurons or ReLUs."""
    for parent in list(network.body.modules()):
        for name, child in parent.named_children():
            if isinstance(child, nn.ReLU) or hasattr(child, "v_threshold"):
                setattr(parent, name, nn.Tanh())
    return network


@pytest.mark.parametrize("readout", ["spikes", "membrane"])
@pytest.mark.parametrize(
    ("model", "layout"),
    [
        ("cnn", "NCHW"),
        *((model, "NTCHW") for model in ("cnn", "vgg11", "resnet18", "mlp")),
        ("rnn", "NTC"),
    ],
)
def test_under_one_readout_only_the_hidden_units_differ(model, layout, readout):
    shape = [{"N": 40, "T": 3, "C": 2}.get(axis, 8) for axis in layout]
    np.savez("own.npz", x=np.random.default_rng(0).poisson(2, shape), y=np.arange(40) % 10)
    settings = {"dataset": "own", "model": model, "width": 0.05, "time_steps": 3, "dropout": 0.3}
    grid = settings | {"strategy": ["snn", "ann"], "readout": readout}
    plan = prepared(plan_of({"datasets": {"own": {"path": "own.npz", "layout": layout}}, "studies": {"s": grid}}))
    found = []
    for entry in plan.entries:
        inputs = JobContext(entry.cell, plan.layout, CPU).inputs
        torch.manual_seed(0)
        network = with_tanh_units(build(inputs.recipe, inputs.shape, 10, inputs.still))
        for module in network.modules():
            if hasattr(module, "activation"):  # the one documented difference: the size of the rnn's feedback
                module.weight.data /= module.weight.abs().max()
        network.body[-1 - (model in ("mlp", "rnn"))].weight.data *= 20  # so that output neurons fire
        some = np.arange(6)
        loss = make_objective(network, inputs.recipe)(inputs.batch(some), inputs.targets(some))
        found.append((loss.detach(), network.counts(inputs.steps)))
    (snn, snn_counts), (ann, ann_counts) = found
    assert snn.std() > 0
    torch.testing.assert_close(snn, ann, rtol=1e-3, atol=1e-4)
    assert snn_counts == ann_counts == (readout == "spikes") * (30 if model == "cnn" else 3)


def test_an_anns_output_neurons_hold_its_logits_for_every_step():
    plain, firing = (
        build(Recipe(strategy="ann", model="mico_mlp", readout=readout, time_steps=4), (5,), 3)
        for readout in (None, "spikes")
    )
    plain.mlp[-1].weight.data.zero_()
    plain.mlp[-1].bias.data = torch.tensor([0.9, 1.5, 7.0])  # LIF at tau 2: never, every other step, always
    firing.load_state_dict(plain.state_dict())
    assert firing.answer(torch.rand(1, 1, 5)).tolist() == [[0, 0.5, 1]]


def test_an_snn_with_a_membrane_readout_gives_the_current_of_its_output_neurons():
    spikes, membrane = (build(Recipe(model="mico_mlp", readout=each), (5,), 3) for each in (None, "membrane"))
    for parameter in spikes.parameters():
        parameter.data *= 8
    membrane.load_state_dict(spikes.state_dict())
    x = torch.rand(6, 4, 5)
    assert spikes(x).any()
    assert torch.equal(make_neuron("lif", "atan")(membrane(x)), spikes(x))


def test_logit_scale_lifts_the_cap_on_the_labels_probability():
    perfect = torch.eye(10)[:1]
    for scale, probability in ((1, math.e / (math.e + 9)), (10, 1 / (1 + 9 * math.exp(-10)))):
        recipe = Recipe(model="mico_mlp", loss="cross_entropy", logit_scale=scale)
        loss = make_objective(build(recipe, (5,), 10), recipe).of_outputs(perfect[None], perfect.double())
        assert loss.item() == pytest.approx(-math.log(probability))


@pytest.mark.parametrize("strategy", ["snn", "ann"])
@pytest.mark.parametrize("readout", ["spikes", "membrane"])
def test_the_loss_attack_reads_the_scaled_loss(strategy, readout):
    bench = bench_of(strategy=strategy, readout=readout, loss="cross_entropy", logit_scale=7, kernels="plain")
    inputs, network, some = bench.inputs, bench.network().eval(), np.arange(16)
    for parameter in network.parameters():
        parameter.data *= 5
    answers, labels = blackbox.outputs(network, inputs, some), inputs.labels[:16]
    means = network(inputs.batch(some)).mean(0).detach()
    by_torch = nn.functional.cross_entropy(7 * means, labels, reduction="none")
    signals = Signals(answers["outputs"], labels.numpy(), network.counts(inputs.steps), "cross_entropy")
    assert by_torch.std() > 0.1
    assert (answers["loss"] if readout == "spikes" else -signals.loss()) == pytest.approx(by_torch, rel=1e-4, abs=1e-4)
    assert answers["outputs"] == pytest.approx(means * (1 if readout == "spikes" else 7), rel=1e-4, abs=1e-5)


def test_a_converted_network_keeps_its_logit_scale():
    recipe = Recipe(strategy="conversion", pooling="avg", loss="cross_entropy", logit_scale=3, width=0.05)
    snn, x = convert(build(recipe, (1, 8, 8), 10), {}), torch.rand(8, 2, 1, 8, 8)
    snn.body[-1].bias.data.normal_()
    torch.testing.assert_close(snn.answer(x), 3 * snn(x).mean(0))


def test_equal_spike_counts_tie_under_a_scaled_loss():
    recipe = Recipe(loss="cross_entropy", logit_scale=10, width=0.05)
    objective = make_objective(build(recipe, (1, 8, 8), 3), recipe)
    votes = torch.tensor([[[9, 1, 0], [2, 0, 7]], [[7, 3, 1], [2, 1, 9]]])  # [T, B, classes]: 16, 4 and 1 for both
    first, second = objective.of_outputs(votes / 10, torch.eye(3)[[0, 2]].double()).tolist()
    assert first == second == pytest.approx(math.log(1 + math.exp(-6) + math.exp(-7.5)))


@pytest.mark.parametrize(("strategy", "readout"), [("ann", "spikes"), ("snn", "membrane")])
def test_dp_sgd_gets_each_records_own_gradient(strategy, readout):
    settings = {"loss": "cross_entropy", "logit_scale": 5, "normalization": "group", "dropout": 0, "time_steps": 4}
    recipe = Recipe(strategy=strategy, readout=readout, model="mlp", width=0.1, **settings)
    objective = make_objective(build(recipe, (6,), 3), recipe)
    x, targets = torch.rand(4, 6).expand(recipe.steps(still=True), -1, -1), torch.eye(3)[[0, 1, 2, 0]]
    _, gradients = record_gradients(objective, x, targets)
    for record in range(4):
        loss = objective(x[:, record : record + 1], targets[record : record + 1]).sum()
        (alone,) = torch.autograd.grad(loss, objective.network.body[0].weight)
        assert alone.any()
        torch.testing.assert_close(gradients["layers.0.weight"].of_record(record), alone, rtol=1e-3, atol=1e-5)


def test_your_own_network_and_loss_get_the_logit_scale(here):
    shutil.copy(ROOT / "docs/examples/my_networks.py", here)
    (here / "label_output.py").write_text("def loss(outputs, targets):\n    return (outputs[0] * targets).sum(1)\n")
    bench = bench_of(strategy="ann", model="my_networks:small", loss="label_output:loss", logit_scale=3)
    network, some = bench.network().eval(), np.arange(5)
    answers, tripled = blackbox.outputs(network, bench.inputs, some), 3 * network(bench.inputs.batch(some))[0].detach()
    assert answers["outputs"] == pytest.approx(tripled, abs=1e-5)
    assert answers["loss"] == pytest.approx(tripled[some, bench.inputs.labels[:5]], abs=1e-5)
