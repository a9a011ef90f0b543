"""Real small cells, through to the tables."""

import copy
import itertools
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import torch
import yaml
from PIL import Image
from sklearn.metrics import roc_auc_score

import spikeleak
from spikeleak.auditing.membership import draw
from spikeleak.data.datasets import DATASETS
from spikeleak.data.records import Records
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import collect, gather
from spikeleak.report import publish
from spikeleak.report.figures import sheet
from spikeleak.report.formats import csv_text, latex, markdown
from spikeleak.report.pairs import contrast
from tests.helpers import ROOT, SMALL, plan_of, run_stages, sample_files, study, write

pytestmark = pytest.mark.slow
QUICK = {name: {"epochs": 3} for name in ("outputs", "top3", "membrane")}
NASTY = "=é \"<script>alert(1)</script>' $x_1$ & 100%"


def table(name):
    return pd.read_csv(f"results/tables/{name}.csv")


def run(studies, **config):
    plan = run_stages(plan_of({"defaults": SMALL | {"attack_options": QUICK}, "studies": studies, **config}))
    gather(plan)
    return plan


def test_shadow_tables_follow_from_the_scores(here):
    grids = [{"strategy": ["ann", "snn", "conversion"], "time_steps": 16}, {"learning_rate": 1e-9, "time_steps": 16}]
    grids.append({"strategy": "ann", "optimizer": "sgd", "learning_rate": 1e30, "weight_decay": 1})
    plan = run({NASTY: [grid | {"records": 400, "epochs": 8, "track_epochs": i == 0} for i, grid in enumerate(grids)]})
    summary, attacks = table("summary"), table("attacks")
    assert summary["status"].tolist() == ["ok", "ok", "ok", "collapsed", "diverged"]
    assert attacks.groupby("cell").size().tolist() == [9] * 4  # the paper's, and the one that the verdict needs
    assert attacks["tpr_at_0.001"].isna().all() and attacks["tpr_at_0.01"].notna().all()
    assert set(summary["access"].dropna()) <= {"label", "outputs"}
    for row in attacks.itertuples():
        scores = pd.read_parquet(plan.layout.scores(row.cell)).query("attack == @row.attack")
        assert (scores["member"].sum(), scores["record"].nunique()) == (row.members, 200)
        assert roc_auc_score(scores["member"], scores["score"]) == pytest.approx(row.auc)
        assert (scores["member"] == scores["guess"]).mean() == pytest.approx(row.balanced_accuracy)
    correctness = attacks.query("attack == 'correctness'")["balanced_accuracy"]
    assert correctness.tolist() == pytest.approx((0.5 + summary["generalization_gap"][:4] / 2).tolist())

    gap = table("comparisons").query("a == 'snn' and b == 'ann' and attack == 'loss' and metric == 'auc'").iloc[0]
    auc = attacks.query("attack == 'loss'").set_index("cell")["auc"]
    assert gap["difference"] == pytest.approx(auc[gap["cell_a"]] - auc[gap["cell_b"]])
    assert (gap["also_differs"], gap["paired"]) == ("loss readout", True)

    last = (
        table("epochs")
        .query("epoch == 8")
        .merge(attacks, on=["cell", "attack"])
        .merge(summary[["cell", "test_accuracy"]])
    )
    assert len(last) == 16
    assert last["auc_x"].tolist() == pytest.approx(last["auc_y"].tolist())
    assert last["target_test_accuracy"].tolist() == pytest.approx(last["test_accuracy"].tolist())

    page = plan.layout.report.read_text()
    assert page.count("<script") == 1 and "&lt;script&gt;" in page
    assert 'src="http' not in page and "Collapsed" in page and "Diverged" in page
    assert "not comparable: a model collapsed" in page
    assert set(summary["study"]) == {f"'{NASTY}"}


