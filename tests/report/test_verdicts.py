"""Verdicts through the workflow's own jobs, and the user's attack."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.numpy import load_file

from spikeleak.auditing.attack_selection import AttackSelection
from spikeleak.auditing.results import AttackResult, CellMetrics, Decision, RoundResult, Summary
from spikeleak.auditing.verdict import decide
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import collect, gather
from spikeleak.losses import LOSSES
from spikeleak.report import exposure, figure_list, publish, verdicts
from spikeleak.report.results import Result
from spikeleak.stats.metrics import Scored
from tests.helpers import ROOT, plan_of, run_stages

pytestmark = pytest.mark.slow
RNG = np.random.default_rng(0)
X, Y = RNG.standard_normal((160, 20)), np.arange(160) % 4  # can only be memorised
POOL = {"dataset": "own", "strategy": "ann", "width": 0.5, "epochs": 15, "learning_rate": 0.03, "batch_size": 80}
POOL |= {"protocol": "pool", "pool_size": 6, "attacks": ["lira"]}


def plan(studies, x=X, y=Y):
    np.savez("own.npz", x=x, y=y)
    return plan_of({"datasets": {"own": {"path": "own.npz"}}, "defaults": POOL, "studies": studies})


def run(*given, **data):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(publish, "draw_all", lambda *_: [])
        gather(run_stages(plan(*given, **data)))
    return {name: pd.read_csv(f"results/tables/{name}.csv") for name in ("summary", "attacks", "checks")}


def test_terminal_page_and_tables_agree(here, capsys):
    studies = {"a": {"learning_rate": [0.03, 1e-9]}, "b": {"attacks": ["max", "blind"]}}
    tables = run(studies)
    assert tables["summary"]["verdict"].tolist() == ["leaks", "unreliable", "leaks"]
    assert "lira" in tables["summary"]["verdict_attack"][2]  # a cell has one verdict, whichever study shows it
    assert tables["attacks"].query("attack == 'blind'")["auc"].item() == pytest.approx(0.5, abs=0.1)
    (failed,) = tables["checks"].query("~passed").itertuples()
    assert list(tables["checks"]) == ["study", "cell", "check", "passed", "message"] and failed.check == "learned"
    for text in (capsys.readouterr().out, Path("results/report.html").read_text().partition("<h2>")[0]):
        assert "Verdicts of 2 cells: leaks in 1, unreliable in 1." in text and failed.message in text


def test_duplicated_records_are_named(here):
    checks = run({"s": {"seed": 0}}, x=np.tile(X, (2, 1)), y=np.tile(Y, 2))["checks"].set_index("check")
    assert not checks["passed"]["duplicates"] and "About 100%" in checks["message"]["duplicates"]


def test_records_are_pictured_only_where_an_attack_finds_them(here):
    x = RNG.standard_normal((160, 5, 5)) + 9 * Y[:, None, None] * np.eye(5)
    grids = [{"model": "mico_mlp", "epochs": 1, "learning_rate": 1e-9}, {"model": "mico_mlp", "epochs": 60}]
    results = collect(Progress(run_stages(plan({"s": grids}, x=x, y=RNG.permutation(Y))))).results
    table = exposure.exposed_records(results)
    assert [cell for _, cell, _ in figure_list._of_cells(results, "exposed", table)] == [results[1].cell]


def test_canaries_count():
    member = RNG.random((1, 400)) < 0.5
    scores = {"all": RNG.permutation(member, axis=1) * 0.0, "canaries": member + 0.7 * RNG.standard_normal((1, 400))}
    scored = {subset: Scored(values, member, values > 0.5) for subset, values in scores.items()}
    decisions = dict.fromkeys(scored, Decision(threshold=0.5, validation_score=0.5, guesses=(50, 50)))
    attack = AttackResult(
        rows={s: each.row() for s, each in scored.items()}, rounds=[RoundResult(tuned={}, decisions=decisions)]
    )
    findings = AttackSelection(
        CellMetrics(summary=Summary(status="ok"), attacks={"loss": attack}), lambda _, subset: scored[subset]
    )
    (said,) = verdicts.headline([Result("s", "cell", findings, decide(findings))])
    assert findings.best["auc"] == 0.5 and said.startswith("Verdict: leaks") and "canaries" in said


SPY = """
import numpy as np

