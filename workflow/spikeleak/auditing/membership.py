"""Which model trains on which record. This depends on the data, the split settings and the seed alone."""

import hashlib
import math
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from spikeleak.auditing.split import Split
from spikeleak.errors import InputError
from spikeleak.seeds import generator
from spikeleak.stats.people import People

MIN_CLASS = 4  # one record for each of the four splits
MIN_PEOPLE = 4  # two members and two others


@dataclass(frozen=True)
class Membership:
    """A cell's N records and M models. Models 2k and 2k + 1 are a pair; under `shadow`, target and shadow."""

    rows: np.ndarray  # [N] in the store
    labels: np.ndarray  # [N] as trained on, so wrong for canaries
    canary: np.ndarray  # [N]
    member: np.ndarray  # [M, N]
    held_out: np.ndarray  # [M, N] the model's test records
    evaluated: np.ndarray  # [M, N] the records on which attacks are fitted or scored

    def of_model(self, index: int) -> "Membership":
        one = slice(index, index + 1)
        return replace(self, member=self.member[one], held_out=self.held_out[one], evaluated=self.evaluated[one])

    @property
    def records_checksum(self) -> str:
        """The same for all models that can be attacked together."""
        shared = np.stack([self.rows, self.labels, self.canary]).astype("<i8")
        return hashlib.sha256(shared.tobytes()).hexdigest()[:10]


