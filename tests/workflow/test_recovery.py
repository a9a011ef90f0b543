import os
import random
import re
import signal
import subprocess
import time
from itertools import islice
from pathlib import Path

import pytest

from spikeleak.config.plan import load_plan
from spikeleak.jobs.gather import gather
from tests.helpers import run_stages
from tests.workflow.runs import SNAKEMAKE, call, configure, environment, snakemake, tables

STEP = re.compile(r"Finished jobid|epoch 1/")
SMALL_DISK = """
mkdir results && mount -t tmpfs -o size=300k none results
! snakemake --cores 2 >full.txt 2>&1 && mount -o remount,size=100m results && snakemake --cores 2
"""


def kill_soon(rng):
    """Shortly after two or three steps, so that the kills spread over the stages on a machine of any speed."""
    command = [*SNAKEMAKE, "--cores", "2", "--printshellcmds"]
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    with subprocess.Popen(command, env=environment(), start_new_session=True, **piped) as run:
        print(*islice(filter(STEP.search, run.stdout), rng.randint(2, 3)))
        time.sleep(rng.uniform(0, 1.5))
        os.killpg(run.pid, signal.SIGKILL)
    assert run.returncode in (0, -signal.SIGKILL)


def test_kills_change_no_table(here):
    configure({"s": {"strategy": "conversion", "augmentation": "basic", "epochs": [20, 60], "kernels": "plain"}})
    gather(run_stages(load_plan(Path("config.yaml"), {"results": "whole"})), partial=False)
    rng = random.Random(0)
    for _ in range(3):
        kill_soon(rng)
        call(*SNAKEMAKE, "--unlock")
    snakemake()
    assert tables("results") == tables("whole")
    assert not list(Path("results/models").glob("*/checkpoint.*"))
    assert not list(Path("results").rglob(".partial-*"))


@pytest.mark.skipif(os.system("unshare --mount true 2>/dev/null") != 0, reason="needs the right to mount a small disk")
def test_a_full_disk_is_named_and_a_rerun_recovers(here):
    configure({"s": {"strategy": "ann", "hidden": 40000}})
    assert "The full report is" in call("unshare", "--mount", "bash", "-c", SMALL_DISK)
    output = Path("full.txt").read_text()
    assert re.search(r"error: results/models/.*safetensors: the disk is full", output)
    assert "Traceback" not in output


def test_ctrl_c_and_the_same_command_again(here):
    configure({"s": {"strategy": "ann", "epochs": 100}})
    piped = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    piped["preexec_fn"] = lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)  # a shell's background jobs ignore it
    with subprocess.Popen([*SNAKEMAKE, "--cores", "2"], env=environment(), start_new_session=True, **piped) as run:
        next(line for line in run.stdout if "0b epoch 1/" in line)
        os.killpg(run.pid, signal.SIGINT)
        assert "Traceback" not in run.stdout.read()
    assert run.returncode != 0
    assert "resuming after epoch 100" in snakemake("--until", "train")
