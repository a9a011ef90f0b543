"""Keeps Snakemake from waiting for ever for a job that Slurm has ended.

Its Slurm plugin takes a job for running if it was preempted, lost its node, or is no longer listed, and has no setting
for that. It calls `sbatch` and `squeue` by name, so for the length of a run those names lead to this file, which calls
the real ones. It runs as a script, on the standard library alone.
"""

import atexit
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

SAVED_CONF = "SPIKELEAK_SLURM_CONF"  # the plugin removes SLURM_CONF from a job's environment
_TOOLS = ("sbatch", "squeue")
_STATUS_FORMAT = "--format=%i|%T"  # by which the plugin's query is known


def watch_slurm() -> None:
    """Call it as a run starts. It does nothing on a machine without Slurm."""
    if not all(map(shutil.which, _TOOLS)):
        return
    if conf := os.environ.get("SLURM_CONF"):
        os.environ[SAVED_CONF] = conf
    Path(".snakemake").mkdir(exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix="slurm-", dir=".snakemake")).resolve()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    (folder / "submitted").touch()
    for tool in _TOOLS:
        call = shlex.join([sys.executable, "-I", "-S", __file__, str(folder / "submitted"), tool])
        (folder / tool).write_text(f'#!/bin/sh\nPATH={shlex.quote(os.environ["PATH"])}\nexec {call} "$@"\n', "utf-8")
        (folder / tool).chmod(0o700)
    os.environ["PATH"] = f"{folder}{os.pathsep}{os.environ['PATH']}"


def _settled(job: str, state: str) -> str:
    if state == "PREEMPTED":  # by a partition that cancels. If this is refused, the job soon drops off the list.
        subprocess.run(["scontrol", "requeue", job], capture_output=True, check=False)
    return "FAILED" if state == "NODE_FAIL" else state  # a job that Slurm requeued would be pending


def _corrected(listed: str, submitted: list[str]) -> str:
    """A job that is gone counts as failed. If it counted as finished, Snakemake would touch its receipts unchecked."""
    states = dict(line.split("|", 1) for line in listed.splitlines() if "|" in line)
    present = {job.partition("_")[0] for job in states}  # the tasks of array 12 are 12_1 or 12_[2-9]
    gone = {job: "FAILED" for job in submitted if job not in present}
    return "".join(f"{job}|{_settled(job, state)}\n" for job, state in (states | gone).items())


def _main(record: Path, tool: str, *arguments: str) -> int:
    submitted = record.read_text("utf-8").split()  # before asking, or a job submitted meanwhile would seem gone
    done = subprocess.run([tool, *arguments], stdout=subprocess.PIPE, text=True, check=False)
    answer = done.stdout
    if done.returncode == 0 and tool == "sbatch" and not any(each.startswith("--clusters") for each in arguments):
        with record.open("a", encoding="utf-8") as file:
            file.writelines(f"{job}\n" for line in answer.splitlines() if (job := line.partition(";")[0]).isdigit())
    if done.returncode == 0 and tool == "squeue" and _STATUS_FORMAT in arguments:
        answer = _corrected(answer, submitted)
    sys.stdout.write(answer)
    return done.returncode


if __name__ == "__main__":
    sys.exit(_main(Path(sys.argv[1]), *sys.argv[2:]))