calls = []

def spy(**given):
    calls.append(given)
    return given["target"].max(1)

def short(target):
    return target[1:, 0]

def one_row(model, x, labels):
    return model(x)[:1]

def broken(target):
    raise KeyError("oops")
"""


def test_the_example_attack_runs_with_its_option_and_follows_edits(here):
    shutil.copy(ROOT / "docs/examples/my_attacks.py", here)
    studies = {"s": {"attacks": ["my_attacks:distance"], "attack_options": {"my_attacks:distance": {"power": "1"}}}}
    row = next(run(studies)["attacks"].itertuples())
    assert (row.attack, row.access) == ("my_attacks:distance", "outputs") and row.auc_low > 0.65
    Path("my_attacks.py").write_text(Path("my_attacks.py").read_text() + "edited = 1")
    assert [task.rule for task in Progress(plan(studies)).to_run()] == ["check", "attack", "gather"]


def test_an_own_attack_sees_neither_its_targets_membership_nor_its_partners(here):
    Path("spies.py").write_text(SPY)
    cell = run({"s": {"attacks": ["spies:spy"]}})["summary"]["cell"].item()
    scores = pd.read_parquet(f"results/cells/{cell}/scores.parquet").query("attack == 'spies:spy'")
    member = scores["member"].to_numpy().reshape(6, -1)
    calls = [
        given for given in __import__("spies").calls if len(given["references"]) == 4 and given["target"].min() < 0
    ]
    assert len(calls) == 6
    for truth, given in zip(member, calls, strict=True):
        assert set(given) == {"target", "labels", "references", "reference_member"}
        assert all(array.base is None for array in given.values())
        assert (
            0.3
            < (given["reference_member"] == truth).mean(1).min()
            <= (given["reference_member"] == truth).mean(1).max()
            < 0.7
        )


@pytest.mark.parametrize(
    ("grid", "message"),
    [
        ({"attacks": "absent:f"}, r"studies\.s\.attacks: cannot import absent"),
        ({"attacks": "spies:absent"}, r"studies\.s\.attacks: importing spies:absent raised AttributeError"),
        ({"attacks": "spies:short"}, r"attacks: spies:short returned shape \[159\]"),
        ({"attacks": "spies:broken"}, r"attacks: spies:broken raised KeyError: 'oops'"),
        ({"attacks": "spies:spy", "attack_options": {"spies:spy": {"ask": "spies:one_row"}}}, "one_row returned shape"),
        ({"attacks": "spies:spy", "protocol": "shadow"}, "takes references.*protocol: pool"),
    ],
)
def test_a_bad_attack_is_named_before_training(here, grid, message):
    Path("spies.py").write_text(SPY)
    with pytest.raises(InputError, match=message):
        run({"s": grid})
    assert not Path("results/models").exists()


def test_white_box_attacks_from_one_file_or_the_users_own(here):
    shutil.copy(ROOT / "docs/examples/my_attacks.py", here)
    options = {"my_attacks:distance": {"ask": "my_attacks:input_slope"}}
    attacks = run({"s": {"attacks": ["gradient_norm", "my_attacks:distance"], "attack_options": options}})["attacks"]
    assert attacks["access"][:2].tolist() == ["weights"] * 2 and attacks["auc_low"][:2].min() > 0.8


def test_a_new_loss_is_one_function(here, monkeypatch):
    monkeypatch.setitem(LOSSES, "absolute", lambda outputs, targets, ops: abs(outputs - targets).mean(-1))
    cell = run({"s": {"loss": "absolute", "attacks": "loss", "pool_size": 4}})["summary"]["cell"].item()
    outputs = load_file(next(Path("results/features").glob("outputs-*/0a.safetensors")))["outputs"]
    scores = pd.read_parquet(f"results/cells/{cell}/scores.parquet")["score"][:160]
    np.testing.assert_allclose(scores, -np.abs(outputs - np.eye(4)[Y]).mean(1), atol=1e-6)
