"""From a data set's files to the store that every later stage reads."""

import hashlib
import logging
import shutil
from collections import defaultdict, deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import pandas as pd

from spikeleak.data import archives, files
from spikeleak.data.classes import check_labels, class_order
from spikeleak.data.files import FACTS, TABLE, VALUES
from spikeleak.data.kinds import Kind
from spikeleak.data.listing import EVENT_SUFFIXES, IMAGE_SUFFIXES, listing, part_folders, suffixes_of
from spikeleak.data.reading import Read, Record
from spikeleak.data.records import DataMetadata, Records
from spikeleak.data.sources import Source
from spikeleak.data.subjects import own_subjects, unnamed_subjects
from spikeleak.data.unread import types_of
from spikeleak.errors import InputError, located
from spikeleak.hooks import resolve
from spikeleak.names import digest, md5
from spikeleak.storage import atomic

log = logging.getLogger(__name__)
_IDENTIFYING = ["record", "class", "part", "size"]


def _stream(reads: Iterable[Read | str], threads: int, warnings: list[str]) -> Iterator[Record]:
    """Records in order, with only a few reads in memory at a time."""
    with ThreadPoolExecutor(threads) as pool:
        running: deque[Future[list[Record]]] = deque()
        for read in reads:
            if isinstance(read, str):
                warnings.append(read)
                continue
            running.append(pool.submit(read))
            if len(running) > 2 * threads:
                yield from running.popleft().result()
        for future in running:
            yield from future.result()


def _some(records: Iterator[Record], root: Path, read: Path) -> Iterator[Record]:
    """The records, or an error that says what the folder `read` holds instead."""
    if (first := next(records, None)) is None:
        if held := files.walk(read):
            raise InputError(
                f"{root}: its files ({types_of(held)}) are not of the type or in the folders that this data set is "
                "published in. Move them away to get the publisher's, or declare them under `datasets` as your own."
            )
        raise InputError(f"{root}: holds no records. Remove the empty folders, or fill them.")
    yield first
    yield from records


@contextmanager
def _opened(source: Source, data: Path, scratch: Path, threads: int) -> Iterator[tuple[Iterator[Record], list[str]]]:
    """A data set's records, and warnings about its files. Archives are unpacked into `scratch` for the duration."""
    declared, root = source.facts, files.folder(source, data)
    files.require(source, data)
    shutil.rmtree(scratch, ignore_errors=True)  # left by a job that was killed
    try:
        packed = bool(declared.archives) and not files.unpacked(source, data)
        warnings = archives.unpack(source, data, scratch, threads) if packed else []
        read = scratch if packed else root
        yield _some(_stream(resolve(declared.loader)(read, declared), threads, warnings), root, read), warnings
    except InputError as error:
        raise InputError(str(error).replace(f"{scratch}/", f"{root}, in an archive: ")) from None
    finally:
        shutil.rmtree(scratch, ignore_errors=True)


def _fingerprint(source: Source, table: pd.DataFrame, values: str, shape: tuple[int, ...], dtype: str | None) -> str:
    """A hash of all in the data that results depend on. A built-in data set's subjects are fixed by its records."""
    columns = [*_IDENTIFYING, "subject"] if source.own and source.own.subjects else _IDENTIFYING
    return digest(values, shape, dtype, table[columns].to_numpy().tolist())


def _inferred_shape(source: Source, table: pd.DataFrame) -> Iterator[str]:
    """What the user's records decided about the network's inputs and outputs, apart from the loader."""
    own, kind = source.own, source.facts.kind
    if own is None:
        return
    if kind is Kind.spike_trains and not own.size:
        yield "its channels were counted up to the highest unit that fires (declare `size`)"
    if not own.classes and table["class"].value_counts().min() == 1:
        yield "one record alone gives it a class (declare `classes`)"
    others = (IMAGE_SUFFIXES | EVENT_SUFFIXES) - suffixes_of(kind)
    if own.location.is_dir() and listing(own.location, part_folders(own.location), others):
        yield f"its class folders mix kinds of record, of which {kind} were chosen (move the other files away)"


