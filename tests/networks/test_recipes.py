"""Schedules, class weights, the options of losses and augmentations, and the standard VGG."""

import numpy as np
import pytest
import torch
from sklearn.utils.class_weight import compute_class_weight
from spikingjelly.activation_based import layer, neuron
from spikingjelly.activation_based.model.spiking_vgg import spiking_vgg11_bn
from torch import nn
from torch.nn import functional

from spikeleak.errors import InputError
from spikeleak.graph.bundles import run_of
from spikeleak.jobs.check import check
from spikeleak.networks.guarantee import Guarantee
from spikeleak.networks.models.building import build
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training import loop
from spikeleak.networks.training.class_weights import with_class_weights
from spikeleak.networks.training.loop import Loop
from spikeleak.networks.training.objective import make_objective, training_objective
from spikeleak.networks.training.optimizer import Optimizer
from tests.helpers import bench_of, prepared, study

ANN = {"model": "mico_mlp", "strategy": "ann"}


def test_the_cosine_is_torchs_and_no_shorter_run_is_cut_from_a_longer(monkeypatch):
    rates = []
    monkeypatch.setattr(Optimizer, "set_rate", lambda _, rate: rates.append(rate))
    Loop().fit(bench_of(**ANN, lr_schedule="cosine", epochs=5).inputs, np.arange(8), "0a")
    optimizer = torch.optim.SGD([torch.zeros(1)], 0.005)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimizer, 5)
    assert len(rates) == 5
    for rate in rates:
        assert rate == pytest.approx(schedule.get_last_lr()[0])
        optimizer.step()
        schedule.step()
    entries = study(lr_schedule=["exponential", "cosine"], epochs=[2, 4]).entries
    assert len({run_of(entry.cell) for entry in entries}) == 3


def test_class_weights_are_scikit_learns_and_weigh_as_torchs_in_training_alone():
    labels = np.array([0, 0, 0, 0, 1, 2, 2])
    recipe = with_class_weights(Recipe(**ANN, loss="cross_entropy", class_weights="balanced"), labels, 3)
    weights = compute_class_weight("balanced", classes=np.arange(3), y=labels)
    network, x, y = build(recipe, (4,), 3), torch.rand(1, 7, 4), torch.tensor(labels)
    for objective, weight in ((training_objective, torch.tensor(weights).float()), (make_objective, None)):
        theirs = functional.cross_entropy(network(x)[0], y, weight, reduction="none")
        torch.testing.assert_close(objective(network, recipe)(x, functional.one_hot(y).float()), theirs)


@pytest.mark.parametrize("more", [{}, {"dp_epsilon": 50, "dp_clip": 30, "dp_noise": "seeded", "batch_size": 60}])
def test_a_heavy_class_is_predicted_more_often(more, monkeypatch):
    plan = {"noise_multiplier": 0.01, "steps_per_epoch": 2, "expected_batch": 60, "for_release": False}
    monkeypatch.setattr(loop, "certify", lambda *_: Guarantee(epsilon=50, delta=0, **plan))  # the accountant is slow
    shares = []
    for weights in (None, "1 1 1 50 1 1 1 1 1 1"):
        inputs = bench_of(**ANN, class_weights=weights, epochs=5, learning_rate=0.02, **more).inputs
        network = Loop().fit(inputs, np.arange(120), "0a").network.eval()
        shares.append(float((network.answer(inputs.batch(np.arange(120))).argmax(1) == 3).float().mean()))
    assert shares[1] > shares[0] + 0.1


def test_class_weights_that_cannot_hold_are_refused():
    with pytest.raises(InputError, match="count the classes without noise"):
        study(class_weights="balanced", dp_epsilon=1)
    with pytest.raises(InputError, match="`class_weights: 1 5`"):
        study(class_weights=[1, 5])
    with pytest.raises(InputError, match="has 2 weights, and the data set has 10 classes"):
        check(prepared(study(class_weights="1 5")))


def constant_loss(outputs, targets, level=0):
    return 0 * outputs.sum((0, 2)) + level


def shift(x, by=0):
    return x + by


def test_options_of_a_loss_and_an_augmentation_are_axes_and_arrive():
    hooks = {"loss": f"{__name__}:constant_loss", "augmentation": f"{__name__}:shift"}
    plan = study(loss=["mse", hooks["loss"]], loss_options={"level": [1, 2]}, augmentation_options={"by": [3, 4]})
    assert [entry.values.get("loss_options.level") for entry in plan.entries] == [None, 1, 2]
    bench, some = bench_of(**ANN, **hooks, loss_options={"level": 7}, augmentation_options={"by": 3}), np.arange(2)
    x, targets = bench.inputs.training_batch(some, np.zeros((2, 8), np.float32))
    assert torch.equal(x, bench.inputs.raw(some) + 3)
    assert make_objective(bench.network(), bench.inputs.recipe)(x[None], targets).tolist() == [7, 7]
    with pytest.raises(InputError, match=r"augmentation_options\.size: .*no such parameter"):
        check(prepared(study(**ANN, **hooks, augmentation_options={"size": 3})))


def test_the_standard_vgg_has_spikingjellys_layers_and_first_weights(monkeypatch):
    ours = build(Recipe(model="vgg11_standard", readout="membrane"), (3, 32, 32), 10).body
    init = layer.Linear.__init__  # its first linear layer reads 49 copies of each pixel, and would take 400 MB
    monkeypatch.setattr(layer.Linear, "__init__", lambda self, a, b: init(self, min(a, 512), min(b, 512)))
    theirs = spiking_vgg11_bn(spiking_neuron=neuron.LIFNode, num_classes=10)
    ours = [each for each in ours if not isinstance(each, nn.Flatten)]
    for mine, other in zip(ours, [*theirs.features, *theirs.classifier], strict=True):
        assert (type(mine), getattr(mine, "p", None)) == (type(other), getattr(other, "p", None))
        if isinstance(mine, nn.Conv2d | nn.Linear):
            assert float(mine.weight.data.std()) == pytest.approx(float(other.weight.data.std()), rel=0.1)
            assert mine.bias is None or not mine.bias.any()
