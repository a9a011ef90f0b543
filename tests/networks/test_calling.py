"""Own networks that loop over the steps, fix their batch size, lack their neurons' constants, or give one output."""

from pathlib import Path

import numpy as np
import pytest
import torch
from spikingjelly.activation_based import neuron
from torch import nn
from torch.nn import functional

from spikeleak.errors import InputError
from spikeleak.networks.models.building import build
from spikeleak.networks.models.weights import restore
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.user_code.checks import require_independence
from spikeleak.store.metadata import CellMetadata
from tests.helpers import plan_of, run_stages


def built(model, classes=3, still=False, **settings):
    settings = {"model": f"{__name__}:{model.__name__}", "time_steps": 6, "loss": "auto"} | settings
    return build(Recipe(**settings), (8,), classes, still).eval()


class Looping(nn.Module):
    def __init__(self, library, axis):
        super().__init__()
        self.linear, self.axis, self.by_hand = nn.Linear(8, 3), axis, library != "spikingjelly"
        if library == "snntorch":
            self.neurons = pytest.importorskip("snntorch").Leaky(0.9)
        else:
            self.neurons = pytest.importorskip("norse.torch").LIFCell() if self.by_hand else neuron.IFNode()

    def forward(self, x):
        state, spikes = getattr(self.neurons, "reset_mem", lambda: None)(), []
        for step in x.unbind(self.axis):
            fired, state = (
                self.neurons(self.linear(step), state) if self.by_hand else (self.neurons(self.linear(step)), 0)
            )
            spikes.append(fired)
        return torch.stack(spikes, self.axis)


@pytest.mark.parametrize("library", ["snntorch", "norse", "spikingjelly"])
@pytest.mark.parametrize("axis", [0, 1])
def test_a_network_with_its_own_time_loop_gets_all_steps(library, axis):
    network, x = built(Looping, model_options={"library": library, "axis": axis}), 20 * torch.rand(6, 4, 8)
    require_independence(network, x)
    found = network.observe(x)
    network.rest()
    assert found.outputs.any() and found.potential.shape == (6, 4, 3)
    assert torch.equal(found.outputs, network.stored(x.movedim(0, axis)).movedim(axis, 0))


def ann():
    return nn.Sequential(nn.Linear(8, 16, bias=False), nn.ReLU(), nn.Linear(16, 3, bias=False))


def converted(flattens=False, learns=False, batch_size=None, num_timesteps=None):
    sizes = {"batch_size": batch_size, "num_timesteps": num_timesteps}
    sinabs = pytest.importorskip("sinabs")
    net = sinabs.from_model(ann(), add_spiking_output=True, **sizes).spiking_model
    if learns:
        net[1] = sinabs.layers.LIFSqueeze(tau_mem=5.0, **sizes)
    return nn.Sequential(sinabs.layers.FlattenTime(), net, sinabs.layers.UnflattenTime(16)) if flattens else net


@pytest.mark.parametrize("options", [{"batch_size": 1}, {"batch_size": 16}, {"batch_size": 16, "flattens": True}])
def test_sinabs_layers_for_one_batch_size_take_any(options):
    x, answers = 9 * torch.rand(6, 5, 8), []
    for each in ({"num_timesteps": 6}, options):
        torch.manual_seed(0)
        answers.append((network := built(converted, model_options=each))(x))
    assert answers[0].any() and torch.equal(*answers)
    assert network.neurons[0].layer.batch_size == options["batch_size"]  # as a trainer expects it


def test_sinabs_layers_for_other_steps_are_named():
    with pytest.raises(InputError, match="Sinabs layers with num_timesteps=12, and time_steps is 6"):
        built(converted, model_options={"num_timesteps": 12})


@pytest.mark.parametrize("prefix", ["", "model."])
def test_an_anns_weights_load_and_the_neurons_keep_their_constants(prefix):
    source, path, x = ann(), Path("model.pt"), 9 * torch.rand(6, 5, 8)
    torch.save({prefix + name: each for name, each in source.state_dict().items()}, path)
    network = restore(built(converted, model_options={"num_timesteps": 6}), path)
    theirs = pytest.importorskip("sinabs").from_model(source, add_spiking_output=True, num_timesteps=6)
    assert network(x).any()
    assert torch.equal(network(x).transpose(0, 1).flatten(0, 1), theirs(x.transpose(0, 1).flatten(0, 1)))
    with pytest.raises(InputError, match=r"not 1\.tau_mem, which its sinabs\.LIFSqueeze neurons learn"):
        restore(built(converted, model_options={"num_timesteps": 6, "learns": True}), path)
    torch.save({"0.weight": source[0].weight}, path)
    with pytest.raises(InputError, match=r"another architecture: 2\.weight is absent"):
        restore(network, path)


def single(head="logit"):
    last = {"logit": nn.Identity(), "flat": nn.Flatten(0), "sigmoid": nn.Sigmoid(), "spikes": neuron.IFNode()}[head]
    return nn.Sequential(nn.Linear(8, 1), last)


def call(model, x):
    return model(x)


def count(model, x):
    return sum(model(x) for _ in range(5))


@pytest.mark.parametrize("head", ["logit", "flat", "sigmoid"])
@pytest.mark.parametrize("predict", [None, f"{__name__}:call"])
def test_one_output_stands_for_two_classes(head, predict):
    settings = {"strategy": "ann", "model_options": {"head": head}, "predict": predict}
    network, x, labels = built(single, 2, True, **settings), torch.randn(1, 6, 8), torch.arange(6) % 2
    z = network.stored[0](x[0])[:, 0]
    torch.testing.assert_close(network.answer(x).softmax(1)[:, 1], z.sigmoid())
    losses = make_objective(network, Recipe(**settings))(x, functional.one_hot(labels).float())
    torch.testing.assert_close(losses, functional.binary_cross_entropy_with_logits(z, labels.float(), reduction="none"))


def test_one_neurons_rate_stands_for_two_classes_and_its_count_does_not():
    network, x = built(single, 2, model_options={"head": "spikes"}), 5 * torch.randn(6, 9, 8)
    rates = network.answer(x)
    network.rest()
    fired = torch.stack([network.stored(step) for step in x]).mean(0)
    assert fired.any()
    torch.testing.assert_close(rates, torch.cat([1 - fired, fired], 1))
    with pytest.raises(InputError, match="one spike count for two classes"):
        built(single, 2, True, model_options={"head": "spikes"}, predict=f"{__name__}:count")
    with pytest.raises(InputError, match=r"Expected \[2, 3\]"):
        built(single, 3, True, strategy="ann")


def test_a_network_with_one_logit_is_trained_and_attacked():
    x = np.random.default_rng(0).normal(size=(200, 8)).astype(np.float32)
    np.savez("own.npz", x=x, y=(x[:, 0] > 0).astype(int))
    grid = {"dataset": "own", "model": f"{__name__}:single", "strategy": "ann", "learning_rate": 0.1, "epochs": 5}
    plan = run_stages(plan_of({"datasets": {"own": {"path": "own.npz"}}, "studies": {"s": grid | {"attacks": "loss"}}}))

    assert CellMetadata.read(plan.layout.cell_facts(plan.entries[0].cell.id)).summary.test_accuracy > 0.85
