"""Small tables that people save from spreadsheets and scripts."""

import csv
import io
import json
import re
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

import pandas as pd

from spikeleak.errors import InputError

_SEPARATORS = ",;\t| "
TITLE_LINES = 20  # the header is among the first so many, since titles may stand above it


@contextmanager
def opened(path: Path) -> Iterator[TextIO]:
    try:
        with path.open("rb") as file:
            encoding = json.detect_encoding(file.read(4))  # UTF-8, or what a byte-order mark says
        with path.open(encoding=encoding) as text:
            yield text
    except UnicodeError as error:
        raise InputError(f"cannot read {path} as UTF-8 text ({error}). Save it as UTF-8.") from None
    except OSError as error:
        raise InputError(f"cannot read {path} ({error}).") from None


def read_text(path: Path) -> str:
    with opened(path) as file:
        return file.read()


def rows_of(text: str, separator: str, path: Path) -> dict[int, list[str]]:
    """The cells on each line that has any, by the line's number."""
    reader = csv.reader(io.StringIO(text), delimiter=separator, skipinitialspace=True)
    try:
        rows = [(reader.line_num, [cell.strip() for cell in row]) for row in reader]
    except csv.Error as error:
        raise InputError(f"{path}, line {reader.line_num}: {error}. Is a quotation mark left open?") from None
    return {line: row for line, row in rows if any(row)}


def column_name(cell: str, wanted: tuple[str, ...]) -> str:
    """`Record ID`, `records` and np.savetxt's `# record` are all `record`."""
    name = re.sub(r"[\s-]", "_", cell.strip().lower().lstrip("# "))
    return next((each for each in wanted if re.fullmatch(rf"(is_?)?{each}(s|_?ids?|ship)?", name)), name)


def find_header(lines: list[str], wanted: tuple[str, ...]) -> tuple[str, int, list[str]] | None:
    """The separator, line number and cells of the header that names most of the `wanted` columns, if any does."""
    headers = []
    for separator in _SEPARATORS:
        for number, written in enumerate(lines, 1):
            with suppress(csv.Error):  # under the wrong separator, a long line is too long a cell
                cells = next(csv.reader([written], delimiter=separator, skipinitialspace=True), [])
                names = [column_name(cell, wanted) for cell in cells]
                only_names = all(name in wanted for name in names if name)
                if (known := len(set(names) & set(wanted))) and (separator != " " or only_names):
                    headers.append(((known, len(names), -number), (separator, number, [c.strip() for c in cells])))
    return max(headers, key=lambda found: found[0])[1] if headers else None


def read_table(text: str, wanted: tuple[str, ...], path: Path) -> pd.DataFrame | None:
    """All columns as text, indexed by line number. None where no header names one of the `wanted` columns."""
    lines = [line[:10_000] for line in text.split("\n", TITLE_LINES)[:TITLE_LINES]]
    if (found := find_header(lines, wanted)) is None:
        return None
    separator, header, cells = found
    names = [column_name(cell, wanted) for cell in cells]
    if twice := [name for name in wanted if names.count(name) > 1]:
        raise InputError(f"{path}, line {header}: has two columns for `{twice[0]}`. Keep one.")
    rows = {line: row for line, row in rows_of(text, separator, path).items() if line > header}
    for line, row in rows.items():
        if any(row[len(names) :]):
            raise InputError(f"{path}, line {line}: has more cells than the header on line {header} has names.")
    columns = {name: names.index(name) for name in names}
    cells_of = {name: [row[at] if at < len(row) else "" for row in rows.values()] for name, at in columns.items()}
    return pd.DataFrame(cells_of, index=list(rows), dtype=object)
