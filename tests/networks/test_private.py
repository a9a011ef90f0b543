import json
import random

import numpy as np
import pytest
import torch
from opacus.accountants import create_accountant
from scipy.optimize import brentq
from scipy.stats import norm

from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import collect
from spikeleak.networks.randomness import fill_all, preserved
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.schedule import SCHEDULE, scheduled
from spikeleak.networks.training import checkpoint
from spikeleak.networks.training.accounting import certify
from spikeleak.networks.training.dp_sgd import PrivateStep, Units, clipped_sum
from spikeleak.networks.training.loop import Loop
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.user_code.smoke_test import try_own_code
from tests.helpers import SMALL, bench_of, run_stages, study
from tests.networks.own_code import CALLS, hook

OWN = {"strategy": "ann", "width": 1, "dp_epsilon": 3, "batch_size": 64, "epochs": 5}


@pytest.mark.slow
@pytest.mark.parametrize(
    "settings",
    [
        {},
        {"dataset": "digits_events", "neuron": "eif"},
        {"dataset": "digits_events", "strategy": "ann"},
        {"neuron": "plif"},
        {"loss": hook("batch_loss")},
        {"model": "resnet18", "width": 0.125},
        {"model": "mlp", "batch_size": "auto"},
    ],
)
@pytest.mark.parametrize("copies", [1, 2])
def test_clipped_gradients_equal_a_loop_over_records(here, settings, copies):
    settings, copies = {"batch_size": 16} | settings, 1 if "loss" in settings else copies  # that loss mixes them
    bench = bench_of(dp_epsilon=4, dropout=0, **settings)
    torch.manual_seed(0)
    network, some = bench.network(), np.arange(6)
    for parameter in network.parameters():
        parameter.data *= 3  # so that deep layers fire
    x, targets, each = bench.inputs.batch(some), bench.inputs.targets(some), []
    plain = bench_of(dp_epsilon=4, dropout=0, kernels="plain", **settings).network()
    plain.load_state_dict(network.state_dict())
    for i in some:
        loss = make_objective(plain, bench.inputs.recipe)(x[:, i : i + 1], targets[i : i + 1]).sum()
        each.append(torch.cat([gradient.flatten() for gradient in torch.autograd.grad(loss, list(plain.parameters()))]))
    each = list(torch.stack(each).unflatten(0, (-1, copies)).mean(1))  # neighbours stand for one record's copies
    clip = float(torch.stack(each).norm(dim=1).median())
    expected = sum(gradient * min(1, clip / gradient.norm()) for gradient in each)
    _, sums = clipped_sum(make_objective(network, bench.inputs.recipe), x, targets, clip, copies)
    ours = torch.cat([sums[name].flatten() for name, _ in network.named_parameters()])
    assert (ours - expected).norm() < 1e-3 * expected.norm()


@pytest.mark.parametrize("kept", ["seeded", "secret"])
def test_noise_sampling_and_epsilon_are_what_the_accountant_assumes(here, monkeypatch, kept):
    monkeypatch.setattr("ssl.RAND_bytes", random.Random(0).randbytes)
    bench = bench_of(dp_noise=kept, dp_epsilon=3, dp_clip=2.5, batch_size=64, epochs=5, width=0.5)
    plan, network = certify(bench.cell.settings, 1000), bench.network()
    step = PrivateStep(network, torch.optim.SGD(network.parameters(), 0), bench.inputs, plan, Units(np.arange(1000)))
    accountant, batches = create_accountant("prv"), []
    for epoch in range(5):
        for batch in step.epoch("0a", epoch):
            accountant.step(noise_multiplier=plan.noise_multiplier, sample_rate=1 / 16)
            batches.append(len(batch))
    assert plan.epsilon == pytest.approx(accountant.get_epsilon(1e-5))
    assert 2.98 < plan.epsilon <= 3
    assert np.mean(batches) == pytest.approx(62.5, rel=0.04)
    assert np.var(batches) == pytest.approx(62.5 * 15 / 16, rel=0.4)
    step.update({})
    noise = torch.cat([parameter.grad.flatten() for parameter in network.parameters()]) * 62.5
    assert noise.std().item() == pytest.approx(plan.noise_multiplier * 2.5, rel=0.01)


