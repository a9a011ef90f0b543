from argparse import Namespace
from collections import defaultdict
from pathlib import Path

import numpy as np
import pytest
import torch

from spikeleak.errors import InputError
from spikeleak.networks.models.building import build
from spikeleak.networks.models.weights import require_same_constants, restore
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.user_code.network import OwnNetwork
from tests.networks.own_code import hook


class Trap:
    def __reduce__(self):
        return open, ("sprung", "w")


def network():
    return build(Recipe(model="mico_mlp", width=0.1), (5,), 2)


def under(prefix, state):
    return {prefix + name: tensor for name, tensor in state.items()}


@pytest.mark.parametrize(
    "wrap",
    [
        lambda state: under("_orig_mod.module.", state),
        lambda state: {name.replace("mlp.", "mlp._orig_mod."): tensor for name, tensor in state.items()},
        lambda state: {"state_dict": under("model.", state) | {"criterion.weight": torch.ones(2)}, "epoch": 3},
        lambda state: {"net": state, "accuracy": np.float64(0.9), "losses": np.ones(3)},
        lambda state: state | {"total_ops": torch.zeros(1), "mlp.0.total_params": torch.zeros(1)},
        lambda state: {"module_state_dict": under("_module.", state), "privacy_accountant_state_dict": {"history": []}},
        lambda state: {"model": state, "args": Namespace(out=Path("runs")), "log": defaultdict(list, a=[1])},
        lambda state: {"best": state, "loss": torch.ones(()), "optimizer": {"state": {0: {"step": torch.ones(())}}}},
        lambda state: {"model": state, "callback": Trap()},
    ],
)
def test_usual_wrappers_load_without_running_code(here, wrap):
    state = network().state_dict()
    torch.save(wrap(dict(state)), "w.pt")
    torch.testing.assert_close(restore(network(), Path("w.pt")).state_dict(), state, rtol=0, atol=0)
    assert not Path("sprung").exists()


@pytest.mark.parametrize(
    ("wrap", "message"),
    [
        (lambda _: Trap(), "could run code"),
        (lambda _: torch.nn.Linear(2, 2), "could run code"),
        (lambda _: [1], "not a state dict"),
        (lambda state: state | {"mlp.0.weight": torch.zeros(2, 2)}, r"mlp\.0\.weight is \[2, 2\] there"),
        (lambda state: under("model.", state) | {"normalize.mean": torch.ones(1)}, r"normalize\.mean is \[1\] there"),
        (
            lambda state: under("student.", state) | under("teacher.", state),
            "several .*: student, teacher",
        ),
    ],
)
def test_bad_weights_are_named_and_never_run(here, wrap, message):
    torch.save(wrap(dict(network().state_dict())), "w.pt")
    with pytest.raises(InputError, match=rf"w\.pt: .*{message}"):
        restore(network(), Path("w.pt"))
    assert not Path("sprung").exists()


def test_the_potentials_that_sinabs_saves_with_its_weights_are_left_out(here):
    used, fresh = (build(Recipe(model=hook("sinabs_net")), (1, 8, 8), 4) for _ in range(2))
    x = 5 * torch.rand(4, 7, 1, 8, 8)
    expected = used(x)
    torch.save(used.stored.state_dict(), "w.pt")
    assert used.stored.state_dict()["2.v_mem"].shape == (7, 32)
    assert torch.equal(restore(fresh, Path("w.pt"))(x), expected)


def bare(*layers):
    return OwnNetwork(torch.nn.Sequential(torch.nn.Linear(2, 2), *layers), None, "model", "nets:net")


def loaded(saved, built):
    torch.save(saved.stored.state_dict(), "w.pt")
    return restore(built, Path("w.pt"))


@pytest.mark.parametrize("kind", ["Leaky", "Lapicque", "Synaptic"])
def test_a_saved_reset_that_the_network_would_not_follow_is_refused(kind):
    snn = pytest.importorskip("snntorch")

    def net(reset):
        return bare(getattr(snn, kind)(beta=0.8, reset_mechanism=reset, **{"alpha": 0.9} if kind == "Synaptic" else {}))

    loaded(net("zero"), net("zero"))
    with pytest.raises(InputError, match=r"w\.pt: was saved with reset_mechanism='zero' .* built with 'subtract'"):
        loaded(net("zero"), net("subtract"))


def test_a_saved_threshold_is_not_rounded_into_a_whole_number():
    snn = pytest.importorskip("snntorch")
    with pytest.raises(InputError, match=r"1\.threshold is 0\.5 there"):
        loaded(bare(snn.Leaky(0.8, threshold=0.5)), bare(snn.Leaky(0.8, threshold=1)))


def test_an_audited_model_must_have_the_constants_of_its_references():
    snn, sinabs = pytest.importorskip("snntorch"), pytest.importorskip("sinabs.layers")

    def check(saved, make, trained=None):
        require_same_constants(loaded(saved, bare(make())), bare(make()), bare(trained or make()), Path("w.pt"))

    with pytest.raises(InputError, match=r"1\.beta is 0\.9, and the model is built with 0\.8"):
        check(bare(snn.Leaky(0.9)), lambda: snn.Leaky(0.8))
    with pytest.raises(InputError, match=r"1\.spike_threshold is 2, and the model is built with 1"):
        check(bare(sinabs.IAF(torch.tensor(2.0))), sinabs.IAF)
    assert sinabs.IAF().spike_threshold == 1
    check(bare(snn.Leaky(0.8)).bfloat16(), lambda: snn.Leaky(0.8))
    check(bare(snn.Leaky(0.9)), lambda: snn.Leaky(0.8, learn_beta=True))
    check(bare(snn.Leaky(torch.rand(2))), lambda: snn.Leaky(torch.rand(2)))
    check(bare(snn.Leaky(0.9)), lambda: snn.Leaky(0.8), trained=snn.Leaky(0.85))
