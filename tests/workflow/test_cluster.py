"""Through a real, throw-away Slurm. It needs root, and Slurm's daemons on the PATH."""

import os
import shutil
from pathlib import Path

import pytest

from tests.helpers import ROOT
from tests.workflow.runs import call, configure, snakemake, tables

pytestmark = pytest.mark.skipif(os.geteuid() != 0 or not shutil.which("slurmctld"), reason="needs root and Slurm")

CANCEL_ONCE = """
(until compgen -G 'cluster/models/snn-*/checkpoint.safetensors'; do sleep 0.1; done
 squeue --noheader --format='%i %k %b' | tee gpus.txt | awk '/rule_train/ {print $1}' | xargs scancel) &
timeout -s KILL 600 snakemake --profile slurm --config results=cluster --slurm-init-seconds-before-status-checks 1 \
    --seconds-between-status-checks 1 --latency-wait 10
"""


def test_slurm_gives_the_local_tables_after_a_cancelled_job(here):
    configure({"s": {"strategy": "snn", "epochs": 150}})
    snakemake()
    call(str(ROOT / ".ci/one-node-slurm"), "bash", "-c", CANCEL_ONCE)
    assert "resuming after epoch" in next(Path("cluster/logs/train").iterdir()).read_text()
    assert "gpu" in Path("gpus.txt").read_text()
    assert tables("cluster") == tables("results")
