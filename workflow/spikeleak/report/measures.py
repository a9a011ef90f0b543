"""Cells' estimates, computed again from their scores, because a difference needs each record's influence."""

from dataclasses import replace
from functools import lru_cache

import numpy as np
import pandas as pd

from spikeleak.report.groups import Repeats
from spikeleak.report.results import Result
from spikeleak.stats.intervals import Estimate
from spikeleak.stats.metrics import FPRS, Scored
from spikeleak.stats.over_seeds import Repeat

_CACHE_BYTES = 500e6
_BYTES_PER_SCORE = 20  # five metrics, each a double for every two targets


class Measures:
    """Of one study. Work through one attack at a time, so that each cell's scores are read once."""

    def __init__(self, results: list[Result]) -> None:
        self._results = {result.cell: result for result in results}
        rows = [row for r in results for attack in r.findings.attacks.values() for row in attack.rows.values()]
        largest = max((row["targets"] * row["members"] for row in rows), default=1)
        room = int(np.clip(_CACHE_BYTES / (_BYTES_PER_SCORE * largest), 32, 2 * len(results) + 32))
        self._of_attack = lru_cache(room)(self._measure_attack)
        self._accuracies = lru_cache(room)(self._measure_accuracies)
        self._names = pd.Index([], dtype=object)
        self._units: dict[object, np.ndarray] = {}

    def _number(self, result: Result, subset: str, scored: Scored, estimate: Estimate) -> np.ndarray:
        """A number for each record or person behind an estimate, the same wherever they recur in the study."""
        count = estimate.spread.cells.shape[1]
        key = (result.membership, subset, count)
        if key not in self._units:
            people = np.unique([] if scored.subjects is None else scored.subjects)
            if len(people) > 1:
                names = pd.Index(people, dtype=object)
            else:
                names = pd.Index(result.ids(subset) if result.ids else np.arange(count), dtype=object)
            self._names = self._names.append(names.difference(self._names, sort=False))
            self._units[key] = self._names.get_indexer(names)
        return self._units[key]

    def _measure_attack(self, cell: str, attack: str, subset: str) -> dict[str, Repeat]:
        result = self._results[cell]
        scored = result.findings.scored(attack, subset)
        estimates = scored.estimates()
        units = self._number(result, subset, scored, estimates["auc"])
        centres = {name: scored.tpr_near(fpr) for fpr in FPRS if (name := f"tpr_at_{fpr}") in estimates}
        return {
            name: Repeat(estimate, units, estimate.value - centres.get(name, estimate.value))
            for name, estimate in estimates.items()
        }

    def _measure_accuracies(self, cell: str) -> dict[str, Repeat]:
        result = self._results[cell]
        findings = result.findings
        attack = next((name for name in findings.attacks if "all" in findings.rows(name)), None)
        correct = result.correct(attack) if attack and result.correct else None
        if correct is None and "correctness" in findings.attacks:
            correct = findings.scored("correctness", "all").scores > 0.5
        if correct is None or attack is None:
            return {}
        scored, measured = findings.scored(attack, "all"), {}
        for name, estimate in accuracies(scored, correct).items():
            # The attacked records may be a sample of those behind the reported accuracy. They give only its noise.
            shift = getattr(findings.summary, name) - estimate.value
            moved = replace(
                estimate, value=estimate.value + shift, low=estimate.low + shift, high=estimate.high + shift
            )
            measured[name] = Repeat(moved, self._number(result, "all", scored, estimate))
        return measured

    def of_cell(self, result: Result, attack: str, subset: str) -> dict[str, Repeat]:
        return self._of_attack(result.cell, attack, subset)

    def of(self, group: Repeats, attack: str, subset: str) -> dict[str, list[Repeat]]:
        """By metric, each seed's estimate."""
        seeds = [self.of_cell(result, attack, subset) for result in group.results]
        return {name: [each[name] for each in seeds] for name in seeds[0] if all(name in each for each in seeds)}

    def accuracy(self, group: Repeats, name: str) -> list[Repeat] | None:
        """Each seed's `test_accuracy` or `train_accuracy`. None for scores that an earlier release stored."""
        seeds = [self._accuracies(result.cell) for result in group.results]
        return [each[name] for each in seeds] if all(seeds) else None


def accuracies(scored: Scored, correct: np.ndarray) -> dict[str, Estimate]:
    """The targets' accuracy on their members and on the others, from `correct` [M, N]."""
    right = Scored(correct, scored.member, correct, {0.0: correct}, scored.subjects)
    groups = {"test_accuracy": ~scored.member, "train_accuracy": scored.member}
    return {name: right.share_accused(0.0, group) for name, group in groups.items()}
