"""An own network's loss follows what it outputs."""

import json

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import collect
from spikeleak.networks.queries import blackbox
from spikeleak.networks.training.dp_sgd import clipped_sum
from spikeleak.networks.training.objective import make_objective
from tests.helpers import bench_of, run_stages, study
from tests.networks.own_code import hook

TINY = {"records": 40, "epochs": 1, "time_steps": 2, "attacks": ["loss"]}


def ending(last="Identity"):
    model = nn.Sequential(nn.Flatten(), nn.Linear(64, 10))
    return model.append(getattr(nn, last)(1) if "Softmax" in last else getattr(nn, last)())


@pytest.mark.parametrize("last", ["Identity", "Softmax", "LogSoftmax", "Sigmoid"])
def test_the_cross_entropy_is_of_the_logits_whatever_follows_them(last):
    bench = bench_of(strategy="ann", width=1, model=f"{__name__}:ending", model_options={"last": last})
    inputs, network, some = bench.inputs, bench.network(), np.arange(8)
    x, targets, linear = inputs.batch(some), inputs.targets(some), network.stored[1]
    linear.weight.data *= 5
    expected = functional.cross_entropy(linear(x[0].flatten(1)), targets, reduction="none")
    objective = make_objective(network, inputs.recipe)
    torch.testing.assert_close(objective(x, targets), expected)
    unclipped = clipped_sum(objective, x, targets, 1e6)[1]["module.1.weight"]
    torch.testing.assert_close(unclipped, torch.autograd.grad(expected.sum(), linear.weight)[0])
    if last in ("Softmax", "Sigmoid"):
        assert blackbox.outputs(network, inputs, some)["loss"] == pytest.approx(expected.tolist(), rel=1e-5)


def _trains(**settings):
    return "train" in {task.rule for task in Progress(study(**TINY | settings)).to_run()}


@pytest.mark.parametrize(("model", "usual"), [("spiking", "mse"), ("silent_logits", "cross_entropy")])
def test_the_default_loss_follows_the_outputs_and_takes_only_models_that_had_it(model, usual):
    run_stages(study(**TINY, model=hook(model), loss="mse"))
    assert _trains(model=hook(model)) == (usual != "mse")
    default, written = (
        collect(Progress(run_stages(study(**TINY, model=hook(model), **loss)))).results[0]
        for loss in ({}, {"loss": usual})
    )
    assert default.values["loss"] == usual
    assert default.findings.attacks["loss"].rows == written.findings.attacks["loss"].rows
    assert not _trains(model=hook(model), loss="mse")


@pytest.mark.parametrize(("last", "again"), [("Softmax", True), ("Identity", False)])
def test_a_model_that_took_a_second_softmax_is_trained_again(last, again):
    own = {"strategy": "ann", "model": f"{__name__}:ending", "model_options": {"last": last}}
    plan = run_stages(study(**TINY | own))
    assert not _trains(**own)
    for path in plan.layout.root.glob("models/*/artifact.json"):
        path.write_text(json.dumps(json.loads(path.read_text()) | {"settings": {}}))
    assert _trains(**own) == again
