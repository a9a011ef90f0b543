"""`pooled.csv`: the rows of `attacks.csv`, averaged over seeds."""

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from spikeleak.report.groups import Repeats
from spikeleak.report.labels import label_column
from spikeleak.report.measures import Measures
from spikeleak.stats.over_seeds import pooled_limits

_NOT_AVERAGED: dict[str, Callable[..., Any]] = {
    "targets": sum,
    "members": min,
    "non_members": min,
    "epsilon_lower_bound": min,
}


def pooled_row(group: Repeats, attack: str, subset: str, measures: Measures) -> dict[str, Any]:
    stored = [result.findings.rows(attack)[subset] for result in group.results]
    names = [name for name in stored[0] if all(name in each for each in stored)]
    # A mean of limits holds however the seeds are correlated. It stays for the figures that are not narrowed below.
    row: dict[str, Any] = {name: _NOT_AVERAGED.get(name, np.mean)([each[name] for each in stored]) for name in names}
    if group.first.own:  # every seed attacks the same model, so pooling must not narrow anything
        row["targets"] = 1
    elif len(stored) > 1:
        for metric, figure in measures.of(group, attack, subset).items():
            low, high = f"{metric}_low", f"{metric}_high"
            row[low], row[high] = pooled_limits(figure, row[low], row[high])
    claimed = [result.findings.summary.epsilon_claimed for result in group.results]
    return row | {
        "study": group.first.study,
        "seeds": len(stored),
        "cells": " ".join(result.cell for result in group.results),
        "attack": attack,
        "subset": subset,
        "access": group.first.findings.access(attack),
        **{name: group.accuracy(name) for name in ("train_accuracy", "test_accuracy", "train_error", "test_error")},
        "epsilon_claimed": max((each for each in claimed if each is not None), default=None),
        "caveat": group.caveat or None,
    }


def pooled_rows(groups: list[Repeats], attack: str, subset: str, measures: Measures) -> Iterator[dict[str, Any]]:
    for group in groups:
        if having := [result for result in group.results if Repeats([result]).has(attack, subset)]:
            yield group.values | label_column(group) | pooled_row(Repeats(having), attack, subset, measures)
