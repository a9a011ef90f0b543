"""spikeleak deletes and replaces only what it wrote, and shows and hands over nothing of the user's records."""

import json
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from safetensors.torch import load_file

import spikeleak
from spikeleak.auditing.results import Check
from spikeleak.config.plan import load_plan
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import gather
from spikeleak.report import figure_list, ownership, publish
from tests.helpers import ROOT, plan_of, run_stages, write
from tests.report.simulated import Scale, World, learner, run_of

TINY = {"strategy": "ann", "model": "mlp", "hidden": 8, "kernels": "plain", "records": 60, "epochs": 1}
TINY |= {"attacks": ["loss"]}
THEIRS = (
    *("figures/fig1.svg", "figures/roc-final.png", "figures/exposed-film.png", "tables/studies/notes.csv"),
    *(".partial-notes", "drafts/.partial-1-x", "models/mine/.partial-2-x", "data/mnist/unpacked/x", "scores.parquet"),
)


@pytest.fixture
def no_figures(monkeypatch):
    monkeypatch.setattr(publish, "draw_all", lambda *_: [])


@pytest.fixture
def released(here, monkeypatch):
    """A finished run of 0.3.0 in a folder from its `spikeleak init`, less most of its figures."""
    shutil.unpack_archive(ROOT / "tests/workflow/released_0_3.zip")
    monkeypatch.syspath_prepend(here)
    upgrade = {"studies": {"private": {"batch_size": 32}}}  # the changelog's step for DP cells
    return lambda: load_plan(Path("config.yaml"), upgrade)


def run(study="s", **settings):
    gather(plan := run_stages(plan_of({"results": ".", "studies": {study: TINY | settings}})), partial=False)
    return plan


@pytest.mark.parametrize("ledger", ["kept", "lost"])
def test_the_users_files_stay_and_our_stale_ones_go(monkeypatch, ledger):
    monkeypatch.setattr(
        figure_list, "_of_grid", lambda results: [("roc", results[0].study, figure_list.cells.gap(results))]
    )
    write(".", dict.fromkeys(THEIRS, b"mine"))
    run("first")
    assert len(list(Path().glob("*/**/*first.*"))) >= 5
    if ledger == "lost":
        Path(ownership.LEDGER).unlink()
    run("second")
    assert not list(Path().glob("*/**/*first.*"))
    assert [Path(name).read_bytes() for name in THEIRS] == [b"mine"] * len(THEIRS)


@pytest.mark.parametrize("name", ["report.html", "tables/summary.csv", "tables/checks.csv", "tables/studies/s.tex"])
def test_a_users_file_under_one_of_our_names_is_not_replaced(no_figures, name):
    write(".", {name: b"mine"})
    with pytest.raises(InputError, match=f"{name}: spikeleak did not write"):
        run()
    assert [path.read_bytes() for path in (*Path().glob("*.html"), *Path().glob("tables/**/*.*"))] == [b"mine"]


def test_a_report_that_was_changed_is_made_again_and_the_edit_is_kept(no_figures):
    plan, table = run(), Path("tables/studies/s.tex")
    made = table.read_text()
    table.write_text("my caption")
    Path("report.html").write_text("")
    assert Progress(plan).to_run()
    run()
    assert table.read_text() == made and Path("report.html").stat().st_size
    assert [path.read_text() for path in Path().rglob("*.changed-*")] == ["my caption"]


def test_by_default_only_built_in_data_is_shown(here, monkeypatch):
    monkeypatch.setattr(figure_list, "_of_grid", lambda _: [])
    leaking = World(0, Scale(6, 400, 400)).results(learner(1, 2.5), (0,))[-1]
    order = Check(name="class_order", passed=False, message="if its outputs stood for Grace, Ada.")
    results = [
        replace(leaking, study=name, cell=name, values=leaking.values | {"dataset": name}) for name in ("digits", "own")
    ]
    results[1].verdict = replace(leaking.verdict, checks=[order])
    for result in results:
        result.picture = lambda _: np.zeros((1, 4, 4))
    people = pd.DataFrame({name: ["digits", "own"] for name in ("study", "cell")} | {"subject": ["Writer", "Ada"]})
    people = people.assign(subset="subjects", fpr=0.01, found=1, times_member=3, rank=1)
    monkeypatch.setattr(publish.exposure, "exposed_people", lambda _: people)
    monkeypatch.setattr(publish.page.overview, "above_chance", lambda *_: True)
    publish.publish(run_of(results), here)
    assert "Writer" in Path("report.html").read_text() and "Ada" not in Path("report.html").read_text()
    assert [path.name for path in here.glob("figures/exposed-*.png")] == ["exposed-digits.png"]


def assert_safe_to_hand_over(plan, cell):
    fingerprint = json.loads(plan.layout.data_facts(cell.data).read_text())["fingerprint"]
    for model in map(cell.model, cell.slots):
        folder = Path(shutil.copytree(plan.layout.root / "models" / model, f"sent/{model}"))
        assert sorted(path.name for path in folder.iterdir()) == ["artifact.json", "weights.safetensors"]
        assert not any(fingerprint.encode() in path.read_bytes() for path in folder.iterdir())
        loaded = spikeleak.load_model(folder).stored.state_dict()
        assert all(loaded[name].equal(each) for name, each in load_file(folder / "weights.safetensors").items())


@pytest.mark.slow
def test_a_dp_models_folder_holds_nothing_of_the_records(no_figures):
    config = {"studies": {"s": TINY | {"dp_epsilon": 4, "track_epochs": True}}}
    gather(plan := run_stages(plan_of(config)), partial=False)
    assert_safe_to_hand_over(plan, plan.entries[0].cell)
    assert not Progress(plan).to_run()
    assert pd.read_csv("results/tables/summary.csv")["epsilon_claimed"].item() == pytest.approx(4, abs=0.05)


def test_a_folder_of_0_3_opens_whole_and_trains_nothing(released, no_figures):
    weights = {path: path.read_bytes() for path in Path("results/models").glob("*/weights.safetensors")}
    before = {name: pd.read_csv(f"results/tables/{name}.csv") for name in ("attacks", "epochs")}
    assert len(weights) == 8 and all(map(Progress(released()).done, released().entries))
    assert "train" not in {task.rule for task in Progress(released()).to_run()}
    gather(plan := run_stages(released()), partial=False)
    for name, old in before.items():
        new = pd.read_csv(f"results/tables/{name}.csv").query("attack == 'loss'").reset_index()
        pd.testing.assert_frame_equal(new[["study", "cell", "auc"]], old[["study", "cell", "auc"]])
    assert not Progress(released()).to_run()
    assert weights == {path: path.read_bytes() for path in Path("results/models").glob("*/weights.safetensors")}
    assert_safe_to_hand_over(plan, plan.studies["private"][0].cell)
    assert pd.read_csv("results/tables/summary.csv")["epsilon_claimed"].max() == pytest.approx(4, abs=0.05)
    assert all(spikeleak.load_model(path.parent) for path in weights)
    assert not list(Path("results").glob("figures/*")) and not list(Path("results").rglob("*.changed-*"))
