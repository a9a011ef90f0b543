"""Tables as CSV, Markdown and LaTeX, in which users' text stays text."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from spikeleak.storage import write_text

_LATEX = {"\\": r"\textbackslash{}", "~": r"\textasciitilde{}", "^": r"\textasciicircum{}", "<": r"\textless{}"}
_LATEX |= {">": r"\textgreater{}", "|": r"\textbar{}", "[": "{[}", "\n": " "} | {c: f"\\{c}" for c in "&%$#_{}"}


def frame(rows: list[dict[str, Any]], columns: tuple[str, ...]) -> pd.DataFrame:
    """A table in which a blank does not turn a column of 16s into 16.0s."""
    values = {name: [row.get(name) for row in rows] for name in columns}
    whole = {name for name, column in values.items() if any(isinstance(value, int) for value in column)}
    return pd.DataFrame({name: pd.Series(values[name], dtype=object if name in whole else None) for name in columns})


def _no_formula(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(value, str) and re.match(r"[=+\-@\t\r]", value) and not re.fullmatch(r"[+-]?[\d.]+", value)
    return f"'{value}" if risky else value


def csv_text(table: pd.DataFrame) -> str:
    text = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    safe = {name: pd.Series([_no_formula(v) for v in table[name]], table.index, object) for name in text}
    return table.assign(**safe).to_csv(index=False, lineterminator="\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, csv_text(table))


def markdown(table: pd.DataFrame) -> str:
    def line(cells: Any) -> str:
        escaped = (re.sub(r"([\\|<>*`\[\]&$~]|\b_|_\b)", r"\\\1", str(cell)).replace("\n", " ") for cell in cells)
        return f"| {' | '.join(escaped)} |\n"

    return line(table.columns) + line(["---"] * table.shape[1]) + "".join(map(line, table.to_numpy()))


def latex(table: pd.DataFrame) -> str:
    """A tabular that needs the booktabs package."""

    def line(cells: Any) -> str:
        return " & ".join(str(cell).translate(str.maketrans(_LATEX)) for cell in cells) + " \\\\\n"

    head, body = line(table.columns), "".join(map(line, table.to_numpy()))
    columns = "l" * table.shape[1]
    return f"\\begin{{tabular}}{{{columns}}}\n\\toprule\n{head}\\midrule\n{body}\\bottomrule\n\\end{{tabular}}\n"


def percent(value: Any) -> str:
    return "" if pd.isna(value) else f"{100 * value:.1f}"


def with_interval(row: Any, metric: str) -> str:
    """Such as 61.2 (58.0 to 64.3), in percent."""
    if pd.isna(row.get(metric)):
        return ""
    return f"{percent(row[metric])} ({percent(row[f'{metric}_low'])} to {percent(row[f'{metric}_high'])})"
