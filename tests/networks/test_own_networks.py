"""What own networks output and show, and which are refused."""

import numpy as np
import pytest
import torch
from scipy.special import log_softmax

import spikeleak
from spikeleak.attacks.catalogue import OUTPUTS
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.check import check
from spikeleak.jobs.extract import extract
from spikeleak.jobs.gather import collect
from spikeleak.jobs.train import train_pair
from spikeleak.networks.models.activity import with_hidden_spikes
from spikeleak.networks.models.outputs import Spikes, kind_of
from spikeleak.networks.queries.blackbox import outputs
from spikeleak.networks.queries.trace import trace
from spikeleak.networks.queries.whitebox import whitebox
from spikeleak.networks.training.loop import Loop
from spikeleak.networks.user_code.probe import excited
from spikeleak.networks.user_code.smoke_test import try_own_code
from spikeleak.storage import read_arrays
from tests.helpers import bench_of, prepared, run_stages, study
from tests.networks.own_code import hook

SOME = np.arange(8)


def own(model, predict=None, **settings):
    return {"model": hook(model), "predict": predict and hook(predict), "width": 1, "time_steps": 4} | settings


def checked(model, predict=None, **settings):
    bench = bench_of(**own(model, predict, **settings))
    try_own_code(bench.inputs, np.arange(16))
    return bench.network().eval(), bench.inputs


@pytest.mark.parametrize(
    ("model", "counts", "membrane"),
    [
        ("spiking", 4, 10),
        ("silent_logits", 0, 16),
        ("analog_neurons", 0, 10),
        ("simple_neurons", 0, 32),
        ("time_first", 0, 128),
        ("mean_logits", 0, 128),
        ("mean_spikes", 4, 10),
        ("summed_spikes", 4, 10),
        ("recurrent_output", 4, 10),
        ("poisson", 4, 10),
    ],
)
def test_valid_networks_pass_and_show_a_membrane(here, model, counts, membrane):
    network, inputs = checked(model)
    assert (network.counts(4), outputs(network, inputs, SOME)["membrane"].shape) == (counts, (8, membrane))
    with excited(network, 32):
        assert trace(network, inputs, SOME)["membrane"].std(0).max() > 0


@pytest.mark.parametrize(("model", "logits"), [("silent_softmax", lambda z: log_softmax(z, 1)), ("sigmoids", np.array)])
def test_probabilities_of_a_network_that_starts_silent_reach_attacks_as_logits(here, model, logits):
    network, inputs = checked(model, time_steps=1, loss="mse")
    with excited(network, 10), torch.no_grad():
        network.module[1].weight *= 10
        found = outputs(network, inputs, SOME)
        network.rest()
        before = network.module[:-1](inputs.raw(SOME))
    errors = (network.module[-1](before) - inputs.targets(SOME)).square().mean(1)
    assert network.counts(1) == 0
    assert before.std() > 0.5
    np.testing.assert_allclose(found["outputs"], logits(before.numpy()), atol=0.02)
    np.testing.assert_allclose(found["loss"], errors, rtol=1e-4)  # of what it was trained on


@pytest.mark.parametrize("predict", ["time_first", "batch_first", "counts", "rates"])
def test_every_form_of_spikes_gives_the_same_rates(here, predict):
    bench = bench_of(**own("spiking", f"predict_{predict}"))
    network = bench.network().eval()
    with excited(network, 16), torch.no_grad():
        found = outputs(network, bench.inputs, SOME)
        network.rest()
        by_hand = sum(network.module(bench.inputs.raw(SOME)) for _ in range(8)) / 8
    assert (network.counts(1), "membrane" in found) == (8, predict == "batch_first")
    assert len(by_hand.unique()) > 3
    np.testing.assert_array_equal(found["outputs"], by_hand)


