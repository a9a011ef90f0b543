import dataclasses

import numpy as np
import pytest
from scipy.stats import norm

from spikeleak.attacks.catalogue import ATTACKS, OUTPUTS, choose_attack
from spikeleak.attacks.lira import log_ratio, z_score
from spikeleak.attacks.mico_classifier import alignment_table, search
from spikeleak.attacks.rmia import share_beaten
from spikeleak.auditing.in_out_statistics import summarise
from spikeleak.auditing.protocol import arrange, run_attack
from tests.auditing.synthetic import attack, world

RNG = np.random.default_rng(0)
POOL = {"protocol": "pool", "pool_size": 8}
BLACK_BOX = [name for name in ATTACKS if ATTACKS[name].access in ("label", "outputs", "membrane")]
CALIBRATED = [name for name in BLACK_BOX if ATTACKS[name].min_pool]


def sides(inside, outside):
    member = np.arange(2 * len(inside)) < len(inside)
    return summarise(
        np.concatenate([inside, outside]), np.broadcast_to(member[:, None], (len(member), inside.shape[1]))
    )


def test_lira_equals_its_formula():
    target, inside, outside = RNG.random((1, 9)), RNG.random((5, 9)) + 1, 2 * RNG.random((5, 9))

    def fitted(side, n):
        pooled = np.mean([side[:, record].var(ddof=1) for record in range(9)])
        return norm(side[:, n].mean(), np.sqrt((4 * side[:, n].var(ddof=1) + 3 * pooled) / (4 + 3)))

    online = [fitted(inside, n).logpdf(target[0, n]) - fitted(outside, n).logpdf(target[0, n]) for n in range(9)]
    np.testing.assert_allclose(log_ratio(target, *sides(inside, outside), 3)[0], online)
    offline = [norm.ppf(fitted(outside, n).cdf(target[0, n])) for n in range(9)]
    np.testing.assert_allclose(z_score(target, sides(inside, outside)[1], 3)[0], offline)


@pytest.mark.parametrize("gamma", [0.5, 1, 2])
def test_rmia_equals_its_formula(gamma):
    target, marginal = RNG.integers(1, 5, (1, 40)) / 4, 2.0 ** -RNG.integers(3, size=40)
    ratio = target[0] / marginal
    expected = [np.mean([ratio[x] / ratio[z] > gamma for z in range(40) if z != x]) for x in range(40)]
    np.testing.assert_allclose(share_beaten(target, marginal, gamma)[0], expected)


@pytest.mark.parametrize("name", ["in_mean", "lira", "rmia", "rmia_offline"])
def test_a_target_is_calibrated_on_the_other_pairs(name):
    evidence, membership = world(1, 0, 200, **POOL)
    scored, rounds = attack(name, evidence, membership)
    tuned = rounds[1].tuned
    statistic, _, temperature = tuned["statistic"].partition(" at temperature ")
    values, others = evidence.standardised(statistic, temperature=float(temperature or 1)), [0, 1, 4, 5, 6, 7]
    inside, outside = (
        np.array([values[others, n][side[others, n]] for n in range(200)]).T
        for side in (membership.member, ~membership.member)
    )
    a = tuned.get("a", 0)
    expected = {
        "in_mean": lambda: values[2:4] - inside.mean(0),
        "lira": lambda: log_ratio(values[2:4], *sides(inside, outside), tuned["prior"]),
        "rmia": lambda: share_beaten(values[2:4], (inside.mean(0) + outside.mean(0)) / 2, 1),
        "rmia_offline": lambda: share_beaten(values[2:4], (1 + a) / 2 * outside.mean(0) + (1 - a) / 2, 1),
    }
    np.testing.assert_allclose(scored["all"].scores[2:4], expected[name]())


def test_a_missing_side_is_predicted_from_the_other():
    member = np.array([[1, 1, 0, 0], [0, 0, 1, 0], [1, 0, 0, 0]], bool)
    inside, outside = summarise(np.array([1.0, 4, 7, 5]) + 2 * member, member)
    assert (inside.mean.tolist(), outside.mean.tolist()) == (pytest.approx([3, 6, 9, 7]), pytest.approx([1, 4, 7, 5]))


@pytest.mark.slow
@pytest.mark.parametrize("name", BLACK_BOX)
def test_a_targets_labels_change_nothing_about_its_attack(name):
    evidence, membership = world(1, 40, 300, canaries=40, **POOL)
    flipped = dataclasses.replace(membership, member=membership.member[[1, 0, *range(2, 8)]])
    (before, rounds), (after, others) = (
        attack(name, evidence, membership, augmented=True),
        attack(name, dataclasses.replace(evidence, kept={}), flipped, augmented=True),
    )
    assert rounds[0] == others[0]
    for subset in ("all", "canaries"):
        assert (before[subset].scores[:2] == after[subset].scores[:2]).all()
        assert (before[subset].guess[:2] == after[subset].guess[:2]).all()
        assert (before[subset].member[:2] != after[subset].member[:2]).all()


