"""Whose each record of a user's data set is."""

import re
import unicodedata
from collections import defaultdict
from pathlib import Path

from spikeleak.data import containers, table_columns, table_files
from spikeleak.data.file_types import TABLES, is_of
from spikeleak.data.own_data import OwnData
from spikeleak.data.spelling import MISSING, matches, plain
from spikeleak.data.text_tables import read_table, read_text
from spikeleak.errors import InputError

_ABOUT_PEOPLE = re.compile(r"subj|patient|speaker|person|people|participant|writer|(?<![a-z])users?(?![a-z])")


def _tidy(subject: str) -> str:
    """A name without invisible differences, which would otherwise turn one person into two."""
    return " ".join(unicodedata.normalize("NFC", subject).replace("\0", " ").split())


def _from_table(path: Path, ids: list[str], warnings: list[str]) -> list[str]:
    table = read_table(read_text(path), ("record", "subject"), path)
    if table is None or not {"record", "subject"} <= set(table):
        raise InputError(f"{path} needs a header with the columns `record` and `subject`.")
    subjects: dict[str, str] = {}
    strangers = []
    rows = table[["record"]].assign(subject=table["subject"].map(_tidy)).itertuples()
    for (line, written, subject), record in zip(rows, matches(table["record"], ids), strict=True):
        if record is None:
            strangers.append(written)
        elif subjects.setdefault(record, subject) != subject:
            raise InputError(
                f"{path}, line {line}: gives record {record!r} to {subject!r}, and an earlier line gives it to "
                f"{subjects[record]!r}. Keep one."
            )
    if absent := [record for record in ids if record not in subjects]:
        instead = f" It lists {strangers[0]!r}, which is no record's id." if strangers else ""
        raise InputError(
            f"{path} has no row for record {absent[0]!r} ({len(absent):,} of {len(ids):,} records have none).{instead} "
            "Give every record a subject. An id is a row number from 0, or a file's path within the folder."
        )
    if strangers:
        warnings.append(f"{path}: {len(strangers):,} of its rows name no record, such as {strangers[0]!r}.")
    return [subjects[record] for record in ids]


def _from_data(path: Path, name: str, records: int) -> list[str]:
    if not is_of(path, TABLES):
        return containers.labels(path, name, records, of_classes=False)
    table = table_files.open_table(path)
    label, subject = table_columns.columns_of(table, name).label, table_columns.position(table, name)
    rows = table_files.cells(table, sorted({label, subject}))  # with the label, a row without a subject is not empty
    return table_files.texts(table, rows[subject])


def _gist(name: str) -> tuple[str, ...]:
    """Its words and numbers, without case, Latin accents, punctuation or leading zeros."""
    name = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", plain(name).casefold()))
    kept = "".join(each if unicodedata.category(each)[0] in "LMN" else " " for each in name)
    return tuple(word.lstrip("0") or "0" for word in re.findall(r"\d+|[^\d ]+", kept))


def _spelt_twice(subjects: list[str]) -> list[str]:
    spellings: dict[tuple[str, ...], list[str]] = defaultdict(list)
    for subject in sorted(set(subjects)):
        words = _gist(subject)
        spellings["joined", re.sub(r"(?<!\d) | (?!\d)", "", " ".join(words))].append(subject)  # 1-12 is not 11-2
        if all(len(word) > 1 and not word.isdigit() for word in words):
            spellings["in any order", *sorted(words)].append(subject)
    return next((alike for alike in spellings.values() if len(alike) > 1), [])


def own_subjects(own: OwnData, ids: list[str], warnings: list[str]) -> list[str]:
    """The subject of each record. Anything suspicious is added to `warnings`."""
    assert own.subjects
    if own.subjects_file:
        where, subjects = str(own.subjects_file), _from_table(own.subjects_file, ids, warnings)
    else:
        where = f"{own.subjects} in {own.path}"
        subjects = [_tidy(subject) for subject in _from_data(own.location, own.subjects, len(ids))]
    if blank := [row for row, subject in enumerate(subjects) if subject in MISSING]:
        raise InputError(
            f"{where} leaves the subject of record {ids[blank[0]]!r} blank, as {subjects[blank[0]]!r} "
            f"({len(blank):,} of {len(ids):,} records). Give each a subject, or remove those records."
        )
    if alike := _spelt_twice(subjects):
        warnings.append(f"{where}: {alike[0]!r} and {alike[1]!r} count as two people. If they are one, use one name.")
    return subjects


def unnamed_subjects(name: str, own: OwnData) -> list[str]:
    """A warning where the file seems to say whose its records are, and the config does not."""
    if not own.location.is_file():
        return []
    if is_of(own.location, TABLES):
        kind, found = "column", list(filter(table_columns.about_people, table_files.open_table(own.location).names))
    else:
        kind, found = "array", [each for each in containers.names(own.location) if _ABOUT_PEOPLE.search(each.lower())]
    return [
        f"{own.path}: its {kind} {each} is not used. If it says whose each record is, add `subjects: {each}` under "
        f"datasets.{name}. Without that, nothing is learned about whether the models give away people."
        for each in found[:1]
    ]
