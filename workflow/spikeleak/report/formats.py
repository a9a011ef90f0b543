"""Tables as CSV, Markdown and LaTeX, in which users' text stays text."""

import re
from pathlib import Path
from typing import Any

import pandas as pd

from spikeleak.names import digest, slug
from spikeleak.report.latex import latex
from spikeleak.storage import write_text


def file_name(text: str) -> str:
    return text if slug(text) == text else f"{slug(text)}-{digest(text)[:6]}"


def frame(rows: list[dict[str, Any]], columns: tuple[str, ...]) -> pd.DataFrame:
    """A table in which a blank does not turn a column of 16s into 16.0s."""
    values = {name: [row.get(name) for row in rows] for name in columns}
    whole = {name for name, column in values.items() if any(isinstance(value, int) for value in column)}
    return pd.DataFrame({name: pd.Series(values[name], dtype=object if name in whole else None) for name in columns})


def without_blank_columns(rows: list[dict[str, str]]) -> pd.DataFrame:
    table = pd.DataFrame(rows).fillna("")
    return table.loc[:, table.ne("").any()]


def _no_formula(value: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    risky = isinstance(value, str) and value[:1] in "=+-@\t\r" and not re.fullmatch(r"([+-]?[\d.]+)?", value)
    return f"'{value}" if risky else value


def csv_text(table: pd.DataFrame) -> str:
    text = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    safe = {name: pd.Series([_no_formula(v) for v in table[name].tolist()], table.index, object) for name in text}
    return table.assign(**safe).to_csv(index=False, lineterminator="\n")


def write_csv(path: Path, table: pd.DataFrame) -> None:
    write_text(path, csv_text(table))


def as_markdown(text: Any) -> str:
    return re.sub(r"([\\|<>*`\[\]&$~]|\b_|_\b)", r"\\\1", " ".join(str(text).splitlines()))


def markdown(table: pd.DataFrame, note: str = "") -> str:
    def line(cells: Any) -> str:
        return f"| {' | '.join(map(as_markdown, cells))} |\n"

    text = line(table.columns) + line(["---"] * table.shape[1]) + "".join(map(line, table.to_numpy()))
    return f"{text}\n{note}\n" if note else text


def write_for_paper(stem: Path, table: pd.DataFrame, note: str, over: dict[str, str] | None = None) -> None:
    """As Markdown and LaTeX. `note` is ours, and says what the figures are. `over` is as for `latex`."""
    write_text(stem.with_name(f"{stem.name}.md"), markdown(table, note))
    write_text(stem.with_name(f"{stem.name}.tex"), f"% {note}\n{latex(table, over)}")


def percent(value: Any) -> str:
    return "" if pd.isna(value) else f"{100 * value:.1f}"


def with_interval(row: Any, metric: str) -> str:
    """Such as 61.2 (58.0 to 64.3), in percent."""
    if pd.isna(row.get(metric)):
        return ""
    return f"{percent(row[metric])} ({percent(row[f'{metric}_low'])} to {percent(row[f'{metric}_high'])})"


def with_ties(row: Any, tpr: str) -> str:
    """A TPR with its interval, and what an attacker gets who breaks ties at random, where that is more."""
    text, broken = with_interval(row, tpr), row.get(f"{tpr}_ties_broken")
    hidden_by_ties = text and broken is not None and broken - row[tpr] >= 0.005
    return f"{text}; {percent(broken)} with ties broken" if hidden_by_ties else text


def signed(difference: float, low: float, high: float) -> str:
    """Such as -1.2 (-3.0 to +0.6), in points."""
    return f"{100 * difference:+.1f} ({100 * low:+.1f} to {100 * high:+.1f})"
