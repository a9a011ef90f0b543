"""Audits whose premises fail, and the verdicts that they must get."""

import numpy as np
import pytest
from sklearn.datasets import load_digits

import spikeleak
from spikeleak.auditing.checks.duplicates import copied_share
from spikeleak.auditing.checks.input_features import features
from tests.api.simulated import arguments, auc

LEAKY, TIGHT = arguments(), arguments(leak=0)
DIGITS = load_digits().images[np.random.default_rng(0).permutation(1797)[:600]]


def judged(given, **changed):
    found = spikeleak.audit(**given | {"attacks": ["loss", "lira"]} | changed)
    return found.verdict, set(found.checks.query("~passed")["check"])


def test_sound_audits_pass_every_check():
    assert judged(LEAKY, inputs=DIGITS) == ("leaks", set())
    assert judged(TIGHT, inputs=DIGITS) == ("none_found", set())


@pytest.mark.parametrize(
    "change",
    [lambda x: np.roll(x, 1, -1), lambda x: 0.9 * x, lambda x: x + np.random.default_rng(0).normal(0, 0.1, x.shape)],
)
def test_a_difference_in_the_inputs_is_not_a_leak(change):
    """The model saw none of the records. It is only less sure of those that were processed otherwise."""
    inputs = np.where(LEAKY["member"][:, None, None], DIGITS, change(DIGITS))
    assert judged(LEAKY, inputs=inputs) == ("unreliable", {"blind"})


def test_members_from_other_classes_fail_blind_without_inputs():
    assert "blind" in judged(TIGHT, member=TIGHT["labels"] < 2)[1]


def test_a_leak_that_beats_blind_stands():
    inputs = np.random.default_rng(0).standard_normal((600, 3)) + 0.4 * LEAKY["member"][:, None]
    assert judged(arguments(leak=3), inputs=inputs) == ("leaks", {"blind"})


def test_blind_is_never_the_best_attack():
    found = spikeleak.audit(**TIGHT, inputs=DIGITS + TIGHT["member"][:, None, None])
    assert found.attacks.query("attack == 'blind'")[["access", "auc"]].to_numpy().tolist() == [["none", 1]]
    assert (found.verdict, found.summary["auc"].item() < 0.6) == ("unreliable", True)


@pytest.mark.parametrize("listed", [np.roll(LEAKY["member"], 1), LEAKY["member"][::-1], ~LEAKY["member"]])
def test_a_member_list_of_another_order(listed):
    verdict, failed = judged(LEAKY, member=listed)
    assert verdict == "unreliable" and "member_list" in failed


def test_a_half_wrong_list_still_leaks_and_says_so():
    given = arguments(2000, leak=2)
    listed = np.concatenate([given["member"][:1000], np.roll(given["member"][1000:], 1)])
    verdict, failed = judged(given, member=listed)
    assert verdict == "leaks" and "member_list" in failed


@pytest.mark.parametrize("boost", [-1, 2])
def test_references_unlike_the_target_in_either_direction(boost):
    outputs = TIGHT["outputs"] + boost * np.eye(4)[TIGHT["labels"]]
    assert judged(TIGHT, outputs=outputs) == ("unreliable", {"references"})


def test_a_target_that_finds_other_records_hard():
    other = np.lexsort((np.random.default_rng(0).random(600), TIGHT["labels"]))
    outputs = np.empty_like(TIGHT["outputs"])
    outputs[np.argsort(TIGHT["labels"], kind="stable")] = TIGHT["outputs"][other]
    assert judged(TIGHT, outputs=outputs) == ("unreliable", {"references"})


@pytest.mark.parametrize("factor", [0.1, 10])
def test_scaled_logits_are_no_defence(factor):
    assert judged(LEAKY, outputs=factor * LEAKY["outputs"]) == ("leaks", {"references"})


def test_a_target_that_has_not_learned():
    verdict, failed = judged(TIGHT, outputs=np.random.default_rng(0).random((600, 4)))
    assert verdict == "unreliable" and "learned" in failed and "class_order" not in failed


def test_another_class_order_is_named():
    found = spikeleak.audit(**TIGHT | {"outputs": TIGHT["outputs"][:, [0, 3, 1, 2]]}, attacks="loss")
    assert found.verdict == "unreliable"
    assert "stood for 0, 3, 1, 2" in found.checks.set_index("check")["message"]["class_order"]


