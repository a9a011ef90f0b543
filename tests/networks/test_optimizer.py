import copy

import pytest
import torch

from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training.optimizer import make_optimizer
from tests.helpers import CPU


@pytest.mark.parametrize("kernels", ["fast", "plain"])
@pytest.mark.parametrize(("name", "momentum"), [("adam", 0.9), ("adamw", 0.9), ("sgd", 0.8), ("sgd", 0.0)])
def test_steps_equal_those_of_torchs_classes_bit_for_bit(name, momentum, kernels):
    torch.manual_seed(0)
    ours = torch.nn.Sequential(torch.nn.Linear(5, 7), torch.nn.Tanh(), torch.nn.Linear(7, 3))
    ours[0].bias.requires_grad_(False)
    theirs, shared = copy.deepcopy(ours), {"weight_decay": 0.1, "fused": kernels == "fast"}
    recipe = Recipe(optimizer=name, momentum=momentum, kernels=kernels, weight_decay=0.1, learning_rate=0.05)
    optimizer = make_optimizer(ours, recipe, CPU)
    if name != "sgd":
        reference = (torch.optim.Adam if name == "adam" else torch.optim.AdamW)(theirs.parameters(), 0.05, **shared)
    else:
        reference = torch.optim.SGD(theirs.parameters(), 0.05, momentum, **shared)
    for step, x in enumerate(torch.randn(6, 4, 5)):
        if step == 3:
            optimizer.set_rate(0.01)
            reference.param_groups[0]["lr"] = 0.01
        for network, each in ((ours, optimizer), (theirs, reference)):
            each.zero_grad()
            network(x).square().sum().backward()
            each.step()
    torch.testing.assert_close(ours.state_dict(), theirs.state_dict(), rtol=0, atol=0)
