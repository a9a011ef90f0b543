"""What counts as a change to the user's files, and as damage to ours."""

import importlib
import shutil
import sys
from collections import Counter
from pathlib import Path

import pandas as pd
import pytest
import torch
from safetensors.torch import save_file

import spikeleak
from spikeleak.config.plan import load_plan
from spikeleak.errors import InputError
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import gather
from spikeleak.migrate import before_run
from spikeleak.report import publish
from spikeleak.store.checksums import first_spellings
from tests.helpers import ROOT, plan_of, run_stages, run_task, write

TINY = {"strategy": "ann", "kernels": "plain", "records": 60, "epochs": 2, "attacks": ["loss"]}
CODE = """
import importlib, json, logging, pathlib, torch
from safetensors.torch import load_file

AT_IMPORT = pathlib.Path("at_import.txt").read_text()

def network(shape, classes, start=None):
    load_file("named_in_code.safetensors")
    if start:
        load_file(start)
    torch.load("start.pt")
    importlib.import_module("_".join(["computed", "name"]))
    return torch.nn.Sequential(torch.nn.Flatten(), torch.nn.Linear(64, classes))

def train(model, dataset):
    with open("hparams" + ".json") as file:
        rate = json.load(file)["rate"]
    with open("progress.txt", "a") as file:
        print("started", file=file)
    pathlib.Path("progress.txt").read_text()
    model[1].bias.data += rate
    torch.save(model.state_dict(), "best.pt")
    model.load_state_dict(torch.load("best.pt"))
"""


@pytest.fixture(autouse=True)
def no_figures(monkeypatch):
    monkeypatch.setattr(publish, "draw_all", lambda *_: [])


def anew():
    """The plan as a new process would make it."""
    for name in ("reader", "computed_name"):
        sys.modules.pop(name, None)
    importlib.invalidate_caches()
    first_spellings.seen.clear()
    return load_plan(Path("config.yaml"))


def to_run():
    return Counter(task.rule for task in Progress(anew()).to_run())


@pytest.fixture
def reader(here, monkeypatch):
    monkeypatch.syspath_prepend(here)
    texts = {"reader.py": CODE, "computed_name.py": "x = 1\n", "at_import.txt": "1\n", "hparams.json": '{"rate": 1}\n'}
    write(".", {name: text.encode() for name, text in (texts | {"unread.json": "1"}).items()})
    torch.save({}, "start.pt")
    for name in ("named_in_code", "option"):
        save_file({"w": torch.zeros(1)}, f"{name}.safetensors")
    own = {"model": "reader:network", "model_options": {"start": "option.safetensors"}, "trainer": "reader:train"}
    plan_of({"studies": {"s": TINY | own}})
    return texts


def test_files_that_the_users_code_reads_count_and_their_spelling_does_not(reader):
    before_run(Progress(anew()))
    for task in Progress(anew()).to_run():
        run_task(anew(), task)
    read = ["hparams.json", "at_import.txt", "start.pt", "computed_name.py", "named_in_code.safetensors"]
    for path in map(Path, [*read, "option.safetensors", "unread.json", "progress.txt", "best.pt"]):
        before = path.read_bytes()
        path.write_bytes(before + b"2")
        assert to_run()["train"] == (path.name in [*read, "option.safetensors"]), path
        path.write_bytes(before)
    for name, text in reader.items():
        Path(name).write_bytes((text + "\n# A comment\n" * name.endswith(".py")).replace("\n", "\r\n").encode())
    assert not to_run()
    shutil.rmtree("results/features")
    shutil.rmtree("results/cells")
    assert to_run()["train"] == 0
    gather(run_stages(anew()), partial=False)
    Path("hparams.json").unlink()
    with pytest.raises(InputError, match=r"hparams\.json, which your code read, does not exist"):
        gather(anew())


def test_a_checkpoint_is_not_resumed_after_a_file_that_it_follows_from_changed(reader):
    Path("reader.py").write_text(
        CODE.replace("    return torch.nn.S", "    torch.manual_seed(len(open('seed').read()))\n    return torch.nn.S")
    )
    plan, weights = plan_of({"studies": {"s": TINY | {"model": "reader:network"}}}), set()
    for seed in ("1", "22"):
        Path("seed").write_text(seed)
        for task in (task for task in Progress(anew()).to_run() if task.rule in ("prepare", "train")):
            run_task(plan, task)
        weights.add(plan.layout.weights(plan.entries[0].cell.model("0a")).read_bytes())
    assert len(weights) == 2


@pytest.mark.slow
def test_models_of_0_3_are_watched_from_the_first_run_on(here, monkeypatch):
    shutil.unpack_archive(ROOT / "tests/workflow/released_0_3.zip")
    monkeypatch.syspath_prepend(here)
    gather(run_stages(anew()), partial=False)
    Path("nets.py").write_text(Path("nets.py").read_text() + "# A comment")
    Path("members.txt").write_bytes(Path("members.txt").read_bytes().replace(b"\n", b"\r\n"))
    assert not to_run()
    shutil.rmtree("results/features")
    shutil.rmtree("results/cells")
    Path("hparams.json").write_text('{"hidden": 17}')
    assert to_run()["train"] == 1


def zeroed(path):
    content = path.read_bytes()
    path.write_bytes(content[:-200] + bytes(100) + content[-100:])


def cut(path):
    path.write_bytes(path.read_bytes()[:300])


@pytest.mark.slow
@pytest.mark.parametrize(
    ("pattern", "damage", "lost", "is_named"),
    [
        ("cells/*/scores.parquet", cut, "tables", False),
        ("cells/*/scores.parquet", zeroed, "tables", True),
        ("data/*/values.bin", cut, "cells", False),
        ("data/*/values.bin", zeroed, "cells", False),
        ("data/*/artifact.json", cut, "cells", False),
        ("models/*0a/weights.safetensors", zeroed, "cells features", True),
        ("features/outputs*/0a.safetensors", zeroed, "cells", True),
    ],
)
def test_a_damaged_file_is_made_again_or_named(pattern, damage, lost, is_named):
    gather(plan := run_stages(plan_of({"studies": {"s": TINY | {"model": "mlp", "hidden": 8}}})), partial=False)
    before, path = pd.read_csv("results/tables/attacks.csv"), next(Path("results").glob(pattern))
    whole = path.read_bytes()
    damage(path)
    assert path.read_bytes() != whole
    if path.name == "weights.safetensors":
        with pytest.raises(InputError, match="damaged"):
            spikeleak.load_model(path.parent)
    for folder in lost.split():
        shutil.rmtree(f"results/{folder}")
    if is_named:
        with pytest.raises(InputError, match=f"{path}: .*damaged"):
            gather(run_stages(plan), partial=False)
        path.unlink()
    gather(run_stages(plan), partial=False)
    pd.testing.assert_frame_equal(pd.read_csv("results/tables/attacks.csv"), before)
