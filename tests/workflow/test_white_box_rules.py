"""The rules that no other workflow test reaches: `extract_own`, `align` and the challenge's."""

import zipfile
from pathlib import Path

import numpy as np
import pandas as pd
import torch
import yaml

from spikeleak.cli import init
from spikeleak.config.plan import load_plan
from spikeleak.graph.progress import Progress
from tests.helpers import run_task, sample_files, write
from tests.workflow.runs import planned, snakemake


def run_here(chosen):
    """Jobs that need not go through Snakemake, where each would spend seconds on imports."""
    plan = load_plan(Path("config.yaml"))
    for task in filter(chosen, Progress(plan).to_run()):
        run_task(plan, task)


def test_a_users_model_gets_the_white_box_attack(here):
    init(Path())
    x, y = torch.randn(80, 40, generator=torch.Generator().manual_seed(0)), torch.arange(80) % 4
    np.savez("noise.npz", x=x, y=y)
    torch.manual_seed(0)
    mlp = torch.nn.Sequential(torch.nn.Linear(40, 32), torch.nn.Tanh(), torch.nn.Linear(32, 4))
    optimizer = torch.optim.Adam(mlp.parameters(), 0.01)
    for _ in range(60):
        optimizer.zero_grad()
        torch.nn.functional.cross_entropy(mlp(x[:40]), y[:40]).backward()
        optimizer.step()
    torch.save(mlp.state_dict(prefix="mlp."), "mine.pt")
    Path("members.txt").write_text("\n".join(map(str, range(40))))
    grid = {"dataset": "noise", "strategy": "ann", "width": 0.25, "epochs": 20, "learning_rate": 0.01}
    grid |= {"protocol": "pool", "pool_size": 8, "target_weights": "mine.pt", "target_members": "members.txt"}
    grid |= {"attacks": ["mico"], "attack_options": {"mico": {"records": 40}}}
    Path("config.yaml").write_text(yaml.dump({"datasets": {"noise": {"path": "noise.npz"}}, "studies": {"s": grid}}))
    run_here(lambda task: task.rule in ("prepare", "train", "extract"))
    output = snakemake("-p")
    assert "rule extract_own" in output and "rule align" in output
    assert pd.read_csv("results/tables/attacks.csv").query("attack == 'mico'")["auc"].item() > 0.8


def test_a_challenge_runs_from_training_to_submission(here):
    init(Path())
    write("data/purchase100", sample_files("purchase100", 40))
    challenge = {"task": "purchase100", "scenarios": {"inf": {"epochs": 20, "width": 0.125}}, "references": 3}
    challenge |= {
        "models": {"train": 4, "dev": 1, "final": 1},
        "records": 80,
        "training_size": 40,
        "challenge_size": 10,
    }
    Path("config.yaml").write_text(yaml.dump({"challenge": challenge}))
    run_here(lambda task: task.rule in ("prepare", "challenge_train") and task.wildcards.get("number") != "5")
    output = snakemake("-p", "--until", "challenge_train")
    run_here(lambda task: task.rule.endswith(("_folder", "_extract")) and task.wildcards.get("number") != "5")
    output += snakemake("-p")
    assert all(f"rule challenge_{rule}" in output for rule in ("train", "folder", "extract", "submit"))
    assert "MICO" in Path("results/report.html").read_text()
    assert len(zipfile.ZipFile("results/challenge/submission.zip").namelist()) == 2
    scores = pd.read_csv("results/challenge/scores.csv").query("scenario == 'inf' and phase == 'train'")
    assert scores.set_index("attack")["auc"][["mico", "loss"]].min() > 0.7
    assert planned() == {}
