"""`results/release/` is replaced whole or not at all, and keeps whatever the user added to it."""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from spikeleak.config.paths import Layout
from spikeleak.errors import InputError
from spikeleak.names import md5
from spikeleak.report.ownership import set_aside
from spikeleak.storage import Damaged
from spikeleak.store.metadata import ModelMetadata

FACTS, WEIGHTS, CARD, GRAPH = NAMES = "artifact.json", "weights.safetensors", "MODEL_CARD.md", "model.nir"


class ReleaseMetadata(ModelMetadata):
    files: dict[str, str]  # the checksums of the others


def _written(folder: Path) -> dict[str, str] | None:
    try:
        return ReleaseMetadata.read(folder / FACTS).files
    except (FileNotFoundError, NotADirectoryError, Damaged):
        return None


def is_whole(layout: Layout) -> bool:
    """The card is the user's to edit."""
    files = _written(layout.release) or {WEIGHTS: ""}
    paths = {layout.release / name: checksum for name, checksum in files.items()}
    return all(path.is_file() and (path.name == CARD or md5(path) == checksum) for path, checksum in paths.items())


def refuse_others_files(layout: Layout) -> None:
    taken = [layout.release] if layout.release.is_file() else [layout.release / name for name in NAMES]
    for path in filter(Path.exists, taken if _written(layout.release) is None else ()):
        raise InputError(f"{path}: is not part of a whole release by spikeleak, which will not replace it. Move it.")


def _beside(layout: Layout, word: str) -> Path:
    folder = layout.release.resolve()  # it may be a link to where models are served from
    return folder.with_name(f".{folder.name}-{word}")


def finish_swap(layout: Layout) -> None:
    """Also after a kill."""
    folder, last = layout.release.resolve(), _beside(layout, "last")
    shutil.rmtree(_beside(layout, "next"), ignore_errors=True)
    if last.exists() and not folder.exists():
        last.rename(folder)
    if not last.exists():
        return
    written = _written(last) or {}
    for path in [path for path in last.iterdir() if path.name != FACTS]:
        if path.name in written and md5(path) == written[path.name]:
            path.unlink()
        else:
            kept = set_aside(path) if path.name in NAMES else path
            kept.rename(folder / kept.name)
    shutil.rmtree(last)


@contextmanager
def replacing(layout: Layout) -> Iterator[Path]:
    """Yield an empty folder, which becomes the release if the block succeeds."""
    finish_swap(layout)
    refuse_others_files(layout)
    folder, staging = layout.release.resolve(), _beside(layout, "next")
    staging.mkdir(parents=True)
    try:
        yield staging
        if folder.exists():
            folder.rename(_beside(layout, "last"))
        staging.rename(folder)
    finally:
        finish_swap(layout)
