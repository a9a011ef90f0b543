"""The files that the user's code reads, as Python's audit hooks report them."""

import importlib.util
import os
import sys
import tempfile
import threading
import time
from collections.abc import Iterable
from contextlib import suppress
from functools import cache
from pathlib import Path
from types import FrameType
from typing import Any

from spikeleak.store.checksums import ABSENT, meaning

FILE = "file:"  # starts a file's key among the checksums of the user's code
_PACKAGE = Path(__file__).parents[1]
_CALLERS = tuple(str(_PACKAGE / name) for name in ("challenge", "jobs"))
_SYSTEM = ("/proc", "/sys", "/dev", "/etc", "/run", "/usr/lib", "/usr/share", str(_PACKAGE))
_TEMPORARY = tempfile.gettempdir()  # now, because its first call opens a file under a lock, and the hook would wait
_NOT_THE_USERS = {"site-packages", "dist-packages", "__pycache__"}
_WEIGHTS = (".pt", ".pth", ".ckpt", ".safetensors", ".npy", ".npz")
_CLOCK_SKEW = 60  # seconds by which a file server may be ahead


def key_of(path: Path) -> str:
    """From the working folder where it lies inside, so that the folder can move."""
    path = Path(os.path.normpath(path.absolute()))
    return FILE + (path.relative_to(Path.cwd()) if path.is_relative_to(Path.cwd()) else path).as_posix()


def _is_an_input(path: Path, opened_directly: bool) -> bool:
    """Not a part of Python or the system, nor a library's cache, all of which differ between machines."""
    inside = path.is_relative_to(Path.cwd())
    parts = path.relative_to(Path.cwd()).parts if inside else path.parts
    if _NOT_THE_USERS & set(parts) or any(map(path.is_relative_to, (*_SYSTEM, str(Path(os.__file__).parent)))):
        return False
    if opened_directly or path.suffix in _WEIGHTS:
        return True
    in_cache = any(part.startswith(".") for part in parts)
    return not in_cache and (inside or not any(map(path.is_relative_to, (_TEMPORARY, sys.prefix))))


class OpenedFiles:
    """Watches from now until the next one is made. A file that the job wrote itself is not one of its inputs."""

    current: "OpenedFiles | None" = None

    def __init__(self, sources: Iterable[Path], prepared_data: str) -> None:
        self.sources, self.prepared_data = {os.path.normpath(path.absolute()) for path in sources}, prepared_data
        self.started, self._busy = time.time(), threading.local()
        self._read: dict[str, str] = {}
        self._written: set[str] = set()
        OpenedFiles.current = self if self.sources else None
        if self.sources:
            _listen()

    @property
    def checksums(self) -> dict[str, str]:
        """Of each file as it was when it was first read."""
        read = dict(self._read)
        made = {key for key in read if read[key] == ABSENT and Path(key.removeprefix(FILE)).exists()}
        return {key: read[key] for key in sorted(read.keys() - self._written - made)}

    def written_since_start(self, path: Path) -> bool:
        """`torch.save` and others write without Python's knowledge."""
        return path.exists() and self.started <= path.stat().st_ctime <= time.time() + _CLOCK_SKEW

    def _depth_of_users_code(self, frame: FrameType | None) -> int | None:
        depth = 0
        while frame and not frame.f_code.co_filename.startswith(_CALLERS):
            if os.path.normpath(frame.f_code.co_filename) in self.sources:
                return depth
            frame, depth = frame.f_back, depth + 1
        return None

    def note(self, name: str, flags: int, frame: FrameType) -> None:
        if getattr(self._busy, "now", False) or (depth := self._depth_of_users_code(frame)) is None:
            return
        self._busy.now = True  # a checksum opens files too
        try:
            if name.endswith(".pyc"):
                name = importlib.util.source_from_cache(name)
            path = Path(os.path.normpath(Path(name).absolute()))
            key, is_ours = key_of(path), path.parent.name == self.prepared_data
            if key in self._read and not flags & os.O_WRONLY:
                return
            if str(path) in self.sources or is_ours or path.is_dir() or not _is_an_input(path, depth == 0):
                return
            if flags & (os.O_WRONLY | os.O_CREAT) or self.written_since_start(path):
                self._written.add(key)
            else:
                self._read[key] = meaning(path)
                if path.suffix == ".py":  # imported by a computed name
                    self.sources.add(str(path))
        finally:
            self._busy.now = False


def _heard(event: str, arguments: tuple[Any, ...]) -> None:
    if event == "open" and OpenedFiles.current and not isinstance(arguments[0], int):
        with suppress(OSError, ValueError):  # the user's own call will say what is wrong with the path
            OpenedFiles.current.note(os.fsdecode(arguments[0]), arguments[2], sys._getframe(1))


@cache
def _listen() -> None:
    """Once, since an audit hook cannot be removed."""
    sys.addaudithook(_heard)