@pytest.mark.parametrize(("noise", "repeats"), [("seeded", True), ("secret", False)])
def test_no_secret_draw_follows_from_the_seed(here, noise, repeats):
    inputs, runs = bench_of(**OWN, model=hook("Draws"), augmentation=hook("jitter"), dp_noise=noise).inputs, []
    for _ in range(2):
        CALLS.clear()
        model = Loop().fit(inputs, np.arange(4), "0a")
        augmented, in_network = ([each for each in CALLS if isinstance(each, kind)] for kind in (float, tuple))
        assert len(set(augmented)) == len(set(in_network)) == 20  # 4 records in 5 epochs, each with draws of its own
        step = PrivateStep(model.network, None, inputs, certify(inputs.recipe, 1000), Units(np.arange(1000)))
        batch = step.epoch("0a", 1)[0].tolist()
        runs.append([augmented[0], *in_network[0], batch, step.noised(torch.zeros(4), 1.0).tolist()])
    assert [first == second for first, second in zip(*runs, strict=True)] == [repeats] * 6
    assert model.guarantee.releasable != repeats


def test_torchs_generator_gets_a_whole_state_and_not_a_32_bit_seed():
    words = np.random.default_rng(1).integers(2**32, size=624, dtype=np.uint64)
    twister = np.random.MT19937()
    twister.state = {"bit_generator": "MT19937", "state": {"key": words, "pos": 624}}
    with preserved():
        fill_all(np.random.default_rng(1))
        assert (torch.rand(1000) * 2**24).tolist() == (twister.random_raw(1000) % 2**24).tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"model": hook("renamed_norm")}, "changes the model's 0.running_mean"),
        ({"model": hook("instance_norm")}, "changes the model's 0.running_mean"),
        ({"model": hook("AdaptsAParameter")}, "changes the model's shift"),
        ({"model": hook("Remembers"), "model_options": {"always": False}}, "remembers earlier training passes"),
    ],
)
def test_state_outside_the_noised_gradient_is_refused(here, settings, message):
    with pytest.raises(InputError, match=f"dp_epsilon: .*{message}"):
        try_own_code(bench_of(**OWN | settings).inputs, np.arange(8))


def test_state_that_changes_late_stops_the_training(here):
    with pytest.raises(InputError, match="dp_epsilon: training changes the model's total"):
        Loop().fit(bench_of(**OWN, model=hook("CountsLate")).inputs, np.arange(8), "0a")


@pytest.mark.parametrize("model", ["snntorch_net", "sinabs_net"])
def test_neurons_that_keep_their_potentials_in_buffers_may_be_private(here, model):
    inputs = bench_of(**OWN | {"model": hook(model), "strategy": "snn"}).inputs
    try_own_code(inputs, np.arange(8))
    assert Loop().fit(inputs, np.arange(2), "0a").guarantee.epsilon == pytest.approx(3, abs=0.02)


@pytest.mark.parametrize(
    ("model", "claimed"), [("mico_mlp", True), (hook("plain"), True), (hook("with_buffer"), False)]
)
def test_secret_models_of_the_first_mechanism_are_not_for_release(here, model, claimed):
    plan = run_stages(
        study(**SMALL | OWN | {"records": 40, "epochs": 1}, model=model, dp_noise="secret", attacks=["loss"])
    )
    assert collect(Progress(plan)).results[0].findings.summary.for_release
    for path in plan.layout.root.glob("*/*/artifact.json"):
        facts = json.loads(path.read_text())
        facts.pop("scoring", None)
        (facts.get("privacy") or {}).pop("mechanism", None)
        path.write_text(json.dumps(facts))
    summary = collect(Progress(plan)).results[0].findings.summary
    assert (summary.for_release, summary.epsilon_claimed is not None) == (False, claimed)


@pytest.mark.parametrize(("model", "silent"), [("spiking", True), ("poisson", False)])
def test_a_silent_network_is_named_after_one_epoch(here, caplog, model, silent):
    inputs = bench_of(**OWN | {"model": hook(model), "strategy": "snn", "time_steps": 8}).inputs
    Loop().fit(inputs, np.arange(4), "0a")
    assert ("0a is silent after epoch 1" in caplog.text) == silent


