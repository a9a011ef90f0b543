"""A table for each study, in the layout of the paper's tables, with the published figures in brackets."""

import pandas as pd

from spikeleak.attacks.catalogue import PAPER_ATTACKS, in_order
from spikeleak.report import attacker
from spikeleak.report.formats import percent
from spikeleak.report.labels import label_column, varying
from spikeleak.report.published import published
from spikeleak.report.results import Result

_NOTE = (
    "Percentages. A column named after an attack has its balanced accuracy, and 50 is chance. Picked blind is the best "
    "attack on labels or outputs alone. An AUC or TPR, with its 95% interval, is of the attack behind the verdict."
)
_BEST_ONLY = ("III", "IV", "V", "VI", "VII")
_BY_AUGMENTATION = ("VI", "VII")
_DEPARTS = "Departs from the paper in"
# The paper's rows. The preset also writes each data set's split and batch size, which would only add noise.
_ROWS = {
    "III": ["dataset", "surrogate", "neuron"],
    "IV": ["dataset", "optimizer", "learning_rate"],
    "V": ["dataset", "time_steps"],
    **{table: ["dataset", "model", "strategy"] for table in ("VI", "VII", "VIII", "IX")},
}


def _beside(ours: str, theirs: str | None) -> str:
    return f"{ours} [{theirs}]".strip() if theirs else ours


def _measures(result: Result, table: str | None, attacks: list[str]) -> dict[str, str]:
    paper = published(result.values, table)
    row = {
        f"{part.capitalize()} accuracy": _beside(
            percent(result.summary.get(f"{part}_accuracy")), paper.get(f"{part}_accuracy")
        )
        for part in ("test", "train")
    }
    row |= {f"{part.capitalize()} error": percent(result.summary.get(f"{part}_error")) for part in ("test", "train")}
    if table in _BEST_ONLY:
        theirs = max(
            (name for name in PAPER_ATTACKS if paper.get(name)), key=lambda name: float(paper[name]), default=""
        )
        highest = result.findings.paper_maximum
        row["Highest attack on the target"] = _beside(highest.get("paper_max_attack", ""), theirs)
        row["Its accuracy"] = _beside(percent(highest.get("paper_max_balanced_accuracy")), paper.get(theirs))
    else:
        for name in attacks:
            ours = (
                result.findings.rows(name).get("all", {}).get("balanced_accuracy")
                if name in result.findings.attacks
                else None
            )
            row[name] = _beside(percent(ours), paper.get(name))
    row["Picked blind"] = percent(result.findings.best.get("balanced_accuracy"))
    if table is None:  # the paper's own tables keep its layout
        row |= attacker.columns(result.figure)
    row["Verdict"] = result.verdict_word or ""
    row["AUC at most"] = percent(result.at_most())
    row["Status"] = "" if result.status == "ok" else result.status
    row[_DEPARTS] = ", ".join(result.departures) if paper else ""
    return row


def _row_settings(results: list[Result], table: str | None, spread: list[str]) -> list[str]:
    """The paper's row headings, and as many other settings as it takes to tell the cells apart."""
    names = list(_ROWS.get(table or "", ()))
    values = [result.values | ({} if spread else label_column(result)) for result in results]
    axes = {name for result in results if result.label for name in result.label.axes}

    def distinct(settings: list[str]) -> int:
        return len({tuple(each.get(name) for name in (*settings, *spread, "label")) for each in values})

    for name in sorted(varying(results), key=lambda name: name not in axes):
        if distinct([*names, name]) > distinct(names):
            names.append(name)
    return names or [name for name in ("dataset", "strategy") if name in values[0]]


def note(results: list[Result]) -> str:
    if not any(published(result.values, None) for result in results):
        return _NOTE
    return f"{_NOTE} Figures in brackets are from arXiv 2409.19413; a row that departs from it is not comparable."


def shared_headers(results: list[Result]) -> dict[str, str]:
    """What the columns that are named after attacks hold."""
    return dict.fromkeys([*(name for result in results for name in result.asked), "Picked blind"], "Balanced accuracy")


def study_table(study: str, results: list[Result]) -> pd.DataFrame:
    """Percentages as text. A study named `table_iii` to `table_ix` takes that table's layout."""
    table = study.upper().removeprefix("TABLE_") if study.upper().removeprefix("TABLE_") in _ROWS else None
    spread = ["augmentation"] if table in _BY_AUGMENTATION else []
    names = _row_settings(results, table, spread)
    attacks = in_order(name for result in results for name in result.asked)
    headers = [f"training {name}" if name in attacks else name for name in names]  # `loss` is also an attack
    rows: dict[tuple[str, ...], dict[str, str]] = {}
    for result in results:
        values, measures = result.values, _measures(result, table, attacks)
        key = tuple("" if values.get(name) is None else str(values[name]) for name in names)
        prefix = f"{values['augmentation']}: " if spread else ""
        labels = {"label": ""} | label_column(result)
        if spread:  # a row holds several cells, each under its own label
            measures, labels = labels | measures, {}
        row = rows.setdefault((*key, *labels.values()), labels | dict(zip(headers, key, strict=True)))
        row |= {name if name == _DEPARTS else prefix + name: text for name, text in measures.items()}
    frame = pd.DataFrame(rows.values()).fillna("")
    return frame[sorted((name for name in frame if frame[name].ne("").any()), key=lambda name: name == _DEPARTS)]
