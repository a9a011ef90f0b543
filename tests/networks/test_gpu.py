"""On a real GPU. These skip without one, and tests/gpu runs the same branches on an emulated one."""

import numpy as np
import pandas as pd
import pytest
import torch

import spikeleak
from spikeleak.data.augmentation import DRAWS
from spikeleak.jobs.train import train_pair
from spikeleak.networks.gpu import check
from spikeleak.networks.gpu.graphs import GraphedStep
from spikeleak.networks.queries.trace import trace
from spikeleak.networks.training.devices import claim_device
from spikeleak.networks.training.optimizer import make_optimizer
from spikeleak.networks.training.step import eager_step, make_step
from tests.helpers import bench_of

pytestmark = pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a GPU")


@pytest.fixture
def gpu():
    with claim_device() as device:
        assert device.type == "cuda"
        yield device


def batch(bench, number, size=16):
    return bench.inputs.training_batch(np.arange(size) + number, np.full((size, DRAWS), 0.3, np.float32))


def test_the_check_finds_agreement():
    assert check.main(check.Scope(timed=[])) == 0


@pytest.mark.parametrize("optimizer", ["adam", "sgd"])
def test_replayed_graphs_train_like_eager_steps_and_never_wait(gpu, optimizer):
    bench, losses = bench_of(gpu, strategy="ann", dropout=0, optimizer=optimizer, augmentation="basic"), []
    for make in (eager_step, make_step):
        torch.manual_seed(0)
        network, recipe = bench.network(), bench.cell.recipe
        step = make(network, make_optimizer(network, recipe, gpu), recipe, bench.inputs.sequence)
        losses.append([step(*batch(bench, number, size)).item() for number, size in enumerate([16, 16, 9] * 3)])
    assert set(step.graphs) == {16, 9}
    assert losses[1] == pytest.approx(losses[0], rel=1e-2)
    torch.cuda.set_sync_debug_mode("error")
    try:
        step(*batch(bench, 0))
    finally:
        torch.cuda.set_sync_debug_mode("default")


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"precision": "tf32", "surrogate": "piecewise_leaky_relu"},
        {"precision": "bfloat16", "neuron": "plif"},
        {"precision": "bfloat16", "kernels": "plain"},
        {"dataset": "digits_events", "augmentation": "nda"},
        {"model": "rnn"},
        {"dp_epsilon": 50, "dp_noise": "seeded"},
    ],
    ids=str,
)
def test_an_snn_learns_and_answers_as_on_a_cpu(gpu, settings):
    bench = bench_of(gpu, records=800, epochs=8, **settings)
    train_pair(bench, 0)
    weights, cpu = bench.layout.weights(bench.cell.model("0a")), bench_of(records=800, **settings)
    loss = pd.read_csv(weights.with_name("history.csv"))["train_loss"]
    assert loss.iloc[-1] < loss.iloc[0]
    ours = trace(bench.network(weights), bench.inputs, np.arange(200))["outputs"]
    theirs = trace(spikeleak.load_model(weights.parent), cpu.inputs, np.arange(200))["outputs"]
    assert np.isclose(ours, theirs, atol=1e-4).mean() > 0.95


def test_a_failed_capture_falls_back(gpu, caplog):
    step, x = GraphedStep(lambda x, _: x.new_tensor(x.sum().item()), 2), torch.ones(2, device=gpu)
    assert [step(x, x).item() for _ in range(6)] == [2] * 6
    assert "runs eagerly" in caplog.text
    assert torch.rand(2, device=gpu).isfinite().all()  # dropout still needs the generator
