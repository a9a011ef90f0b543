import shutil

import numpy as np
import pytest
import torch
from safetensors.numpy import load_file

import spikeleak
from spikeleak.attacks.catalogue import OUTPUTS
from spikeleak.errors import InputError
from spikeleak.jobs.context import JobContext
from spikeleak.networks.models.quantisation import quantise, quantised
from tests.helpers import CPU, ROOT, SMALL, bench_of, run_stages, study


@pytest.mark.parametrize(
    ("bits", "by_hand"),
    [(1, [0.45, -0.45, 0.45, 0.45]), (2, [0.9, -0.9, 0, 0]), (3, [0.9, -0.6, 0.3, 0]), (32, [0.9, -0.5, 0.35, 0.05])],
)
def test_rounding_by_hand(bits, by_hand):
    row = torch.tensor([0.9, -0.5, 0.35, 0.05])
    rounded = quantised(torch.stack([row, 10 * row, 0 * row]), bits)
    torch.testing.assert_close(rounded, torch.tensor(by_hand) * torch.tensor([[1], [10], [0]]))


@pytest.mark.parametrize("bits", [2, 4, 8])
def test_rounding_is_torchs(bits):
    weight, top = torch.randn(6, 3, 3, 3).to(memory_format=torch.channels_last), 2 ** (bits - 1) - 1
    spacing, zeros = weight.abs().amax((1, 2, 3)) / top, torch.zeros(6, dtype=torch.int32)
    theirs = torch.fake_quantize_per_channel_affine(weight, spacing, zeros, 0, -top, top)
    torch.testing.assert_close(quantised(weight, bits), theirs)


def test_a_network_with_nothing_to_round_is_refused():
    with pytest.raises(InputError, match="weight_bits: the network has no parameter"):
        quantise(torch.nn.BatchNorm1d(3), 4)


def test_your_own_weights_are_rounded_and_their_biases_are_not(here):
    shutil.copy(ROOT / "docs/examples/my_networks.py", here)
    bench = bench_of(model="my_networks:small", weight_bits=2)
    saved = bench.network().stored.state_dict()
    torch.save(saved, "model.pt")
    loaded = bench.network(here / "model.pt").stored.state_dict()
    assert [len(row.abs().unique()) for row in loaded["5.weight"]] == [2] * 10
    assert torch.equal(loaded["5.bias"], saved["5.bias"])


@pytest.mark.parametrize("strategy", ["ann", "conversion"])
def test_a_cell_is_answered_by_the_shared_model_with_rounded_weights(strategy):
    settings = SMALL | {"records": 60, "epochs": 1, "kernels": "plain", "attacks": ["loss"]}
    plan = run_stages(study(**settings, strategy=strategy, weight_bits=["none", 3]))
    whole, rounded = (entry.cell for entry in plan.entries)
    answers = [load_file(plan.layout.features(cell.features(OUTPUTS), "0a"))["outputs"] for cell in (whole, rounded)]
    network = spikeleak.load_model(plan.layout.weights(rounded.model("0a")).parent)
    x = JobContext(whole, plan.layout, CPU).inputs.batch(np.arange(60))
    assert not np.allclose(*answers)
    with torch.no_grad():
        assert answers[0] == pytest.approx(network.answer(x), abs=1e-4)
        quantise(network, 3)
        assert answers[1] == pytest.approx(network.answer(x), abs=1e-4)
