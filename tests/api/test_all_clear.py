"""Audits that would give a wrong `none_found`, or a wrong `leaks`, if they were taken at face value."""

import numpy as np
import pytest
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score

import spikeleak
from spikeleak.auditing.checks.overlaps import overlapping
from spikeleak.stats.metrics import Scored
from tests.api.simulated import arguments
from tests.gallery.audits import Case


def failed(found):
    return set(found.checks.query("~passed")["check"])


@pytest.mark.parametrize("references", [1, 2, 4])
def test_a_leak_that_only_calibration_shows_is_found_whatever_is_listed(references):
    rng = np.random.default_rng(1)
    labels, difficulty, masks = rng.integers(3, size=500), 8 * rng.normal(size=500), spikeleak.splits(500, 6)
    outputs = np.eye(3)[labels] * (9 + difficulty + 0.3 * masks)[..., None] + 0.2 * rng.normal(size=(6, 500, 3))
    given = outputs[5], labels, masks[5], outputs[:references], masks[:references]
    found = spikeleak.audit(*given, attacks="loss")
    assert found.attacks["auc_low"].item() < 0.5 and found.verdict == "leaks"


def test_none_found_says_how_large_a_leak_could_have_been_missed(here):
    found = spikeleak.audit(**arguments(leak=0))
    row, attacks = found.summary.iloc[0], found.attacks.query("attack != 'blind'")
    assert row["verdict"] == "none_found" and row["verdict_attack"] in (
        "lira",
        "rmia",
        "rmia_offline",
        "in_mean",
        "combined",
        "lira_offline",
    )
    assert (row["auc_at_most"], row["tpr_at_0.01_at_most"]) == (
        attacks["auc_high"].max(),
        attacks["tpr_at_0.01_high"].max(),
    )
    found.save("out")
    said = f"up to {row['auc_at_most']:.1%}"
    assert said in repr(found) and said in (here / "out/report.html").read_text()
    assert f"{100 * row['auc_at_most']:.1f}" in (here / "out/tables/studies/audit.tex").read_text()
    unsound = spikeleak.audit(**arguments(12, leak=0), attacks="loss")
    assert unsound.summary["auc_at_most"].item() == 1 and "any size" in repr(unsound)


@pytest.mark.parametrize("seed", [0, 6])
def test_a_few_members_above_every_other_record_are_a_leak(seed):
    rng = np.random.default_rng(seed)
    y = rng.integers(0, 2, 1000)
    x, rare = rng.normal(size=(1000, 3)) + (y[:, None] - 0.5) * 1.2, np.zeros((1000, 30))
    rare[rng.permutation(1000)[:30], np.arange(30)] = 10
    x, masks = np.hstack([x, rare]), np.vstack([rng.permutation(1000) < 500, spikeleak.splits(1000, 16, seed)])
    z = np.array([LogisticRegression(C=100, max_iter=500).fit(x[each], y[each]).decision_function(x) for each in masks])
    outputs = np.stack([0 * z, z], -1)
    found = spikeleak.audit(outputs[0], y, masks[0], outputs[1:], masks[1:], attacks="lira")
    assert (found.verdict, failed(found)) == ("leaks", set()) and found.attacks["top_ranks_p"].item() < 1e-3


def test_few_members_that_are_all_classified_rightly_are_no_leak():
    member, right = np.arange(1000) < 50, np.arange(1000) < 960  # all 50 are right by luck in one audit of 8
    scored = Scored(1.0 * right[None], member[None], right[None])
    assert scored.auc().value > 0.52 and scored.auc().low < 0.5 and scored.balanced_accuracy().low < 0.5


def test_a_perfect_classifier_leaves_room_for_members_that_were_not_drawn():
    member = np.arange(1000) < 50
    for scores in (np.ones(1000), 1.0 * (np.arange(1000) < 999)):
        estimate = Scored(scores[None], member[None], scores[None] > 0).auc()
        assert estimate.low < 0.5 - 3 / 50 / 2  # the rule of three


def test_members_that_score_alike_keep_the_spread_of_the_rank_test():
    scores, member = np.r_[np.full(200, 0.53), np.linspace(0, 1, 2000)][None], np.arange(2200)[None] < 200
    auc = Scored(scores, member, scores > 0.5).auc()
    assert auc.value - auc.low == pytest.approx(1.96 * np.sqrt(2201 / (12 * 200 * 2000)), rel=0.05)  # Mann and Whitney


