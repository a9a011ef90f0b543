"""What Snakemake's users expect of any workflow."""

import contextlib
import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from spikeleak.config.plan import load_plan
from spikeleak.graph.progress import Progress
from spikeleak.jobs.gather import gather
from tests.helpers import prepared, run_stages, run_task, write
from tests.workflow.runs import configure, planned, snakemake

TINY = {"strategy": "ann", "model": "mlp", "kernels": "plain"}
MODULE = """
from spikeleak.cli import WORKFLOW
import yaml

rule mine:
    input: "elsewhere/tables/studies/s.csv"
    output: "mine.csv"
    shell: "cp {input} {output}"

module leak:
    snakefile: str(WORKFLOW / "Snakefile")
    config: yaml.safe_load(open("leak.yaml")) | {"results": "elsewhere"}

use rule * from leak as leak_*
"""
# Stands in for a cluster. The config changes while the job waits.
EDITS_WHILE_WAITING = """
import subprocess, sys
from pathlib import Path
Path("config.yaml").write_text("studies: {other: {epochs: 7}}")
subprocess.run([sys.executable, "-m", "snakemake", "--mode", "remote", "--cores", "1", "--force", "--nolock",
                "--allowed-rules", "attack", "--target-jobs", f"attack:cell={sys.argv[1]}"], check=True)
"""
ON_START = """
onstart:
    if workflow.is_main_process:
        shell("python node.py {cell}")
        raise SystemExit("stopped")
"""


@pytest.fixture(scope="module")
def finished_once(tmp_path_factory):
    with contextlib.chdir(folder := tmp_path_factory.mktemp("finished")):
        configure({"s": TINY})
        gather(run_stages(load_plan(Path("config.yaml"))), partial=False)
    return folder


@pytest.fixture
def finished(finished_once, here):
    shutil.copytree(finished_once, here, dirs_exist_ok=True)
    return load_plan(Path("config.yaml"))


def test_any_result_can_be_the_target(finished):
    cell = finished.entries[0].cell
    weights, table = str(finished.layout.weights(cell.model("0a"))), "results/tables/studies/s.csv"
    assert planned(weights, table, "results/figures/roc-s.png") == {}
    assert planned("-f", weights) == {"check": 1, "train": 1, "stored": 1}
    configure({"s": TINY | {"attacks": ["mentr"]}})
    snakemake(table)  # it is there, and stale
    assert "mentr" in Path("results/tables/attacks.csv").read_text()
    assert len(pd.read_csv(finished.layout.benchmark("attack", cell.id), sep="\t")) == 1


def test_forced_training_trains_though_its_checkpoint_is_there(here):
    configure({"s": TINY})
    plan = prepared(load_plan(Path("config.yaml")))
    run_task(plan, next(task for task in Progress(plan).tasks if task.rule == "train"))
    assert list(Path("results/models").glob("*/checkpoint.*"))
    assert "0a epoch 1/2" in snakemake("--until", "train", "-R", "train")


def test_snakemakes_report_has_our_results_and_all_output_can_be_deleted(finished):
    snakemake("--report", "sent.zip")
    sent = {Path(name).name for name in zipfile.ZipFile("sent.zip").namelist()}
    assert {"summary.csv", "roc-s.png", "s.tex"} <= sent and "exposed_records.csv" not in sent
    assert '"train"' in snakemake("--rulegraph")
    write("results", {"figures/mine.png": b"x", "tables/mine.csv": b"x"})
    snakemake("--delete-all-output")
    left = {path.name for path in Path("results").rglob("*") if path.is_file() and path.parent.name != "sources"}
    assert left == {"mine.png", "mine.csv", "config.yaml", ".spikeleak-report.json"}


def test_as_a_module_it_takes_the_config_that_it_is_given(finished):
    shutil.move("results", "elsewhere")
    shutil.rmtree("elsewhere/tables")
    Path("config.yaml").rename("leak.yaml")
    Path("Snakefile").write_text(MODULE)
    snakemake("mine")
    assert len(pd.read_csv("mine.csv")) == 1 and not Path("results").exists()
    assert planned("-R", "leak_train")["leak_train"] == 1


def test_a_job_on_a_node_does_not_read_the_config(finished):
    """The Snakefile starts the job as a cluster would, while the run is in progress."""
    cell = finished.entries[0].cell
    shutil.rmtree("results/cells")
    Path("node.py").write_text(EDITS_WHILE_WAITING)
    with Path("Snakefile").open("a") as file:
        file.write(ON_START.format(cell=cell.id))
    assert "stopped" in snakemake(succeeds=False)
    assert finished.layout.scores(cell.id).exists()
