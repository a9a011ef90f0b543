"""What an attack is given, and what it returns. A target's membership is in neither, so it cannot be tuned on."""

from collections.abc import Callable, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, ClassVar, TypeVar

import numpy as np

from spikeleak.attacks.catalogue import OUTPUTS, TIMING, Query
from spikeleak.auditing.decoding import MEAN, OVER_TIME, best_reading, hits, reversed_readings
from spikeleak.auditing.in_out_statistics import Side, summarise
from spikeleak.auditing.scale import Scales
from spikeleak.auditing.signals import Signals
from spikeleak.seeds import generator
from spikeleak.stats.roc import Roc

Kept = TypeVar("Kept")
STAND_INS = 8  # models


@dataclass
class Evidence:
    """The answers of M models for N records."""

    FIT: ClassVar[str] = "margin"  # the statistic by which the checks tell how well a model does on a record
    STATISTICS: ClassVar[tuple[str, ...]] = ("logit", "margin")  # those among which LiRA and its variants choose

    labels: np.ndarray
    models: int
    counts: int  # spikes behind a rate of 1; 0 where outputs are logits
    read: Callable[[Query, int], dict[str, np.ndarray]]  # one model's answers to a query
    loss: str = "cross_entropy"  # for answers that do not bring their own losses
    seed: int = 0
    challenge: np.ndarray | None = None  # positions with white-box features
    gram: np.ndarray | None = None  # [M, M, challenge, layers]
    people: np.ndarray | None = None  # [N] numbers, where whole people are members
    decoding: str = MEAN  # of the `outputs` that `read` gives
    attack: str = ""  # the one that is running
    query: Query = OUTPUTS  # and what it asked
    kept: dict[Hashable, Any] = field(default_factory=dict)

    def keep(self, key: Hashable, make: Callable[[], Kept]) -> Kept:
        if key not in self.kept:
            self.kept[key] = make()
        value: Kept = self.kept[key]
        return value

    def of_records(self, positions: np.ndarray, people: np.ndarray) -> "Evidence":
        """For these records alone. Answers about the challenge records stay whole."""

        def read(query: Query, model: int) -> dict[str, np.ndarray]:
            answers = self.read(query, model).items()
            return {name: array[positions] if len(array) == len(self.labels) else array for name, array in answers}

        def make() -> Evidence:
            challenge = None if self.challenge is None else np.searchsorted(positions, self.challenge)
            return replace(self, labels=self.labels[positions], read=read, challenge=challenge, people=people, kept={})

        return self.keep(("of_records", positions.tobytes()), make)

    def decoded(self, targets: np.ndarray, own_loss: bool = False) -> "Evidence":
        """With outputs as the targets themselves decode them. `own_loss` says that stored losses are the true ones."""

        def readings(query: Query, model: int) -> dict[str, np.ndarray]:
            answers = self.read(query, model)
            timed = self.read(TIMING.repeated(query.repeats), model) if query.name == OUTPUTS.name else answers
            found = {MEAN: answers["outputs"], **reversed_readings((self.counts or 1.0) * answers["outputs"])}
            return found | {name: timed[name] for name in OVER_TIME if name in timed}

        right = [{name: hits(each, self.labels) for name, each in readings(OUTPUTS, m).items()} for m in targets]
        decoding = best_reading({name: np.mean([each[name] for each in right], 0) for name in right[0]}, self.labels)

        def read(query: Query, model: int) -> dict[str, np.ndarray]:
            answers = self.read(query, model)
            if not query.gives_outputs:
                return answers
            kept = {name: array for name, array in answers.items() if own_loss or name != "loss"}
            return kept | {"outputs": readings(query, model).get(decoding, answers["outputs"])}

        if decoding == MEAN:
            return self
        return replace(self, read=read, counts=0, loss="cross_entropy", decoding=decoding, kept={})

    def repeated(self, times: int) -> "Evidence":
        """For an attacker who asks every query this many times, and averages the answers."""

        def read(query: Query, model: int) -> dict[str, np.ndarray]:
            return self.read(query.repeated(times), model)

        def make() -> Evidence:
            # A mean of random draws rests on more spikes, so it has finer steps. A mean of equal answers does not.
            once, means = ((each(OUTPUTS, m)["outputs"] for m in range(self.models)) for each in (self.read, read))
            is_random = not all(map(np.array_equal, once, means))
            return replace(self, read=read, counts=self.counts * times if is_random else self.counts, kept={})

        return self if times == 1 else self.keep(("repeated", times), make)

    def answers(self, name: str) -> np.ndarray:
        """One array of every model's answers to the running attack's query, [M, N, ...]."""
        models = range(self.models)
        return self.keep(
            ("answers", name, self.query), lambda: np.stack([self.read(self.query, m)[name] for m in models])
        )

    def signals(self, model: int, query: Query = OUTPUTS) -> Signals:
        outputs = self.read(query, model)["outputs"]
        return Signals(outputs, self.labels.reshape(-1, *[1] * (outputs.ndim - 2)), self.counts, self.loss)

    def statistic(self, name: str, query: Query = OUTPUTS, models: np.ndarray | None = None) -> np.ndarray:
        """A method of `Signals` on raw outputs, averaged over the query's copies of a record: [M or models, N]."""

        def one(model: int) -> np.ndarray:
            if name == "loss" and "loss" in (answers := self.read(query, model)):
                return -answers["loss"].astype(np.float64)
            return getattr(self.signals(model, query), name)().reshape(len(self.labels), -1).mean(1)

        wanted = range(self.models) if models is None else models
        rows = [self.keep((name, query, "raw", int(model)), partial(one, model)) for model in wanted]
        return np.reshape(rows, (len(rows), len(self.labels)))

    def _scales(self) -> Scales:
        outputs = (self.signals(model).values for model in range(self.models))
        return self.keep("scales", lambda: Scales.of(outputs, self.counts > 0))

    @property
    def scales(self) -> np.ndarray:
        """[M]: the size of each model's logits or rates. Multiplying its outputs by 10 multiplies this by 10."""
        return self._scales().of_models

    def standardised(self, name: str, query: Query = OUTPUTS, temperature: float = 1.0) -> np.ndarray:
        """Like `statistic`, for a method of `Standardised`. This is what may be compared between models."""

        def one(model: int) -> np.ndarray:
            outputs = self._scales().standardised(self.signals(model, query), model, temperature)
            return getattr(outputs, name)().reshape(len(self.labels), -1).mean(1)

        return self.keep((name, query, temperature), lambda: np.stack([one(model) for model in range(self.models)]))


