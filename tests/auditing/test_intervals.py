"""Intervals where scores depend on each other. tests/benchmarks/coverage.py has the full simulations."""

import numpy as np
import pytest
from scipy.stats import t

from spikeleak.auditing.membership import in_pairs
from spikeleak.stats.intervals import Z
from spikeleak.stats.metrics import Scored


def covers_chance(scored):
    estimate = scored.auc()
    return estimate.low <= 0.5 <= estimate.high


def fitted_on_the_other_pairs(seed, models, linked):
    """A linear classifier on noise."""
    member, x = in_pairs(300, models, seed), np.random.default_rng(seed).standard_normal((models, 300, 20))
    gaps = (x * np.where(member, 1, -1)[..., None]).sum(1)
    weights = np.stack([gaps[np.arange(models) // 2 != model // 2].sum(0) for model in range(models)])
    scores = np.einsum("mnf,mf->mn", x, weights)
    return Scored(scores, member, scores > 0, linked=linked)


@pytest.mark.parametrize("models", [4, 6, 16])
def test_pairs_that_are_each_others_references_widen_the_interval(models):
    unaware, aware = (
        np.mean([covers_chance(fitted_on_the_other_pairs(seed, models, linked)) for seed in range(150)])
        for linked in (False, True)
    )
    assert unaware < 0.93 <= aware


def test_whole_people_as_members_are_no_leak():
    rng, covered = np.random.default_rng(0), []
    for _ in range(300):
        subjects = np.repeat(np.arange(20), rng.integers(3, 60, 20))
        member = (rng.permutation(20) < 10)[subjects][None]
        scores = (2 * rng.standard_normal(20)[subjects] + rng.standard_normal(len(subjects)))[None]
        covered.append([covers_chance(Scored(scores, member, member, subjects=each)) for each in (None, subjects)])
    by_record, by_person = np.mean(covered, 0)
    assert by_record < 0.6 and 0.93 <= by_person < 0.995


def test_copies_of_a_record_count_once():
    rng = np.random.default_rng(0)
    scores, member = rng.standard_normal((1, 40)), np.arange(40)[None] < 20
    once, subjects = Scored(scores, member, member), np.repeat(np.arange(40), 7)
    copies = Scored(scores[:, subjects], member[:, subjects], member[:, subjects], subjects=subjects)
    assert copies.auc().spread.variance() == pytest.approx(once.auc().spread.variance() * (t.ppf(0.975, 38) / Z) ** 2)


def test_one_person_on_a_side_proves_nothing():
    subjects = np.repeat(list("abcd"), 200)
    member = (subjects == "a")[None]
    row = Scored(member + np.linspace(0, 0.5, 800), member, member, {0.1: member}, subjects).row()
    assert (row["auc"], row["auc_low"]) == (1, 0) and np.isfinite(list(row.values())).all()