def epsilon_by_convolution(noise, rate, steps, delta):
    """The privacy loss of one sampled Gaussian step on a grid, composed by a Fourier transform."""
    spacing, size = 2e-4, 2**19
    x = np.linspace(-12 * noise, 12 * noise, 400_001)
    without = norm.pdf(x, 0, noise)
    with_record = (1 - rate) * without + rate * norm.pdf(x, 1, noise)
    places = np.log(with_record / without) / spacing
    below, masses = np.floor(places).astype(int), with_record / with_record.sum()
    step = np.bincount(below % size, masses * (below + 1 - places), size)
    step += np.bincount((below + 1) % size, masses * (places - below), size)
    total, losses = np.fft.irfft(np.fft.rfft(step) ** steps), np.fft.fftfreq(size, 1 / size) * spacing
    return brentq(lambda epsilon: total @ -np.expm1(np.minimum(epsilon - losses, 0)) - delta, 0, 40)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("settings", "steps"),
    [
        ({"dp_epsilon": 8, "batch_size": 1000, "epochs": 60}, 60),
        ({"dp_epsilon": 0.5, "batch_size": 1000, "epochs": 60, "model": "reservoir"}, 64),
        ({"dp_epsilon": 4, "batch_size": 250, "epochs": 15, "model": "reservoir"}, 64),
    ],
)
def test_the_accountant_agrees_with_an_independent_one(settings, steps):
    plan = certify(Recipe(**settings), 1000)
    found = epsilon_by_convolution(plan.noise_multiplier, settings["batch_size"] / 1000, steps, 1e-5)
    assert plan.steps == steps and plan.epsilon <= settings["dp_epsilon"]
    assert plan.epsilon - 0.02 < found < plan.epsilon + 1e-3


@pytest.mark.parametrize("model", ["mlp", hook("plain")])
def test_a_persons_mean_gradient_is_clipped_as_a_whole(here, model):
    bench = bench_of(**OWN | {"model": model, "dp_clip": 0.01, "dropout": 0})
    network, people, expected = bench.network(), np.array([7, 3, 7, 7, 5, 3, 7]), 0
    objective = make_objective(network, bench.inputs.recipe)
    for some in (np.array([1, 5]), np.array([0, 2, 3, 6])):  # the first person and the third
        loss = objective(bench.inputs.batch(some), bench.inputs.targets(some)).mean()
        gradient = torch.cat([each.flatten() for each in torch.autograd.grad(loss, list(network.parameters()))])
        expected += 0.01 * gradient / gradient.norm()
    step = PrivateStep(network, None, bench.inputs, certify(bench.inputs.recipe, 3), Units(np.arange(7), people))
    step.at_once = 3  # so that one person takes two passes
    parts = [sums for _, sums in step.clipped(np.array([0, 2]), np.random.default_rng(0))]
    ours = sum(torch.cat([each.flatten() for each in sums.values()]) for sums in parts)
    torch.testing.assert_close(ours, expected, atol=1e-7, rtol=1e-3)


def test_only_what_is_not_written_is_worked_out(here):
    def recipe(**written):
        return study(dp_epsilon=4, **written).entries[0].cell.recipe

    assert recipe().auto == SCHEDULE and recipe().readout == "membrane"
    whole = recipe(epochs=3, batch_size=16, learning_rate=0.001)
    assert (whole.auto, whole.readout, scheduled(whole, 1000)) == ((), None, whole)
    few, many = (scheduled(recipe(epochs=20), records) for records in (1000, 50_000))
    assert (few.epochs, many.epochs) == (20, 20) and 100 < few.batch_size < many.batch_size
    assert recipe(epochs="auto") == recipe()


def test_the_stored_weights_are_the_average_and_survive_a_resume(here, monkeypatch):
    settings = {"model": "mlp", "strategy": "ann", "dp_epsilon": 8, "dp_noise": "seeded", "epochs": 3}
    inputs, steps = bench_of(**settings, batch_size=64, learning_rate="auto").inputs, []
    save = checkpoint.save

    def save_and_stop(path, key, network, optimizer, history):
        steps.append(network.body[1].weight.detach().clone())
        save(path, key, network, optimizer, history)
        if len(history) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(checkpoint, "save", save_and_stop)
    with pytest.raises(KeyboardInterrupt):
        Loop(here / "checkpoint").fit(inputs, np.arange(40), "0a")
    resumed = Loop(here / "checkpoint").fit(inputs, np.arange(40), "0a").network
    torch.testing.assert_close(resumed.body[1].weight, (steps[0] + 4 * steps[1] + 10 * steps[2]) / 15)
    torch.testing.assert_close(resumed.state_dict(), Loop().fit(inputs, np.arange(40), "0a").network.state_dict())


def test_a_record_is_augmented_several_times_for_one_gradient(here):
    inputs = bench_of(**OWN | {"epochs": 1, "learning_rate": "auto"}, augmentation=hook("jitter")).inputs
    CALLS.clear()
    Loop().fit(inputs, np.arange(5), "0a")
    assert len(set(CALLS)) == 4 * 5
