"""Studies of simulated training curves, whose leakage at any accuracy is known exactly.

Records differ in difficulty and in how much they leak, the same way in every setting and seed that has them. Pairs of
models, and optionally seeds, differ too. A model's luck carries over from one epoch to the next.
"""

from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd
from scipy.special import ndtr, ndtri

from spikeleak.auditing.attack_selection import AttackSelection
from spikeleak.auditing.results import AttackResult, CellMetrics, Decision, RoundResult, Summary
from spikeleak.auditing.verdict import decide
from spikeleak.config.settings import DEFAULTS
from spikeleak.report.results import Result, Run
from spikeleak.stats.metrics import Scored

UNEVEN = 0.5  # how much records differ in their leak
PAIRS = 0.05  # the standard deviation of a pair's luck, in units of the scores' own


@dataclass(frozen=True)
class Setting:
    """Functions of the epoch: accuracies, and how far members' scores lie above the others'."""

    test: Callable
    train: Callable
    shift: Callable
    epochs: tuple = (2, 4, 8, 16)
    values: dict = field(default_factory=dict)


def learner(speed=1.0, leak=1.0, best=0.8, fall=0.0, **more):
    """Test accuracy levels off, or falls again, and training accuracy reaches 100%, while leakage goes on rising."""
    return Setting(
        lambda e: best - 0.55 * np.exp(-speed * e / 3) - fall * speed * e,
        lambda e: np.minimum(1, 1.03 - 0.75 * np.exp(-speed * e / 3.5)),
        lambda e: leak * (speed * e) ** 2 / (40 + (speed * e) ** 2),
        **more,
    )


@dataclass(frozen=True)
class Scale:
    models: int = 6
    records: int = 400
    population: int = 400  # from which each seed draws its records
    seed_luck: float = 0.0  # a standard deviation, like PAIRS

    def leakage(self, metric, shift):
        spread = 1 + (UNEVEN * shift) ** 2 + PAIRS**2 + self.seed_luck**2
        if metric == "auc":
            return ndtr(shift / np.sqrt(1 + spread))
        return ndtr((shift + ndtri(float(metric.rpartition("_")[2]))) / np.sqrt(spread))

    def truth(self, setting, on, level, metric):
        """The leakage where the true curve first crosses a level; NaN where it never does."""
        epochs = np.geomspace(setting.epochs[0], setting.epochs[-1], 4000)
        above = getattr(setting, on.removesuffix("_accuracy"))(epochs) >= level
        return (
            self.leakage(metric, setting.shift(epochs[np.argmax(above != above[0])])) if np.ptp(1 * above) else np.nan
        )


class World:
    """One draw of the records. Settings that share a seed share its split."""

    def __init__(self, number, scale):
        self.rng, self.scale, self.splits = np.random.default_rng(number), scale, {}
        self.traits = self.rng.standard_normal((3, scale.population))

    def split(self, seed):
        if seed not in self.splits:
            size, rng = self.scale.records, self.rng
            halves = np.stack([rng.permutation(size) < size // 2 for _ in range(max(1, self.scale.models // 2))])
            member = np.stack([halves, ~halves], 1).reshape(-1, size)[: self.scale.models]
            self.splits[seed] = np.sort(rng.permutation(self.scale.population)[:size]), member
        return self.splits[seed]

    def training(self, setting, seed):
        """For each epoch: its number, the scores and which records are classified rightly."""
        (records, member), rng = self.split(seed), self.rng
        hard, typical, exposed = self.traits[:, records]
        models = len(member)
        luck = PAIRS * rng.standard_normal((2, (models + 1) // 2, 1)).repeat(2, 1)[:, :models]
        luck += self.scale.seed_luck * rng.standard_normal((2, 1, 1))
        kept = rng.standard_normal((2, *member.shape))
        for epoch in setting.epochs:
            noise = 0.8 * kept + 0.6 * rng.standard_normal(kept.shape)
            scores = 0.6 * typical + 0.8 * noise[0] + member * (setting.shift(epoch) * (1 + UNEVEN * exposed) + luck[0])
            accuracy = np.where(member, setting.train(epoch), setting.test(epoch))
            cut = ndtri(accuracy) * np.sqrt(1 + PAIRS**2 + self.scale.seed_luck**2)
            yield epoch, scores, 0.8 * hard + 0.6 * noise[1] + luck[1] < cut

    def results(self, setting, seeds=(0,), study="s", attacks=("lira",), subsets=("all",), rows=True):
        """Without `rows`, only what a comparison at equal accuracy reads is filled in, which is twice as quick."""
        found = []
        for seed in seeds:
            records, member = self.split(seed)
            for epoch, scores, correct in self.training(setting, seed):
                scored = Scored(scores, member, scores > 0.3, {0.01: scores > 2.33, 0.1: scores > 1.28})
                values = {"protocol": "pool", "epochs": epoch, "seed": seed} | setting.values
                result = result_of(study, values, scored, correct, attacks, subsets, rows)
                result.ids, result.membership = lambda _, records=records: records.astype(str), seed
                found.append(result)
        return found


def result_of(study, values, scored, correct, attacks, subsets, rows=True):
    train, test = (float(correct[group].mean()) for group in (scored.member, ~scored.member))
    summary = Summary(
        status="ok",
        train_accuracy=train,
        test_accuracy=test,
        generalization_gap=train - test,
        records_used=scored.scores.shape[1],
    )
    row = scored.row() | {"top_ranks_p": 1.0} if rows else {"targets": len(correct), "members": correct.shape[1]}
    decisions = dict.fromkeys(subsets, Decision(threshold=0.3, validation_score=0.5, guesses=(10, 10)))
    attack = AttackResult(
        rows=dict.fromkeys(subsets, row),
        rounds=[RoundResult(tuned={}, decisions=decisions)],
        curve=scored.curve() if rows else None,
    )
    findings = AttackSelection(
        CellMetrics(summary=summary, attacks=dict.fromkeys(attacks, attack)), lambda *_: replace(scored)
    )
    cell = "-".join(map(str, values.values()))
    verdict = decide(findings) if rows else None
    result = Result(study, cell, findings, verdict, DEFAULTS | values, set(values), asked=list(attacks))
    result.correct = lambda _: correct
    result.dataset_title = result.values["dataset"]
    result.records = lambda: pd.DataFrame({"record": np.char.add("record-", result.ids("all")), "class": "cat"})
    return result


def run_of(results, **more):
    return Run(results, tuple(DEFAULTS), **more)
