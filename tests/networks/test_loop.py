import math
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch

import spikeleak
from spikeleak.jobs.context import JobContext
from spikeleak.jobs.extract import track_epoch
from spikeleak.jobs.train import convert_pair, train_pair
from spikeleak.networks.gpu import precision
from spikeleak.networks.models.network import Stack
from spikeleak.networks.queries.blackbox import input_dropout, outputs
from spikeleak.networks.queries.trace import trace
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training import checkpoint
from spikeleak.networks.training.devices import slot
from spikeleak.networks.training.objective import make_objective
from spikeleak.storage import read_metadata
from tests.helpers import CPU, bench_of


def trained(bench):
    """Both models' weights, from a clean start or from whatever checkpoints are there."""
    train_pair(bench, 0)
    states = [spikeleak.load_model(bench.layout.weights(bench.cell.model(m)).parent).state_dict() for m in ("0a", "0b")]
    shutil.rmtree("results/models")
    shutil.rmtree("results/private", ignore_errors=True)
    return states


def interrupt(bench, monkeypatch, saves):
    save, left = checkpoint.save, iter(range(saves))

    def save_or_stop(*given):
        if next(left, None) is None:
            raise KeyboardInterrupt
        save(*given)

    with monkeypatch.context() as patch, pytest.raises(KeyboardInterrupt):
        patch.setattr(checkpoint, "save", save_or_stop)
        train_pair(bench, 0)


def test_losses_by_hand():
    steps, target = torch.tensor([[[1.0, 0.0]], [[0.0, 0.0]]]), torch.tensor([[1.0, 0.0]])
    network = Stack([], None)
    assert make_objective(network, Recipe()).of_outputs(steps, target).item() == 0.125  # rates 0.5 and 0
    per_frame = (math.log(1 + math.exp(-1)) + math.log(2)) / 2
    ann = make_objective(network, Recipe(strategy="ann", loss="cross_entropy"))
    assert ann.of_outputs(steps, target).item() == pytest.approx(per_frame)


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {"dataset": "digits_events", "augmentation": "nda", "lr_decay": 0.5},
        {"strategy": "ann", "optimizer": "sgd", "augmentation": "basic"},
        {"kernels": "plain", "neuron": "plif"},
        {"dp_epsilon": 8, "dp_noise": "seeded", "batch_size": 8},
    ],
)
def test_one_seed_gives_one_result_even_across_an_interruption(here, monkeypatch, caplog, settings):
    bench = bench_of(epochs=3, **settings)
    whole = trained(bench)
    interrupt(bench, monkeypatch, 4)
    with caplog.at_level("INFO", "spikeleak"):
        torch.testing.assert_close(trained(bench), whole, rtol=0, atol=0)
    assert "resuming after epoch 3" in caplog.text
    assert "resuming after epoch 1" in caplog.text


def test_truncated_and_stale_checkpoints_are_not_used(here, monkeypatch, caplog):
    bench = bench_of()
    whole, path = trained(bench), bench.layout.checkpoint(bench.cell.model("0a"))
    interrupt(bench, monkeypatch, 1)
    path.write_bytes(path.read_bytes()[:-100])
    torch.testing.assert_close(trained(bench), whole, rtol=0, atol=0)
    assert f"{path} is truncated" in caplog.text
    interrupt(bench, monkeypatch, 1)
    bench.store.fingerprint = "other data"
    with caplog.at_level("INFO", "spikeleak"):
        trained(bench)
    assert "resuming" not in caplog.text


@pytest.mark.parametrize("strategy", ["snn", "ann"])
def test_divergence_is_recorded(here, strategy):
    bench = bench_of(strategy=strategy, optimizer="sgd", learning_rate=1e30, weight_decay=1, epochs=5)
    train_pair(bench, 0)
    assert read_metadata(bench.layout.model_facts(bench.cell.model("0a")))["diverged"]
    assert math.isnan(pd.read_csv(bench.layout.history(bench.cell.model("0a")))["train_loss"].iloc[-1])


@pytest.mark.slow
@pytest.mark.parametrize("strategy", ["snn", "ann", "conversion"])
@pytest.mark.parametrize("dataset", ["digits", "digits_events"])
def test_features_depend_on_the_record_alone_and_the_plain_network_agrees(here, dataset, strategy):
    bench = bench_of(dataset=dataset, strategy=strategy, epochs=10, batch_size=4, time_steps=8)
    train_pair(JobContext(bench.cell.ann, bench.layout, CPU) if strategy == "conversion" else bench, 0)
    if strategy == "conversion":
        convert_pair(bench, 0)
    weights = bench.layout.weights(bench.cell.model("0a"))
    network, everyone, few = bench.network(weights), np.arange(120), np.array([77, 3, 41])
    for query in (outputs, trace, lambda *given: input_dropout(*given, 2, 0.1)):
        together, apart = query(network, bench.inputs, everyone), query(network, bench.inputs, few)
        for name in together:
            np.testing.assert_allclose(apart[name], together[name][few], atol=1e-5)
    ours, plain = (
        outputs(each, bench.inputs, everyone)["outputs"] for each in (network, spikeleak.load_model(weights.parent))
    )
    assert ours.std() > 0
    assert np.isclose(ours, plain, atol=1e-4).mean() > 0.99  # rounding may move a rare spike


def test_jobs_spread_over_gpus_and_then_wait(here):
    def claim():
        return slot(["first", "second"], 1, Path())

    def third():
        with claim() as position:
            return position

    with ThreadPoolExecutor(1) as pool, claim() as first:
        with claim() as second:
            waiting = pool.submit(third)
            with pytest.raises(TimeoutError):
                waiting.result(0.3)
        assert (first, second, waiting.result(5)) == (0, 1, 1)


@pytest.mark.parametrize(
    ("strategy", "value", "native", "rounded"),
    [
        ("ann", "cpu_bfloat16", True, True),
        ("ann", "cpu_bfloat16", False, False),
        ("ann", "bfloat16", True, False),
        ("snn", "cpu_bfloat16", True, False),
    ],
)
def test_on_a_cpu_only_an_ann_that_asks_for_it_trains_in_bfloat16(here, monkeypatch, strategy, value, native, rounded):
    monkeypatch.setattr(precision, "_cpu_has_bfloat16", lambda: native)
    settings = {"strategy": strategy, "epochs": 1, "optimizer": "sgd"}
    exact, found = (trained(bench_of(**settings, precision=each))[0] for each in ("float32", value))
    assert all(torch.equal(exact[name], found[name]) for name in exact) != rounded
    torch.testing.assert_close(found, exact, atol=0.02, rtol=0.02)


def test_tracked_losses_apply_logit_scale_once(here):
    bench = bench_of(strategy="ann", logit_scale=10)
    network, held_out = bench.network().eval(), np.flatnonzero(bench.membership.held_out[0])
    logits = network(bench.inputs.batch(held_out)).mean(0)
    expected = torch.nn.functional.cross_entropy(10 * logits, bench.inputs.targets(held_out)).item()
    assert track_epoch(bench, 0, network, 1)["test_loss"] == pytest.approx(expected, rel=1e-4)