def test_a_pool_with_canaries_views_and_the_white_box_attack(here):
    options = QUICK | {"mico": {"records": 40}, "lira": {"views": 2}}
    grid = {
        "protocol": "pool",
        "pool_size": 8,
        "canaries": 30,
        "augmentation": "basic",
        "strategy": "ann",
        "epochs": 10,
    }
    plan = run({"s": grid | {"attacks": ["mico", "input_dropout", "spike_trace", "top3"], "attack_options": options}})
    attacks, scores = table("attacks"), pd.read_parquet(plan.layout.scores(plan.entries[0].cell.id))
    assert set(attacks.query("subset == 'challenge'")["attack"]) >= {"mico", "lira", "in_mean", "loss"}
    assert attacks.query("attack == 'mico'")[["subset", "access"]].to_numpy().tolist() == [["challenge", "weights"]]
    assert scores.query("attack == 'lira'").groupby("subset").size().to_dict() == {
        "all": 720,
        "canaries": 240,
        "challenge": 320,
    }
    assert table("summary")["epsilon_lower_bound"].item() >= 0
    records = table("exposed_records")
    assert len(records) == 90 and records["found"].is_monotonic_decreasing
    assert table("exposed_classes")["records"].sum() == 90
    assert {path.name.split("-")[0] for path in plan.layout.figures.glob("*.pdf")} >= {
        "exposed",
        "importance",
        "roc",
    }


def test_a_users_own_model_is_audited_on_its_own_members(here):
    shutil.copy(ROOT / "docs/examples/my_networks.py", here)
    rng = np.random.default_rng(0)
    np.savez("noise.npz", x=rng.random((200, 8, 8)), y=rng.integers(4, size=200))  # can only be memorised
    config = {"datasets": {"noise": {"path": "noise.npz"}}}
    grid = {
        "dataset": "noise",
        "records": "all",
        "model": "my_networks:small",
        "strategy": "ann",
        "width": 0.5,
        "epochs": 25,
    }
    grid |= {"protocol": "pool", "pool_size": 6, "attacks": ["loss", "lira"]}
    cell = run_stages(plan_of({"defaults": SMALL, "studies": {"s": grid | {"seed": 5}}, **config})).entries[0].cell
    layout = plan_of({"studies": {"s": grid}, **config}).layout
    torch.save(spikeleak.load_model(layout.weights(cell.model("0a")).parent).stored.state_dict(), "mine.pt")
    members = np.flatnonzero(draw(cell.settings.membership, Records(layout.data(cell.data)).table).member[0])
    Path("members.txt").write_text("\n".join(map(str, members)))
    grid |= {"target_weights": "mine.pt", "target_members": "members.txt"}
    plan = run({"s": grid}, **config)
    scores = pd.read_parquet(layout.scores(plan.entries[0].cell.id)).query("attack == 'lira'")
    assert scores.loc[scores["member"], "record"].astype(int).tolist() == members.tolist()
    assert table("attacks")["auc_low"].min() > 0.75
    with pytest.raises(InputError, match=r"studies\.s\.target_weights: mine\.pt: is another architecture"):
        run({"s": grid | {"width": 1}}, **config)


def test_the_whole_paper_preset_shrunk(here, monkeypatch):
    monkeypatch.setattr(sheet, "save", lambda *_: Image.new("RGB", (2, 2)))  # figures are made, and not rendered
    config = yaml.safe_load((ROOT / "workflow/presets/paper.yaml").read_text())
    config["defaults"] |= {"width": 0.02, "epochs": 1, "time_steps": 2, "attack_options": QUICK}
    config["studies"] = copy.deepcopy(config["studies"])
    for grid in itertools.chain(*config["studies"].values()):
        write(f"data/{grid['dataset']}", sample_files(grid["dataset"], each=8))
        grid |= {"test_fraction": 0.5}
    plan = run_stages(plan_of(config))
    gather(plan)
    summary = table("summary")
    assert summary["cell"].nunique() >= 81
    assert set(summary["status"]) <= {"ok", "collapsed"}
    assert (table("attacks").groupby(["study", "cell"]).size() == 9).all()
    assert not [name for name in table("studies/table_viii") if "calibrated" in name]
    assert set(summary["dataset"]) == {
        name for name in DATASETS if "mnist" in name or "cifar" in name or "caltech" in name
    }
    shapes = {name: len(table(f"studies/{name}")) for name in plan.studies}
    assert shapes == {
        "table_viii": 24,
        "table_ix": 16,
        "table_iii": 18,
        "table_iv": 8,
        "table_v": 9,
        "table_vi": 6,
        "table_vii": 4,
    }
    first = table("studies/table_v").iloc[0]
    assert first["Test accuracy"].endswith("[98.7]") and "width" in first["Departs from the paper in"]