@pytest.mark.slow
@pytest.mark.parametrize(("copies", "noise", "share"), [(0, 0, 0), (300, 0, 1), (60, 0, 0.2), (300, 0.1, 1)])
def test_copies_are_counted(copies, noise, share):
    inputs = np.concatenate([DIGITS[: 600 - copies], DIGITS[:copies]])
    inputs = inputs + np.random.default_rng(0).normal(0, noise, inputs.shape)
    assert copied_share(features(inputs)) == pytest.approx(share, abs=0.01)
    assert ("duplicates" in judged(TIGHT, inputs=inputs, attacks="loss")[1]) == (share > 0)


def test_a_few_exposed_records_are_a_leak_though_the_auc_is_at_chance():
    given = arguments(4000, leak=0)
    shift = np.where(np.arange(4000) < 120, 20, -0.04) * given["member"]
    found = spikeleak.audit(
        **given | {"outputs": given["outputs"] + shift[:, None] * np.eye(4)[given["labels"]]}, attacks="logit"
    )
    assert found.attacks["auc_low"].item() < 0.5 and found.verdict == "leaks"


def test_references_on_the_targets_split_or_its_complement_are_left_out():
    """Counting a record's references would otherwise give its membership away."""
    given = LEAKY | {"outputs": LEAKY["references"][2], "member": LEAKY["reference_member"][2]}
    others = {name: np.delete(LEAKY[name], [2, 3], 0) for name in ("references", "reference_member")}
    with pytest.warns(UserWarning, match=r"rows \[2, 3\]"):
        assert auc(**given) == auc(**given | others)
    with pytest.raises(spikeleak.InputError, match=r"reference_member: .*other random halves"):
        judged(LEAKY, reference_member=np.tile(LEAKY["member"], (8, 1)))


def test_references_that_avoid_the_targets_members_fail_blind():
    known = TIGHT["reference_member"] & ~TIGHT["member"]
    verdict, failed = judged(arguments(leak=0, known=known))
    assert verdict == "unreliable" and "blind" in failed


def test_members_that_every_model_finds_easier_are_no_leak():
    """Nothing in the inputs shows it, as when the others' labels are noisier."""
    easier = 1.5 * TIGHT["member"][:, None] * np.eye(4)[TIGHT["labels"]]
    changed = {name: TIGHT[name] + easier for name in ("outputs", "references")}
    verdict, failed = judged(TIGHT, **changed, inputs=DIGITS, attacks="loss")
    assert verdict == "unreliable" and "blind" in failed


@pytest.mark.parametrize("attack", [lambda target: 0 * target[:, 0], lambda target: -target.max(1)])
def test_attacks_that_miss_a_plain_leak_do_not_give_none_found(attack):
    assert judged(arguments(leak=2), attacks=attack) == ("leaks", set())


def test_one_column_on_a_large_scale_makes_no_duplicates():
    assert copied_share(features(np.random.default_rng(0).standard_normal((2000, 21)) * [1e5, *[1] * 20])) < 0.01


def test_the_page_and_the_tables_say_the_same(here):
    found = spikeleak.audit(**LEAKY | {"member": LEAKY["member"][::-1]}, attacks="lira")
    found.save("out")
    top = (here / "out/report.html").read_text().partition("<h2>")[0]
    assert "Without `inputs`" in top and "Without `inputs`" in repr(found)
    assert "Verdict: unreliable" in top and "Check member_list failed" in top
    assert (
        repr(found).startswith("Verdict: unreliable")
        and ",unreliable," in (here / "out/tables/summary.csv").read_text()
    )


def test_too_few_records_to_rule_out_a_large_leak():
    given = arguments(12, leak=0)
    ranked = np.argsort(spikeleak.audit(**given, attacks="loss").scores["score"].to_numpy())
    verdict, failed = judged(given, member=np.isin(np.arange(12), ranked[1::2]), attacks="loss")
    assert verdict == "unreliable" and "sample_size" in failed


def test_a_shuffled_list_is_caught_where_the_leak_is_faint():
    given = arguments(2000, leak=0.17)
    assert judged(given, attacks=None) == ("leaks", set())
    assert judged(given, member=given["member"][::-1], attacks=None) == ("unreliable", {"member_list"})
