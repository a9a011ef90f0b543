"""Queries on the emulated card: the CPU's answers, from few launches."""

import numpy as np
import pytest
import torch

from spikeleak.jobs.context import JobContext
from spikeleak.networks.gpu.memory import share_among
from spikeleak.networks.queries import alignment, blackbox, gradient_norm, trace, whitebox
from tests.emulator import emulated
from tests.emulator.card import CUDA
from tests.helpers import CPU, bench_of, plan_of, prepared

TINY = {"width": 0.03, "time_steps": 3, "records": 60, "neuron": "if", "normalization": "group"}
SOME = np.array([7, 2, 30, 11, 5])
QUERIES = {
    "outputs": (blackbox.outputs, {}),
    "trace": (trace.trace, {}),
    "views": (blackbox.views, {"views": 10}),
    "input_dropout": (blackbox.input_dropout, {"draws": 3, "probability": 0.2}),
}


def network_of(bench):
    """Fresh weights leave the last layers silent, where a comparison shows nothing."""
    torch.manual_seed(0)
    network = bench.network().eval()
    for parameter in network.parameters():
        parameter.data *= 3
    return network


def answers(bench, names):
    network = network_of(bench)
    with bench.asking("test"):
        return {name: QUERIES[name][0](network, bench.inputs, SOME, **QUERIES[name][1]) for name in names}


@pytest.mark.parametrize(
    ("settings", "memory"),
    [
        ({"augmentation": "basic", "precision": "bfloat16"}, 2**30),
        ({"dataset": "digits_events", "augmentation": "nda", "strategy": "ann"}, 8 * 10**5),  # two records a pass
    ],
    ids=str,
)
def test_answers_are_the_cpus_in_float32(settings, memory):
    with emulated(memory=memory) as card:
        torch.backends.cudnn.allow_tf32 = torch.backends.cuda.matmul.allow_tf32 = True  # as a user's module might
        torch.backends.fp32_precision = "tf32"
        found = answers(bench_of(CUDA, **TINY | settings), QUERIES)
    assert set(card.products) == {"float32"}
    assert all(array.std(0).any() for each in found.values() for array in each.values())
    expected = answers(bench_of(CPU, **TINY | settings, kernels="plain"), QUERIES)
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-4)


def test_a_sequence_is_traced_as_on_a_cpu():
    np.savez("beats.npz", x=np.random.default_rng(0).normal(size=(60, 6, 2)), y=np.arange(60) % 3)
    data = {"datasets": {"beats": {"path": "beats.npz", "layout": "NTC"}}}

    def traced(device, kernels):
        plan = prepared(plan_of(data | {"studies": {"s": {"dataset": "beats", "width": 0.1, "kernels": kernels}}}))
        return answers(JobContext(plan.entries[0].cell, plan.layout, device), ["trace"])

    with emulated():
        found = traced(CUDA, "fast")
    torch.testing.assert_close(found, traced(CPU, "plain"), rtol=1e-4, atol=1e-4)


@pytest.mark.parametrize(
    ("name", "memory", "passes"),
    [
        ("outputs", 2**30, 1),
        ("trace", 2**30, 1),
        ("input_dropout", 2**30, 1),
        ("outputs", 2 * 10**6, 3),
        ("trace", 2 * 10**6, 8 + 8 + 4),
        ("views", 4 * 10**6, 10),
    ],
)
def test_a_query_of_the_cnn_launches_at_most_twice_what_its_forward_passes_do(name, memory, passes):
    with emulated(memory=memory) as card:
        bench = bench_of(CUDA, **TINY | {"normalization": "batch", "augmentation": "basic"})
        network, marks, (query, options) = network_of(bench), [], QUERIES[name]

        def counted(run):
            def call(*arguments):
                before, returned = len(card.launches), run(*arguments)
                marks.append(len(card.launches) - before)
                return returned

            return call

        network._current, network._vote = counted(network._current), counted(network._vote)
        card.launches.clear()
        card.interprets = False
        query(network, bench.inputs, SOME, **options)
    assert len(marks) == 2 * passes
    assert sum(marks) <= 17 * passes
    assert len(card.launches) <= 2 * sum(marks)
    assert card.launches.count("triton.forward") == (5 if name == "outputs" else 4) * passes  # 5 with the potentials


@pytest.mark.parametrize(("gigabytes", "jobs", "records"), [(80, 1, 16), (16, 1, 4), (16, 4, 1), (1, 1, 1)])
def test_chunks_are_sized_for_the_card(gigabytes, jobs, records):
    """At CIFAR10-DVS's shape, where one record's first layer takes 128 MiB."""
    with emulated(memory=gigabytes * 2**30):
        share_among(jobs)
        inputs = bench_of(CUDA, width=1, time_steps=16).inputs
        inputs.shape = (2, 128, 128)
        assert len(inputs.chunks(np.arange(100))[0]) == records


def test_a_random_encoder_gives_the_same_answers_to_the_same_seed_and_fresh_draws_to_each_copy(card):
    bench = bench_of(CUDA, **TINY, encoding="poisson")
    torch.testing.assert_close(answers(bench, ["trace"]), answers(bench, ["trace"]), rtol=0, atol=0)
    copies = blackbox.input_dropout(network_of(bench), bench.inputs, SOME, 2, 0.0)["outputs"]
    assert (copies[:, 0] != copies[:, 1]).any()


@pytest.mark.parametrize("settings", [{"strategy": "ann"}, {"model": "mico_mlp"}], ids=str)
def test_white_box_features_are_the_cpus(monkeypatch, settings):
    for name, value in {"INPUT_STEPS": 2, "NEIGHBOURS": 3, "WALK_STEPS": 3, "WALK_NOISE": 1.0}.items():
        monkeypatch.setattr(whitebox, name, value)

    def features(device, kernels):
        bench = bench_of(device, **TINY | settings, kernels=kernels)
        networks, inputs = [network_of(bench), bench.network().eval()], bench.inputs
        found = whitebox.whitebox(networks[0], inputs, SOME, "described") | {
            "gram": alignment.gram(inputs, networks, SOME, "described")
        }
        return found | alignment.against(inputs, networks[0], networks[1:], SOME, "described")

    with emulated():
        found = features(CUDA, "fast")
    torch.testing.assert_close(found, features(CPU, "plain"), rtol=1e-3, atol=1e-3)


LSTM = """
from torch import nn

class Net(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.rows, self.head = nn.LSTM(8, 6, 2, batch_first=True, dropout=0.5), nn.Linear(6, classes)

    def forward(self, x):
        return self.head(self.rows(x[:, 0])[0][:, -1])
"""


def test_an_lstm_gives_gradients_in_evaluation_mode(here):
    (here / "recurrent_net.py").write_text(LSTM)
    settings = {"model": "recurrent_net:Net", "strategy": "ann", "width": 1, "records": 60}
    bench = bench_of(CPU, **settings)
    plain = bench.network().eval()
    torch.save(plain.stored.state_dict(), "w.pt")
    expected = gradient_norm.ask(plain, bench.inputs, SOME[:2])
    with emulated():
        bench = bench_of(CUDA, **settings)
        network = bench.network(here / "w.pt")
        found = gradient_norm.ask(network, bench.inputs, SOME[:2])
    torch.testing.assert_close(found, expected, rtol=1e-4, atol=1e-6)
    assert (network.stored.rows.training, network.stored.rows.dropout) == (False, 0.5)
