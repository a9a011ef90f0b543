"""Training on the emulated card."""

import numpy as np
import pytest
import torch

from spikeleak.data.augmentation import DRAWS
from spikeleak.networks.catalogue import NEURONS, SURROGATES
from spikeleak.networks.gpu.compiler import start_triton
from spikeleak.networks.gpu.graphs import WARM_UP, GraphedStep
from spikeleak.networks.gpu.precision import arithmetic
from spikeleak.networks.models.libraries import neurons_of
from spikeleak.networks.queries.trace import trace
from spikeleak.networks.training.dp_sgd import clipped_sum
from spikeleak.networks.training.loop import Loop
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.training.optimizer import make_optimizer
from spikeleak.networks.training.step import eager_step, make_step
from tests.emulator import emulated
from tests.emulator.card import CUDA
from tests.helpers import CPU, bench_of
from tests.networks.own_code import hook

TINY = {"width": 0.03, "time_steps": 2, "batch_size": 4, "records": 60}


def batch(bench, first=0, size=4):
    return bench.inputs.training_batch(np.arange(size) + first, np.full((size, DRAWS), 0.3, np.float32))


def step_of(bench, make=make_step):
    torch.manual_seed(0)
    network, recipe = bench.network(), bench.cell.recipe
    optimizer = make_optimizer(network, recipe, bench.device)
    return make(network, optimizer, recipe, bench.inputs.sequence), network, optimizer


def weights(network):
    return {name: each.cpu() for name, each in network.state_dict().items()}


@pytest.mark.parametrize("precision", ["float32", "tf32", "bfloat16"])
def test_every_neuron_and_surrogate_fuses_beside_products_in_every_precision(card, precision):
    bench = bench_of(CUDA, **TINY, precision=precision)
    x, targets = batch(bench, size=2)
    assert start_triton(CUDA)
    card.interprets = False
    for neuron in NEURONS:
        for surrogate in SURROGATES:
            recipe = bench.inputs.recipe = bench.cell.recipe.model_copy(
                update={"neuron": neuron, "surrogate": surrogate}
            )
            network = bench.network()
            step = eager_step(network, make_optimizer(network, recipe, CUDA), recipe, bench.inputs.sequence)
            card.launches.clear()
            card.products.clear()
            step(x, targets)
            assert [card.launches.count(f"triton.{way}") for way in ("forward", "backward")] == [4, 4]
            assert set(card.products) == {precision}
    assert not torch.backends.cudnn.allow_tf32 and not torch.backends.cuda.matmul.allow_tf32


def test_unfused_neurons_keep_a_float32_potential_under_bfloat16(card):
    bench, seen = bench_of(CUDA, **TINY, precision="bfloat16", kernels="plain"), []
    step, network, _ = step_of(bench)
    for each in neurons_of(network):
        each.layer.register_forward_hook(lambda layer, *_: seen.append(layer.v.dtype))
    step(*batch(bench))
    assert seen == [torch.float32] * 4
    assert card.stock_kernels == ["triton"] * 4
    assert set(card.products) == {"bfloat16"}


