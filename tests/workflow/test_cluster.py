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
 squeue --noheader --format='%i %k' | awk '/rule_train/ {print $1}' | xargs scancel
 scontrol --oneliner show job >jobs.txt) &
timeout -s KILL 600 snakemake --profile slurm --config results=cluster --slurm-init-seconds-before-status-checks 1 \
    --seconds-between-status-checks 1 --latency-wait 10
status=$?
jobs -p | xargs -r kill
exit $status
"""


def test_slurm_gives_the_local_tables_after_a_cancelled_job(here):
    configure({"s": {"strategy": "snn", "epochs": 150}})
    snakemake()
    call(str(ROOT / ".ci/one-node-slurm"), "bash", "-c", CANCEL_ONCE)
    assert "resuming after epoch" in next(Path("cluster/logs/train").iterdir()).read_text()
    jobs = Path("jobs.txt").read_text().splitlines()
    assert {("rule_train" in job, "gres:gpu" in job) for job in jobs} == {(True, True), (False, False)}
    assert tables("cluster") == tables("results")
