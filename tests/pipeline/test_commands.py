"""Changing a config from the command line, and the commands that look at a results folder."""

import os
import shutil
import socket
from pathlib import Path

import pandas as pd
import pytest

from spikeleak import cli
from spikeleak.config.plan import load_plan
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import gather
from spikeleak.jobs.running import marked_as_running
from spikeleak.report import publish
from tests.helpers import ROOT, plan_of, run_stages, write

TINY = {"strategy": "ann", "model": "mlp", "hidden": 8, "kernels": "plain", "records": 60, "epochs": 1}
TINY |= {"attacks": ["loss"]}
TWO = {"defaults": TINY, "studies": {"first": {"seed": 1}, "second": {"seed": 2, "epochs": [2, 3]}}}
CONFIG = Path("config.yaml")


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(publish, "draw_all", lambda *_: [])


def settings(*names, **overrides):
    return [tuple(getattr(e.cell.settings, name) for name in names) for e in load_plan(CONFIG, overrides).entries]


def test_the_command_line_merges_chooses_and_overrides():
    plan_of(TWO)
    assert settings("records", "epochs", defaults={"epochs": "5"}) == [(60, 5), (60, 2), (60, 3)]
    assert settings("seed", "epochs", only="second", override={"epochs": "4"}) == [(2, 4)]
    assert settings("seed", only=["first"], studies={"first": {"seed": ["7", "8"]}}) == [(7,), (8,)]
    with pytest.raises(InputError, match=r"only: unknown study 'secnd'. Did you mean 'second'"):
        settings(only="secnd")
    with pytest.raises(InputError, match=r"override: unknown key 'epocs'. Did you mean 'epochs'") as caught:
        settings(override={"epocs": "1"})
    assert len(str(caught.value)) < 200


def test_the_stored_config_gives_the_same_cells_wherever_the_folder_is():
    Path("nets.py").touch()
    options = "{rate: 1e-3, text: '1e-3', flag: no, word: 'no', nothing: null, sizes: [[1, 2]], empty: ''}"
    plan_of(f"studies: {{'010': {{model: 'nets:f', dp_epsilon: none, model_options: {options}}}, b: {{seed: 1}}}}")
    plan = load_plan(CONFIG, {"only": "010", "override": {"epochs": "3", "model_options": {"more": "2"}}})
    plan.config.store()
    Path("results/sources").mkdir()
    Path("results").rename("sent")
    stored = load_plan(Path("sent/config.yaml"))
    assert stored.id == plan.id and stored.layout.root == Path("sent")
    assert stored.entries[0].cell.settings.model_options["more"] == 2


def test_a_colleague_reports_from_the_folder_alone_and_no_users_config_is_replaced(capsys):
    gather(run_stages(plan_of(TWO | {"results": "."})))
    assert "spikeleak" not in CONFIG.read_text()
    gather(run_stages(plan_of(TWO)))
    before = pd.read_csv("results/tables/attacks.csv")
    gather(load_plan(CONFIG, {"only": "first"}))
    assert "The last report had second" in capsys.readouterr().out
    gather(load_plan(CONFIG))
    shutil.move("results", "inbox/sent")
    os.chdir("inbox")
    shutil.rmtree("sent/tables")
    cli.report(Path("sent"))
    pd.testing.assert_frame_equal(pd.read_csv("sent/tables/attacks.csv"), before)


def test_clean_deletes_only_what_we_wrote_and_no_study_uses(capsys):
    def files():
        return {path for path in Path("results").rglob("*") if path.is_file()}

    plan = run_stages(plan_of(TWO))
    unwanted = plan.studies["second"][0].cell.model("0a")
    write("results/models", {f"{unwanted}/notes.txt": b"mine", "mine/weights.safetensors": b"mine"})
    before = files()
    plan_of(TWO | {"only": "first"})
    cli.clean(CONFIG, yes=True)
    plan = plan_of(TWO | {"studies": {"first": {"seed": 1}}})
    cli.clean(CONFIG, yes=False)
    assert files() == before and unwanted in capsys.readouterr().out
    cli.clean(CONFIG, yes=True)
    kept = {plan.entries[0].cell.model(slot) for slot in ("0a", "0b")}
    assert {path.name for path in Path("results/models").iterdir()} == {*kept, unwanted, "mine"}
    assert os.listdir(f"results/models/{unwanted}") == ["notes.txt"]  # noqa: PTH208
    wanted = {
        path.parent for task in Progress(plan).tasks if task.rule in ("extract", "attack") for path in task.outputs
    }
    assert {*Path("results/cells").iterdir(), *Path("results/features").iterdir()} == wanted
    assert not Progress(plan).to_run()[:-2]
    plan_of(TWO | {"defaults": TINY | {"protocol": "pool", "target_weights": "away.pt", "target_members": "away"}})
    with pytest.raises(InputError, match=r"does not exist.*Nothing was deleted"):
        cli.clean(CONFIG, yes=True)


def test_status_knows_running_jobs_and_challenges(capsys):
    log = next(task.log for task in Progress(plan_of(TWO)).tasks if task.rule == "train")
    log.parent.mkdir(parents=True)
    with marked_as_running([log]):
        cli.status(CONFIG)
    assert "0 done, 0 failed, 2 pending, 1 running" in capsys.readouterr().out
    log.with_suffix(".running").write_text(f"{socket.gethostname()} {2**22 + 1}")  # no process has that number
    cli.status(CONFIG)
    assert "3 pending, 0 running" in capsys.readouterr().out
    cli.status(ROOT / "workflow/presets/mico.yaml")
    assert "4 pending" in capsys.readouterr().out
