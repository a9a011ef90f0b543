"""Which files in a report's folder are spikeleak's. It replaces and deletes no others."""

import csv
import json
import logging
import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from spikeleak.errors import InputError
from spikeleak.names import md5
from spikeleak.storage import write_text

log = logging.getLogger(__name__)
LEDGER = ".spikeleak-report.json"  # for each file, the checksums that it may have
Ledger = dict[str, list[str]]
_FIGURE = re.compile(r"(study|leakage|tradeoff|gap|roc|overlay|curves|axis|epochs|exposed|importance)-[a-z0-9_-]+")


def _content(path: Path) -> bytes:
    return path.read_bytes() if path.is_file() else b""


def _recognised(folder: Path, wanted: Iterable[str]) -> Iterator[str]:
    """The files of a report that has no ledger, told by their content."""
    from spikeleak.report.formats import file_name  # imports pandas, which planning does without

    summary = _content(folder / "tables/summary.csv").decode(errors="replace")
    if b"<title>Membership leakage report</title>" in _content(folder / "report.html"):
        yield "report.html"
    if summary.startswith("study,cell,"):
        yield from (name for name in wanted if re.fullmatch(r"(tables/)?[^/]+", name))
        for study, cell, *_ in filter(lambda row: len(row) > 1, list(csv.reader(summary.splitlines()))[1:]):
            for name in {file_name(study), file_name(study.removeprefix("'"))}:
                yield f"tables/studies/{name}.csv"
                yield from (f"tables/{k}/{name}.{s}" for k in ("studies", "leakage", "matched") for s in ("md", "tex"))
            yield from (f"figures/exposed-{file_name(cell)}.{suffix}" for suffix in ("png", "pdf"))
    for pdf in folder.glob("figures/*.pdf"):
        # Matplotlib dates its files unless it is told not to, as we do.
        if (
            _FIGURE.fullmatch(pdf.stem)
            and b"Matplotlib" in (content := _content(pdf))
            and b"CreationDate" not in content
        ):
            yield from (f"figures/{pdf.stem}.{suffix}" for suffix in ("png", "pdf"))


def read_ledger(folder: Path) -> Ledger | None:
    try:
        ledger = json.loads(_content(folder / LEDGER))
    except ValueError:
        return None
    return {
        name: sums for name, sums in ledger.items() if not Path(name).is_absolute() and ".." not in Path(name).parts
    }


def as_written(folder: Path, ledger: Ledger) -> list[str]:
    return [name for name, sums in ledger.items() if (folder / name).is_file() and md5(folder / name) in sums]


def ours(folder: Path, wanted: Iterable[str]) -> Ledger:
    ledger = read_ledger(folder)
    if ledger is None:
        return {name: [md5(folder / name)] for name in _recognised(folder, wanted) if (folder / name).is_file()}
    return ledger


def refuse_others_files(folder: Path, wanted: Iterable[str]) -> None:
    present = [name for name in wanted if (folder / name).exists()]
    known = ours(folder, present) if present else {}
    if taken := [name for name in present if name not in known]:
        raise InputError(
            f"{folder / taken[0]}: spikeleak did not write this file, and will not replace it. "
            "Move it, or choose another folder for the results."
        )


def set_aside(path: Path) -> Path:
    kept = path.with_name(f"{path.stem}.changed-{md5(path)[:6]}{path.suffix}")
    path.replace(kept)
    log.warning("warning: %s was changed after spikeleak wrote it. That version is now %s.", path.name, kept.name)
    return kept


def move_in(staging: Path, folder: Path) -> list[str]:
    """Put the files under `staging` in the place of the last report's, and return their names."""
    files = sorted(path for path in staging.rglob("*") if path.is_file())
    new = {path.relative_to(staging).as_posix(): [md5(path)] for path in files}
    refuse_others_files(folder, new)
    old = ours(folder, new)
    unchanged = set(as_written(folder, old))
    # Both reports are listed while the files move, so that a kill leaves none that seems to be the user's.
    write_text(folder / LEDGER, json.dumps(old | {name: old.get(name, []) + sums for name, sums in new.items()}))
    for name in unchanged - set(new):
        (folder / name).unlink()
    for name in new:
        path = folder / name
        if name not in unchanged and path.is_file() and path.stat().st_size:
            set_aside(path)
        path.parent.mkdir(parents=True, exist_ok=True)
        (staging / name).replace(path)
    write_text(folder / LEDGER, json.dumps(new, indent=1))
    return list(new)