@pytest.mark.parametrize("predict", ["logits", "probabilities", "log_probabilities"])
def test_every_form_of_confidence_gives_the_same_softmax(here, predict):
    network, inputs = checked("plain", f"predict_{predict}", strategy="ann")
    by_hand = network.module(inputs.raw(SOME) - 0.5).log_softmax(1).detach()
    np.testing.assert_allclose(log_softmax(outputs(network, inputs, SOME)["outputs"], 1), by_hand, atol=1e-5)
    assert network.counts(1) == 0


@pytest.mark.parametrize("predict", ["predict_bernoulli", "predict_poisson"])
def test_random_encoders_pass_and_answer_the_same_when_asked_again(here, predict):
    checked("plain", predict)
    bench, answers = bench_of(**own("plain", predict, epochs=1)), []
    train_pair(bench, 0)
    for _ in range(2):
        extract(bench, OUTPUTS, ["0a"])
        answers.append(read_arrays(bench.layout.features(bench.cell.features(OUTPUTS), "0a"))[0]["outputs"])
    np.testing.assert_array_equal(*answers)
    if predict == "predict_bernoulli":  # which raises on the brighter and noisy copies that these ask about
        network = bench.network().eval()
        assert np.isfinite(trace(network, bench.inputs, SOME)["outputs"]).all()
        assert whitebox(network, bench.inputs, SOME[:1], "described")["gradient_norm_1"] > 0


def test_rates_that_were_summed_over_many_steps_are_still_rates():
    rates = torch.zeros(1000)
    for step in range(1, 1000, 10):
        rates += (torch.arange(1000) >= step) / 100
    assert kind_of(rates.view(-1, 10)) == Spikes(100)
    assert kind_of(torch.arange(1000).view(-1, 10) / 999) == Spikes(999)


def test_a_network_that_squeezes_answers_a_lone_record(here):
    network, inputs = checked("squeezes", strategy="ann")
    alone, together = (outputs(network, inputs, some)["outputs"][0] for some in (SOME[:1], SOME))
    np.testing.assert_allclose(alone, together, atol=1e-6)


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        (own("batch_first"), "model: .*depends on the others in its batch.*batch axis for time"),
        (own("batch_statistics", strategy="ann"), "depends on the others in its batch"),
        (own("plain", "predict_batch_maximum"), "predict: .*depends on the others in its batch"),
        (own("plain", "predict_noisy_and_mixed"), "predict: .*depends on the others in its batch"),
        (own("Remembers", strategy="ann"), "differently after another call.*keeps state"),
        (own("simple_neurons", strategy="ann"), "has spiking neurons, so use `strategy: snn`"),
        (own("snntorch_net", strategy="ann"), "has spiking neurons, so use `strategy: snn`"),
        (own("unsaved_projection", strategy="ann"), "missing from its state dict"),
        (own("singleton", strategy="ann"), "same layers at every call"),
        (own("plain", "absent"), "predict: importing .*no attribute 'absent'"),
        (own("plain", "raises"), r"predict: .*raised ValueError: no such file \(own_code.py, line \d+\)"),
        (own("plain", "predict_labels"), r"predict: .*outputs of shape \[2\] for 2 records"),
        (own("plain", "predict_nan"), "predict: .*NaN"),
        (own("plain", "predict_sigmoid"), "predict: .*probabilities.*not 1"),
        (own("plain", "predict_percent"), "predict: .*probabilities.*sum to 100, not 1"),
        (own("plain", "predict_without_gradients"), "predict: no gradient"),
        (own("plain", model_options={"hiden": 3}), r"model_options.hiden: .*It has: classes, hidden"),
        (own("plain", strategy="ann", trainer=hook("raises")), "trainer: .*raised ValueError: no such file"),
        (own("plain", strategy="ann", trainer=hook("train_another")), "trainer: .*in place"),
        (own("plain", strategy="ann", trainer=hook("train_to_nan")), "trainer: .*NaN"),
        (own("plain", strategy="ann", trainer=hook("train"), trainer_options={"lr": 1}), "trainer_options.lr: "),
        (
            own("plain", "predict_without_gradients", trainer=hook("train"), protocol="pool", attacks=["mico"]),
            "attacks: mico needs gradients",
        ),
        ({"loss": hook("mean_loss")}, r"loss: .*shape \[\] for 4 records"),
        ({"loss": hook("nan_loss")}, "loss: .*NaN"),
        ({"loss": hook("raises")}, "loss: .*raised ValueError"),
        ({"augmentation": hook("crop")}, r"augmentation: .*shape \[1, 8, 7\]"),
        ({"augmentation": hook("raises")}, "augmentation: .*raised ValueError"),
    ],
)
def test_faults_are_named_before_anything_trains(here, settings, message):
    with pytest.raises(InputError, match=rf"studies\.s\..*{message}"):
        check(prepared(study(**{"records": 120, "width": 0.125, "time_steps": 4} | settings)))


