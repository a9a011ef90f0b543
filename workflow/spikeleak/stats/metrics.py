"""An attack's metrics: means over its targets, with intervals."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from spikeleak.stats.intervals import Design, Estimate, Spread, Z, proportion_limits, with_unseen_share
from spikeleak.stats.people import People
from spikeleak.stats.roc import Roc, allowed, midranks

FPRS = (0.1, 0.01, 0.001)
METRICS = ("balanced_accuracy", "auc", *(f"tpr_at_{fpr}" for fpr in FPRS))
COLUMNS = tuple(f"{metric}{suffix}" for metric in METRICS for suffix in ("", "_low", "_high"))
# What a threshold that was set on the references, for each FPR, really finds and really accuses.
ATTACKER_COLUMNS = tuple(
    f"{what}_at_{fpr}{suffix}" for fpr in FPRS for what in ("found", "accused") for suffix in ("", "_low", "_high")
)
TIES_COLUMNS = tuple(f"tpr_at_{fpr}_ties_broken" for fpr in FPRS)
CURVE = np.logspace(-4, 0, 41)


def _record_influence(values: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each target's mean of `values` over `group` [M], and each record's influence on it [M, N]."""
    sizes = group.sum(1, keepdims=True)
    means = (values * group).sum(1, keepdims=True) / sizes
    return means[:, 0], (values - means) * group / np.sqrt(sizes * np.maximum(sizes - 1, 1))


