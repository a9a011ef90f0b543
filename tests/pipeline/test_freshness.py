"""Work is done once, and never served stale."""

import shutil
import sys
from collections import Counter
from dataclasses import replace
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from spikeleak import seeds
from spikeleak.config.plan import load_plan
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import gather
from spikeleak.report import page, publish
from spikeleak.store import user_modules
from spikeleak.store.user_modules import code_checksums
from tests.data.test_sources import declare
from tests.helpers import ROOT, plan_of, run_stages, run_task, sample_archives, sample_files, write
from tests.pipeline.sequences import Inputs, Study, ThroughSnakemake, play


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(publish, "draw_all", lambda *_: [])


@pytest.fixture
def study(here, monkeypatch):
    monkeypatch.syspath_prepend(here)
    return Study(Inputs())


def to_run(plan):
    return Counter(task.rule for task in Progress(plan).to_run())


def other_stream(monkeypatch):
    monkeypatch.setattr(seeds.np.random, "default_rng", lambda seed: np.random.Generator(np.random.MT19937(seed)))


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(3))
def test_random_sequences_give_a_fresh_runs_tables(seed):
    assert len(play(seed)) >= 5


@pytest.mark.slow
@pytest.mark.parametrize("seed", [0, 4])
def test_random_sequences_through_snakemake_give_a_fresh_runs_tables(seed):
    assert len(play(seed, 2, ThroughSnakemake)) >= 2


def test_scoring_uses_the_stored_membership_under_another_random_stream(study, monkeypatch):
    def by_loss():
        return pd.read_csv("results/tables/attacks.csv").query("attack == 'loss'")["auc"].item()

    study.run()
    before = by_loss()
    other_stream(monkeypatch)
    shutil.rmtree("results/cells")
    shutil.rmtree("results/features")
    study.run()
    assert (by_loss(), study.trained) == (before, 2)


def test_an_edit_during_a_run_is_refused_and_its_undoing_mixes_nothing(study):
    plan = study.plan()
    first, second, *_ = (task for task in Progress(plan).to_run() if task.rule in ("train", "extract"))
    for task in Progress(plan).to_run():
        run_task(plan, task)
        if task.log == first.log:
            break
    package = Path("sequence_nets/__init__.py")
    package.write_text(package.read_text() + "edited = 1")
    with pytest.raises(InputError, match=r"model: the code of sequence_nets:small changed during the run"):
        run_task(plan, second)
    study.inputs = replace(study.inputs, hidden=5)
    study.save_code()
    run_task(study.plan(), second)
    study.inputs = Inputs()
    study.save_code()
    assert [task.log for task in Progress(study.plan()).to_run() if task.rule == "train"] == [second.log]


def test_code_is_followed_through_every_kind_of_import(here):
    files = {"top.py": "def f():\n    import box.a", "box/__init__.py": "", "box/a.py": "from . import b\nimport numpy"}
    files |= {"box/b.py": "from loose.deep import x", "loose/deep.py": "x = 1", "box/unused.py": "", "other.py": ""}
    write(here, {name: text.encode() for name, text in files.items()})
    for name, text in files.items():
        before = code_checksums(["top:f"])
        Path(name).write_text(f"{text}\nedited = 1")
        assert (code_checksums(["top:f"]) != before) == (name not in ("box/unused.py", "other.py")), name


def test_unpacking_an_archive_or_adding_notes_trains_nothing(here, monkeypatch):
    write("data/mnist", packed := sample_archives("mnist"))
    declare(monkeypatch, "mnist", packed)
    config = {
        "studies": {"s": {"dataset": "mnist", "model": "mico_mlp", "strategy": "ann", "epochs": 1, "attacks": "loss"}}
    }
    gather(run_stages(plan_of(config)))
    write("data/mnist", sample_files("mnist") | {"MNIST/raw/notes.txt": b"mine"})
    assert set(to_run(plan_of(config))) == {"fetch", "prepare", "check", "gather"}
    path = Path("data/mnist/MNIST/raw/t10k-images-idx3-ubyte")
    path.write_bytes(path.read_bytes()[:-1] + b"!")
    assert to_run(plan_of(config))["train"] == 1


def test_a_report_needs_neither_the_data_nor_its_prepared_copy(study):
    study.run()
    before = study.tables()
    Path("own.npz").unlink()
    shutil.rmtree("results/data")
    gather(study.plan())
    assert study.tables() == before
    shutil.rmtree("results/sources")
    Path("config.yaml").write_text(Path("config.yaml").read_text().replace("own.npz", "typo.npz"))
    with pytest.raises(InputError, match=r"typo\.npz does not exist"):
        gather(load_plan(Path("config.yaml")))
    assert study.tables() == before


def test_a_failure_leaves_the_last_tables(study, monkeypatch):
    study.run()
    before, study.inputs = study.tables(), Inputs(data=1)
    study.save_data()
    with pytest.raises(InputError, match="is not finished"):
        gather(study.plan(), partial=False)
    monkeypatch.setattr(page, "render", lambda *_: 1 / 0)
    with pytest.raises(ZeroDivisionError):
        gather(study.plan())
    assert study.tables() == before


