"""A study's results over all its seeds, and its differences, as tables of text for a paper and for the page."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from spikeleak.report.comparisons import Compared, Difference, Row
from spikeleak.report.formats import percent, signed, with_interval, with_ties, without_blank_columns
from spikeleak.report.groups import shown_attack
from spikeleak.report.labels import metric_name, varying, words
from spikeleak.report.matched import Matching
from spikeleak.report.pairs import Pair

LEAKAGE_NOTE = (
    "Percentages, as means over seeds, with 95% intervals. Guessing gives an AUC of 50, and a TPR equal to the FPR."
)
MATCHED_NOTE = (
    "Differences in percentage points at equal accuracy, the first setting minus the second, with 95% intervals that "
    "are not corrected for the number of rows."
)
_ACCURACIES = {"test_accuracy": "test", "train_accuracy": "training"}
_SUBSETS = {"all": "all", "canaries": "canaries", "subjects": "people", "subjects_unseen": "people, by other records"}
_WHY = "Why there is no row"
_NO_ATTACK = "They have no attack in common."
_FINDINGS = {"more": "leaks more", "less": "leaks less", "undecided": "undecided"}


def _tpr(supported: set[str]) -> str:
    return "tpr_at_0.01" if "tpr_at_0.01" in supported else "tpr_at_0.1"


def leakage(found: Compared) -> pd.DataFrame:
    """A row for each setting and subset, under one attack where the settings share one."""
    groups, rows = found.repeats, []
    names, common = varying(groups) or ["dataset", "strategy"], shown_attack(groups) if groups else None
    tpr = _tpr({name for row in found.pooled for name in row})
    for group in groups:
        attack = common or shown_attack([group])
        for subset, records in _SUBSETS.items():
            if attack and (row := found.row(group, attack, subset)):
                rows.append(
                    {name: "" if group.values.get(name) is None else str(group.values[name]) for name in names}
                    | {"Seeds": str(row["seeds"]), "Attack": attack, "Records": records}
                    | {
                        "Training accuracy": percent(row["train_accuracy"]),
                        "Test accuracy": percent(row["test_accuracy"]),
                        "Training error": percent(row["train_error"]),
                        "Test error": percent(row["test_error"]),
                    }
                    | {metric_name("auc"): with_interval(row, "auc"), metric_name(tpr): with_ties(row, tpr)}
                    | {"Caveat": group.caveat}
                )
    return _without_all(without_blank_columns(rows))


def _without_all(table: pd.DataFrame) -> pd.DataFrame:
    """A column that says `all` in every row says nothing."""
    return table.drop(columns="Records") if set(table.get("Records", ())) == {"all"} else table


def _compared(pair: Pair[Any], axes: Sequence[str]) -> dict[str, str]:
    names, shared = pair.names, pair.values
    return {
        "Where": words({name: shared.get(name) for name in ("dataset", *axes)}),
        "Difference": f"{pair.setting}: {names['a']} minus {names['b']}",
    }


def _finding(row: Row) -> str:
    if row["caveat"]:
        return f"undecided: {row['caveat']}"
    return _FINDINGS.get(row["verdict"]) or f"equivalent within {100 * row['margin']:g}"


def _matched_rows(each: Matching, rows: list[Row], axes: Sequence[str], tpr: str) -> list[dict[str, str]]:
    attack = shown_attack([*each.pair.a.points, *each.pair.b.points])
    found: dict[tuple[str, float], dict[str, str]] = {}
    for row in rows:
        if row["attack"] == attack and row["metric"] in ("auc", tpr) and row["subset"] in _SUBSETS:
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
    """The pairs of curves that give no row, the settings that have no curve, and why."""
    axes = varying(found.repeats)
    lines = [
        _compared(each.pair, axes) | {"Accuracy": _ACCURACIES[each.on], _WHY: each.reason or _NO_ATTACK}
        for each, rows in found.matched
        if not rows
    ]
    for setting, cells in found.missing.items():
        statuses = ", ".join(sorted({cell.status for cell in cells}))
        lines.append({"Where": setting, _WHY: f"None of its models was attacked. Status: {statuses}."})
    return lines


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