def test_unfinished_and_stale_cells_are_marked(here):
    np.savez("own.npz", x=np.random.default_rng(0).random((40, 6)), y=np.arange(40) % 2)
    config = {
        "datasets": {"own": {"path": "own.npz"}},
        "studies": {"s": {"dataset": "own", "epochs": 1, "attacks": ["loss"]}},
    }
    run_stages(plan_of(config))
    config["studies"]["s"]["seed"] = [0, 1]
    gather(plan := plan_of(config))
    assert [status == "pending" for status in table("summary")["status"]] == [False, True]
    assert "partial" in plan.layout.report.read_text()
    np.savez("own.npz", x=np.zeros((40, 6)), y=np.arange(40) % 2)
    gather(plan)
    assert (set(table("summary")["status"]), len(table("attacks"))) == ({"pending"}, 0)


def test_which_cells_are_compared(here):
    entries = collect(
        Progress(study(strategy=["snn", "ann"], neuron=["lif", "eif"], loss=["mse", "cross_entropy"]))
    ).results
    found = [contrast(a, b) for a, b in itertools.combinations(entries, 2)]
    assert sorted(each[0] for each in found if each) == ["loss"] * 3 + ["neuron"] * 2 + ["strategy"] * 4


def test_an_option_that_one_cell_lacks_keeps_the_comparison(here):
    assert contrast(
        *collect(Progress(study(strategy=["snn", "ann"], attack_options={"membrane": {"epochs": 5}}))).results
    )


def test_cells_that_differ_in_attack_options_keep_their_rows(here):
    grid = {"strategy": "ann", "attacks": ["top3"]}
    run({"s": [grid | {"attack_options": {"top3": {"epochs": epochs}}} for epochs in (1, 2)]})
    for name in ("summary", "studies/s"):
        assert table(name)["attack_options"].tolist() == ["top3.epochs=1", "top3.epochs=2"]


def test_text_stays_text():
    cells = pd.DataFrame({"a_b": ["<b>|\\input{x}%", "=1+1"], "n": [-1, 2]})
    assert r"\textless{}b\textgreater{}\textbar{}\textbackslash{}input\{x\}\% & -1" in latex(cells)
    assert r"| \<b\>\|\\input{x}% | -1 |" in markdown(cells)
    assert csv_text(cells).splitlines()[1:] == ["<b>|\\input{x}%,-1", "'=1+1,2"]


def test_the_best_attack_is_the_one_that_did_best_on_the_references(here):
    np.savez("noise.npz", x=np.random.default_rng(0).random((200, 30)), y=np.arange(200) % 4)
    grid = {"dataset": "noise", "records": "all", "strategy": "ann", "width": 1, "epochs": 40, "protocol": "pool"}
    run({"s": grid | {"pool_size": 6, "attacks": ["max", "lira"]}}, datasets={"noise": {"path": "noise.npz"}})
    auc = table("attacks").set_index("attack")["auc"]
    assert auc["lira"] > auc["max"] + 0.1
    assert table("summary")[["attack", "auc"]].to_numpy().tolist() == [["lira", auc["lira"]]]


def test_real_curves_are_matched_on_their_stored_accuracies(here, monkeypatch):
    monkeypatch.setattr(publish, "draw_all", lambda *_: [])
    grid = {"strategy": "ann", "model": "mico_mlp", "width": [0.5, 1], "records": 300, "batch_size": 75}
    grid |= {"epochs": [1, 8], "protocol": "pool", "pool_size": 8, "canaries": 20, "attacks": ["loss"]}
    plan = run({"s": grid}, report={"margins": {"auc": 0.2}})
    for cell in table("summary").itertuples():
        scores = pd.read_parquet(plan.layout.scores(cell.cell)).query("subset == 'all'")
        assert scores.loc[~scores["member"], "correct"].mean() == pytest.approx(cell.test_accuracy)
    matched, pooled = table("matched"), table("pooled").query("subset == 'all'")
    assert set(matched["subset"]) == {"all", "canaries"} and set(matched["setting"]) == {"width"}
    row = matched.query("matched_on == 'test_accuracy' and subset == 'all' and metric == 'auc'").iloc[-1]
    a, b = (np.interp(row["level"], side["test_accuracy"], side["auc"]) for _, side in pooled.groupby("width"))
    assert (row["difference"], row["margin"]) == pytest.approx((a - b, 0.2))
