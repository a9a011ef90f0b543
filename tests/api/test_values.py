"""Audits of regression and forecasts."""

import re

import numpy as np
import pandas as pd
import pytest
from sklearn.metrics import r2_score, roc_auc_score

import spikeleak
from tests.api import forecasters


def simulated(leak=0.3, models=4, shape=(3,), records=300):
    """Every model misses a record in the same way, but for its own noise, and less so if it trained on it."""
    rng = np.random.default_rng(0)
    true, missed = rng.normal(size=(2, records, *shape))
    member, _, *known = spikeleak.splits(records, 6)[: models + 2]
    kept = 1 - leak * np.array([member, *known]).reshape(-1, records, *[1] * len(shape))
    target, *others = true + 0.5 * missed * kept + 0.1 * rng.normal(size=(models + 1, records, *shape))
    given = {"outputs": target, "labels": true, "member": member, "kind": "values"}
    return given | ({"references": np.array(others), "reference_member": known} if models else {})


def failed(found):
    return set(found.checks.query("~passed")["check"])


GIVEN = simulated()


@pytest.fixture(scope="module")
def found():
    return spikeleak.audit(**GIVEN)


def test_errors_and_the_loss_attack_equal_scikit_learns(found):
    true, predicted, member = GIVEN["labels"], GIVEN["outputs"], GIVEN["member"]
    squares, row = (((predicted - true) / true.std(0)) ** 2).mean(1), found.summary.iloc[0]
    assert found.attacks.set_index("attack")["auc"]["loss"] == pytest.approx(roc_auc_score(member, -squares))
    assert (row["train_error"] ** 2 + row["test_error"] ** 2) / 2 == pytest.approx(1 - r2_score(true, predicted))
    assert row["train_error"] == pytest.approx(squares[member].mean() ** 0.5)
    assert (row["verdict"], failed(found)) == ("leaks", set())


def test_no_unit_or_offset_of_any_output_matters(found):
    factor, offset = np.array([1e-7, 3, 1e5]), np.array([0, 273.15, -1e7])
    moved = {name: GIVEN[name] * factor + offset for name in ("outputs", "labels", "references")}
    again = spikeleak.audit(**GIVEN | moved)
    pd.testing.assert_frame_equal(again.scores, found.scores, atol=1e-5)
    pd.testing.assert_frame_equal(again.summary, found.summary)
    pd.testing.assert_frame_equal(again.checks, found.checks)


def test_member_only_grades_and_a_swapped_list_is_noticed(found):
    swapped = spikeleak.audit(**GIVEN | {"member": ~GIVEN["member"]})
    before, after = (each.scores.query("attack != 'blind'")[["score", "guess"]] for each in (found, swapped))
    pd.testing.assert_frame_equal(before, after)
    assert swapped.verdict == "unreliable" and "member_list" in failed(swapped)


def test_the_files_speak_of_errors(found, here):
    found.save("out")
    files = [here / "out/report.html", *(here / "out/tables").rglob("audit.*")]
    text = repr(found) + "".join(re.sub(r"<img.*>", "", file.read_text()) for file in files)
    text += "".join((here / f"out/tables/{name}.csv").read_text() for name in ("summary", "checks", "pooled"))
    assert not re.search(r"(?<!balanced.)(?<!source_test_)accura", text.lower())  # an attack's, and a blank
    assert f">{100 * found.summary['test_error'].item():.1f}<" in text and (here / "out/figures/roc-audit.png").exists()


@pytest.mark.parametrize("models", [1, 2])
def test_few_references_show_a_leak_in_one_value_better_than_the_loss(models):
    found = spikeleak.audit(**simulated(0.2, models, ()), attacks="loss")
    assert found.summary["verdict_auc"].item() > found.attacks["auc"].item() + 0.03 and found.verdict == "leaks"


def test_a_gain_and_an_offset_in_the_target_alone_hide_no_leak(found):
    moved = spikeleak.audit(**GIVEN | {"outputs": 0.6 * GIVEN["outputs"] + 1}, attacks="lira")
    assert moved.attacks["auc"].item() > found.attacks.set_index("attack")["auc"]["lira"] - 0.1 > 0.8