def test_pairs_that_agree_by_chance_narrow_nothing():
    rng = np.random.default_rng(0)
    member = np.tile(spikeleak.splits(400, 2), (3, 1))
    scores = np.tile(rng.normal(size=(2, 400)), (3, 1)) + 0.4 * member
    shuffles = [rng.permutation(400) for _ in range(3)]  # three pairs with one AUC, on unrelated records
    scores, member = (np.stack([each[row, shuffles[row // 2]] for row in range(6)]) for each in (scores, member))
    draws = (rng.integers(400, size=400) for _ in range(100))
    resampled = [np.mean([roc_auc_score(m[d], s[d]) for m, s in zip(member, scores, strict=True)]) for d in draws]
    estimate = Scored(scores, member, member).auc()
    assert estimate.high - estimate.low == pytest.approx(2 * 1.96 * np.std(resampled), rel=0.2)


def spikes_of_groups():
    rng, labels, masks = np.random.default_rng(0), np.arange(200) % 5, spikeleak.splits(200, 4)[1:]
    rate = 0.15 + np.eye(5)[labels] * (0.3 * rng.random(200) + 0.25 * masks)[..., None]
    return rng.random((3, 200, 12, 5, 4)) < rate[:, :, None, :, None], labels, masks


@pytest.mark.parametrize(
    ("arrange", "decoding"),
    [
        (lambda s: s.reshape(3, 200, 12, 20), "mean, vote of 4 neighbouring neurons"),
        (lambda s: s.swapaxes(3, 4).reshape(3, 200, 12, 20), "mean, vote of 4 alternating neurons"),
        (lambda s: s.mean(4).swapaxes(2, 3), "mean, time last"),
        (lambda s: s.reshape(3, 200, 12, 20).swapaxes(2, 3), "mean, vote of 4 neighbouring neurons, time last"),
        (lambda s: s.mean(4).reshape(3, 200, 4, 3, 5).mean(3).swapaxes(2, 3), "mean, time last"),
        (lambda s: np.concatenate([s.mean(4), 0 * s[..., 0]], 3), "mean"),  # classes that these records lack
    ],
)
def test_outputs_are_read_as_the_network_means_them(arrange, decoding):
    spikes, labels, masks = spikes_of_groups()
    outputs, rates = arrange(spikes), spikes[0].mean((1, 3))
    found = spikeleak.audit(outputs[0], labels, masks[0], outputs[1:], masks[1:], "spikes", attacks="loss")
    expected = roc_auc_score(masks[0], -((rates - np.eye(5)[labels]) ** 2).sum(1).round(9))
    assert (found.summary["decoding"].item(), found.attacks["auc"].item()) == (decoding, pytest.approx(expected))


def test_outputs_that_fit_the_labels_in_no_way_are_refused():
    spikes, labels, masks = spikes_of_groups()
    outputs = spikes.reshape(3, 200, 12, 20)[..., 1:]
    with pytest.raises(spikeleak.InputError, match="19 outputs for 5 classes"):
        spikeleak.audit(outputs[0], labels, masks[0], outputs[1:], masks[1:], "spikes")


def test_spike_times_are_read_with_the_earliest_as_the_class():
    given = arguments(300, 2)
    times = {name: 50 - given[name] for name in ("outputs", "references")}
    plain, timed = (spikeleak.audit(**given | each, attacks="loss") for each in ({}, times))
    assert timed.summary["decoding"].item() == "lowest"
    assert timed.attacks["auc"].item() == pytest.approx(plain.attacks["auc"].item(), abs=1e-3)


def test_references_that_are_one_model():
    given = arguments(300, 6, leak=0)
    copies = given["references"][[0] * 6]
    with pytest.raises(spikeleak.InputError, match=r"references\[0\] and references\[1\] are equal"):
        spikeleak.audit(**given | {"references": copies})
    jittered = copies + np.random.default_rng(0).normal(0, 0.01, copies.shape)
    found = spikeleak.audit(**given | {"references": jittered}, attacks="loss")
    assert found.verdict == "unreliable" and "distinct" in failed(found)


def test_references_in_another_order_than_their_members():
    given = arguments(400, 6)
    found = spikeleak.audit(**given | {"references": given["references"][::-1]}, attacks="loss")
    assert "listed for another" in found.checks.set_index("check")["message"]["distinct"]


def test_perfect_models_that_show_only_a_label_are_not_copies():
    given = arguments(300, 2)
    hot = np.eye(4)[given["labels"]]
    found = spikeleak.audit(**given | {"outputs": hot, "references": [hot, hot]}, kind="probabilities")
    assert found.verdict == "none_found"


def windows(stride, channels=4):
    recordings = np.random.default_rng(0).normal(size=(40, 400, channels))
    return np.concatenate([recordings[:, start : start + 50] for start in range(0, 5 * stride, stride)])


@pytest.mark.parametrize(
    "change",
    [lambda x: x, lambda x: (x - x.mean(1, keepdims=True)) / x.std(1, keepdims=True), lambda x: x.reshape(200, -1)],
)
@pytest.mark.parametrize(("stride", "share"), [(5, 0.8), (25, 0.8), (50, 0)])
def test_windows_that_share_samples_are_found(change, stride, share):
    pairs = overlapping(change(windows(stride)).astype(np.float32), np.arange(200))
    assert len(set(pairs[:, 0])) == 200 * share and (pairs[:, 0] % 40 == pairs[:, 1] % 40).all()


def test_sparse_spikes_share_no_samples():
    assert not len(overlapping(np.random.default_rng(0).random((500, 20, 3)) < 0.05, np.arange(500)))


def test_sliding_windows_fail_unless_recordings_are_split():
    by_window = spikeleak.audit(**arguments(200, 2), inputs=windows(5).swapaxes(1, 2), attacks="loss")
    assert "Split by recording or by person" in by_window.checks.query("~passed")["message"].item()
    masks = spikeleak.splits(200, 4, subjects=np.arange(200) % 40)
    given = arguments(200, known=masks[:2]) | {"member": masks[2]}
    assert "duplicates" not in failed(spikeleak.audit(**given, inputs=windows(5), attacks="loss"))


def test_it_is_said_where_people_were_not_audited():
    who = np.arange(300) // 10
    masks = spikeleak.splits(300, 4, subjects=who)
    for known, asked in ((masks[:2], True), (spikeleak.splits(300, 2), False)):
        found = spikeleak.audit(**arguments(300, known=known) | {"member": masks[2]}, subjects=who, attacks="loss")
        assert ("People were not audited" not in repr(found)) == asked


@pytest.mark.slow
def test_a_model_of_nine_tenths_is_not_blamed_and_a_shuffled_list_is_caught():
    for seed in (2, 3):
        case = Case("most_members", seed)
        assert case.through_audit()[:2] == ("leaks", "")
        case.member = np.random.default_rng(0).permutation(case.member)
        assert case.through_audit()[0] == "unreliable"


@pytest.mark.parametrize("fraction", [0.05, 0.3, 0.9])
def test_splits_leave_all_records_out_about_equally_often(fraction):
    masks = spikeleak.splits(2000, 20, train_fraction=fraction)
    assert (masks.sum(1) == 2000 * fraction).all() and (masks.sum(0) == round(20 * fraction)).all()
    assert (spikeleak.splits(2000, 6, train_fraction=fraction) == masks[:6]).all()
    with pytest.raises(spikeleak.InputError, match="train_fraction"):
        spikeleak.splits(2000, 20, train_fraction=100 * fraction)


@pytest.mark.parametrize(("references", "shift"), [(1, -1), (4, 1)])
def test_outputs_that_all_shift_together_for_members(references, shift):
    given = arguments(300, 4, leak=0)
    outputs = given["outputs"] + shift * given["member"][:, None]
    others = (given["references"] + shift * given["reference_member"][..., None])[:references]
    found = spikeleak.audit(outputs, given["labels"], given["member"], others, given["reference_member"][:references])
    assert found.verdict == "leaks" and found.summary["verdict_auc"].item() > 0.8


def test_spike_times_of_unequal_classes_with_neurons_that_never_fired():
    rng, masks, labels = np.random.default_rng(0), spikeleak.splits(600, 4)[1:], 1 * (np.arange(600) % 20 == 0)
    times = 20 + 3 * rng.normal(size=(3, 600, 2)) - 8 * np.eye(2)[labels]
    for outputs, decoding in ((times, "lowest"), (np.where(times > 20, -1, times), "lowest_fired")):
        found = spikeleak.audit(outputs[0], labels, masks[0], outputs[1:], masks[1:], attacks="loss")
        assert found.summary["decoding"].item() == decoding and found.summary["test_accuracy"].item() > 0.9


def test_a_time_axis_that_the_references_lack_is_refused():
    given = arguments(100, 2)
    with pytest.raises(spikeleak.InputError, match="a leak in its timing"):
        spikeleak.audit(**given | {"outputs": np.stack([given["outputs"]] * 3, 1)})


def test_saving_keeps_the_users_own_scores(here):
    (here / "scores.parquet").write_text("mine")
    with pytest.raises(spikeleak.InputError, match=r"scores\.parquet"):
        spikeleak.audit(**arguments(100, 2), attacks="loss").save(here)
    assert (here / "scores.parquet").read_text() == "mine"


@pytest.mark.parametrize(("models", "leak", "verdict"), [(6, 1, "leaks"), (10, 1, "leaks"), (10, 0, "none_found")])
def test_references_that_take_turns_do_not_give_each_other_away(models, leak, verdict):
    given = arguments(800, leak=leak, known=spikeleak.splits(800, models, train_fraction=0.9))
    member = np.random.default_rng(1).permutation(800) < 720
    given["outputs"] += leak * (1.0 * member - given["member"])[:, None] * np.eye(4)[given["labels"]]
    found = spikeleak.audit(**given | {"member": member}, attacks=["rmia", "combined"])
    assert (found.verdict, failed(found)) == (verdict, set()) and found.attacks["auc"].diff().min() > -0.05
