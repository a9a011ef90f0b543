"""What a threshold that was set on the references finds, and the scores' trip through their file."""

import numpy as np
import pandas as pd
import pytest

from spikeleak.attacks.catalogue import choose_attack
from spikeleak.auditing.assess import Premises, assess
from spikeleak.auditing.attack_selection import AttackSelection
from spikeleak.auditing.protocol import arrange
from spikeleak.store import score_file
from tests.auditing.synthetic import attack, world


def test_the_threshold_comes_from_the_references():
    evidence, membership = world([3, 3, 1, 1, 1, 1], 0, 400, protocol="pool", pool_size=6)
    row, losses, member = (
        attack("loss", evidence, membership)[0]["all"].row(),
        evidence.statistic("loss"),
        membership.member,
    )
    shares = []
    for target in range(6):
        others = np.arange(6) // 2 != target // 2
        accused = losses[target] > np.sort(losses[others][~member[others]])[-9]  # 8 of 800 lie above
        shares.append([accused[member[target]].mean(), accused[~member[target]].mean()])
    assert [row["found_at_0.01"], row["accused_at_0.01"]] == pytest.approx(np.mean(shares, 0))
    assert row["found_at_0.01_low"] < row["found_at_0.01"] < row["found_at_0.01_high"]
    assert "found_at_0.001" not in row


@pytest.fixture
def stored(tmp_path):
    evidence, membership = world(1, 0, 200, protocol="pool", pool_size=6)
    ground_truth, path = (
        arrange(membership, True, subjects=(np.arange(200) // 5).astype(str)),
        tmp_path / "scores.parquet",
    )
    with score_file.writer(path, list("abcdef"), {"all": np.arange(200).astype(str)}) as keep:
        found = assess(evidence, ground_truth, [choose_attack("loss"), choose_attack("lira")], keep, Premises())
    return AttackSelection(found, lambda name, subset: score_file.read(path, name, subset, 6)), path


def test_rows_are_the_same_from_the_file(stored):
    findings, _ = stored
    for name in ("loss", "lira"):
        stored = {key: value for key, value in findings.rows(name)["all"].items() if "top_ranks" not in key}
        assert findings.scored(name, "all").row() == pytest.approx(stored)


def test_each_round_accuses_with_its_own_pick(stored):
    findings, path = stored
    mixed = findings.picked_scores(["loss", "lira", "loss"])
    table = pd.read_parquet(path).query("member and (attack == 'lira') == (target in ['c', 'd'])")
    assert mixed.row()["found_at_0.1"] == pytest.approx(table["accused_at_0.1"].mean())
    assert mixed.linked and len(set(mixed.subjects)) == 40


def test_a_file_of_format_1_loads(stored):
    findings, path = stored
    pd.read_parquet(path)[["attack", "subset", "target", "record", "member", "score", "guess"]].to_parquet(path)
    row = findings.picked_scores(["lira"] * 3).row()
    assert row["auc"] == findings.rows("lira")["all"]["auc"] and "found_at_0.1" not in row
