"""A job's log, and how it tells of a failure."""

import logging
from pathlib import Path

FAILED = "FAILED: "  # starts the line with which a job's log reports its failure
_SLOW_WORK = ("spikeleak.networks.training", "spikeleak.jobs.train", "spikeleak.data")


def failure(log: Path) -> str | None:
    lines = log.read_text(errors="replace").splitlines() if log.exists() else []
    return next((line.removeprefix(FAILED) for line in reversed(lines) if line.startswith(FAILED)), None)


def _for_terminal(record: logging.LogRecord) -> bool:
    """Warnings, news of the job itself, and the progress of work that takes long. Every line goes to the file."""
    return record.levelno > logging.INFO or record.name == "spikeleak" or record.name.startswith(_SLOW_WORK)


def start_log(path: Path) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    to_file, to_terminal = logging.FileHandler(path, "w", "utf-8"), logging.StreamHandler()
    to_terminal.setFormatter(logging.Formatter(f"[{path.parent.name} {path.stem}] %(message)s"))
    to_terminal.addFilter(_for_terminal)
    logging.raiseExceptions = False  # on a full disk the terminal still gets the message
    log = logging.getLogger("spikeleak")
    for earlier in log.handlers:
        earlier.close()
    log.handlers, log.propagate = [to_file, to_terminal], False
    log.setLevel(logging.INFO)
