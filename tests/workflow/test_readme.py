"""Every command of the README's three ways in, as it is written there. Arguments are only added, to shrink the work."""

import json
import random
import re
import shlex
import shutil
from pathlib import Path

import pandas as pd
import pytest
import torch
import yaml

import spikeleak
from spikeleak.cli import init
from spikeleak.config.plan import load_plan
from tests.helpers import ROOT, run_stages
from tests.workflow.runs import call, needs_slurm

README = (ROOT / "README.md").read_text()


def section(title):
    return README.split(f"\n## {title}\n")[1].split("\n## ")[0]


def commands(title):
    return [shlex.split(line, comments=True) for line in re.findall(r"^    (\w.*)", section(title), re.M)]


PLAN, DRY_RUN, ON_SLURM, TABLE_V = commands("Reproduce the paper")
TINY = {"records": 200, "width": 0.125, "epochs": 1, "time_steps": 2, "strategy": "ann", "kernels": "plain"}


def all_but_one_attack(preset, config):
    """Runs the other jobs here, since a process for each would take minutes. Returns the config as arguments."""
    plan = run_stages(load_plan(Path(preset), config))
    shutil.rmtree(plan.layout.scores(plan.entries[0].cell.id).parent)
    return ["--config", *(f"{key}={json.dumps(value)}" for key, value in config.items())]


def test_the_paper_is_planned_and_its_shrunk_table_is_made():
    init(Path())
    assert "81 distinct cells" in call(*PLAN)
    assert re.search(r"^attack +81$", call(*DRY_RUN), re.M)
    call(*TABLE_V, f"override={json.dumps(TINY)}")
    summary = pd.read_csv("results/tables/summary.csv")
    assert summary.study.tolist() == ["table_v"] and summary.verdict.notna().all()
    assert Path("results/tables/studies/table_v.tex").exists()


@needs_slurm
def test_the_paper_preset_runs_with_the_slurm_profile_as_it_is_shipped():
    init(Path())
    override = yaml.safe_load(TABLE_V[-1].removeprefix("override=")) | TINY
    shrunk = all_but_one_attack(ON_SLURM[-1], {"only": "table_v", "override": override})
    no_waiting = ("--slurm-init-seconds-before-status-checks", "1", "--seconds-between-status-checks", "1")
    call(str(ROOT / ".ci/one-node-slurm"), "timeout", "600", *ON_SLURM, *no_waiting, *shrunk)
    assert pd.read_csv("results/tables/summary.csv").verdict.notna().tolist() == [True]
    assert "submitted with SLURM jobid" in "".join(map(Path.read_text, Path(".snakemake/log").iterdir()))


def test_the_audit_in_python_finds_a_forest_that_memorised():
    names = {}
    exec((ROOT / "docs/examples/audit_arrays.py").read_text().split("\nfound = ")[0], names)
    with pytest.warns(match="probabilities"):
        exec(re.search(r"```python\n(.*?)```", section("Audit your model"), re.S)[1], names)
    assert names["found"].verdict == "leaks" and not names["found"].passes({"auc": 0.55})


def test_the_protect_preset_releases_a_private_model(monkeypatch):
    monkeypatch.setattr("ssl.RAND_bytes", random.Random(0).randbytes)  # or a check would fail by luck now and then
    init(Path())
    (command,) = commands("Protect and release it")
    small = {"model": "reservoir", "dp_epsilon": [2, 8], "records": 400, "time_steps": 2, "attacks": ["loss"]}
    shrunk = all_but_one_attack(command[-1], {"override": small})
    shutil.rmtree("results/release")
    call(*command, *shrunk)
    assert "The weights are differentially private" in Path("results/release/MODEL_CARD.md").read_text()
    assert spikeleak.load_model("results/release")(torch.rand(2, 3, 1, 8, 8)).shape == (2, 3, 10)