@pytest.mark.parametrize("log", ["extract/outputs-ann-*", "attack_epochs/*"])
def test_a_failure_anywhere_in_a_cells_jobs_is_shown(here, log):
    grids = [{"strategy": "conversion"}, {"track_epochs": True}]
    plan = plan_of({"studies": {"s": grids}})
    (task,) = (task for task in Progress(plan).tasks if task.log.match(log))
    write(".", {task.log: b"FAILED: out of memory"})
    assert [Progress(plan).unfinished(entry) for entry in plan.entries].count(("failed", task.log)) == 1


@pytest.fixture
def released(here):
    """A finished run of format 1, in a folder from its `spikeleak init`."""
    shutil.unpack_archive(ROOT / "tests/workflow/format_1_run.zip")
    return lambda: load_plan(Path("config.yaml"))


def test_format_1_is_scored_again_and_not_trained_again(released):
    before = {
        name: pd.read_csv(f"results/tables/{name}.csv") for name in ("summary", "attacks", "comparisons", "epochs")
    }
    assert all(map(Progress(released()).done, released().entries))
    assert not {"train", "convert"} & set(to_run(released()))
    gather(run_stages(released()), partial=False)
    for name, old in before.items():
        new = pd.read_csv(f"results/tables/{name}.csv")
        assert [column for column in new if column in old] == list(old)
        if name != "summary":
            measured = [column for column in old if column.startswith(("cell", "auc", "balanced", "tpr", "difference"))]
            measured = [column for column in measured if not column.endswith(("_low", "_high"))]
            by_loss = (table.query("attack == 'loss'")[measured].reset_index(drop=True) for table in (new, old))
            pd.testing.assert_frame_equal(*by_loss)
    assert not to_run(released())
    arrays = dict(np.load("noise.npz"))
    np.savez("noise.npz", **arrays)
    assert "train" not in to_run(released())
    np.savez("noise.npz", x=arrays["x"][::-1], y=arrays["y"])
    assert to_run(released())["train"] == 4


def test_format_1_is_not_scored_under_another_random_stream(released, monkeypatch):
    other_stream(monkeypatch)
    with pytest.raises(InputError, match="does not store its training records"):
        run_stages(released())


def test_code_on_an_extended_path_is_watched_and_trains(study, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    Path("lib").mkdir()
    Path("sequence_nets/inner.py").rename("lib/extended_layers.py")
    Path("sequence_nets/inner.py").write_text("import sys\nsys.path.append('lib')\nfrom extended_layers import small")
    study.run()
    Path("lib/extended_layers.py").write_text("edited = 1")
    assert to_run(study.plan())["train"] == 2


def test_an_editable_install_is_found_before_and_after_its_import(here, monkeypatch):
    class Finder:
        def find_spec(self, name, *_):
            return spec_from_file_location(name, here / "elsewhere/__init__.py") if name == "my_lab" else None

    write(here, {"elsewhere/__init__.py": b"", "elsewhere/nets.py": b""})
    monkeypatch.setattr(user_modules, "_EDITABLE_FINDERS", [Finder()])
    monkeypatch.setitem(sys.modules, "my_lab", module_from_spec(Finder().find_spec("my_lab")))
    assert user_modules.hook_file("model", "my_lab.nets:net") == here / "elsewhere/nets.py"


def test_subjects_may_move_with_their_data_and_an_edit_to_them_counts(here):
    def plan(folder):
        own = {"path": f"{folder}/x.npz", "subjects": f"{folder}/who.csv"}
        return plan_of(
            {
                "datasets": {"own": own},
                "studies": {"s": {"dataset": "own", "epochs": 1, "strategy": "ann", "attacks": "loss"}},
            }
        )

    write("old", {"who.csv": ("record,subject\n" + "".join(f"{n},p{n % 8}\n" for n in range(40))).encode()})
    np.savez("old/x.npz", x=np.random.default_rng(0).random((40, 3)), y=np.arange(40) % 2)
    gather(run_stages(plan("old")))
    Path("old").rename("new")
    assert "train" not in to_run(plan("new"))
    gather(run_stages(plan("new")))
    listed = Path("new/who.csv").rename("away").read_text()
    assert Progress(plan("new")).done(plan("new").entries[0])
    Path("new/who.csv").write_text(listed[:40])
    with pytest.raises(InputError, match=r"who\.csv.*the tables were left"):
        gather(plan("new"))
    Path("new/who.csv").write_text(listed.replace("p7", "p6"))
    assert to_run(plan("new"))["attack"] == 1


def test_a_report_is_kept_when_the_member_list_is_away(released):
    gather(released())
    Path("members.txt").unlink()
    with pytest.raises(InputError, match=r"target_members: members\.txt does not exist"):
        gather(released())
