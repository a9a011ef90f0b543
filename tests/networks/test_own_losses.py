"""An own network's loss follows what it outputs."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn import functional

from spikeleak.networks.queries import blackbox
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.training.private import clipped_sum
from tests.helpers import bench_of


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
