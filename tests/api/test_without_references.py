"""An audit without references can show a leak, and can never clear a model."""

import numpy as np
import pandas as pd
import pytest
from scipy.special import log_softmax
from sklearn.metrics import roc_auc_score

import spikeleak
from tests.api.simulated import arguments


def alone(**changed):
    return {name: value for name, value in arguments(models=2, **changed).items() if "reference" not in name}


def loss(given):
    return log_softmax(given["outputs"].astype(float), 1)[np.arange(len(given["labels"])), given["labels"]]


def test_a_leak_is_shown_and_what_needs_references_is_blank(here):
    given = alone()
    found = spikeleak.audit(**given)
    row, attacks = found.summary.iloc[0], found.attacks.set_index("attack")
    assert (row["verdict"], row["verdict_attack"], row["auc_at_most"]) == ("leaks", "loss", 1)
    assert row["auc"] == pytest.approx(roc_auc_score(given["member"], loss(given)))
    assert list(attacks.index) == ["loss", "correctness", "max", "logit", "mentr", "hinge", "blind"]
    assert attacks.filter(regex="found|accused").isna().all(axis=None) and row.filter(like="paper_max").isna().all()
    assert list(attacks["balanced_accuracy"].dropna().index) == ["correctness", "blind"]  # their thresholds are fixed
    found.save("out")
    stored = pd.read_parquet("out/scores.parquet").query("attack == 'loss'")
    assert len(stored) == 600 and stored[["guess", "accused_at_0.01"]].isna().all(axis=None)
    assert "no other models to compare with" in (here / "out/report.html").read_text()


def test_finding_nothing_clears_nothing():
    found = spikeleak.audit(**alone(records=5000, leak=0))
    row = found.summary.iloc[0]
    assert row["auc_high"] < 0.53
    assert (row["verdict"], row["failed_checks"]) == ("unreliable", "calibration")
    assert row["auc_at_most"] == row["tpr_at_0.01_at_most"] == 1
    assert "any size" in repr(found) and "no references" in repr(found)
    assert "sample_size" not in set(found.checks["check"])  # its upper limit would read as a bound on the leak


def test_no_attack_is_picked_for_its_result():
    given = alone(leak=0)
    luck = np.random.default_rng(1).normal(size=600) + 0.2 * given["member"]
    found = spikeleak.audit(**given, attacks=[lambda target: luck, "max"])
    assert found.attacks["auc_low"].max() > 0.5  # enough for an attack that was named beforehand
    assert (found.verdict, found.summary["verdict_attack"].item()) == ("unreliable", "loss")
    assert spikeleak.audit(**given, attacks=[lambda target: luck + given["member"]]).verdict == "leaks"


def test_false_alarms_are_rare():
    verdicts = [spikeleak.audit(**alone(records=200, leak=0, seed=seed)).verdict for seed in range(20)]
    assert verdicts.count("unreliable") >= 19 and "none_found" not in verdicts


def test_the_checks_that_need_no_references_run():
    given = alone()
    found = spikeleak.audit(**given | {"labels": (given["labels"] + 1) % 4}, attacks="loss")
    assert {"learned", "class_order"} <= set(found.checks.query("~passed")["check"])
    swapped = spikeleak.audit(**given | {"member": ~given["member"]}, attacks="loss")
    assert swapped.verdict == "unreliable" and "swapped" in repr(swapped)


def test_people_are_audited_by_their_trained_and_their_other_records():
    given, subjects = alone(leak=0), np.arange(600) // 10
    taken, trained = subjects % 2 == 0, np.arange(600) % 2 == 0
    given["outputs"][np.arange(600), given["labels"]] += 1.5 * taken
    whole = spikeleak.audit(**given | {"member": taken}, subjects=subjects, attacks="loss")
    expected = roc_auc_score(taken[::10], loss(given).reshape(60, 10).mean(1))
    assert whole.summary[["verdict", "verdict_subset", "verdict_auc"]].iloc[0].tolist() == [
        "leaks",
        "subjects",
        pytest.approx(expected),
    ]
    half = spikeleak.audit(**given | {"member": taken & trained}, subjects=subjects, attacks="loss")
    unseen = half.scores.query("subset == 'subjects_unseen' and member").set_index("record")["score"]
    assert unseen["4"] == pytest.approx(loss(given)[41:50:2].mean()) and len(unseen) == 30
    assert "People were not audited" in repr(spikeleak.audit(**given, subjects=subjects, attacks="loss"))


@pytest.mark.parametrize("attack", ["lira", "combined", "shadow_calibrated", "label_only", "top3"])
def test_attacks_that_need_references_are_refused(attack):
    with pytest.raises(spikeleak.InputError, match=f"references: {attack} needs at least"):
        spikeleak.audit(**alone(), attacks=attack)
