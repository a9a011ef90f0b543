"""Which of a table's columns are features. Names alone decide that, so that no record can reshape the input."""

import re
from typing import NamedTuple

import numpy as np

from spikeleak.data.spelling import words
from spikeleak.data.table_files import Table
from spikeleak.data.text_tables import column_name
from spikeleak.errors import InputError, unknown

_NUMBERED = r"( ?(id|idx|index|no|nr|num|number|name|code|key))?"
_PERSON = r"(subj(ect)?|patient|speaker|person|participant|writer|user|volunteer)s?"
_NO_FEATURE = re.compile(
    r"|unnamed \d+( \d+)?|level \d+|(.* )?(ids?|idx|uid|uuid|identifier)( \d+)?|pid|index( \d+)?|no|nr|key"  # ids
    rf"|({_PERSON}|row|record|sample|case|file|path|name|session|trial|recording|group){_NUMBERED}"
    rf"|(.* )?(split|fold|kfold|partition|subset){_NUMBERED}|(data ?)?set|usage|train test"
    r"|(is |in )?(train|training|test|val|valid|validation|member)( set)?"
    rf"|(.* )?labels?( .*)?|(class|target){_NUMBERED}"  # the label in another form
    rf"|({_PERSON}|split|fold|class|target) \d+"  # one of those, coded as several columns
)
_FEW = 30  # among fewer records, a real feature may well have no value twice


class Columns(NamedTuple):
    label: int
    features: list[int]
    unused: list[int]


def position(table: Table, name: str) -> int:
    """Of the column that has this name, in any letter case."""
    found = [at for at, each in enumerate(table.names) if words(each) == words(name)]
    if len(found) != 1:
        problem = f"two columns are named {name!r}. Keep one." if found else unknown("column", name, table.names)
        raise InputError(f"in {table.path}, {problem}")
    return found[0]


def about_people(name: str) -> bool:
    return bool(re.fullmatch(_PERSON + _NUMBERED, words(name)))


def columns_of(table: Table, subject: str) -> Columns:
    """`subject` is the name of the column that the config declares, or empty."""
    labels = [at for at, name in enumerate(table.names) if column_name(name, ("label",)) == "label"]
    numbered = [at for at, name in enumerate(table.names) if re.fullmatch(r"label \d+", words(name))]
    if len(labels + numbered) > 1:
        raise InputError(
            f"{table.path}: has several label columns ({', '.join(table.names[at] for at in labels + numbered)}). "
            "Multi-label targets are not supported: keep one column, `label`, with the one class of each record."
        )
    if not labels:
        raise InputError(
            f"{table.path}: has no `label` column, among {', '.join(table.names[:12])}. "
            "Give that name to the column that holds each record's class."
        )
    taken = [*labels, position(table, subject)] if subject else labels
    features: list[int] = []
    unused: list[int] = []
    for at, name in enumerate(table.names):
        if at not in taken:
            (unused if name in table.index_columns or _NO_FEATURE.fullmatch(words(name)) else features).append(at)
    if not features:
        raise InputError(f"{table.path}: none of its columns is a feature ({', '.join(table.names[:12])}).")
    return Columns(labels[0], features, unused)


def hidden_ids(table: Table, features: list[int], x: np.ndarray) -> list[str]:
    """Refuse a row counter under a name that does not give it away, and warn of what may be another kind of id."""
    doubts = []
    for at, values in zip(features, x.T, strict=True):
        if (values == np.round(values)).all() and len(np.unique(values)) == len(values) > 1:
            if np.ptp(values) == len(values) - 1:
                raise InputError(
                    f"{table.path}: the column `{table.names[at]}` numbers the rows, from {values.min():.0f} to "
                    f"{values.max():.0f}, and a model could learn records by it. Remove it, or name it `id`."
                )
            if len(values) >= _FEW:
                doubts.append(table.names[at])
    return [
        f"{table.path}: the column `{name}` is used as a feature, but has another whole number for every record, as "
        "an id has. If it is one, remove it or name it `id`."
        for name in doubts[:3]
    ]
