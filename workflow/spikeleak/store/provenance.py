"""Which of the user's files a job follows from, and noticing that they changed while it ran."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

from spikeleak.config.cell import Cell
from spikeleak.config.paths import Layout
from spikeleak.errors import InputError
from spikeleak.store.checksums import ABSENT, first_spellings, meaning
from spikeleak.store.metadata import Origin
from spikeleak.store.opened_files import FILE, OpenedFiles, key_of
from spikeleak.store.user_modules import code_checksums, hook_checksum, paths_in, source_files

# Libraries read these outside Python, where no audit hook sees it.
_READ_UNSEEN = (".safetensors", ".h5", ".hdf5", ".nir", ".onnx", ".parquet", ".mat", ".pt", ".pth")


def changed_midway(what: object) -> InputError:
    return InputError(f"{what} changed during the run. Run the same command again.")


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        yield from (text for each in (value.values() if isinstance(value, dict) else value) for text in _texts(each))
    elif isinstance(value, str):
        yield value


def named_files(cell: Cell, of_any_kind: bool = False) -> dict[str, str]:
    """Checksums of the files that the cell's options name, and of those that its code names and may read unseen."""
    settings = cell.settings.model_dump()
    unused = "trainer_options" if cell.audits_own else ""
    options = [value for name, value in settings.items() if name.endswith("_options") and name != unused]
    paths = [Path(os.path.expanduser(text)) for text in _texts(options)]  # noqa: PTH111, which takes any "~name"
    in_code = (path for source in source_files(cell.hooks) for path in paths_in(source))
    paths += [path for path in in_code if of_any_kind or path.suffix in _READ_UNSEEN]
    return {key_of(path): meaning(path) for path in filter(os.path.isfile, paths)}


def changed_files(made: Origin) -> list[str]:
    """Those of the files that the user's code read for this artifact."""
    read = {key.removeprefix(FILE): checksum for key, checksum in (made.code or {}).items() if key.startswith(FILE)}
    return [name for name, checksum in read.items() if meaning(Path(name)) != checksum]


class Watch:
    """The user's files as a job found them."""

    def __init__(self, cell: Cell, more_hooks: Iterable[str] = ()) -> None:
        self.cell, self._hooks = cell, code_checksums([*cell.hooks, *more_hooks])
        self._named = named_files(cell) if cell.hooks else {}
        self._opened = OpenedFiles(source_files(self._hooks), cell.data)
        self.verify()

    @property
    def code(self) -> dict[str, str]:
        """Checksums of each hook with all that it imports, and of the files that these have opened so far."""
        return self._hooks | self._opened.checksums

    @property
    def code_and_named_files(self) -> dict[str, str]:
        written = self._opened.written_since_start
        return {key: each for key, each in self._named.items() if not written(Path(key.removeprefix(FILE)))} | self.code

    def verify(self) -> None:
        s = self.cell.settings
        for name, planned in self.cell.files.items():
            if name in s.hooks and hook_checksum(name, s.hooks[name]) != planned:
                raise changed_midway(f"{name}: the code of {s.hooks[name]}")
            if name not in s.hooks and getattr(s, name, None):
                path = Path(getattr(s, name)).expanduser()
                if first_spellings.checksum(name, path) not in (planned, ABSENT):
                    raise changed_midway(f"{name}: {path.name}")
        self.require_same_code(Origin(fingerprint="", code=code_checksums(self._hooks) | self._opened.checksums))

    def differences(self, made: Origin) -> list[str]:
        """Between the user's files now, and those from which an artifact was made."""
        hooks = [hook for hook, checksum in (made.code or {}).items() if checksum != self._hooks.get(hook, checksum)]
        return [*(f"The code of {hook}" for hook in hooks), *changed_files(made)]

    def require_same_code(self, made: Origin) -> None:
        if changed := self.differences(made):
            raise changed_midway(changed[0])

    def checksums(self, layout: Layout, models: Iterable[str]) -> dict[str, str]:
        """The checksums of these models' weights. It is an error if they were trained with other code."""
        found = {model: Origin.read(layout.model_facts(model)) for model in models}
        for made in found.values():
            self.require_same_code(made)
        return {model: made.checksum for model, made in found.items() if made.checksum}
