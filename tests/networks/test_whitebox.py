import shutil

import numpy as np
import pytest
import torch

import spikeleak
from spikeleak.jobs.context import JobContext
from spikeleak.jobs.train import convert_pair, train_pair
from spikeleak.networks.queries.alignment import against, gram
from spikeleak.networks.queries.whitebox import whitebox
from tests.helpers import CPU, ROOT, bench_of
from tests.networks import one_at_a_time


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variant", "settings"),
    [
        ("described", {"strategy": "ann"}),
        ("published", {"strategy": "ann", "model": "mico_mlp"}),
        ("described", {"strategy": "snn"}),
        ("described", {"strategy": "snn", "dataset": "digits_events", "normalization": "group"}),
        ("described", {"strategy": "conversion"}),
        ("described", {"strategy": "snn", "model": "my_networks:small"}),
    ],
)
def test_every_feature_equals_the_plain_version(here, variant, settings):
    shutil.copy(ROOT / "docs/examples/my_networks.py", here)
    bench, converted = bench_of(records=300, epochs=8, **settings), settings["strategy"] == "conversion"
    train_pair(JobContext(bench.cell.ann, bench.layout, CPU) if converted else bench, 0)
    if converted:
        convert_pair(bench, 0)
    paths, positions = (
        [bench.layout.weights(bench.cell.model(member)) for member in ("0a", "0b")],
        np.array([5, 90, 200]),
    )
    fast, plain = [bench.network(path) for path in paths], [spikeleak.load_model(path.parent) for path in paths]
    ours, products = whitebox(fast[0], bench.inputs, positions, variant), gram(bench.inputs, fast, positions, variant)
    for row, position in enumerate(positions):
        expected, dots = one_at_a_time.features(bench.inputs, plain[0], plain, position, variant == "published")
        assert {name: values[row] for name, values in ours.items()} == pytest.approx(expected, rel=2e-3, abs=2e-5)
        np.testing.assert_allclose(products[0, :, row], dots, rtol=2e-3, atol=1e-7)
    row = against(bench.inputs, fast[0], fast[1:], positions, variant)
    np.testing.assert_allclose(
        [row["dots"][0], row["squares"][0], row["own"]], products[[0, 1, 0], [1, 1, 0]], rtol=1e-3, atol=1e-8
    )
    assert np.abs(products).max() > 0


@pytest.mark.parametrize("settings", [{"model": "mico_mlp", "strategy": "ann"}, {"model": "mlp", "strategy": "snn"}])
def test_described_features_do_not_depend_on_the_scale_of_the_logits(settings):
    bench, positions = bench_of(records=60, **settings), np.array([5, 20])
    network, reference = bench.network().eval(), bench.network().eval()

    def features():
        found = whitebox(network, bench.inputs, positions, "described")
        found["gram"] = gram(bench.inputs, [network, reference], positions, "described")
        return found | against(bench.inputs, reference, [network], positions, "described")

    before = features()
    for parameter in list(network.parameters())[-2:]:
        parameter.data *= 30
    torch.testing.assert_close(features(), before, rtol=1e-3, atol=1e-4)