def stratified(labels: np.ndarray, among: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """`among` in a random order whose every prefix has the classes in proportion."""
    shuffled = rng.permutation(among)
    classes = pd.Series(labels[shuffled]).groupby(labels[shuffled])
    offset = rng.random(labels.max() + 1)[labels[shuffled]]
    return shuffled[np.argsort((classes.cumcount().to_numpy() + offset) / classes.transform("size").to_numpy())]


def _four_splits(s: Split, labels: np.ndarray, parts: np.ndarray, ordinary: np.ndarray) -> list[list[np.ndarray]]:
    """[train, test] for the target and for the shadow."""
    rng = generator(s.seed, "split")
    if s.split == "official":
        halves = [np.array_split(stratified(labels, ordinary[parts[ordinary] == p], rng), 2) for p in ("train", "test")]
        return [[halves[0][side], halves[1][side]] for side in (0, 1)]
    sides = [stratified(labels, half, rng) for half in np.array_split(stratified(labels, ordinary, rng), 2)]
    return [np.split(side, [len(side) - round(s.test_fraction * len(side))]) for side in sides]


def _check_sizes(s: Split, table: pd.DataFrame) -> None:
    sizes = table["class"].value_counts()
    if len(sizes) < 2:
        raise InputError(f"dataset: {s.dataset} has one class, {sizes.index[0]!r}. A classifier needs at least two.")
    if sizes.iloc[-1] < MIN_CLASS:
        raise InputError(
            f"dataset: class {sizes.index[-1]!r} of {s.dataset} has {sizes.iloc[-1]} records, too few to split. "
            f"Each class needs {MIN_CLASS}: add records, or remove the class."
        )
    if s.records and s.records > len(table):
        raise InputError(
            f"records: {s.dataset} has {len(table)} records here, not {s.records}. Lower it, or write `all`."
        )
    if s.canaries > (records := s.records or len(table)) // 2:
        raise InputError(f"canaries: {s.canaries} is too many for {records} records. Use at most {records // 2}.")


def _choose_records(s: Split, table: pd.DataFrame) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows, the labels and the canaries that all models share."""
    order = stratified(table["label"].to_numpy(), np.arange(len(table)), generator(s.seed, "records"))
    rows = np.sort(order[: s.records])
    labels, classes = table["label"].to_numpy()[rows], table["label"].max() + 1
    rng = generator(s.seed, "canaries")
    canary = rng.permutation(len(rows)) < s.canaries
    wrong = (labels + rng.integers(1, classes, len(rows))) % classes
    return rows, np.where(canary, wrong, labels), canary


def share_of(records: int, fraction: float) -> int:
    """How many a model trains on. At least one is left on each side."""
    return int(np.clip(round(fraction * records), 1, records - 1))


def in_pairs(records: int, models: int, seed: int, fraction: float = 0.5) -> np.ndarray:
    """[models, records] in pairs that overlap as little as they can, so that halves are complementary.

    Each pair has a generator of its own, so that a pool can grow, and so that no pair says anything of another.
    """
    size = share_of(records, fraction)
    first, second = (records // 2, records // 2) if fraction == 0.5 else (size, records - size)
    orders = [generator(seed, "pair", pair).permutation(records) for pair in range(models // 2)]
    return np.stack([side for order in orders for side in (order < first, order >= second)])


def _check_people(s: Split, count: int) -> None:
    chosen = f" in {s.records} records" if s.records else ""
    have = f"{s.dataset} has {count} {'person' if count == 1 else 'people'}{chosen}"
    if count < MIN_PEOPLE:
        raise InputError(f"unit: {have}, and splitting people takes at least {MIN_PEOPLE}. Write `unit: record`.")
    taken, few = share_of(count, s.train_fraction), min(count, 64)
    if min(taken, count - taken) < 2:
        raise InputError(
            f"train_fraction: {have}, so {s.train_fraction:g} leaves fewer than 2 on one side. Bring it nearer to 0.5."
        )
    halves = math.comb(few, few // 2) * (1 + count % 2)
    distinct = halves if s.train_fraction == 0.5 else math.comb(count, min(taken, count - taken, 32))
    if s.pool_size > distinct:
        raise InputError(
            f"pool_size: {have}, too few for {s.pool_size} models that differ in their people. "
            f"Use at most {distinct}, or more people."
        )


def _split_people(s: Split, subjects: np.ndarray, labels: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Whether each model takes each record's person [M, N], and the half of each person's records that it may see."""
    people = People.of(subjects)
    _check_people(s, len(people))
    trainable = people.places(generator(s.seed, "trainable").random(len(labels)), labels) % 2 == 0  # alike in classes
    return in_pairs(len(people), s.pool_size, s.seed, s.train_fraction)[:, people.of_record], trainable


def draw(s: Split, table: pd.DataFrame, like: Membership | None = None) -> Membership:
    """`table` has each record's `label`, `class`, `part` and any `subject`. What models share is kept from `like`."""
    _check_sizes(s, table)
    rows, labels, canary = (like.rows, like.labels, like.canary) if like else _choose_records(s, table)
    ordinary = np.flatnonzero(~canary)
    member, held_out, evaluated = np.zeros((3, s.pool_size if s.pooled else 2, len(rows)), bool)
    if s.by_person:
        taken, trainable = _split_people(s, table["subject"].to_numpy()[rows[ordinary]], labels[ordinary])
        trainable = like.evaluated[0, ordinary] if like else trainable
        member[:, ordinary], held_out[:, ordinary], evaluated[:, ordinary] = taken & trainable, ~taken, trainable
    elif s.pooled:
        member[:, ordinary] = in_pairs(len(ordinary), s.pool_size, s.seed, s.train_fraction)
        if (fewest := min(member[0].sum(), len(ordinary) - member[0].sum())) < 2:
            raise InputError(
                f"train_fraction: {s.train_fraction:g} of {len(ordinary)} records leaves {fewest} on one side, and an "
                "attack needs 2. Bring it nearer to 0.5, or use more records."
            )
        held_out[:], evaluated[:] = ~member & ~canary, True
    else:
        for side, (train, test) in enumerate(_four_splits(s, labels, table["part"].to_numpy()[rows], ordinary)):
            if (size := min(len(train), len(test))) < 2:
                raise InputError(
                    f"test_fraction: {s.dataset} leaves a model {len(train)} records to train on and {len(test)} to "
                    "test. Each needs at least 2: use more records, or another split."
                )
            member[side, train] = held_out[side, test] = True
            for group in (train, test):
                evaluated[side, generator(s.seed, "evaluated", side).permutation(group)[:size]] = True
    for pair in range(len(member) // 2):  # independent coins, as the bound on epsilon assumes
        coins = generator(s.seed, "coins", pair).random(s.canaries) < 0.5
        member[2 * pair, canary], member[2 * pair + 1, canary] = coins, ~coins
    if not s.pooled:  # attacks are fitted on the shadow, which must not hold the target's coins negated
        member[1, canary] = generator(s.seed, "shadow coins").random(s.canaries) < 0.5
    return Membership(rows, labels, canary, member, held_out, evaluated | canary)


def everyone(labels: np.ndarray) -> Membership:
    """One model that trains on all records."""
    member = np.ones((1, len(labels)), bool)
    return Membership(np.arange(len(labels)), labels, ~member[0], member, ~member, member)


def challenge_positions(membership: Membership, seed: int, count: int) -> np.ndarray:
    """The few records on which the costly white-box features are computed."""
    candidates = np.flatnonzero(membership.evaluated.any(0) & ~membership.canary)
    return np.sort(generator(seed, "challenge").permutation(candidates)[:count])
