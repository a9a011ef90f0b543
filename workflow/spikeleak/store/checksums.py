"""Checksums of the user's files, to which comments and line endings make no difference."""

import ast
import hashlib
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

from spikeleak.data.files import content_hash
from spikeleak.names import digest, md5
from spikeleak.storage import write_text

ABSENT = "absent"
_LARGEST_TEXT = 2**22


@lru_cache(maxsize=1024)
def _of_small_file(path: Path, checksum: str) -> str:
    content = path.read_bytes()
    if path.suffix == ".py":
        with suppress(SyntaxError, ValueError, RecursionError):
            content = ast.unparse(ast.parse(content)).encode(errors="backslashreplace")
    if b"\0" in content:
        return checksum
    return hashlib.md5(content.replace(b"\r\n", b"\n"), usedforsecurity=False).hexdigest()


def meaning(path: Path) -> str:
    if not path.is_file():
        return ABSENT
    if path.stat().st_size > _LARGEST_TEXT:
        return content_hash(path.parent, [path])
    return _of_small_file(path.absolute(), md5(path))


class _FirstSpellings:
    """Folder names hold the MD5 of a file's bytes. Every later spelling of the file takes that of the first."""

    def __init__(self) -> None:
        self.folder: Path | None = None
        self.seen: dict[str, str] = {}

    def keep_in(self, folder: Path) -> None:
        """Called once the results folder is known, by planning and by each job."""
        if self.folder != folder.absolute():
            self.folder, self.seen = folder.absolute(), {}

    def checksum(self, role: str, path: Path) -> str:
        """`role` is the file's module, or the setting that names it."""
        if not path.is_file():
            return ABSENT
        key = digest(role, meaning(path))
        if key not in self.seen:
            stored = self.folder / key if self.folder else None
            self.seen[key] = (stored.read_text() if stored and stored.exists() else "") or md5(path)
        return self.seen[key]

    def store(self) -> None:
        assert self.folder
        for key, checksum in self.seen.items():
            if not (self.folder / key).exists():
                write_text(self.folder / key, checksum)


first_spellings = _FirstSpellings()
