"""Time limits against stand-ins for Slurm's commands, resuming, and the messages of failed jobs."""

import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest
import torch

from spikeleak import milestones
from spikeleak.cluster import requeue
from spikeleak.errors import InputError
from spikeleak.graph.build import tasks
from spikeleak.jobs import failures
from spikeleak.jobs.logs import failure
from spikeleak.jobs.shell import shell_line
from spikeleak.store.metadata import EpochMetadata
from tests.helpers import SMALL, run_stages, run_task, study


@pytest.fixture
def slurm(here, monkeypatch):
    """`squeue` prints the file `clock`, and `scontrol` notes its arguments in `asked`."""
    for name, line in (("squeue", "cat clock"), ("scontrol", 'echo "$@" >>asked')):
        Path(name).write_text(f"#!/bin/sh\n{line}\n")
        Path(name).chmod(0o755)
    Path("asked").touch()
    monkeypatch.setenv("PATH", f"{here}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("SLURM_JOB_ID", "7")
    monkeypatch.setenv(requeue.MAY_REQUEUE, "1")


def run_slice(*names, clock="23:56:00 1-00:00:00"):
    """Pass these milestones and be stopped. Returns what scontrol was asked."""
    Path("clock").write_text(clock)
    Path("asked").write_text("")
    before = set(threading.enumerate())
    with pytest.raises(KeyboardInterrupt), requeue.requeued_when_due(Path("job.log")):
        for name in names:
            milestones.passed(name)
        raise KeyboardInterrupt
    for thread in set(threading.enumerate()) - before:
        thread.join()
    return Path("asked").read_text().strip()


def test_only_new_work_earns_another_slice(slurm):
    assert [run_slice(f"epoch {epoch}") for epoch in range(5)] == ["requeue 7"] * 5
    assert run_slice() == run_slice("epoch 0", "epoch 4") == ""
    assert run_slice("epoch 4", "epoch 5") == "requeue 7"


@pytest.mark.parametrize("clock", ["23:54:00 1-00:00:00", "0:45 1:00", "9-00:00:00 UNLIMITED", ""])
def test_a_job_with_time_left_runs_on(slurm, clock):
    assert run_slice("epoch 1", clock=clock) == ""


def test_only_the_job_itself_is_requeued(slurm, monkeypatch):
    monkeypatch.setenv("SLURM_ARRAY_JOB_ID", "7")
    monkeypatch.setenv("SLURM_ARRAY_TASK_ID", "3")
    assert run_slice("epoch 1") == "requeue 7_3"
    monkeypatch.delenv(requeue.MAY_REQUEUE)  # as when the user runs Snakemake inside a job of their own
    assert run_slice("epoch 2") == ""
    assert [requeue.MAY_REQUEUE in shell_line(submitted) for submitted in (True, False)] == [True, False]


STOPPED = """
import pathlib, signal
from spikeleak.jobs import logs
from spikeleak.cluster.requeue import requeued_when_due
logs.start_log(pathlib.Path("job.log"))
with requeued_when_due(pathlib.Path("job.log")):
    signal.raise_signal(signal.SIGTERM)
"""


@pytest.mark.parametrize(("clock", "fails"), [("2:00:10 2:00:00", True), ("5:00 2:00:00", False)])
def test_a_time_limit_without_progress_is_named(slurm, clock, fails):
    Path("clock").write_text(clock)
    assert subprocess.run([sys.executable, "-c", STOPPED], check=False).returncode == -signal.SIGTERM
    assert ("limit of 120 min. It saved no new work" in str(failure(Path("job.log")))) == fails


def test_attack_epochs_resumes_only_its_own_work(monkeypatch):
    plan = run_stages(study(**SMALL | {"strategy": "ann", "epochs": 3, "attacks": ["loss"], "track_epochs": True}))
    task, passed = next(task for task in tasks(plan) if task.rule == "attack_epochs"), []
    whole = task.outputs[0].read_text()

    def stop_at_the_second(name):
        passed.append(int(name.split()[-1]))
        if len(passed) == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(milestones, "listeners", [stop_at_the_second])
    for foreign, expected in ((False, [1, 2, 3]), (True, [1, 2, 1, 2, 3])):
        passed.clear()
        with pytest.raises(KeyboardInterrupt):
            run_task(plan, task)
        (checkpoint,) = task.outputs[0].parent.glob("*checkpoint*")
        if foreign:
            EpochMetadata.read(checkpoint).model_copy(update={"models": {"other": "weights"}}).write(checkpoint)
        run_task(plan, task)
        assert (passed, task.outputs[0].read_text(), checkpoint.exists()) == (expected, whole, False)


def raised(function):
    with pytest.raises(Exception, match=r".") as caught:
        function()
    return caught.value


def test_running_out_of_memory_is_one_line_with_its_fix():
    for error in (raised(lambda: torch.empty(2**58)), raised(lambda: np.empty(2**58))):
        assert failures.cause(error) == failures.OUT_OF_MEMORY
    on_gpu = torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2.00 GiB.")
    reworded = InputError("trainer: my:train failed")
    reworded.__context__ = on_gpu
    for error in (on_gpu, reworded, RuntimeError("CUDA error: CUBLAS_STATUS_ALLOC_FAILED when calling `cublasCreate`")):
        assert failures.cause(error) == failures.OUT_OF_GPU_MEMORY
    assert failures.cause(RuntimeError("shapes differ")) == "RuntimeError: shapes differ"


@pytest.mark.parametrize(("command", "status"), [("true", 0), ("sh -c 'exit 3'", 3), ("sh -c 'kill -9 $$'", 137)])
def test_the_shell_names_a_job_that_was_killed(command, status):
    line = shell_line(False).replace("{params.command}", command).replace("{log:q}", "job.log")
    assert subprocess.run(["bash", "-euc", line], check=False).returncode == status
    assert failure(Path("job.log")) == (failures.KILLED if status == 137 else None)
