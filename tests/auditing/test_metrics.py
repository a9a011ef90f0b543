import itertools

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.metrics import balanced_accuracy_score, roc_auc_score, roc_curve

from spikeleak.stats.epsilon import audit, choose_guesses, lower_bound
from spikeleak.stats.intervals import difference
from spikeleak.stats.metrics import Scored
from spikeleak.stats.roc import Roc
from tests.auditing.simulation import coverage, pool, truth


def scored(scores, member):
    scores = np.array([scores], float)
    return Scored(scores, np.array([member], bool), scores > 0.5)


@given(st.integers(0, 999), st.sampled_from([2, 7, 1000]), st.integers(30, 400))
def test_metrics_equal_scikit_learn_with_ties(seed, levels, size):
    rng = np.random.default_rng(seed)
    member = rng.permutation(size) < size // 3
    scores = rng.integers(levels, size=size) + member * rng.integers(2, size=size)
    row, (fpr, tpr, _) = scored(scores, member).row(), roc_curve(member, scores, drop_intermediate=False)
    assert row["auc"] == pytest.approx(roc_auc_score(member, scores))
    assert row["balanced_accuracy"] == pytest.approx(balanced_accuracy_score(member, scores > 0.5))
    assert row["tpr_at_0.1"] == pytest.approx(tpr[fpr <= 0.1].max())
    assert row["tpr_at_0.1_ties_broken"] >= row["tpr_at_0.1"] - 1e-12
    assert ("tpr_at_0.01" in row) == ("tpr_at_0.01_ties_broken" in row) == ((~member).sum() >= 100)
    assert all(
        row[f"{name}_low"] <= row[name] <= row[f"{name}_high"] for name in ("auc", "balanced_accuracy", "tpr_at_0.1")
    )
    cut = Roc(scores.astype(float), member).best_threshold()
    assert balanced_accuracy_score(member, scores > cut) == pytest.approx((1 + (tpr - fpr).max()) / 2)


def test_a_top_tie_is_not_split():
    row = scored([1] * 43 + [0] * 57 + [1] * 8 + [0] * 92, [1] * 100 + [0] * 100).row()
    assert (row["tpr_at_0.01"], row["tpr_at_0.1"], row["top_tie"]) == (0, pytest.approx(0.43), 51)


@pytest.mark.parametrize("fpr", [0, 0.2, 0.4, 0.7])
def test_broken_ties_give_the_mean_over_all_orders(fpr):
    scores, member = np.array([9, 9, 5, 5, 5, 5, 5, 1, 1.0]), np.array([1, 0, 1, 1, 0, 0, 0, 1, 0], bool)
    orders = itertools.product(*(itertools.permutations(range(size)) for size in (2, 5, 2)))
    rates = [Roc(scores + 0.1 * np.concatenate(order), member).tpr(fpr) for order in orders]
    assert Roc(scores, member).tpr_with_ties_broken(fpr) == pytest.approx(np.mean(rates))


def test_one_hit_among_a_thousand_gives_a_narrow_interval():
    member = np.arange(2000) % 2 == 1  # in turn from the top, a non-member first
    row = scored(-np.arange(2000), member).row()
    assert row["tpr_at_0.001"] == 0.001
    assert 0.0037 < row["tpr_at_0.001_high"] < 0.01  # Clopper-Pearson gives 0.0037 for no hit


def test_all_tied_and_perfect_scores():
    tied, perfect = scored([3] * 200, [1, 0] * 100).row(), scored([1, 0] * 100, [1, 0] * 100).row()
    assert np.isfinite([*tied.values(), *perfect.values()]).all()
    assert (tied["auc"], tied["tpr_at_0.1"], perfect["auc"]) == (0.5, 0, 1)
    assert tied["auc_high"] == pytest.approx(0.5 + 0.0362 / 2, abs=1e-4)  # none of 100 leaves room for 3.62%
    assert 0.9 < perfect["auc_low"] < 1


def test_the_auc_variance_is_delongs():
    rng = np.random.default_rng(0)
    inside, outside = rng.normal(1, 1, 60), rng.normal(0, 1, 90)
    wins = inside[:, None] > outside
    delong = wins.mean(1).var(ddof=1) / 60 + wins.mean(0).var(ddof=1) / 90
    assert scored([*inside, *outside], [1] * 60 + [0] * 90).auc().spread.variance() == pytest.approx(delong)


@pytest.mark.slow
@pytest.mark.parametrize("leak", [0, 1])
def test_intervals_cover_the_truth(leak):
    """A quick look. tests/benchmarks/coverage.py has the full simulation."""
    rng = np.random.default_rng(0)
    covered = coverage(lambda: pool(rng, leak, calibrate=True), truth(leak, True, 3), 150)
    assert min(covered.values()) >= 0.9


def test_pairing_narrows_a_difference():
    first = pool(np.random.default_rng(0), 1)
    a, b = first.auc(), Scored(first.scores + 0.05 * first.member, first.member, first.guess).auc()
    paired, unpaired = difference(b, a, True), difference(b, a, False)
    assert unpaired[1] < 0 < paired[1] < paired[0] == b.value - a.value


def test_epsilon_equals_the_published_examples():
    assert lower_bound(100, 100, 75, 0) == pytest.approx(0.702, abs=1e-3)
    assert lower_bound(1000, 100, 75, 1e-4) == pytest.approx(0.673, abs=1e-3)
    assert lower_bound(100, 0, 0, 1e-5) == lower_bound(100, 100, 50, 0) == 0


def test_epsilon_is_found_where_it_is_and_rarely_where_it_is_not():
    rng = np.random.default_rng(0)

    def bound(shift):
        member = rng.random((8, 300)) < 0.5
        scores = rng.standard_normal(member.shape) + shift * member
        return audit(scores[:4], member[:4], [choose_guesses(scores[4:], member[4:])[:2]] * 4, 1e-5)

    assert bound(3) > 2
    assert np.mean([bound(0) > 0 for _ in range(300)]) <= 0.065
