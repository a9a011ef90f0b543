"""`mlp` and `rnn`, and everything else on time series and spike trains."""

from pathlib import Path

import numpy as np
import pytest
import torch

from spikeleak.data.augmentation import DRAWS
from spikeleak.graph.progress import Progress
from spikeleak.jobs.context import JobContext
from spikeleak.jobs.gather import collect
from spikeleak.networks.models.building import build
from spikeleak.networks.models.network import Recurrent
from spikeleak.networks.models.neurons import make_neuron
from spikeleak.networks.queries.blackbox import outputs
from spikeleak.networks.queries.trace import trace
from spikeleak.networks.queries.whitebox import whitebox
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training.loop import Loop
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.training.per_record_gradients import record_gradients
from tests.helpers import CPU, plan_of, prepared, run_stages
from tests.networks import one_at_a_time

SOME = np.arange(6)


@pytest.fixture
def plan(here):
    """Two classes that differ only in which of two channels is active first, as series and as spike trains."""
    rng, labels = np.random.default_rng(0), np.arange(160) % 2
    early = (np.arange(8)[:, None] < 4) == (np.arange(2) == labels[:, None, None])
    np.savez("series.npz", x=(early + 0.2 * rng.normal(size=early.shape)).astype(np.float32), y=labels)
    for number, label in enumerate(labels[:40]):
        t = np.sort(rng.integers(1000, size=60))
        Path(f"trains/{label}").mkdir(parents=True, exist_ok=True)
        np.savez(f"trains/{label}/{number}.npz", t=t, x=((t < 500) == label) * 3 + rng.integers(3, size=60))
    datasets = {"series": {"path": "series.npz", "layout": "NTC"}, "trains": {"path": "trains", "size": 6}}
    return lambda **settings: plan_of({"datasets": datasets, "studies": {"s": {"dataset": "series"} | settings}})


def bench_for(plan):
    return JobContext(prepared(plan).entries[0].cell, plan.layout, CPU)


def test_a_recurrent_layer_by_hand():
    layer = Recurrent(2, make_neuron("lif", "atan", "s", tau=4.0))
    layer.weight.data = torch.tensor([[0.0, 0.0], [4.0, 0.0]])
    # The first neuron charges to 0.75, to 0.75 + (3 - 0.75) / 4 and fires. A step later that gives the second 4 / 4.
    assert layer(torch.tensor([3.0, 0.0]).expand(4, 1, 2))[:, 0].tolist() == [[0, 0], [1, 0], [0, 1], [1, 0]]


@pytest.mark.parametrize("model", ["mlp", "rnn"])
@pytest.mark.parametrize(("strategy", "normalization"), [("snn", "group"), ("snn", "batch"), ("ann", "none")])
def test_each_records_gradient_equals_a_pass_of_its_own(model, strategy, normalization):
    recipe = Recipe(model=model, strategy=strategy, normalization=normalization, hidden=12)
    network, x, targets = build(recipe, (5,), 3).eval(), 3 * torch.randn(7, 3, 5), torch.eye(3)
    objective = make_objective(network, recipe)
    _, gradients = record_gradients(objective, x, targets)
    for i in range(3):
        alone = torch.autograd.grad(objective(x[:, i : i + 1], targets[i : i + 1]).sum(), list(network.parameters()))
        ours = [gradients[name].of_record(i) for name, _ in network.named_parameters()]
        torch.testing.assert_close(ours, list(alone), atol=1e-5, rtol=1e-4)


def test_defaults_for_sequences(plan):
    shown = ("model", "loss", "time_steps", "framing", "tau", "channels")
    found = plan(dataset=["series", "trains"], strategy=["snn", "ann", "conversion"], augmentation=["none", "basic"])
    assert [[entry.values[name] for name in shown] for entry in found.entries] == [
        ["rnn", "cross_entropy", 8, None, 2.0, None],
        ["rnn", "cross_entropy", 8, None, None, None],
        ["rnn", "cross_entropy", 25, "time", 2.0, None],
        ["rnn", "cross_entropy", 25, "time", None, None],
    ]
    assert plan(model=["cnn", "mlp"]).skipped[0].reason == "cnn does not take sequences; use rnn"


