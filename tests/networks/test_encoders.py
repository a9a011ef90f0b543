from pathlib import Path

import numpy as np
import pytest
import torch
from spikingjelly.activation_based import encoding

from spikeleak.errors import InputError
from spikeleak.jobs.context import JobContext
from spikeleak.networks.models.building import network_for
from spikeleak.networks.models.encoders import latency, poisson
from spikeleak.networks.queries import blackbox
from spikeleak.networks.randomness import seeded
from spikeleak.networks.training.loop import Loop
from tests.helpers import CPU, ROOT, bench_of, plan_of, prepared


def test_poisson_spikes_are_spikingjellys():
    x = torch.rand(5, 1, 4, 4).expand(6, -1, -1, -1, -1)
    with seeded(3):
        ours = poisson(x)
    with seeded(3):
        assert torch.equal(ours, encoding.PoissonEncoder()(x.contiguous()))
    rates = poisson(torch.tensor([[-1, 0, 0.25, 1, 2]]).expand(4000, -1, -1)).mean(0)
    assert rates[0].tolist() == pytest.approx([0, 0, 0.25, 1, 1], abs=0.02)


def test_latency_spikes_are_spikingjellys():
    x, theirs = torch.rand(5, 1, 4, 4), encoding.LatencyEncoder(7)
    assert torch.equal(latency(x.expand(7, *x.shape)), torch.stack([theirs(x) for _ in range(7)]))
    spikes = latency(torch.tensor([[1.2, 1, 0.7, 0.5, 0, -0.1]]).expand(5, -1, -1))[:, 0]
    assert spikes.argmax(0).tolist() == [0, 0, 1, 2, 4, 4]
    assert spikes.sum(0).tolist() == [1] * 6


@pytest.mark.parametrize("name", ["poisson", "latency"])
def test_the_fast_path_gives_the_plain_networks_gradients(name):
    inputs, found = bench_of(encoding=name, readout="membrane", dropout=0).inputs, []
    for fast in (True, False):
        with seeded(0):
            network = network_for(inputs, fast)
            network(inputs.batch(np.arange(8)))[..., 0].sum().backward()
        found.append(network.body[0].weight.grad)
    assert found[0].any()
    torch.testing.assert_close(*found, rtol=1e-3, atol=1e-4)


@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"strategy": "ann", "readout": "membrane"},
        {"strategy": "conversion"},
        {"model": "my_networks:small"},
    ],
)
def test_the_first_layer_is_fed_spikes(settings):
    Path("my_networks.py").write_text((ROOT / "docs/examples/my_networks.py").read_text())
    bench, seen = bench_of(encoding="poisson", kernels="plain", **settings), []
    network = bench.network()
    first = next(module for module in network.modules() if isinstance(module, torch.nn.Conv2d))
    first.register_forward_pre_hook(lambda _, given: seen.append(given[0].reshape(-1, 4, 64)))
    network.observe(bench.inputs.batch(np.arange(4)))
    steps = torch.cat(seen)
    assert (len(steps), steps.unique().tolist()) == (3, [0, 1])
    assert not torch.equal(steps[0], steps[1])


@pytest.mark.parametrize("noise", ["seeded", "secret"])
def test_a_query_repeats_for_one_model_unless_the_noise_is_secret(noise):
    bench = bench_of(encoding="poisson", model="mlp", kernels="plain", dp_epsilon=8, dp_noise=noise)
    network = bench.network().eval()

    def ask(slot):
        with bench.asking("outputs", slot):
            return blackbox.outputs(network, bench.inputs, np.arange(8))["outputs"]

    assert np.array_equal(ask("0a"), ask("0a")) == (noise == "seeded")
    assert not np.array_equal(ask("0a"), ask("0b"))


def test_training_on_poisson_spikes_repeats():
    inputs = bench_of(encoding="poisson", model="mlp", kernels="plain", epochs=1).inputs
    first, second = (Loop().fit(inputs, np.arange(40), "0a").network.state_dict() for _ in range(2))
    torch.testing.assert_close(first, second, rtol=0, atol=0)


@pytest.mark.parametrize(
    ("x", "scale", "refused"),
    [
        (np.linspace(0, 1, 120).reshape(40, 3), "auto", None),
        (np.linspace(-1, 1, 120).reshape(40, 3), "auto", "from -1 to 1"),
        (np.arange(640).reshape(40, 4, 4) % 256, "auto", None),
        (np.arange(640).reshape(40, 4, 4) % 256, "none", "from 0 to 255"),
    ],
)
def test_values_beyond_0_to_1_are_refused(x, scale, refused):
    np.savez("own.npz", x=x, y=np.arange(40) % 2)
    study = {"dataset": "own", "model": "mlp", "encoding": "latency"}
    plan = prepared(plan_of({"datasets": {"own": {"path": "own.npz", "scale": scale}}, "studies": {"s": study}}))
    if refused:
        with pytest.raises(InputError, match=f"encoding: latency takes .* {refused}"):
            JobContext(plan.entries[0].cell, plan.layout, CPU)
    else:
        assert JobContext(plan.entries[0].cell, plan.layout, CPU).inputs.batch(np.arange(40)).max() == 1
