import dataclasses

import numpy as np
import pytest
from scipy.special import log_softmax

from spikeleak.attacks.catalogue import ATTACKS, choose_attack
from spikeleak.auditing.protocol import arrange, attack_round
from spikeleak.auditing.scale import logit_scales, rate_scale
from spikeleak.auditing.signals import Signals, Standardised
from tests.auditing.synthetic import world

CALIBRATED = [name for name, attack in ATTACKS.items() if attack.min_pool and attack.default]


def changed(evidence, change, **more):
    """The first model's answers go through `change`."""

    def read(query, model):
        return {part: array if model else change(array) for part, array in evidence.read(query, model).items()}

    return dataclasses.replace(evidence, read=read, kept={}, **more)


def scores(name, evidence, membership):
    return attack_round(choose_attack(name, {}, augmented=True), evidence, arrange(membership, True).rounds[0]).scores


@pytest.mark.parametrize("name", CALIBRATED)
def test_a_targets_scale_changes_no_score(name):
    evidence, membership = world(1, 0, 120, protocol="pool", pool_size=6)
    changes = [lambda z: 0.1 * z.astype(float), lambda z: 10 * z.astype(float) - 7]
    if not name.startswith("spike_trace"):  # whose answers are statistics, not outputs
        changes.append(lambda z: log_softmax(z.astype(float) / 3, -1))
    before = scores(name, evidence, membership)
    for change in changes:
        np.testing.assert_allclose(scores(name, changed(evidence, change), membership), before, atol=1e-4)


@pytest.mark.parametrize("name", CALIBRATED)
def test_nor_does_the_scale_of_its_rates(name):
    evidence, membership = world(1, 40, 120, protocol="pool", pool_size=6)
    weaker = changed(evidence, lambda rates: rates.astype(float) / 10, counts=400)
    np.testing.assert_allclose(scores(name, weaker, membership), scores(name, evidence, membership), atol=1e-4)


def test_raw_statistics_and_scales_stay_at_hand():
    evidence, _ = world(1, 0, 120, protocol="pool", pool_size=4)
    sharper = changed(evidence, lambda z: 10 * z)
    np.testing.assert_allclose(sharper.scales / evidence.scales, [10, 1, 1, 1], rtol=1e-5)
    np.testing.assert_allclose(sharper.statistic("margin")[0], 10 * evidence.statistic("margin")[0], atol=1e-4)


def test_scales_by_hand():
    masked = np.array([[9.0, 1, 7, -1e9], [0, 6, 2, -1e9]])  # gaps 2, 4, 6, 8 and a class that is never named
    assert logit_scales([masked, np.ones((3, 2))]).tolist() == [7 / 4, 1]
    assert rate_scale(np.array([[1.0, 0]] * 2 + [[0.25, 0.5]] * 18)) == 1
    assert rate_scale(np.array([[0.8, 0], [0, 0.6]] + [[0.25, 0.5]] * 18)) == pytest.approx(0.7)
    assert rate_scale(np.zeros((3, 2))) == 1


def test_probabilities_that_round_to_zero_keep_their_scale():
    logits = 6 * np.random.default_rng(0).standard_normal((3, 2000, 10))
    sharp = np.maximum(log_softmax(20 * logits[0], -1), -104)  # where float32 ends
    assert (sharp == -104).mean() > 0.6
    assert logit_scales([sharp, *logits[1:]])[0] == pytest.approx(20 * logit_scales(logits)[0], rel=0.05)


@pytest.mark.parametrize("counts", [0, 8])
@pytest.mark.parametrize("name", ["margin", "logit", "confidence"])
def test_at_scale_1_the_statistics_are_the_raw_ones(name, counts):
    rng = np.random.default_rng(0)
    values, labels = rng.integers(9, size=(30, 4)) / 8, rng.integers(4, size=30)
    found, expected = (getattr(kind(values, labels, counts), name)() for kind in (Standardised, Signals))
    np.testing.assert_allclose(found, expected, atol=1e-12)