def test_a_card_without_bfloat16_trains_in_float32_and_says_so(caplog):
    with emulated(capability=7) as card:
        bench = bench_of(CUDA, **TINY, strategy="ann", precision="bfloat16")
        step_of(bench)[0](*batch(bench))
    assert set(card.products) == {"float32"}
    assert "has no bfloat16" in caplog.text


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "rnn", "neuron": "plif", "dropout": 0.3, "encoding": "poisson", "precision": "bfloat16"},
        {"strategy": "ann", "optimizer": "sgd", "dataset": "digits_events", "augmentation": "nda"},
        {"strategy": "ann", "augmentation": "basic", "precision": "tf32"},
    ],
    ids=str,
)
def test_graphs_train_as_eager_steps_do_and_never_wait(card, settings):
    """Three epochs of two full batches and a short one, under a falling rate."""
    bench, trained = bench_of(CUDA, **TINY | settings), []
    for make in (eager_step, make_step):
        (step, network, optimizer), losses = step_of(bench, make), []
        for number, size in enumerate([4, 4, 3] * 3):
            optimizer.set_rate(0.01 / (1 + number // 3))
            card.refuses_waits = True
            loss = step(*batch(bench, number, size))
            card.refuses_waits = False
            losses.append(loss.item())
        trained.append((losses, weights(network)))
    assert card.launches.count("graph") == 5
    assert len({graph.pool() for graph in card.graphs}) == 1 and len(card.graphs) == 2
    torch.testing.assert_close(trained[1], trained[0])


def test_no_step_runs_eagerly_beside_a_graph(card):
    beside = []

    def work(x, _):
        if not card.capturing:
            beside.append(len(card.graphs))
        return x.sum()

    step, sizes = GraphedStep(work, 4), ([4] * 5 + [3]) * 3
    assert [step(*torch.ones(2, size, device=CUDA)).item() for size in sizes] == sizes
    assert beside == [0] * (WARM_UP + 1)  # the first short batch is the last eager step


@pytest.mark.parametrize(("values", "graphs"), [(1_000, 1), (100_000, 0)])
def test_a_step_that_fills_much_memory_gets_no_graph(values, graphs):
    with emulated(memory=10**6) as card:
        step, x = GraphedStep(lambda x, _: x.repeat(values).sum(), 2), torch.ones(2, device=CUDA)
        assert [step(x, x).item() for _ in range(6)] == [2 * values] * 6
        assert len(card.graphs) == graphs


def test_a_failed_capture_falls_back(card, caplog):
    step, x = GraphedStep(lambda x, _: x.new_tensor(x.sum().item()), 2), torch.ones(2, device=CUDA)
    assert [step(x, x).item() for _ in range(6)] == [2] * 6
    assert "runs eagerly" in caplog.text
    assert card.generator.graphsafe_set_state.called


@pytest.mark.parametrize(
    "settings",
    [
        {"model": "mlp", "encoding": "latency"},
        {"strategy": "ann", "readout": "spikes"},
        {"dataset": "digits_events", "augmentation": "eventdrop", "neuron": "eif"},
        {"model": "resnet18", "strategy": "ann"},
    ],
    ids=str,
)
def test_a_step_moves_the_weights_as_on_a_cpu(settings):
    def after_a_step(device, kernels):
        bench = bench_of(device, **TINY | settings, kernels=kernels, dropout=0, optimizer="sgd", learning_rate=0.5)
        step, network, _ = step_of(bench)
        return step(*batch(bench)).item(), weights(network)

    with emulated():
        found = after_a_step(CUDA, "fast")
    torch.testing.assert_close(found, after_a_step(CPU, "plain"), rtol=1e-3, atol=1e-3)


def test_clipped_gradients_are_the_cpus_and_neurons_fuse_under_dp():
    def clipped(device):
        bench = bench_of(
            device, **TINY, dp_epsilon=50, dp_noise="seeded", dropout=0, surrogate="piecewise_leaky_relu", neuron="if"
        )
        (x, targets), network = batch(bench), step_of(bench)[1]
        with arithmetic(device):  # as the private step does
            _, sums = clipped_sum(make_objective(network, bench.cell.recipe), bench.inputs.sequence(x), targets, 0.01)
        return {name: each.cpu() for name, each in sums.items()}

    with emulated() as card:
        found = clipped(CUDA)
    assert card.launches.count("triton.backward") == 4
    assert all(each.any() for each in found.values())
    torch.testing.assert_close(found, clipped(CPU), rtol=1e-3, atol=1e-7)


@pytest.mark.parametrize("noise", ["seeded", "secret"])
def test_dp_trains_in_float32_whatever_the_precision(card, monkeypatch, noise):
    monkeypatch.setattr(
        "spikeleak.networks.training.accounting._noise", lambda *_: (1.0, 50.0)
    )  # spares the accountant
    bench = bench_of(CUDA, **TINY, strategy="ann", dp_epsilon=50, dp_noise=noise, precision="tf32", epochs=1)
    torch.backends.cudnn.allow_tf32 = True  # torch's default
    model = Loop().fit(bench.inputs, np.arange(8), "0a")
    assert not model.diverged and set(card.products) == {"float32"}
    assert card.generator.set_offset.called == (noise == "secret")


def test_a_resumed_training_gives_the_weights_of_an_uninterrupted_one(card, here):
    def trained(epochs, checkpoint):
        inputs = bench_of(CUDA, **TINY, strategy="ann", epochs=epochs, lr_decay=0.5).inputs
        return weights(Loop(checkpoint).fit(inputs, np.arange(18), "0a").network)

    trained(1, here / "checkpoint")
    torch.testing.assert_close(trained(2, here / "checkpoint"), trained(2, None))


@pytest.mark.parametrize("model", ["time_first", "snntorch_net"])
def test_your_own_network_trains_in_bfloat16_and_answers_as_on_a_cpu(model):
    settings = {"records": 60, "time_steps": 2, "epochs": 1, "precision": "bfloat16", "model": hook(model), "width": 1}
    with emulated() as card:
        bench, states = bench_of(CUDA, **settings), set()
        step, network, _ = step_of(bench)
        for each in neurons_of(network):
            each.layer.register_forward_hook(lambda _, __, out, each=each: states.add(each.potential(out).dtype))
        step(*batch(bench))
        assert states == {torch.float32} and "bfloat16" in card.products
        found, trained = trace(network.eval(), bench.inputs, np.arange(3)), weights(network)
    bench = bench_of(CPU, **settings)
    network = bench.network().eval()
    network.load_state_dict(trained)
    torch.testing.assert_close(found, trace(network, bench.inputs, np.arange(3)))