def _inferred_from_a_person(source: Source, table: pd.DataFrame, settled: dict[Any, list[int]]) -> Iterator[str]:
    """The choices that rest on several records, all of one person. `settled` has the rows behind each."""
    if source.own is None or "subject" not in table:
        return
    yield from (choice for (choice, _), rows in settled.items() if table["subject"].iloc[rows].nunique() == 1)
    if not source.own.classes and table.groupby("class")["subject"].nunique().min() == 1:
        yield "one person alone gives it a class (declare `classes`)"


def _describe(
    source: Source, records: Iterable[Record], write: Callable[[bytes], object], warnings: list[str]
) -> tuple[pd.DataFrame, DataMetadata]:
    """Pass every record's values to `write`, and describe them all."""
    declared, rows, values, last = source.facts, list[tuple[Any, ...]](), hashlib.md5(usedforsecurity=False), None
    subjects, caveats, inferred = [], defaultdict(list), set()
    settled = defaultdict(list)
    for last in records:
        for choice in last.settles:
            settled[choice].append(len(rows))
        content = last.values.tobytes()
        write(content)
        values.update(content)
        rows.append((last.id, last.label, last.part, last.values.size))
        subjects.append(last.subject)
        inferred.add(last.inferred)
        if last.caveat:
            caveats[last.caveat].append(last.id)
        if len(rows) % 10_000 == 0:
            log.info("%d records", len(rows))
    assert last and declared.kind
    if declared.records not in (None, len(rows)):
        warnings.append(f"{source.name}: this copy has {len(rows):,} records; a complete one has {declared.records:,}.")
    for caveat, ids in caveats.items():
        warnings.append(f"{source.name}: {len(ids):,} of {len(rows):,} records {caveat}. The first is {ids[0]!r}.")
    table = pd.DataFrame(rows, columns=_IDENTIFYING)
    if not table["size"].any():
        raise InputError(f"{source.name}: none of its records has a spike. Check how the files were saved.")
    warnings += check_labels(source, set(table["class"]), len(table))
    classes = class_order(source, set(table["class"]))
    table["label"] = pd.Index(classes).get_indexer(table["class"])
    if source.own and source.own.subjects:
        with located(f"datasets.{source.name}.subjects: "):
            table["subject"] = own_subjects(source.own, table["record"].tolist(), warnings)
    elif source.own:
        warnings += unnamed_subjects(source.name, source.own)
    elif declared.subjects:
        table["subject"] = subjects
    shape = (last.shape or declared.shape) if declared.kind.binned else last.values.shape
    assert shape
    dtype = None if declared.kind.binned else last.values.dtype.str
    return table, DataMetadata(
        source=source,
        fingerprint=_fingerprint(source, table, values.hexdigest(), shape, dtype),
        kind=declared.kind,
        shape=shape,
        dtype=dtype,
        records=len(table),
        classes=classes,
        warnings=warnings,
        inferred=[*sorted(inferred - {""}), *_inferred_shape(source, table)],
        inferred_from_a_person=sorted(set(_inferred_from_a_person(source, table, settled))),
    )


def read_fingerprint(source: Source, data: Path, scratch: Path) -> str:
    """The fingerprint that the records in the files would get, found without storing them."""
    with _opened(source, data, scratch, 1) as (records, warnings):
        return _describe(source, records, len, warnings)[1].fingerprint


def stored_fingerprint(records: Records) -> str:
    """The fingerprint of prepared records, computed anew. spikeleak 0.1 stored a hash of their files instead."""
    facts = records.facts
    return _fingerprint(facts.source, records.table, md5(records.folder / VALUES), facts.shape, facts.dtype)


def prepare(source: Source, data: Path, folder: Path, threads: int = 1) -> None:
    read_from = files.fingerprint(source, data)
    with (
        _opened(source, data, folder / "unpacked", threads) as (records, warnings),
        atomic(folder / VALUES) as temporary,
        temporary.open("wb") as file,
    ):
        table, facts = _describe(source, records, file.write, warnings)
        (folder / FACTS).unlink(missing_ok=True)  # written last, so that it never describes other values
    with atomic(folder / TABLE) as temporary:
        table.to_parquet(temporary)
    facts.model_copy(update={"files": read_from}).write(folder / FACTS)
    for warning in facts.warnings:
        log.warning("warning: %s", warning)
    log.info("%d records in %d classes", facts.records, len(facts.classes))
