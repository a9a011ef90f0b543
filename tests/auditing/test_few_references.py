"""Learned attacks from two or three references, and on spike counts."""

import dataclasses

import numpy as np
import pytest
from scipy.stats import multivariate_normal, norm

import spikeleak
from spikeleak.attacks import mixture
from spikeleak.attacks.catalogue import OUTPUTS
from spikeleak.stats.roc import Roc
from tests.api.simulated import arguments, auc
from tests.auditing.synthetic import attack, world

POOL = {"protocol": "pool", "pool_size": 4}
COINS = np.random.default_rng(1).random((3, 800))


def test_the_density_equals_a_multivariate_normal():
    values, member = np.random.default_rng(0).standard_normal((3, 8)), np.indices((2, 2, 2)).reshape(3, 8) == 1
    means, noise, factor = np.array([0.5, -0.2]), np.array([0.3, 0.8]), np.array([[0.7, 0], [0.4, 0.6]])
    expected = [
        multivariate_normal(means[side], (factor @ factor.T)[side][:, side] + np.diag(noise[side] ** 2)).logpdf(column)
        for column, side in zip(values.T, 1 - member.T, strict=True)
    ]
    found = mixture.log_density(values, member, np.array([*means, *np.log(noise), 0.7, 0.4, 0.6]))
    np.testing.assert_allclose(found - 1.5 * np.log(2 * np.pi), expected)


def test_one_pair_calibrates_records_that_differ_far_more_than_membership_moves_them():
    rng = np.random.default_rng(0)
    first, own = rng.random((2, 1000)) < 0.5
    member = np.stack([first, ~first, own])
    values = (20 * rng.standard_normal(1000) + member + 0.5 * rng.standard_normal(member.shape))[..., None]
    scores = mixture.log_ratio(values[2], values[:2], member[:2], np.ones(1000, bool))
    best = norm.cdf(1 / np.sqrt(2 * 1.5 * 0.5**2))  # the target less the pair's mean has 1.5 times the noise's variance
    assert Roc(scores, own).placements(scores, own).mean() == pytest.approx(best, abs=0.02)


def test_a_pool_of_four_beats_the_loss_with_a_threshold_that_holds():
    leaky = world(1, 0, 800, **POOL)
    scored, rounds = attack("spike_trace", *leaky)
    row = scored["all"].row()
    assert row["auc_low"] > attack("loss", *leaky)[0]["all"].auc().value + 0.02
    assert 0.02 < row["accused_at_0.1"] < 0.11
    assert row["found_at_0.1"] > 0.4
    assert rounds[0].decisions["all"].validation_score < scored["all"].rocs[0].strength()


@pytest.mark.parametrize("name", ["spike_trace", "activity"])
def test_without_a_leak_both_target_and_references_are_at_chance(name):
    scored, rounds = attack(name, *world(0, 0, 800, **POOL))
    assert scored["all"].auc().low < 0.5 < scored["all"].auc().high
    assert rounds[0].decisions["all"].validation_score < 0.1  # chance is 0.074


def test_a_targets_scores_use_neither_its_labels_nor_its_partner():
    evidence, membership = world(1, 40, 200, canaries=40, **POOL)
    before = attack("spike_trace", evidence, membership)[0]
    read = evidence.read
    other_partner = dataclasses.replace(evidence, kept={}, read=lambda query, m: read(query, 2 if m == 1 else m))
    flipped = dataclasses.replace(membership, member=membership.member[[1, 0, 2, 3]])
    after = attack("spike_trace", other_partner, flipped)[0]
    for subset in ("all", "canaries"):
        np.testing.assert_array_equal(before[subset].scores[0], after[subset].scores[0])


def test_activity_reads_no_outputs_and_the_hidden_one_no_output_layer():
    evidence, membership = world(2, 0, 400, **POOL)
    read = evidence.read
    evidence.read = lambda query, model: None if query == OUTPUTS else read(query, model)
    assert attack("activity", evidence, membership)[0]["all"].auc().low > 0.7
    assert attack("activity_hidden", evidence, membership)[0]["all"].auc().low < 0.5


@pytest.mark.parametrize(
    "known",
    [COINS[:2] < 0.5, COINS < [[0.2], [0.5], [0.8]], np.stack([COINS[0] < 0.5, COINS[0] >= 0.5, COINS[1] < 0.5])],
    ids=["unpaired", "unequal shares", "a pair and one more"],
)
def test_any_pattern_beats_the_loss_and_finds_no_leak_that_is_not_there(known):
    given = arguments(800, known=known)
    noise = 0.6**2 * (1 + 1 / 3)  # the variance of the label's logit less the mean of the other three
    best = norm.cdf(1 / np.sqrt(2 * (noise + 1 / (1 / 1.5**2 + len(known) / noise))))
    assert auc("combined", **given) == pytest.approx(best, abs=0.04)
    assert auc("loss", **given) < best - 0.08
    assert auc("combined", **arguments(800, leak=0, known=known)) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("known", [COINS[[0, 0]] < 0.5, COINS[:2] < [[0.5], [0]]], ids=["the same", "one untrained"])
def test_references_that_say_little_do_no_worse_than_the_loss(known):
    given = arguments(800, known=known)
    assert auc("combined", **given) > auc("loss", **given) - 0.02


def test_two_references_get_a_calibrated_attack_and_a_wrong_member_list_is_noticed():
    given = arguments(800, 2)
    found = spikeleak.audit(**given)
    assert (found.verdict, found.summary["attack"].item()) == ("leaks", "combined")
    assert spikeleak.audit(**given | {"member": COINS[0] < 0.5}).verdict == "unreliable"