@pytest.mark.parametrize("strategy", ["snn", "ann"])
def test_an_rnn_learns_an_order_that_no_single_step_shows(plan, strategy):
    bench = bench_for(plan(strategy=strategy, width=0.25, epochs=12, batch_size=16, learning_rate=0.01))
    np.testing.assert_array_equal(bench.inputs.batch(SOME), np.load("series.npz")["x"][SOME].swapaxes(0, 1))
    network = Loop().fit(bench.inputs, np.arange(80), "0a").network.eval()
    answers = outputs(network, bench.inputs, np.arange(80, 160))
    assert (answers["outputs"].argmax(1) == bench.membership.labels[80:]).mean() > 0.9
    assert ("membrane" in answers) == (strategy == "snn")


def test_the_trace_stretches_and_delays_a_sequence(plan):
    bench = bench_for(plan(dataset="trains", strategy="ann", time_steps=21))
    network, x, labels = bench.network().eval(), bench.inputs.batch(SOME), bench.membership.labels[SOME]
    slower = [1, 2, 3, 4, 5, 6, 6, 7, 8, 9, 10, 11, 12, 13, 14, 14, 15, 16, 17, 18, 19]
    quicker = [0, 0, 1, 2, 3, 4, 6, 7, 8, 9, 10, 11, 12, 13, 14, 16, 17, 18, 19, 20, 20]
    groups = [[slower, quicker], [[*range(1, 21), 20], [0, *range(20)]]]
    with torch.no_grad():
        expected = [sum(network(x[steps]).mean(0)[SOME, labels] for steps in group) / 2 for group in groups]
    np.testing.assert_allclose(trace(network, bench.inputs, SOME)["outputs"][:, [12, 16]].T, expected, atol=1e-5)


def test_eventdrop_only_removes_spikes_from_a_train(plan):
    inputs, everyone = bench_for(plan(dataset="trains", augmentation="eventdrop")).inputs, np.arange(40)
    dropped = inputs.augmented(everyone, np.random.default_rng(0).random((40, DRAWS), np.float32))
    assert (dropped <= inputs.raw(everyone)).all()
    assert 0.5 < dropped.sum() / (40 * 60) < 0.9


def test_white_box_features_of_an_rnn_equal_the_plain_version(plan):
    bench = bench_for(plan(width=0.125, epochs=2, time_steps=4))
    network = Loop().fit(bench.inputs, np.arange(80), "0a").network.eval()
    ours = {name: values[0] for name, values in whitebox(network, bench.inputs, SOME[:2], "described").items()}
    with network.plain():
        assert ours == pytest.approx(one_at_a_time.features(bench.inputs, network, [], 0)[0], rel=2e-3, abs=2e-5)


@pytest.mark.slow
def test_a_private_pool_with_canaries_runs_on_spike_trains(plan):
    settings = {"dataset": "trains", "augmentation": "eventdrop", "width": 0.125, "time_steps": 4, "epochs": 1}
    audit = {"protocol": "pool", "pool_size": 6, "canaries": 20, "attacks": ["lira", "input_dropout"]}
    (result,) = collect(Progress(run_stages(plan(**settings, **audit, dp_epsilon=3, dp_noise="seeded")))).results
    assert result.findings.summary.epsilon_claimed == pytest.approx(3, abs=0.02)
    assert set(result.findings.rows("lira")) == set(result.findings.rows("input_dropout")) == {"all", "canaries"}


def test_the_default_rnn_recognises_spoken_digits(here, real_data):
    datasets = {"speech": {"path": str(real_data / "people/spoken_digits.h5")}}
    bench = bench_for(plan_of({"datasets": datasets, "studies": {"s": {"dataset": "speech"}}}))
    network = Loop().fit(bench.inputs, np.flatnonzero(bench.membership.member[0]), "0a").network.eval()
    test = np.flatnonzero(bench.membership.held_out[0])
    assert (outputs(network, bench.inputs, test)["outputs"].argmax(1) == bench.membership.labels[test]).mean() > 0.88
