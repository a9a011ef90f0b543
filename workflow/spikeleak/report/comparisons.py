"""Everything that takes several cells of a study: differences, means over seeds, and comparisons at equal accuracy."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import pandas as pd

from spikeleak.attacks.catalogue import attack_named, in_order
from spikeleak.report import groups, tables
from spikeleak.report.formats import frame
from spikeleak.report.groups import EPOCHS, SEED, Repeats
from spikeleak.report.labels import OPTIONS
from spikeleak.report.matched import MATCHED_ON, Matching, matched_rows, matching
from spikeleak.report.measures import Measures
from spikeleak.report.pairs import Pair, curve_pairs, repeat_pairs
from spikeleak.report.pooled import pooled_rows
from spikeleak.report.results import Result, Run
from spikeleak.report.uncompared import uncompared
from spikeleak.stats import intervals, over_seeds

Row = dict[str, Any]
_COMPARISONS = (
    *("setting", "a", "b", "also_differs", "paired", "attack", "metric", "difference", "low", "high", "subset"),
    *("status_a", "status_b", "verdict_a", "verdict_b", "test_accuracy_a", "test_accuracy_b"),
    *("auc_at_most_a", "auc_at_most_b", "label_a", "label_b"),
)
_MATCHED = (
    *("setting", "a", "b", "matched_on", "level", "attack", "metric", "difference", "low", "high", "verdict"),
    *("subset", "margin", "caveat", "also_differs", "paired"),
    *(f"{name}_{side}" for name in ("value", "epochs", "seeds", "access", "label") for side in "ab"),
)


@dataclass
class Difference:
    """In AUC, between two settings as they were trained, over all their seeds."""

    pair: Pair[Repeats]
    attack: str
    limits: tuple[float, float, float]  # the difference, and its interval


@dataclass
class Compared:
    """What one study's cells show together."""

    repeats: list[Repeats]
    missing: dict[str, list[Result]] = field(default_factory=dict)
    uncompared: list[tuple[str, str]] = field(default_factory=list)  # two grids, and why
    comparisons: list[Row] = field(default_factory=list)
    differences: list[Difference] = field(default_factory=list)
    pooled: list[Row] = field(default_factory=list)
    matched: list[tuple[Matching, list[Row]]] = field(default_factory=list)

    @cached_property
    def _pooled(self) -> dict[tuple[str, str, str], Row]:
        return {(row["cells"], row["attack"], row["subset"]): row for row in self.pooled}

    def row(self, group: Repeats, attack: str, subset: str = "all") -> Row:
        """The row of `pooled.csv` for a group's setting. It has all finished seeds, even where the group has fewer."""
        whole = next(each for each in self.repeats if any(result is group.first for result in each.results))
        return self._pooled.get((" ".join(result.cell for result in whole.results), attack, subset), {})


def _same_seed(pair: Pair[Repeats]) -> Iterator[tuple[Result, Result]]:
    others = {result.values.get(SEED): result for result in pair.b.results}
    return ((a, others[a.values.get(SEED)]) for a in pair.a.results if a.values.get(SEED) in others)


def _comparison_rows(pair: Pair[Repeats], attack: str, subset: str, measures: Measures) -> Iterator[Row]:
    for a, b in _same_seed(pair):
        if not (attack in a.findings.attacks and attack in b.findings.attacks):
            continue
        paired = a.membership == b.membership
        row = (
            pair.values | pair.names | {SEED: a.values.get(SEED), "paired": paired, "attack": attack, "subset": subset}
        )
        for side, result in (("a", a), ("b", b)):
            row |= {
                f"cell_{side}": result.cell,
                f"status_{side}": result.status,
                f"auc_at_most_{side}": result.at_most(),
            }
            row |= {f"verdict_{side}": result.verdict_word, f"test_accuracy_{side}": result.summary["test_accuracy"]}
        first, second = (measures.of_cell(result, attack, subset) for result in (a, b))
        for metric in (name for name in first if name in second):
            gap, low, high = intervals.difference(first[metric].estimate, second[metric].estimate, paired)
            yield row | {"metric": metric, "difference": gap, "low": low, "high": high}


def _difference(pair: Pair[Repeats], attack: str, measures: Measures) -> Difference:
    a, b = (measures.of(side, attack, "all")["auc"] for side in (pair.a, pair.b))
    paired = pair.a.splits == pair.b.splits
    if len(a) == len(b) == 1:  # as in comparisons.csv
        return Difference(pair, attack, intervals.difference(a[0].estimate, b[0].estimate, paired))
    return Difference(pair, attack, over_seeds.difference(a, b, paired))


def _compare_study(results: list[Result], margins: dict[str, float]) -> Compared:
    found, measures = Compared(groups.repeats(results), groups.missing_curves(results)), Measures(results)
    pairs = repeat_pairs(found.repeats)
    found.uncompared = list(uncompared(results, found.repeats, pairs))
    # The page shows how leakage changes with epochs as curves, and not as differences.
    shown = [None if pair.setting in EPOCHS else groups.shown_attack([pair.a, pair.b]) for pair in pairs]
    for curves in curve_pairs(groups.curves(found.repeats)):
        if len(curves.a.points) > 1 or len(curves.b.points) > 1:
            found.matched += [(matching(curves, on, measures), []) for on in MATCHED_ON]
    for attack in in_order(name for result in results for name in result.findings.attacks):
        having = [result.findings for result in results if attack in result.findings.attacks]
        for subset in dict.fromkeys(subset for findings in having for subset in findings.rows(attack)):
            found.pooled += pooled_rows(found.repeats, attack, subset, measures)
            if having[0].access(attack) == "none":  # it never sees a model
                continue
            for each, rows in found.matched:
                rows += matched_rows(each, attack, subset, measures, margins)
            if subset == (attack_named(attack).subset or "all"):
                found.comparisons += [row for pair in pairs for row in _comparison_rows(pair, attack, subset, measures)]
                wanted = (pair for pair, name in zip(pairs, shown, strict=True) if name == attack)
                found.differences += [_difference(pair, attack, measures) for pair in wanted]
    return found


def compare(run: Run) -> dict[str, Compared]:
    return {name: _compare_study(results, run.options.margins) for name, results in run.studies.items()}


def comparisons(run: Run, compared: dict[str, Compared] | None = None) -> pd.DataFrame:
    rows = [row for study in (compared or compare(run)).values() for row in study.comparisons]
    return frame(rows, ("study", "cell_a", "cell_b", *run.setting_columns, *_COMPARISONS))


def pooled(run: Run, compared: dict[str, Compared]) -> pd.DataFrame:
    settings = [name for name in run.key_columns if name not in ("cell", SEED)]
    columns = (*settings, "seeds", *tables.ATTACK_COLUMNS, "train_accuracy", "test_accuracy", "caveat", "cells")
    return frame([row for study in compared.values() for row in study.pooled], run.named(columns))


def matched(run: Run, compared: dict[str, Compared]) -> pd.DataFrame:
    settings = [name for name in run.key_columns if name not in ("cell", "label", SEED, OPTIONS, *EPOCHS)]
    rows = [row for study in compared.values() for _, rows in study.matched for row in rows]
    return frame(rows, (*settings, *_MATCHED))
