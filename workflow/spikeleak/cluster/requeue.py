"""Lets a job outlast Slurm's time limit.

Shortly before the limit, the job puts itself back in the queue. It keeps its job number, so Snakemake goes on waiting
and counts no retry. Each stretch that it runs for is a slice. A slice earns the next one only by passing a milestone
that no earlier slice passed. A job has only so many milestones, so it cannot go round for ever.
"""

import logging
import os
import re
import signal
import subprocess
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from spikeleak import milestones
from spikeleak.cluster.lost_jobs import SAVED_CONF
from spikeleak.jobs.logs import FAILED

log = logging.getLogger("spikeleak")
MAY_REQUEUE = "SPIKELEAK_MAY_REQUEUE"  # an environment variable, which the rules set
_MARGIN_SECONDS = (10, 300)  # the job leaves a tenth of its limit unused, within these bounds
_RETRY_SECONDS = 60  # after Slurm did not answer


class Clock(NamedTuple):
    used: float  # seconds
    limit: float


def seconds(duration: str) -> float:
    """From Slurm's [[days-]hours:]minutes:seconds, or UNLIMITED."""
    if not re.fullmatch(r"[\d:-]+", duration):
        return float("inf")
    numbers = map(int, reversed(re.split("[-:]", duration)))
    return sum(number * unit for number, unit in zip(numbers, (1, 60, 3600, 86_400), strict=False))


def _slurm(*command: str) -> str | None:
    try:
        return subprocess.run(command, capture_output=True, text=True, timeout=120, check=True).stdout
    except (OSError, subprocess.SubprocessError) as error:
        log.warning("warning: %s failed: %s", command[0], str(getattr(error, "stderr", None) or error).strip())
        return None


class Slice:
    def __init__(self, job: str, record: Path) -> None:
        self.job, self.record = job, record  # the record has a line for each milestone that a job has passed
        self.passed = set(record.read_text("utf-8").splitlines()) if record.exists() else set()
        self.advanced = False
        self.ended = threading.Event()

    def clock(self) -> Clock | None:
        fields = (_slurm("squeue", "--noheader", "--states=all", f"--jobs={self.job}", "--format=%M %l") or "").split()
        return Clock(*map(seconds, fields)) if len(fields) == 2 else None

    def note(self, milestone: str) -> None:
        line = f"{self.job} {milestone}"  # a retry has a new number, and may have to do the same work again
        if line in self.passed:
            return
        self.passed.add(line)
        with self.record.open("a", encoding="utf-8") as file:
            print(line, file=file)
        if not self.advanced:
            self.advanced = True
            threading.Thread(target=self._requeue_in_time, daemon=True).start()

    def _seconds_to_go(self) -> float:
        clock = self.clock()
        if clock is None:
            return _RETRY_SECONDS
        margin = min(max(clock.limit / 10, _MARGIN_SECONDS[0]), _MARGIN_SECONDS[1])
        return clock.limit - clock.used - margin

    def _requeue_in_time(self) -> None:
        # Slurm is asked again after each wait, because an administrator may have extended the limit.
        while (wait := self._seconds_to_go()) > 0:
            if self.ended.wait(min(wait, 86_400)):
                return
        log.info("the time limit is near, so the job goes back into the queue; it will resume from its saved work")
        if _slurm("scontrol", "requeue", self.job) is None:
            log.warning("warning: the job runs on to its time limit, and its next slice will use one of the retries")

    def terminated(self, *_: object) -> None:
        """Slurm sends SIGTERM at the time limit, and also when a job is requeued or cancelled."""
        clock = self.clock()
        if clock and clock.used >= clock.limit:
            fix = (
                "Its work is saved, but Slurm did not requeue it. Run again, or raise `retries` in slurm/config.yaml."
                if self.advanced
                else "It saved no new work in that time, so it was not requeued. Raise execution.max_hours, or this "
                "rule's `runtime` under `set-resources` in slurm/config.yaml."
            )
            log.error("%sthe job reached its time limit of %.0f min. %s", FAILED, clock.limit / 60, fix)
        signal.signal(signal.SIGTERM, signal.SIG_DFL)
        signal.raise_signal(signal.SIGTERM)


def _own_job() -> str | None:
    if not os.environ.get(MAY_REQUEUE):
        return None
    if task := os.environ.get("SLURM_ARRAY_TASK_ID"):  # the plain number of an array's last task names them all
        return f"{os.environ['SLURM_ARRAY_JOB_ID']}_{task}"
    return os.environ.get("SLURM_JOB_ID")


@contextmanager
def requeued_when_due(log_file: Path) -> Iterator[None]:
    """Does nothing outside a job that Snakemake submitted to Slurm."""
    job = _own_job()
    if job is None:
        yield
        return
    if conf := os.environ.get(SAVED_CONF):
        os.environ.setdefault("SLURM_CONF", conf)
    current = Slice(job, log_file.with_suffix(".milestones"))
    milestones.listeners.append(current.note)
    usual = signal.signal(signal.SIGTERM, current.terminated)
    try:
        yield
    finally:
        current.ended.set()
        signal.signal(signal.SIGTERM, usual)
        milestones.listeners.remove(current.note)
    current.record.unlink(missing_ok=True)