@pytest.mark.slow
@pytest.mark.parametrize("name", CALIBRATED)
def test_calibration_beats_the_loss_and_finds_nothing_without_a_leak(name):
    leaky = world(1.5, 0, **POOL)
    assert attack(name, *leaky)[0]["all"].auc().low > attack("loss", *leaky)[0]["all"].auc().value - 0.02
    assert attack(name, *world(0, 0, **POOL))[0]["all"].auc().value == pytest.approx(0.5, abs=0.03)


@pytest.mark.parametrize("name", BLACK_BOX)
def test_models_that_all_say_the_same_give_finite_scores_at_chance(name):
    evidence, membership = world(0, 40, 120, protocol="pool", pool_size=6)
    read = evidence.read
    evidence.read = lambda *key: {part: np.ones_like(array) for part, array in read(*key).items()}
    row = attack(name, evidence, membership)[0]["all"].row()
    assert np.isfinite(list(row.values())).all()
    assert row["auc"] == pytest.approx(0.5, abs=0.01)


def test_an_own_model_has_the_whole_pool_as_references():
    _, membership = world(0, 0, 100, **POOL)
    (round_,) = arrange(membership, True, np.arange(100) < 30).rounds
    assert (round_.targets.tolist(), round_.references.tolist()) == ([8], list(range(8)))


def test_alignment_features_by_hand():
    given = np.array([[[2.0]], [[-6.0]]]), np.array([[[1.0]], [[36.0]]]), np.array([[4.0]]), np.array([[True], [False]])
    published = {name: column.item() for name, column in alignment_table(*given, "published").items()}
    assert published == {"alignment_range_1": 8, "alignment_abs_sum_1": 8, "alignment_min_1": -6, "alignment_max_1": 2}
    described = alignment_table(*given, "described")
    found = [described[f"alignment_{name}_1"].item() for name in ("range", "cosine_in", "cosine_out", "norm_ratio_in")]
    assert found == pytest.approx([1.5, 1, -0.5, np.log(2)])


def test_the_search_is_judged_on_models_it_has_not_seen():
    member = RNG.random((6, 150)) < 0.5
    x = RNG.standard_normal((6, 150, 3))
    noise = search(x, member, np.arange(6) // 2, 0)
    assert abs(np.corrcoef(noise.held_out.ravel(), member.ravel())[0, 1]) < 0.12
    x[..., 1] += 2 * member
    assert search(x, member, np.arange(6) // 2, 0).importance.mean(1) == pytest.approx([0, 0.42, 0], abs=0.08)


def test_a_stand_in_with_one_pair_borrows_the_rounds_variance():
    evidence, membership = world(1, 0, 200, protocol="pool", pool_size=6)
    round_, values = arrange(membership, True).rounds[0], evidence.statistic("logit")
    inside = round_.stand_ins()[0].sides(values)[0]
    np.testing.assert_allclose(inside.mean, np.where(membership.member[4], values[4], values[5]), atol=1e-12)
    np.testing.assert_allclose(
        inside.variance(2), np.where(membership.member[2::2], values[2::2], values[3::2]).var(0, ddof=1).mean()
    )


def test_spike_trace_calibrates_each_record():
    """Records differ far more than membership moves them, so only calibration can find the leak."""
    evidence, membership = world(0, 0, 400, protocol="pool", pool_size=6)
    rng = np.random.default_rng(1)
    values = 20 * rng.standard_normal((400, 4)) + membership.member[..., None] + 0.3 * rng.standard_normal((6, 400, 4))
    evidence.read = lambda _, model: {"outputs": values[model]}
    assert attack("spike_trace", evidence, membership)[0]["all"].auc().value > 0.9


def test_mico_scores_members_higher():
    evidence, membership = world(0, 0, 60, **POOL)
    rng = np.random.default_rng(1)
    gradients = rng.standard_normal((8, 40, 1, 5))
    evidence.challenge, evidence.gram = np.arange(40), np.einsum("anlp,bnlp->abnl", gradients, gradients)
    hinges = 2 * membership.member[:, :40] + rng.standard_normal((8, 40))
    answers = [{"hinge": each, "loss": rng.random(40)} for each in hinges]
    evidence.read = lambda query, model: {"outputs": np.eye(4)} if query == OUTPUTS else answers[model]
    ground_truth = arrange(membership, True, challenge=evidence.challenge)
    ground_truth.rounds, ground_truth.member = ground_truth.rounds[:1], ground_truth.member[:2]
    assert run_attack(choose_attack("mico"), evidence, ground_truth)[0]["challenge"].auc().value > 0.75