def test_a_model_that_does_not_leak_passes_every_check():
    assert spikeleak.audit(**simulated(0)).verdict == "none_found"


def test_exact_members_and_outputs_that_hardly_vary_hide_nothing():
    given, rng = simulated(models=0), np.random.default_rng(1)
    exact = np.where(given["member"][:, None], given["labels"], given["outputs"])
    still = np.column_stack([np.full(300, 0.1), 1e-6 * rng.normal(size=300)])
    guessed = still + [0, 1] * rng.normal(size=(300, 1))
    more = {"labels": np.hstack([given["labels"], still]), "outputs": np.hstack([exact, guessed])}
    assert spikeleak.audit(**given | more).summary["auc"].item() > 0.6


@pytest.mark.parametrize(
    ("outputs", "check"),
    [(lambda given: given["outputs"][::-1], "learned"), (lambda g: g["outputs"] + 0.7, "references")],
)
def test_predictions_that_were_mixed_up_are_never_cleared(outputs, check):
    given = simulated(0, models=2)
    found = spikeleak.audit(**given | {"outputs": outputs(given)})
    assert found.verdict == "unreliable" and check in failed(found)


def test_members_with_other_true_values_are_no_leak():
    given = simulated(0, models=0)
    size = np.where(given["member"], 0.3, 1)[:, None]
    found = spikeleak.audit(**given | {name: size * given[name] for name in ("outputs", "labels")})
    assert found.summary["auc_low"].item() > 0.8 and (found.verdict, failed(found)) == (
        "unreliable",
        {"blind", "calibration"},
    )


def test_an_own_attack_gets_predictions_and_true_values():
    given = simulated(models=0, shape=(2, 2))
    found = spikeleak.audit(**given, attacks=[lambda target, labels: -np.abs(target - labels).max(1)])
    np.testing.assert_allclose(found.scores["score"], -np.abs(given["outputs"] - given["labels"]).max((1, 2)))


@pytest.mark.parametrize(
    ("changed", "message"),
    [
        ({"kind": "logits"}, 'labels: holds .* pass kind="values"'),
        ({"labels": np.where(np.arange(300)[:, None] == 5, np.nan, GIVEN["labels"])}, "labels: record 5 holds NaN"),
        ({"labels": GIVEN["labels"] > 0}, "labels: is multi-label"),
        ({"labels": np.full((300, 3), 2.5)}, "labels: is the same for every record"),
        ({"labels": GIVEN["labels"][:, 0]}, r"outputs: has shape \[300, 3\], and `labels` \[300\]"),
        ({"references": GIVEN["references"].swapaxes(1, 2)}, r"references: has shape \[4, 3, 300\]"),
        ({"references": GIVEN["references"] * np.inf}, r"references\[0\]: record 0 holds NaN or infinity"),
        ({"references": GIVEN["references"][[0, 1, 2, 0]]}, "copies of one model"),
        ({"attacks": "rmia"}, "attacks: rmia needs a classifier. Choose from: loss, lira"),
    ],
)
def test_bad_arguments_are_named(changed, message):
    with pytest.raises(spikeleak.InputError, match=message):
        spikeleak.audit(**GIVEN | changed)


@pytest.mark.parametrize("people", [False, True])
def test_a_forecaster_of_real_heartbeats(real_data, people):
    signals = forecasters.load(real_data, "heartbeats")
    given = forecasters.arguments(signals, 0, people, records=400)
    found = spikeleak.audit(**given)
    row = found.summary.iloc[0]
    assert (row["verdict"], row["verdict_subset"]) == ("leaks", "subjects" if people else "all")
    assert row["verdict_auc"] >= forecasters.lira_auc(**given) + (-0.01 if people else 0.05)
    if people:
        assert spikeleak.audit(**forecasters.arguments(signals, 0, people, 200, 2, leak=False)).verdict == "unreliable"
