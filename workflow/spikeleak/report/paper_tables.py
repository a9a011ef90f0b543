"""A study's results over all its seeds, and its differences, as tables of text for a paper and for the page."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from spikeleak.report import attacker
from spikeleak.report.comparisons import Compared, Difference, Row
from spikeleak.report.formats import percent, signed, with_interval, with_ties, without_blank_columns
from spikeleak.report.groups import Repeats, shown_attack
from spikeleak.report.labels import SUBSETS, metric_name, varying, words
from spikeleak.report.matched import Matching
from spikeleak.report.pairs import Pair
from spikeleak.report.uncompared import NO_ATTACK, none_attacked

LEAKAGE_NOTE = (
    "Percentages, as means over seeds, with 95% intervals. Guessing gives an AUC of 50, and a TPR equal to the FPR. "
    "Finds / accuses is for a threshold set without the truth, which can be too strict: read the TPR too."
)
MATCHED_NOTE = (
    "Differences in percentage points at equal accuracy, the first setting minus the second, with 95% intervals that "
    "are not corrected for the number of rows."
)
_ACCURACIES = {"test_accuracy": "test", "train_accuracy": "training"}
_SUBSETS = SUBSETS | {"all": "all"}
_WHY = "Why there is no row"
_FINDINGS = {"more": "leaks more", "less": "leaks less", "undecided": "undecided"}


def _tpr(supported: set[str]) -> str:
    return "tpr_at_0.01" if "tpr_at_0.01" in supported else "tpr_at_0.1"


def _over_seeds(found: Compared, group: Repeats, subset: str) -> Row:
    """The mean of the cells' own figures. Pooling narrows the interval only where they are all of one attack."""
    rows = [result.figures[subset] for result in group.results if subset in result.figures]
    if len(rows) < len(group.results):
        return {}
    attack = "+".join(dict.fromkeys(name for row in rows for name in row["attack"].split("+")))
    if len(rows) > 1 and (pooled := found.row(group, attack, subset)).get("seeds") == len(rows):
        return pooled
    shared = [name for name, value in rows[0].items() if not isinstance(value, str) and all(name in r for r in rows)]
    return {name: np.mean([row[name] for row in rows]) for name in shared} | {"attack": attack}


def leakage(found: Compared) -> pd.DataFrame:
    """A row for each setting and subset."""
    groups, rows = found.repeats, []
    names, tpr = varying(groups) or ["dataset", "strategy"], _tpr({name for row in found.pooled for name in row})
    for group in groups:
        named = [name for name in names if not group.label or name in group.label.axes]
        settings = {name: group.values.get(name) if name in named else None for name in names}
        for subset, records in _SUBSETS.items():
            if row := _over_seeds(found, group, subset):
                rows.append(
                    {"label": group.label.text if group.label else ""}
                    | {name: "" if value is None else str(value) for name, value in settings.items()}
                    | {
                        "Seeds": str(len(group.results)),
                        "Attack": row["attack"].replace("+", " + "),
                        "Records": records,
                    }
                    | {
                        f"{word.capitalize()} {what}": percent(group.accuracy(f"{part}_{what}"))
                        for what in ("accuracy", "error")
                        for part, word in (("train", "training"), ("test", "test"))
                    }
                    | {metric_name("auc"): with_interval(row, "auc"), metric_name(tpr): with_ties(row, tpr)}
                    | {"Finds / accuses": attacker.finds_and_accuses(row, attacker.aim(row)), "Caveat": group.caveat}
                )
    return _without_all(without_blank_columns(rows))


def _without_all(table: pd.DataFrame) -> pd.DataFrame:
    """A column that says `all` in every row says nothing."""
    return table.drop(columns="Records") if set(table.get("Records", ())) == {"all"} else table


def _compared(pair: Pair[Any], axes: Sequence[str]) -> dict[str, str]:
    shared, (a, b) = pair.values, pair.titles
    if pair.a.label and pair.b.label:  # the labels stand for the rest
        axes = [name for name in axes if name in pair.a.label.axes | pair.b.label.axes]
    where = words({name: shared.get(name) for name in ("dataset", *axes)})
    return {
        "Where": f"{pair.a.label.text}, {where}" if pair.a.label and not pair.by_name else where,
        "Difference": f"({a}) minus ({b})" if pair.by_name else f"{pair.setting}: {a} minus {b}",
    }


def _finding(row: Row) -> str:
    if row["caveat"]:
        return f"undecided: {row['caveat']}"
    return _FINDINGS.get(row["verdict"]) or f"equivalent within {100 * row['margin']:g}"


def _matched_rows(each: Matching, rows: list[Row], axes: Sequence[str], tpr: str) -> list[dict[str, str]]:
    attack = shown_attack([*each.pair.a.points, *each.pair.b.points])
    found: dict[tuple[str, float], dict[str, str]] = {}
    for row in rows:
        if row["attack"] == attack and row["metric"] in ("auc", tpr) and row["subset"] != "challenge":
            name = metric_name(row["metric"])
            line = _compared(each.pair, axes) | {"Attack": row["attack"], "Records": _SUBSETS[row["subset"]]}
            line["At accuracy"] = f"{percent(row['level'])} {_ACCURACIES[each.on]}"
            found.setdefault((row["subset"], row["level"]), line).update(
                {name: signed(row["difference"], row["low"], row["high"]), f"By {name[:3]}, the first": _finding(row)}
            )
    return [line | {"Also differs": " ".join(each.pair.also)} for line in found.values()]


def matched(found: Compared) -> pd.DataFrame:
    axes, tpr = varying(found.repeats), _tpr({row["metric"] for _, rows in found.matched for row in rows})
    lines = [line for each, rows in found.matched for line in _matched_rows(each, rows, axes, tpr)]
    return _without_all(without_blank_columns(lines))


def unmatched(found: Compared) -> list[dict[str, str]]:
    """The pairs of curves that give no row, the settings without a curve, the grids that are not compared, and why."""
    axes = varying(found.repeats)
    lines = [
        _compared(each.pair, axes) | {"Accuracy": _ACCURACIES[each.on], _WHY: each.reason or NO_ATTACK}
        for each, rows in found.matched
        if not rows
    ]
    missing = [(setting, none_attacked(cells)) for setting, cells in found.missing.items()]
    return lines + [{"Where": where, _WHY: why} for where, why in (*missing, *found.uncompared)]


def _as_trained(difference: Difference) -> str:
    """Never "leaks less": a model that has learned less leaks less for that reason alone."""
    caveats, (_, low, high) = {difference.pair.a.caveat, difference.pair.b.caveat}, difference.limits
    if "collapsed" in caveats:
        return "not comparable: a model collapsed"
    if any(caveats):
        return "not comparable: an audit is unreliable"
    return "higher" if low > 0 else "lower" if high < 0 else "not told apart"


def differences(found: Compared) -> list[dict[str, str]]:
    """Between settings as they were trained, beside both accuracies."""
    axes, rows = varying(found.repeats), []
    for each in found.differences:
        sides = each.pair.a, each.pair.b
        rows.append(
            _compared(each.pair, axes)
            | {"Attack": each.attack, "AUC points": signed(*each.limits), "The first's AUC": _as_trained(each)}
            | {
                f"{word.capitalize()} accuracies": " and ".join(percent(side.accuracy(name)) for side in sides)
                for name, word in _ACCURACIES.items()
            }
            | {"Seeds": " and ".join(dict.fromkeys(str(len(side.results)) for side in sides))}
            | {
                "Paired": "yes" if sides[0].splits == sides[1].splits else "no",
                "Also differs": " ".join(each.pair.also),
            }
        )
    return rows