@pytest.mark.parametrize(
    ("model", "options", "neuron"),
    [
        ("snntorch_net", {}, "snntorch.Leaky+snntorch.Synaptic"),
        ("norse_net", {}, "norse.LIFCell"),
        ("sinabs_net", {}, "sinabs.IAF"),
        ("time_first", {}, "if"),
    ],
)
def test_other_libraries_run_end_to_end_as_snns(here, model, options, neuron):
    settings = {"records": 300, "epochs": 5, "learning_rate": 0.02, "loss": "cross_entropy", "time_steps": 6}
    attacks = {"attacks": ["loss", "membrane"], "attack_options": {"membrane": {"epochs": 2}}}
    plan = run_stages(study(**own(model, **settings, **attacks, model_options=options)))
    (result,) = collect(Progress(plan)).results
    shown = [result.values[name] for name in ("strategy", "neuron", "surrogate", "width")]
    assert shown == ["snn", neuron, None, None]
    assert result.findings.summary.test_accuracy > 0.5
    assert result.findings.assessment.attacks["membrane"].access == "membrane"
    network = spikeleak.load_model(plan.layout.weights(plan.entries[0].cell.model("0a")).parent)
    assert network(torch.rand(6, 3, 1, 8, 8)).shape == (6, 3, 10)


@pytest.mark.parametrize(("model", "option"), [("norse_net", {"cells": False}), ("sinabs_net", {"squeezed": True})])
def test_each_librarys_other_way_of_taking_steps_gives_the_same_answers(here, model, option):
    (usual, inputs), (other, _) = (checked(model, model_options=given) for given in ({}, option))
    usual.rest()
    other.rest()
    other.load_state_dict(usual.state_dict())
    with excited(usual, 4), excited(other, 4):
        first, second = (network.observe(inputs.batch(SOME)) for network in (usual, other))
    assert not torch.equal(first.outputs[1], first.outputs[-1])  # so state carries over the steps
    torch.testing.assert_close(first.outputs, second.outputs)
    torch.testing.assert_close(first.potential[-1], second.potential[-1])


@pytest.mark.parametrize(("model", "options"), [("snntorch_net", {}), ("sinabs_net", {"squeezed": True})])
def test_hidden_spikes_come_time_first_for_a_batch_and_for_one_record(here, model, options):
    bench = bench_of(**own(model, model_options=options))
    network, x = bench.network().eval(), 5 * bench.inputs.batch(SOME)
    (together,), (alone,) = (with_hidden_spikes(network, each)[1] for each in (x, x[:, 3:4]))
    assert together.shape == (4, 8, 32)
    assert alone.any()
    assert torch.equal(alone, together[:, 3:4])


@pytest.mark.parametrize("model", ["sew_resnet", "spikformer", "qkformer"])
def test_spikingjellys_zoo_passes_the_check_and_trains(here, model):
    bench = bench_of(**own(model, channels=3, time_steps=2, records=20, epochs=1, loss="cross_entropy"))
    try_own_code(bench.inputs, SOME)
    trained = Loop().fit(bench.inputs, SOME, "0a")
    assert not trained.diverged
    assert trained.network.votes == 0
    assert any(parameter.grad is not None and parameter.grad.any() for parameter in trained.network.parameters())
