"""Downloading and unpacking. A file that is already there is never replaced, changed or deleted."""

import gzip
import shutil
import tarfile
import zipfile
import zlib
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from spikeleak.data import files
from spikeleak.data.datasets import Archive
from spikeleak.data.sources import Source
from spikeleak.errors import InputError
from spikeleak.names import md5


def fetch(source: Source, data: Path) -> None:
    files.require(source, data)
    for archive in files.absent(source, data):
        from spikeleak.data.downloads import download  # slow to import, and most runs download nothing

        download(archive, files.folder(source, data), source.facts.page)


def _extract(path: Path, into: Path) -> None:
    into.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".zip":
        with zipfile.ZipFile(path) as zipped:
            zipped.extractall(into)
    elif path.name.endswith((".tar.gz", ".tgz")):
        with tarfile.open(path) as tar:
            tar.extractall(into, filter="data")
    else:
        with gzip.open(path) as packed, (into / path.stem).open("wb") as plain:
            shutil.copyfileobj(packed, plain)


def _unpack(archive: Archive, root: Path, scratch: Path, by_hand: bool) -> str | None:
    path, warning = root / archive.name, None
    if archive.md5 and (found := md5(path)) != archive.md5:
        warning = f"{path}: its md5 checksum is {found}, and the official file's is {archive.md5}."
        # Sites for manual downloads may pack the same files afresh, so another checksum need not mean damage.
        if not by_hand:
            raise InputError(f"{warning} Move it away to download it again, or extract it to use it as it is.")
    try:
        _extract(path, (scratch / archive.name).parent)
    except (zipfile.BadZipFile, tarfile.TarError, gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise InputError(f"{warning or f'{path}:'} It is truncated or damaged ({error}). Get it again.") from None
    return warning


def unpack(source: Source, data: Path, scratch: Path, threads: int) -> list[str]:
    """Extract a data set's archives into `scratch`, and return any warnings."""
    root, by_hand = files.folder(source, data), bool(source.facts.page)
    with ThreadPoolExecutor(threads) as pool:
        warnings = list(pool.map(lambda archive: _unpack(archive, root, scratch, by_hand), source.facts.archives))
    for inner in scratch.glob("*/101_ObjectCategories.tar.gz"):  # Caltech's zip holds a second archive
        _extract(inner, scratch)
    if not any((scratch / name).exists() for name in source.facts.unpacked):
        raise InputError(f"{root}: the archives there should hold {', '.join(source.facts.unpacked)}, and do not.")
    return [warning for warning in warnings if warning]
