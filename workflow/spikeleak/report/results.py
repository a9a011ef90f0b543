"""What a report is made from: plain values, whether a grid or `spikeleak.audit` gave them."""

from collections.abc import Callable, Hashable, Iterable, Sequence, Set
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import pandas as pd

from spikeleak.auditing.attack_selection import AttackSelection
from spikeleak.auditing.gate import Judgement
from spikeleak.auditing.limits import Limits
from spikeleak.auditing.verdict import UNRELIABLE, Verdict
from spikeleak.report.labels import OPTIONS, SUBSETS, Label, label, label_column, setting_names, varying
from spikeleak.report.options import ReportOptions

Item = TypeVar("Item")


@dataclass
class Result:
    """One cell, as one study sees it."""

    study: str
    cell: str
    findings: AttackSelection  # with this study's attacks alone
    verdict: Verdict | None  # of the cell, from every study's attacks; None until it is finished
    values: dict[str, Any] = field(default_factory=dict)  # the settings, as in `labels.Point`
    written: Set[str] = frozenset()
    inert: Set[str] = frozenset()
    asked: list[str] = field(default_factory=list)  # attacks, whether or not they have run
    attack_options: dict[str, dict[str, Any]] = field(default_factory=dict)
    membership: Hashable = None  # equal where cells share their membership
    own: bool = False  # the target is the user's
    ids: Callable[[str], np.ndarray] | None = None  # of a subset's records
    correct: Callable[[str], np.ndarray | None] | None = None  # [targets, N] on the subset `all`, stored with an attack
    records: Callable[[], pd.DataFrame] | None = None  # `record` and `class` of the subset `all`, in a pool
    people: Callable[[str], np.ndarray] | None = None  # the names in a subset that counts people
    picture: Callable[[str], np.ndarray] | None = None  # a record by its id, as [C, H, W] or [T, C]
    epochs: list[dict[str, Any]] = field(default_factory=list)
    departures: list[str] = field(default_factory=list)  # from the paper's experiment
    has_subjects: bool = False  # the data says whose each record is
    dataset_title: str = "your data"
    log: Path | None = None
    schedule: dict[str, int | float] = field(default_factory=dict)  # settings that training worked out
    gate: Judgement | None = None  # where the config has one, and the cell is finished
    whole: AttackSelection | None = None  # with every attack that ran, if that is more than `findings`
    label: Label | None = None
    grids: Set[int] = frozenset([0])  # those of the study that hold it

    @property
    def figure(self) -> dict[str, Any]:
        """The one row that is quoted for this cell wherever it is shown: that of the attack behind its verdict."""
        return self.verdict.row if self.verdict else {}

    @cached_property
    def figures(self) -> dict[str, dict[str, Any]]:
        """By subset: `figure` on its own, and the attack that is picked blind on the others."""
        audit, own = self.whole or self.findings, self.figure.get("subset")
        rows = {subset: self.figure if subset == own else audit.best_on(subset) for subset in SUBSETS}
        return {subset: row for subset, row in rows.items() if row}

    @cached_property
    def summary(self) -> dict[str, Any]:
        return self.findings.summary.model_dump(exclude_none=True)

    @property
    def status(self) -> str:
        return self.findings.summary.status

    @property
    def subjects_unasked(self) -> bool:
        return self.has_subjects and not self.findings.picks(subset="subjects")

    @property
    def verdict_word(self) -> str | None:
        return self.verdict.word if self.verdict else None

    def at_most(self, metric: str = "auc") -> float | None:
        """The largest leak that could have been missed. It goes wherever the verdict does."""
        return self.verdict.at_most(metric) if self.verdict else None

    @property
    def caveat(self) -> str:
        """Why a low figure must not be read as privacy."""
        if self.status == "collapsed":
            return self.status
        return UNRELIABLE if self.verdict_word == UNRELIABLE else ""

    @property
    def key(self) -> dict[str, Any]:
        return {"study": self.study, "cell": self.cell, **self.values, **self.schedule, **label_column(self)}


@dataclass
class Run:
    results: list[Result]
    settings: tuple[str, ...] = ()  # columns that the tables have even when no cell does
    notes: list[str] = field(default_factory=list)  # cautions about the data
    skipped: list[dict[str, str]] = field(default_factory=list)
    credits: dict[str, str] = field(default_factory=dict)
    challenge_scores: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["scenario"]))
    challenge_importance: pd.DataFrame = field(default_factory=lambda: pd.DataFrame(columns=["scenario"]))
    options: ReportOptions = field(default_factory=ReportOptions)
    limits: Limits | None = None  # of the gate
    release: str | None = None  # the study whose cells are the candidates

    @property
    def candidates(self) -> list[Result]:
        return self.studies.get(self.release or "", [])

    @property
    def chosen(self) -> Result | None:
        """The most accurate candidate that passes the gate, once all are finished."""
        passing = [result for result in self.candidates if result.gate and result.gate.passes]
        finished = all(result.gate for result in self.candidates)
        return max(passing, key=lambda result: result.summary["test_accuracy"]) if passing and finished else None

    @property
    def setting_columns(self) -> list[str]:
        return setting_names([self.settings, *(result.values for result in self.results)])

    def named(self, columns: Iterable[str]) -> tuple[str, ...]:
        """Models that predict values have errors where classifiers have accuracies."""
        errors = any("test_error" in result.summary for result in self.results)
        renamed = ("train", "test", "new_people", "known_people") if errors else ()
        names = {f"{group}_accuracy": f"{group}_error" for group in renamed}
        return tuple(names.get(column, column) for column in columns)

    @property
    def key_columns(self) -> list[str]:
        return ["study", "cell", *self.setting_columns, OPTIONS, "label"] if self.settings else ["study", "cell"]

    @property
    def studies(self) -> dict[str, list[Result]]:
        return grouped(self.results, lambda result: result.study)


def grouped(items: Iterable[Item], key: Callable[[Item], str]) -> dict[str, list[Item]]:
    groups: dict[str, list[Item]] = {}
    for item in items:
        groups.setdefault(key(item), []).append(item)
    return groups


def cell_labels(results: Sequence[Result], *always: str) -> list[str]:
    names = [*always, *varying(results)]
    return [label(result, names) + (f" ({result.caveat})" if result.caveat else "") for result in results]


def distinct(results: list[Result]) -> list[Result]:
    """One result for each cell: that of the study that asks most of it."""
    by_cell = grouped(results, lambda result: result.cell)
    return [max(group, key=lambda result: len(result.findings.attacks)) for group in by_cell.values()]
