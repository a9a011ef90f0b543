"""A user's checkpoint against the network that its references will be."""

from pathlib import Path

import pytest
import torch

from spikeleak.errors import InputError
from spikeleak.jobs.check import check
from tests.helpers import prepared, study

NETS = """
import snntorch
from torch import nn

def net(classes, reset="zero", beta=0.8):
    neurons = snntorch.Leaky(beta, 0.5, reset_mechanism=reset, init_hidden=True)
    return nn.Sequential(nn.Flatten(), nn.Linear(64, 16), neurons, nn.Linear(16, classes))
"""


@pytest.mark.parametrize(
    ("options", "message"),
    [({}, None), ({"reset": "subtract"}, "reset_mechanism='zero'"), ({"beta": 0.5}, r"2\.beta is 0\.8")],
)
def test_other_neurons_than_the_checkpoints_are_refused_before_training(options, message):
    pytest.importorskip("snntorch")
    Path("leaky_nets.py").write_text(NETS)
    exec(NETS, made := {})
    torch.save(made["net"](10).state_dict(), "model.pt")
    Path("members.txt").write_text("\n".join(map(str, range(0, 1797, 2))))
    own = {"model": "leaky_nets:net", "target_weights": "model.pt", "target_members": "members.txt"}
    plan = prepared(study(**own, model_options=options, strategy="snn", protocol="pool", attacks=["loss"]))
    if message is None:
        check(plan)
        return
    with pytest.raises(InputError, match=rf"target_weights: model\.pt: .*{message}"):
        check(plan)
