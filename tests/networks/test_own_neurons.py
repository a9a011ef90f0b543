"""The user's neurons and surrogates inside the built-in architectures."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from PIL import Image
from spikingjelly.activation_based import neuron, surrogate
from torch import nn

from spikeleak.errors import InputError
from spikeleak.jobs.check import check
from spikeleak.jobs.gather import gather
from spikeleak.jobs.train import train_pair
from spikeleak.networks.catalogue import MODELS, NEURONS, OTHER_SURROGATES
from spikeleak.networks.models.activity import with_spikes
from spikeleak.networks.models.building import build
from spikeleak.networks.models.neurons import make_neuron, make_surrogate, potentials
from spikeleak.networks.queries.activity import spike_counts
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.training.per_record_gradients import record_gradients
from spikeleak.report.figures import sheet
from spikeleak.store.dp_claims import claims
from tests.helpers import ROOT, SMALL, bench_of, plan_of, prepared, run_stages, study

PRIVATE = {"model": "mlp", "dp_epsilon": 4, "records": 16, "epochs": 1, "batch_size": 8, "width": 0.125}


def own(thing):
    return f"{__name__}:{thing.__name__}"


class Copy(neuron.SimpleBaseNode):
    def __init__(self, tau, **usual):
        super().__init__(**usual)
        self.tau = tau

    def neuronal_charge(self, x):
        self.v = self.v + (x - self.v) / self.tau


class Derived(neuron.LIFNode):
    pass


class Plain(nn.Module):
    def __init__(self, surrogate_function):
        super().__init__()
        self.fire, self.v = surrogate_function, 0.0

    def reset(self):
        self.v = 0.0

    def forward(self, x):
        self.v = self.v + (x - self.v) / 2
        spikes = self.fire(self.v - 1)
        self.v = self.v * (1 - spikes.detach())
        return spikes


class Noisy(neuron.LIFNode):
    def __init__(self, sigma=0.3, **more):
        super().__init__(surrogate_function=surrogate.ATan(), detach_reset=True, **more)
        self.sigma = sigma

    def forward(self, x):
        return super().forward(x + self.sigma * torch.randn_like(x) if self.training else x)


class Faulty(Copy):
    def __init__(self, fault, **usual):
        super().__init__(**usual)
        self.fault, self.seen = fault, 0.0
        self.register_buffer("mean", torch.zeros(()))
        if fault == "trained":
            self.table = nn.Parameter(torch.linspace(0, 1, 50) ** 2)

    def forward(self, x):
        if self.fault == "buffer" and self.training:
            self.mean += x.detach().mean()
        if self.fault == "forgets nothing" or (self.fault == "attribute" and self.training):
            self.seen += float(x.detach().abs().mean())
        if self.fault == "mixes" or (self.fault == "mixes in training" and self.training):
            x = x - x.mean(0)
        spikes = super().forward(x + self.seen)
        return {"graded": spikes * x, "detached": spikes.detach(), "pair": (spikes, x)}.get(self.fault, spikes)


class OldStyle(neuron.LIFNode):
    def neuronal_charge(self, x):
        self.v = self.v + x


class Arctangent(torch.autograd.Function):
    @staticmethod
    def forward(ctx, x):
        ctx.save_for_backward(x)
        return (x >= 0).float()

    @staticmethod
    def backward(ctx, upstream):
        return upstream / (1 + (torch.pi * ctx.saved_tensors[0]) ** 2)


class Adapting(nn.Module):
    width = 1.0

    def forward(self, x):
        self.width += float(x.detach().abs().mean())
        return surrogate.atan.apply(x, 1 / self.width)


def by_the_batch(x):
    return surrogate.atan.apply(x, float(x.detach().std()))


def answers_and_gradients(model, x, **settings):
    torch.manual_seed(1)
    readout = None if model == "reservoir" else "spikes"
    recipe = Recipe(model=model, width=0.05, time_steps=3, readout=readout, neuron_options={"v_threshold": 0.25})
    network = build(recipe.model_copy(update=settings), (1, 16, 16), 3)
    nn.init.normal_([each for each in network.parameters() if each.dim() > 1][-1])
    outputs, spikes = with_spikes(network, x)
    (outputs + 1).square().sum().backward()
    with torch.no_grad():
        shown = [network.observe(x).potential, *spike_counts(network, x)]
    return [outputs, *spikes, *shown, *(each.grad for each in network.parameters() if each.requires_grad)]


@pytest.mark.parametrize("model", MODELS)
def test_a_copy_of_lif_and_of_its_surrogate_is_the_built_in_one_in_every_architecture(model):
    x = 4 * torch.rand(4, 1, 16, 16).expand(3, -1, -1, -1, -1)
    built_in = answers_and_gradients(model, x)
    assert built_in[1].any() and built_in[-1].any()
    for settings in ({"neuron": own(Copy)}, {"neuron": own(Derived)}, {"surrogate": own(Arctangent)}):
        torch.testing.assert_close(answers_and_gradients(model, x, **settings), built_in, rtol=1e-3, atol=1e-3)


def around(classes, activation):
    return nn.Sequential(nn.Flatten(), nn.Linear(64, classes), activation())


@pytest.mark.parametrize(
    "settings",
    [{"model": "cnn"}, {"model": "rnn"}, {"strategy": "ann", "readout": "spikes"}, {"model": own(around), "width": 1}],
)
def test_a_copy_of_lif_answers_alike_between_the_fast_kernels_and_in_a_factory(settings):
    found = []
    for name in ("lif", own(Copy)):
        bench = bench_of(**settings, neuron=name, neuron_options={"v_threshold": 0.02})
        torch.manual_seed(0)
        found.append(vars(bench.network().observe(bench.inputs.batch(np.arange(4)))))
    assert found[0]["outputs"].any()
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize("kind", [Copy, Derived, Plain, Noisy])
def test_potentials_are_those_before_the_reset(kind):
    found = potentials(make_neuron(own(kind), "atan").eval(), torch.full((3, 1, 1), 1.5))
    assert found.flatten().tolist() == [0.75, 1.125, 0.75]


@pytest.mark.parametrize("name", NEURONS)
@pytest.mark.parametrize("v_reset", [None, -1])
def test_thresholds_and_resets_reach_the_kernels_equation(name, v_reset):
    node, x = make_neuron(name, "atan", options={"v_threshold": 0.5, "v_reset": v_reset}), 3 * torch.rand(8, 2, 20)
    assert (node.v_threshold, node.v_reset) == (0.5, v_reset)
    assert torch.equal(node(x), (potentials(node, x) >= 0.5).float())


@pytest.mark.parametrize("name", OTHER_SURROGATES)
def test_spikingjellys_other_surrogates_fire_and_pass_a_gradient(name):
    x = torch.tensor([-0.3, 0.3], requires_grad=True)
    spikes = make_surrogate(name)(x)
    assert type(make_surrogate(name)).__name__.lower() == name.replace("_", "")
    assert spikes.tolist() == [0, 1] and torch.autograd.grad(spikes.sum(), x)[0].any()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"neuron": own(OldStyle)}, "defines neuronal_charge, which .* never calls"),
        ({"neuron": "torch.nn:ReLU"}, r"is a ReLU, and not .* reset\(\)"),
        ({"neuron": own(Plain), "tau": 3}, "tau: .*would ignore it"),
        ({"neuron": own(Noisy), "surrogate": "sigmoid"}, "surrogate: .*would ignore it"),
        ({"neuron": own(Plain), "neuron_options": {"beta": 1}}, "neuron_options.beta: .*no such parameter"),
        ({"neuron_options": {"v_treshold": 1}}, "neuron_options.v_treshold: lif has no such option"),
        ({"neuron_options": {"v_threshold": "low"}}, "expected a positive number"),
        ({"neuron_options": {"v_reset": 1}}, "must be below v_threshold"),
        ({"fault": "pair"}, "returned tuple"),
        ({"fault": "detached"}, "passes no gradient"),
        ({"fault": "graded", "readout": "spikes"}, "values other than 0 and 1"),
        ({"fault": "mixes"}, "depends on the others in its batch"),
        ({"fault": "forgets nothing", "readout": "spikes"}, r"keeps state, which its reset\(\)"),
        ({"fault": "buffer", **PRIVATE}, r"changes the model's .*mean outside the noised gradient"),
        ({"fault": "attribute", **PRIVATE}, "remembers earlier training passes"),
        ({"fault": "mixes in training", **PRIVATE, "model": "reservoir"}, "depends on the others in its batch"),
        ({"surrogate": own(Adapting), **PRIVATE}, "remembers earlier training passes"),
    ],
)
def test_faults_are_named_before_anything_trains(settings, message):
    settings = SMALL | {"model": "mlp"} | settings
    if fault := settings.pop("fault", None):
        settings |= {"neuron": own(Faulty), "neuron_options": {"fault": fault}}
    with pytest.raises(InputError, match=rf"studies\.s\..*{message}"):
        check(prepared(study(**settings)))


@pytest.mark.parametrize(("model", "fault"), [("mlp", "none"), ("mlp", "trained"), ("reservoir", "none")])
def test_a_neuron_with_a_trained_start_gets_no_epsilon(model, fault):
    bench = bench_of(**PRIVATE | {"model": model}, neuron=own(Faulty), neuron_options={"fault": fault})
    train_pair(bench, 0)
    found = claims(bench.cell, bench.layout)
    assert (found["epsilon_claimed"] is None) == (fault == "trained")
    assert fault == "none" or "table under every seed" in found["no_epsilon_because"]


def test_state_that_changes_during_private_training_is_refused():
    with pytest.raises(InputError, match="outside the noised gradient"):
        train_pair(bench_of(**PRIVATE, neuron=own(Faulty), neuron_options={"fault": "buffer"}), 0)


def test_no_surrogate_lets_a_record_change_anothers_gradient():
    recipe = Recipe(model="mlp", normalization="group", dropout=0, surrogate=own(by_the_batch))
    objective, x = make_objective(build(recipe, (6,), 2), recipe), torch.rand(3, 2, 6)
    other = torch.stack([x[:, 0], -9 * x[:, 1]], 1)
    first, second = (record_gradients(objective, each, torch.eye(2))[1]["layers.0.weight"] for each in (x, other))
    assert first.of_record(0).any() and torch.equal(first.of_record(0), second.of_record(0))


@pytest.mark.slow
def test_the_example_is_compared_with_lif_at_equal_accuracy_and_equals_it_without_adaptation(monkeypatch):
    monkeypatch.setattr(sheet, "save", lambda *_: Image.new("RGB", (2, 2)))  # figures are made, and not rendered
    shutil.copy(ROOT / "docs/examples/adaptive_lif.py", ".")
    config = yaml.safe_load((ROOT / "docs/examples/adaptive_lif.yaml").read_text())
    smaller = {"records": 200, "width": 0.25, "pool_size": 4, "attacks": ["loss"], "epochs": [1, 6], "kernels": "plain"}
    config["studies"]["neurons"] |= smaller | {"neuron_options": {"beta": [0, 2]}, "learning_rate": 0.02}
    gather(run_stages(plan_of(config)))
    attacks = pd.read_csv("results/tables/attacks.csv").query("epochs == 6 and attack == 'loss' and subset == 'all'")
    lif, without, adaptive = attacks["auc"]
    assert np.isclose(lif, without, atol=1e-4) and not np.isclose(lif, adaptive, atol=1e-4)
    matched = pd.read_csv("results/tables/matched.csv").dropna(subset="difference")
    assert set(matched["setting"]) == {"neuron", "neuron_options.beta"}