@dataclass
class Scored:
    """Arrays [M, N] over the same records for one target, or for a pool's targets with pairs side by side."""

    scores: np.ndarray
    member: np.ndarray
    guess: np.ndarray | None  # None where no reference could set a threshold
    accused: dict[float, np.ndarray] = field(default_factory=dict)  # by the FPR that it was meant for
    subjects: np.ndarray | None = None  # [N]
    linked: bool = False  # the attack used the membership of references, which in a pool are targets too

    @classmethod
    def from_rows(cls, sources: Sequence["Scored"]) -> "Scored":
        """Each target's row from its own source. A choice that the references made links the targets."""

        def rows(arrays: Iterable[np.ndarray]) -> np.ndarray:
            return np.stack([array[row] for row, array in enumerate(arrays)])

        first, guesses = sources[0], [each.guess for each in sources if each.guess is not None]
        return cls(
            rows(each.scores for each in sources),
            first.member,
            rows(guesses) if len(guesses) == len(sources) else None,
            {fpr: rows(each.accused[fpr] for each in sources) for fpr in first.accused},
            first.subjects,
            first.linked or any(each is not first for each in sources),
        )

    def columns(self, target: int) -> dict[str, np.ndarray]:
        """A target's columns of scores.parquet."""
        columns = {"member": self.member[target], "score": self.scores[target]}
        above = {"guess": self.guess} | {f"accused_at_{fpr}": self.accused.get(fpr) for fpr in FPRS}
        blank = np.full(self.scores.shape[1], None)
        columns |= {name: blank if each is None else each[target] for name, each in above.items()}
        return columns if self.subjects is None else columns | {"subject": self.subjects}

    @cached_property
    def rocs(self) -> list[Roc]:
        return [Roc(scores, member) for scores, member in zip(self.scores, self.member, strict=True)]

    @cached_property
    def distinct(self) -> tuple[int, int]:
        """Records that are a member of some target, and a non-member of some target."""
        return int(self.member.any(0).sum()), int((~self.member).any(0).sum())

    @cached_property
    def _people(self) -> People | None:
        """None where records are resampled. Those of a single person can only say something of that person."""
        people = None if self.subjects is None else People.of(self.subjects)
        return people if people is not None and len(people) > 1 else None

    @cached_property
    def _design(self) -> Design:
        return Design(self.linked, self._people.freedom(self.member) if self._people else np.inf)

    def _units(self, group: np.ndarray) -> int:
        """The records, or people, that are in `group` for some target."""
        return int((self._people.sums(group) if self._people else group).any(0).sum())

    def _mean(self, values: np.ndarray, group: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each target's mean of `values` over `group` [M], and each record's or person's influence on it."""
        means, influence = _record_influence(values, group)
        if not self._people:
            return means, influence
        sizes = group.sum(1, keepdims=True)
        others = np.maximum(sizes - self._people.sums(group), 1)  # a person pulls the mean their way, and hides
        return means, self._people.sums((values - means[:, None]) * group) / np.sqrt(sizes * others)

    def _two_groups(self, right: np.ndarray, ranks: np.ndarray, weight: float) -> Estimate:
        """The mean of both groups' means of `right`. It is linear in the members' `ranks`, which run from 0 to 1."""
        (inside, first), (outside, second) = self._mean(right, self.member), self._mean(right, ~self.member)
        values, influence = (inside + outside) / 2, weight * (first + second)
        spread, value = Spread.of(influence, values, self._design), float(values.mean())
        # A few members that all score alike show no variance. Drawing as many from all the records does.
        drawn = weight**2 * ranks.var(1, ddof=1) * (1 / self.member.sum(1) + 1 / (~self.member).sum(1))
        hidden = np.maximum(4 * values * (1 - values) * drawn - (influence**2).sum(1), 0).sum() / len(values) ** 2
        units = min(self._units(self.member), self._units(~self.member))
        low, high = proportion_limits(value, spread.variance() + hidden, units)
        return Estimate(value, *with_unseen_share(value, low, high, units), spread)

    def share_accused(self, fpr: float, group: np.ndarray) -> Estimate:
        """The share of `group` [M, N] above the threshold that the references set for this FPR."""
        values, influence = self._mean(self.accused[fpr], group)
        spread, value = Spread.of(influence, values, self._design), float(values.mean())
        low, high = proportion_limits(value, spread.variance(), self._units(group), group.sum())
        return Estimate(value, low, high, spread)

    def balanced_accuracy(self) -> Estimate:
        assert self.guess is not None
        return self._two_groups(self.guess == self.member, self.guess, 0.5)

    def auc(self) -> Estimate:
        rows = zip(self.rocs, self.scores, self.member, strict=True)
        placements = np.stack([roc.placements(scores, member) for roc, scores, member in rows])
        return self._two_groups(placements, np.stack([midranks(scores) for scores in self.scores]), 1.0)

    def tpr_near(self, fpr: float, extra: float = 0.0) -> float:
        """The mean TPR where the expected FPR is `fpr`. At the r-th highest of n non-members it is r / (n + 1)."""
        rates = []
        for roc in self.rocs:
            rank = np.clip(fpr * (len(roc.others) + 1) + extra, 0, len(roc.others) + 1)
            whole = int(rank)
            rates.append(np.interp(rank, (whole, whole + 1), roc.tpr_with(np.array([whole - 1, whole]))))
        return float(np.mean(rates))

    def _above(self, counts: list[int]) -> np.ndarray:
        return (
            self.scores
            > np.array([roc.threshold(count) for roc, count in zip(self.rocs, counts, strict=True)])[:, None]
        )

    def tpr(self, fpr: float) -> Estimate:
        """The interval adds two doubts: which members were drawn, and what FPR the threshold really has."""
        counts = [int(allowed(fpr, len(roc.others))) for roc in self.rocs]
        values, hits = self._mean(self._above(counts), self.member)
        value, centre = float(values.mean()), self.tpr_near(fpr)
        # The same non-members tend to fool every target. A few more than are allowed show how much.
        fooled = self._above([max(count, 5) for count in counts])
        rates, errors = self._mean(fooled, ~self.member)
        together, apart = (
            Spread.of(each, rates, self._design).cells for each in (errors, _record_influence(fooled, ~self.member)[1])
        )
        repeats = max(1.0, float((together.sum(0) ** 2).sum() / max((apart**2).sum(), 1e-30)))
        trials = (~self.member).sum() / repeats
        reach = Z * np.sqrt(fpr * (1 - fpr) / trials) + 0.5 / trials
        strict, loose = self.tpr_near(fpr - reach), self.tpr_near(fpr + reach, 0.5)
        variance = Spread.of(hits, values, self._design).variance()
        if 0 < value < 1:  # it was measured at `value`, and with few hits `centre` can be a thousandth of that
            variance *= centre * (1 - centre) / (value * (1 - value))
        low, high = proportion_limits(centre, variance, self._units(self.member), self.member.sum())
        low, high = centre - np.hypot(centre - low, centre - strict), centre + np.hypot(high - centre, loose - centre)
        slope = (loose - strict) / (2 * reach) * np.sqrt(fpr / max(float(rates.mean()), fpr))
        spread = Spread.of(hits - slope * errors, values, self._design)
        return Estimate(value, float(np.clip(low, 0, value)), float(np.clip(high, value, 1)), spread)

    @property
    def _fprs(self) -> list[float]:
        """Those that the number of non-members can support."""
        return [fpr for fpr in FPRS if allowed(fpr, self.distinct[1]) >= 1]

    def estimates(self) -> dict[str, Estimate]:
        """Those of METRICS that are not blank."""
        rates = {f"tpr_at_{fpr}": self.tpr(fpr) for fpr in self._fprs}
        guessed = {} if self.guess is None else {"balanced_accuracy": self.balanced_accuracy()}
        return {**guessed, "auc": self.auc(), **rates}

    def row(self) -> dict[str, float]:
        """The columns of `attacks.csv`."""
        top_tie = float((self.scores == self.scores.max(1, keepdims=True)).sum(1).mean())
        row: dict[str, float] = {
            "targets": len(self.scores),
            "members": self.distinct[0],
            "non_members": self.distinct[1],
        }
        estimates = self.estimates()
        for fpr in self._fprs:
            row[f"tpr_at_{fpr}_ties_broken"] = float(np.mean([roc.tpr_with_ties_broken(fpr) for roc in self.rocs]))
            if fpr in self.accused:
                estimates[f"found_at_{fpr}"] = self.share_accused(fpr, self.member)
                estimates[f"accused_at_{fpr}"] = self.share_accused(fpr, ~self.member)
        for name, estimate in estimates.items():
            row |= {name: estimate.value, f"{name}_low": estimate.low, f"{name}_high": estimate.high}
        return row | {"top_tie": top_tie}

    def curve(self) -> list[float]:
        """The mean TPR at each FPR of CURVE."""
        return list(np.mean([roc.tpr(CURVE) for roc in self.rocs], 0))