def _has_both_sides(member: np.ndarray) -> np.ndarray:
    return np.minimum(member.sum(1), (~member).sum(1)) >= 2


def _are_partners(first: np.ndarray, second: np.ndarray) -> bool:
    """Whether two memberships of one size overlap as little as they can, so that each says much about the other."""
    alike = abs(int(first.sum()) - int(second.sum())) <= 1
    return bool((first != second).all() or (alike and ((first | second).all() or not (first & second).any())))


def _take_turns(group: np.ndarray, rest: np.ndarray) -> bool:
    """Whether the number of others that trained on a record gives away if these did, as in a balanced design."""
    own, others = group.sum(0) - group.sum(0).mean(), rest.sum(0) - rest.sum(0).mean()
    return bool(own @ others < -4 * np.sqrt(((own * others) ** 2).sum()))


@dataclass(frozen=True)
class Round:
    """Some targets, and the references whose membership the attacker knows.

    References may have any membership. Two that are each other's complement are a pair, and lie side by side.
    """

    targets: np.ndarray
    references: np.ndarray
    member: np.ndarray  # [references, N]
    usable: np.ndarray  # [references, N]: the records to tune on
    whole: "Round | None" = None  # for stand-ins, the round that they stand in for
    counted: np.ndarray | None = None  # [references, N], where some references are left out for some records

    @classmethod
    def of(cls, targets: np.ndarray, references: np.ndarray, member: np.ndarray) -> "Round":
        """From references in any order. Partners are put side by side, and those that cannot stand in come last."""
        waiting: dict[bytes, list[int]] = {}
        first = np.arange(len(member))  # of each reference's pair
        for number, row in enumerate(member):
            if partners := waiting.get((~row).tobytes()):
                first[number] = partners.pop(0)
            else:
                waiting.setdefault(row.tobytes(), []).append(number)
        order = np.lexsort((first, ~_has_both_sides(member)))
        return cls(targets, references[order], member[order], np.ones(member.shape, bool))

    @cached_property
    def groups(self) -> np.ndarray:
        """A number for each reference, which it shares with its partner alone."""
        groups = np.arange(len(self.references))
        for number in range(1, len(groups)):
            is_free = groups[number - 1] == number - 1
            if is_free and _are_partners(self.member[number], self.member[number - 1]):
                groups[number] = number - 1
        return np.unique(groups, return_inverse=True)[1]

    @cached_property
    def gradable(self) -> int:
        """How many references, from the first, have both members and non-members."""
        return int(_has_both_sides(self.member).sum())

    @property
    def has_stand_ins(self) -> bool:
        """Whether two pairs or lone references can each be attacked with at least two others as their references."""
        return len(self.references) >= 4 and len(np.unique(self.groups[: self.gradable])) >= 2

    def stand_ins(self, models: int = STAND_INS) -> list["Round"]:
        """The first references, in turn the targets of the rest. Partners go together, or one would tell."""
        rounds = []
        for group in np.unique(self.groups[: min(models, self.gradable)]):
            rest = self.groups != group
            if _take_turns(self.member[~rest], self.member[rest]):
                rounds += [self._alone(int(number)) for number in np.flatnonzero(~rest)]
            else:
                rounds.append(self._standing_in(rest))
        return rounds

    def _standing_in(self, rest: np.ndarray) -> "Round":
        return Round(self.references[~rest], self.references[rest], self.member[rest], self.usable[rest], self)

    def _alone(self, number: int) -> "Round":
        """Each record loses one reference from the side that the stand-in is not on, as it would lose a partner."""
        round_ = self._standing_in(np.arange(len(self.references)) != number)
        opposite = round_.member != self.member[number]
        dropped = (opposite + generator(0, "turns", number).random(opposite.shape)).argmax(0)
        return replace(round_, counted=np.arange(len(opposite))[:, None] != dropped)

    def sides(self, values: np.ndarray) -> tuple[Side, Side]:
        """From values [M, N, ...]: those under each record's IN references, and under its OUT references."""
        inside, outside = summarise(values[self.references], self.member, self.counted)
        if self.whole is None or (inside.repeats and outside.repeats):
            return inside, outside
        # One value a record shows no variance. The whole round's keeps stand-ins' scores on the target's scale.
        lent = self.whole.sides(values)
        return inside.with_variance_of(lent[0]), outside.with_variance_of(lent[1])

    def strength(self, validation: np.ndarray) -> float:
        """How well scores for the first references tell their members from the rest."""
        rows = zip(validation, self.member, self.usable, strict=False)
        return float(np.mean([Roc(scores[usable], member[usable]).strength() for scores, member, usable in rows]))


@dataclass
class AttackScores:
    scores: np.ndarray  # [targets, N]
    validation: np.ndarray  # [S, N]: the same attack on the first S references, as if their membership were unknown
    tuned: dict[str, Any] = field(default_factory=dict)
    threshold: float | None = None  # where the attack fixes its own
