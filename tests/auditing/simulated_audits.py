"""Whole audits of imaginary models, through the product's own membership, attacks and intervals."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from spikeleak.attacks.catalogue import ATTACKS, choose_attack
from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.membership import draw
from spikeleak.auditing.protocol import arrange, run_attack
from spikeleak.auditing.split import Split
from spikeleak.auditing.subjects import with_people

CLASSES = 4


@dataclass(frozen=True)
class Case:
    attack: str
    pool_size: int
    leak: float = 0
    records: int = 200
    own: bool = False  # one target, with the whole pool as its references
    people: int = 0  # of unequal size, who differ strongly. An own target's members are then whole people.
    unit: str = "record"

    @property
    def name(self):
        name = f"{self.attack}-pool{self.pool_size}-records{self.records}-leak{self.leak}" + "-own" * self.own
        return name + f"-people{self.people}-by-{self.unit}" * bool(self.people)

    def _subjects(self, rng):
        shares = rng.dirichlet(np.full(self.people, 4))
        return np.repeat(np.arange(self.people), 2 + rng.multinomial(self.records - 2 * self.people, shares))

    def audit(self, seed):
        """The attack's scores by subset. Records differ in difficulty and in how much they leak, and so do models."""
        rng, labels = np.random.default_rng(seed), np.arange(self.records) % CLASSES
        subjects = self._subjects(rng) if self.people else None
        table = pd.DataFrame({"label": labels, "class": labels, "part": "", "subject": subjects})
        split = Split(protocol="pool", pool_size=self.pool_size, seed=seed, unit=self.unit)
        membership = draw(split, table)
        own = rng.permutation(self.people)[subjects] % 2 == 0 if self.people else rng.random(self.records) < 0.5
        member = np.vstack([membership.member, own])
        shift = self.leak * rng.exponential(size=self.records) * (1 + 0.1 * rng.standard_normal((len(member), 1)))
        boost = 2 + rng.standard_normal(self.records) + shift * member
        if self.people:  # some people are hard for all models, and some for one
            by_person = 1.5 * rng.standard_normal(self.people) + rng.standard_normal((len(member), self.people))
            boost += by_person[:, subjects]
        logits = boost[..., None] * np.eye(CLASSES)[labels] + 0.6 * rng.standard_normal((*boost.shape, CLASSES))

        def read(query, model):
            if query.name == "outputs":
                return {"outputs": logits[model]}
            ranked = np.sort(logits[model] - 1e3 * np.eye(CLASSES)[labels], 1)
            true = logits[model, np.arange(self.records), labels]
            return {"outputs": np.stack([true, true - ranked[:, -1]], 1)}

        options = {"epochs": 5} if "epochs" in ATTACKS[self.attack].options.model_fields else {}
        ground_truth = arrange(membership, True, own if self.own else None, subjects=subjects)
        ground_truth = with_people(ground_truth) if split.by_person else ground_truth
        evidence = Evidence(labels, len(member), 0, read, seed=seed)
        return run_attack(choose_attack(self.attack, options), evidence, ground_truth)[0]
