"""What follows from an audit's attacks together: the best of them, picked without the target's labels."""

from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from spikeleak.attacks.catalogue import ACCESS, PAPER_ATTACKS, attack_named
from spikeleak.auditing.assess import epsilon_bound
from spikeleak.auditing.results import AttackResult, CellMetrics, Summary
from spikeleak.stats.metrics import Scored

BLACK_BOX = ("label", "outputs")
ANY_ACCESS = tuple(access for access in ACCESS if access != "none")  # `blind` never sees the model


@dataclass
class AttackSelection:
    assessment: CellMetrics
    scored: Callable[[str, str], Scored]  # an attack's scores on a subset
    delta: float = 1e-5

    @property
    def summary(self) -> Summary:
        return self.assessment.summary

    @property
    def attacks(self) -> dict[str, AttackResult]:
        return self.assessment.attacks

    def only(self, attacks: Container[str]) -> "AttackSelection":
        kept = {name: each for name, each in self.attacks.items() if name in attacks}
        return replace(self, assessment=self.assessment.model_copy(update={"attacks": kept}))

    def access(self, attack: str) -> str:
        return self.attacks[attack].access or attack_named(attack).access

    def rows(self, attack: str) -> dict[str, dict[str, float]]:
        """An attack's metrics by subset. The challenge records matter only beside an attack that is limited to them."""
        wanted = {attack_named(name).subset for name in self.attacks}
        rows = self.attacks[attack].rows
        return {subset: row for subset, row in rows.items() if subset != "challenge" or subset in wanted}

    def picks(self, access: tuple[str, ...] = ANY_ACCESS, subset: str = "all") -> list[str]:
        """For each round, the attack that did best on that round's references."""
        names = [name for name in self.attacks if self.access(name) in access and subset in self.rows(name)]
        scores = [[each.decisions[subset].validation_score for each in self.attacks[name].rounds] for name in names]
        return [names[best] for best in np.argmax(scores, 0)] if names else []

    def picked_scores(self, picks: list[str], subset: str = "all") -> Scored:
        loaded = {name: self.scored(name, subset) for name in set(picks)}
        each = len(loaded[picks[0]].scores) // len(picks)
        return Scored.from_rows([loaded[name] for name in np.repeat(picks, each)])

    def best_on(self, subset: str, access: tuple[str, ...] = ANY_ACCESS) -> dict[str, Any]:
        """The picked attack's name, access and metrics."""
        picks = self.picks(access, subset)
        if not picks:
            return {}
        names = [name for name, _ in Counter(picks).most_common()]
        row = self.rows(names[0])[subset] if len(names) == 1 else self.picked_scores(picks, subset).row()
        return {
            "attack": "+".join(names),
            "access": max(map(self.access, names), key=ACCESS.index),
            "subset": subset,
            **row,
        }

    @cached_property
    def best(self) -> dict[str, Any]:
        """The best attack that sees only labels or outputs, and its metrics."""
        return self.best_on("all", BLACK_BOX)

    @cached_property
    def strongest(self) -> dict[str, Any]:
        """The best attack at any level of access, on people where they were split, and otherwise on records."""
        return self.best_on("subjects") or self.best_on("all")

    @cached_property
    def paper_maximum(self) -> dict[str, Any]:
        """The paper's figure: the best of its attacks on the target itself, which is biased upward."""
        names = [name for name in self.attacks if name in PAPER_ATTACKS]
        if any("balanced_accuracy" not in self.rows(name)["all"] for name in names):
            return {}
        accuracies = {name: self.rows(name)["all"]["balanced_accuracy"] for name in names}
        best = max(accuracies, key=accuracies.__getitem__, default=None)
        return {"paper_max_attack": best, "paper_max_balanced_accuracy": accuracies[best]} if best else {}

    @cached_property
    def epsilon(self) -> dict[str, float]:
        picks = self.picks(subset="canaries")
        if not picks:
            return {}
        rounds = [self.attacks[name].rounds[number] for number, name in enumerate(picks)]
        return {"epsilon_lower_bound": epsilon_bound(self.picked_scores(picks, "canaries"), rounds, self.delta)}
