"""What Snakemake's Slurm plugin hears of jobs that Slurm has ended, from stand-ins for Slurm's commands."""

import asyncio
import logging
import os
import subprocess
from pathlib import Path
from unittest import mock

from snakemake_executor_plugin_slurm.job_status_query import query_job_status, query_job_status_squeue

from spikeleak.cluster.lost_jobs import watch_slurm

TOOLS = {"sbatch": 'echo "$1"', "squeue": "cat queue", "scontrol": 'echo "$@" >>asked'}


def states():
    return asyncio.run(query_job_status(query_job_status_squeue("run"), logging.getLogger()))[0]


def test_no_job_is_waited_for_once_slurm_has_ended_it(here):
    for name, script in TOOLS.items():
        Path(name).write_text(f"#!/bin/sh\n{script}\n")
        Path(name).chmod(0o700)
    with mock.patch.dict(os.environ, PATH=f"{here}:{os.environ['PATH']}"):
        watch_slurm()
        for job in ("1", "2", "3", "4;site", "5"):
            assert subprocess.check_output(["sbatch", job], text=True) == f"{job}\n"
        subprocess.run(["sbatch", "6;elsewhere", "--clusters", "elsewhere"], check=True)
        assert states() is None  # a controller that does not answer ends no job
        Path("queue").write_text("1|RUNNING\n2|PREEMPTED\n3|NODE_FAIL\n5_[1-3]|PENDING\n")
        assert states() == {"1": "RUNNING", "2": "PREEMPTED", "3": "FAILED", "4": "FAILED", "5_[1-3]": "PENDING"}
        assert subprocess.check_output(["squeue"], text=True) == Path("queue").read_text()
    assert Path("asked").read_text() == "requeue 2\n"
