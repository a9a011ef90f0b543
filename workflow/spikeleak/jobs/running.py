"""How `spikeleak status` knows that a job is running, on this machine or another."""

import os
import socket
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

_BEAT_SECONDS = 30


def _mark(log: Path) -> Path:
    return log.with_suffix(".running")


@contextmanager
def marked_as_running(logs: list[Path]) -> Iterator[None]:
    """A job that is killed leaves its marks, so they count only while it keeps touching them."""
    marks, ended = list(map(_mark, logs)), threading.Event()

    def beat() -> None:
        while not ended.wait(_BEAT_SECONDS):
            for mark in marks:
                with suppress(OSError):
                    os.utime(mark)

    for mark in marks:
        with suppress(OSError):  # on a full disk, the work itself will say so
            mark.write_text(f"{socket.gethostname()} {os.getpid()}")
    threading.Thread(target=beat, daemon=True).start()
    try:
        yield
    finally:
        ended.set()
        for mark in marks:
            mark.unlink(missing_ok=True)


def is_running(log: Path) -> bool:
    try:
        host, process = _mark(log).read_text().split()
        if host == socket.gethostname():
            with suppress(PermissionError):  # another user's, and alive
                os.kill(int(process), 0)
        return time.time() - _mark(log).stat().st_mtime < 4 * _BEAT_SECONDS
    except (OSError, ValueError):
        return False
