"""The cells of a .csv, .tsv or .parquet table that has a record in each row."""

import re
import unicodedata
from itertools import islice
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from spikeleak.data.spelling import plain
from spikeleak.data.text_tables import TITLE_LINES, find_header, opened
from spikeleak.errors import InputError

_TRUTHS = {"true": "1", "false": "0"}


class Table(NamedTuple):
    path: Path
    names: list[str]  # of the columns, as they are written
    separator: str = ""  # empty for Parquet
    header: int = 0  # the number of its line
    index_columns: tuple[str, ...] = ()  # those that pandas saved as its index

    def place(self, row: int, column: int) -> str:
        return f"{self.path}, {'line' if self.separator else 'row'} {row}, column `{self.names[column]}`"


def _not_parquet(path: Path, error: Exception) -> InputError:
    return InputError(f"{path}: is truncated or not a Parquet table ({error}). Save it again.")


def open_table(path: Path) -> Table:
    """Reads no further than the header."""
    if path.suffix.lower() == ".parquet":
        import pyarrow.parquet as pq  # slow to import

        try:
            schema = pq.read_schema(path)
        except (ValueError, OSError) as error:
            raise _not_parquet(path, error) from None
        saved = (schema.pandas_metadata or {}).get("index_columns", [])
        return Table(path, schema.names, index_columns=tuple(name for name in saved if isinstance(name, str)))
    with opened(path) as file:
        lines = list(islice(file, TITLE_LINES))
    if (found := find_header(lines, ("label",))) is None:
        raise InputError(
            f"{path}: is a table, and no header names a `label` column. It starts with {''.join(lines[:1])[:60]!r}. "
            "Name the columns in its first line, separated by commas, and call the one class of each record `label`."
        )
    separator, line, names = found
    return Table(path, names, separator, line)


def cells(table: Table, columns: list[int] | None = None) -> pd.DataFrame:
    """Columns by position, and rows by their line or, in Parquet, their number. Rows with no value are left out."""
    columns_read = columns or list(range(len(table.names)))
    if not table.separator:
        import pyarrow.parquet as pq

        try:
            stored = pq.read_table(table.path, columns=[table.names[at] for at in columns_read])
        except (ValueError, OSError) as error:
            raise _not_parquet(table.path, error) from None
        return stored.to_pandas(ignore_metadata=True).set_axis(columns_read, axis=1).dropna(how="all")
    with opened(table.path) as file:
        for _ in range(table.header - 1):
            file.readline()
        try:  # as text, or pandas would choose each column's type from all the records
            read = pd.read_csv(
                file,
                sep=table.separator,
                header=None,
                usecols=columns,
                dtype=object,
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError as error:
            cause = re.sub(r"(?<=line )\d+", lambda line: str(int(line[0]) + table.header - 1), str(error).strip())
            raise InputError(
                f"{table.path}: a row does not fit the header ({cause}). Give every column a name, and put quotation "
                f"marks around cells that hold {table.separator!r}."
            ) from None
    rows = read.set_axis(read.index + table.header).iloc[1:]
    return rows[np.array([any(map(str.strip, row)) for row in rows.to_numpy()], bool)]


def texts(table: Table, column: pd.Series) -> list[str]:
    """A name for each record. 3.0 is 3, as in an array of floats."""

    def name(cell: object) -> str:
        text = unicodedata.normalize("NFC", cell.decode(errors="replace") if isinstance(cell, bytes) else str(cell))
        return plain(text) if re.fullmatch(r"\s*[+-]?\d+[.,][\deE+-]*\s*", text) else text.strip()

    names = [name(cell) for cell in column.astype(object).where(column.notna(), "")]
    if "" in names:
        raise InputError(
            f"{table.place(column.index[names.index('')], column.name)}: is empty or NaN, as in {names.count(''):,} of "
            f"{len(names):,} records. Fill it in, or remove the row."
        )
    return names


def _number(cell: str) -> float:
    try:
        return float(_TRUTHS.get(cell.strip().lower(), cell).replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan


def _require_one_decimal_mark(table: Table, written: dict[int, pd.Series]) -> None:
    """A point and a comma are always read as decimal marks. Refuse a table in which one may group thousands."""
    marked: dict[str, str] = {}  # where each mark is first seen
    proven = {"."} if table.separator != ";" else set()  # semicolons are written where the comma is the decimal mark
    for at, column in written.items():
        text = "\n".join(column)
        for mark in (mark for mark in ".," if mark in text):
            if mark not in marked:
                row = next(row for row, cell in column.items() if mark in cell)
                marked[mark] = f"{table.place(row, at)}: {column[row]!r}"
            if mark not in proven and mark in re.sub(rf"(?<!\d)[1-9]\d{{0,2}}[{mark}]\d{{3}}(?![\deE])", "", text):
                proven.add(mark)
    fix = "Save the table with commas between cells, decimal points, and no mark between thousands."
    if len(marked) > 1:
        raise InputError(f"{marked[',']} has a comma, and {marked['.']} has a point. {fix}")
    if unclear := set(marked) - proven:
        raise InputError(f"{marked[unclear.pop()]} could have a decimal mark or one between thousands. {fix}")


def numbers(table: Table, rows: pd.DataFrame) -> np.ndarray:
    """[records, columns]. Each cell's value follows from that cell alone, as DP needs."""
    values, written = np.empty(rows.shape, order="F"), {}
    for position, (at, column) in enumerate(rows.items()):
        if column.dtype.kind in "buif":
            values[:, position] = column
        else:
            column = written[at] = column if table.separator else column.astype(object).map(str)
            codes, distinct = pd.factorize(column)
            values[:, position] = np.array([_number(cell) for cell in distinct.tolist()])[codes]
        if (bad := ~np.isfinite(values[:, position])).any():
            cell = str(column.iloc[bad.argmax()]).strip()
            fix = "Remove the column, or code it as numbers." if bad.all() else "Write a number, or remove the row."
            raise InputError(
                f"{table.place(rows.index[bad.argmax()], at)}: {f'holds {cell[:40]!r}' if cell else 'is empty'}, and "
                f"features must be plain finite numbers ({bad.sum():,} of {len(bad):,} in this column are not). {fix}"
            )
    _require_one_decimal_mark(table, written)
    return values
