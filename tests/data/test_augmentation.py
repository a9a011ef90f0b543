import numpy as np
import pytest
import torch
from torchvision.transforms import functional

from spikeleak.data.augmentation import DRAWS, basic, cutmix, nda
from tests.helpers import bench_of

X = torch.rand(1, 4, 48, 48, generator=torch.Generator().manual_seed(0)) + 1


def draws(*first):
    return torch.tensor([[*first, *[0.5] * (DRAWS - len(first))]])


def test_basic_flips_only_where_labels_allow():
    torch.testing.assert_close(basic(X, draws(0.1, 0, 0), True), X.flip(-1), atol=1e-4, rtol=0)
    torch.testing.assert_close(basic(X, draws(0.1, 0, 0), False), X, atol=1e-4, rtol=0)


def test_basic_crops_and_resizes():
    expected = functional.resized_crop(X, 0, 12, 36, 36, [48, 48], antialias=False)
    torch.testing.assert_close(
        basic(X, draws(0.9, 1, 1, 0, 1), True)[..., 1:-1, 1:-1], expected[..., 1:-1, 1:-1], atol=1e-4, rtol=0
    )


def test_nda_rolls_rotates_cuts_and_shears():
    assert nda(X, draws(0.9, 0.1, 0.999, 0), True).equal(X.roll((-5, 5), (2, 3)))
    rotated = nda(X, draws(0.9, 0.3, 1), True)
    assert max((rotated == functional.rotate(X, angle)).float().mean() for angle in (30, -30)) > 0.99
    cut = X.flip(-1)
    cut[..., 16:32, 16:32] = 0
    assert nda(X, draws(0.1, 0.6), True).equal(cut)
    assert nda(X, draws(0.9, 0.9, 1), True)[..., 47, :41].equal(X[..., 47, 7:])  # 0.3 * 23.5 rows


def test_cutmix_mixes_labels_by_area():
    x = torch.arange(2.0).view(2, 1, 1, 1).expand(2, 4, 48, 48)
    mixed, targets = cutmix(x, torch.eye(2), torch.rand(2, DRAWS, generator=torch.Generator().manual_seed(1)))
    torch.testing.assert_close(targets[:, 1], mixed.mean((1, 2, 3)))
    assert (mixed == mixed[:, :1]).all()
    assert 0 < targets[0, 1] < 1


@pytest.mark.parametrize(
    ("dataset", "augmentation"), [("digits", "basic"), ("digits_events", "eventdrop"), ("digits_events", "nda")]
)
def test_a_record_changes_by_its_own_draws_and_only_in_training(here, dataset, augmentation):
    inputs, plain = (bench_of(dataset=dataset, augmentation=each).inputs for each in (augmentation, "none"))
    some, table = np.arange(12), np.random.default_rng(0).random((12, DRAWS), np.float32)
    changed = inputs.augmented(some, table)
    assert not changed.equal(plain.raw(some))
    assert changed[5:7].equal(inputs.augmented(some[5:7], table[5:7]))
    assert inputs.batch(some).equal(plain.batch(some))
    inputs.keep_on_device(10**9)
    assert inputs.batch(some).equal(plain.batch(some))
