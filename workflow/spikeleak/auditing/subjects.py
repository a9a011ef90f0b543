"""Audits that ask whether a person was trained on. A person's score is the mean of their records' scores."""

from dataclasses import replace

import numpy as np

from spikeleak.auditing.evidence import Round
from spikeleak.auditing.protocol import GroundTruth, Part
from spikeleak.errors import InputError
from spikeleak.seeds import generator
from spikeleak.stats.people import People

TRAINED, UNSEEN = "subjects", "subjects_unseen"


def _as_few_for_others(held: np.ndarray, ordinary: np.ndarray, people: People, inside: np.ndarray) -> np.ndarray:
    """Hold as small a share [n] of other people's records as of members'. A mean of fewer scores lies elsewhere."""
    sizes, counts = people.sums(np.stack([ordinary, held]))
    shares = (counts / np.maximum(sizes, 1))[inside & (counts > 0)]
    if (shares == 1).all():
        return held
    rng = generator(0, "held")
    quota = np.maximum(np.round(rng.choice(shares, len(people)) * sizes), 1)
    is_drawn = people.places(rng.random(len(held)), ~ordinary) < quota[people.of_record]
    return held & (inside[people.of_record] | is_drawn)


def _rounds(ground_truth: GroundTruth, member: np.ndarray, usable: np.ndarray) -> list[Round]:
    """The trial's rounds with another membership [models, n]."""
    if ground_truth.own:
        references = np.sort(ground_truth.rounds[0].references)
        round_ = Round.of(ground_truth.targets, references, member[references])
        return [replace(round_, usable=usable[round_.references])]
    return [
        replace(round_, member=member[round_.references], usable=usable[round_.references])
        for round_ in ground_truth.rounds
    ]


def _part(ground_truth: GroundTruth, name: str, chosen: np.ndarray, trained: np.ndarray) -> Part | None:
    """On the chosen records [N], where `trained` [models, N] says whose people each model trained on.

    None where too few people have such records.
    """
    assert ground_truth.subjects is not None
    positions = np.flatnonzero(chosen)
    member, trained, canary = ground_truth.everyone[:, positions], trained[:, positions], ground_truth.canary[positions]
    people, ordinary = People.of(ground_truth.subjects[positions]), np.broadcast_to(~canary, member.shape)
    inside = people.sums(trained) > 0
    held = ordinary & (member | ~trained if name == TRAINED else ~member)
    held = np.stack([_as_few_for_others(row, ~canary, people, inside[model]) for model, row in enumerate(held)])
    known = people.sums(held) > 0
    fewest = np.minimum((known & inside).sum(1), (known & ~inside).sum(1))
    rounds = _rounds(ground_truth, member if name == TRAINED else trained, ordinary)
    stand_ins = np.concatenate([round_.references[: round_.gradable] for round_ in rounds])
    can_tune = len(stand_ins) > 0 and fewest[stand_ins].min() >= 1
    if fewest[ground_truth.targets].min() < 2 or (ground_truth.has_references and not can_tune):
        return None

    by_person = GroundTruth(
        [replace(round_, member=inside[round_.references], usable=known[round_.references]) for round_ in rounds],
        inside[ground_truth.targets],
        ~inside[ground_truth.targets],
        {name: known},
        np.zeros(len(people), bool),
        ground_truth.own,
        people.names,
    )
    by_record = None
    if name == TRAINED:
        subsets = {subset: records[:, positions] for subset, records in ground_truth.subsets.items()}
        cut = ground_truth.member[:, positions], ground_truth.held_out[:, positions]
        by_record = GroundTruth(rounds, *cut, subsets, canary, ground_truth.own, ground_truth.subjects[positions])
    return Part(positions, rounds, people, held, by_person, by_record)


def with_people(ground_truth: GroundTruth) -> GroundTruth:
    """A pool's trial with the subsets that count people. Records that no reference trained on serve UNSEEN alone."""
    assert ground_truth.subjects is not None
    member, people = ground_truth.everyone, People.of(ground_truth.subjects)
    trained = (people.sums(member & ~ground_truth.canary) > 0)[:, people.of_record]
    references = slice(-1 if ground_truth.own else None)
    unseen = (trained[references].sum(0) > 0) & (member[references].sum(0) == 0)
    first = _part(ground_truth, TRAINED, ~unseen, trained)
    if first is None:
        inside = len(np.unique(ground_truth.subjects[trained[ground_truth.targets[0]]]))
        raise InputError(
            f"the model trained on records of {inside} of the {len(people)} people. To ask about people, at least 2 "
            "must be members, with records that references train on, and at least 2 must be left out entirely."
        )
    spare = unseen if ground_truth.has_references else np.ones_like(unseen)  # no reference has seen any
    second = _part(ground_truth, UNSEEN, spare, trained) if spare.any() else None
    subsets = {name: records & ~unseen for name, records in ground_truth.subsets.items()}
    return replace(ground_truth, subsets=subsets, parts=[first, second] if second else [first])


def splits_people(ground_truth: GroundTruth) -> bool:
    """Whether every model left out whole people by design, and not a few by the luck of a split of records."""
    if ground_truth.subjects is None:
        return False
    member, people = ground_truth.everyone, People.of(ground_truth.subjects)
    member = member[member.any(1)]
    counts, sizes = people.sums(member), np.bincount(people.of_record)
    offered = people.sums(member[:-1].max(0, keepdims=True)) if len(member) > 1 else sizes  # to the references
    all_or_none = ((counts == 0) | (counts >= offered)).all(1)
    left_out = (counts == 0) @ sizes / sizes.sum()
    by_luck = (1 - member.mean(1, keepdims=True)) ** sizes @ sizes / sizes.sum()
    return bool((all_or_none | (left_out > np.maximum(2 * by_luck, 0.1))).all())


def new_and_known(ground_truth: GroundTruth) -> dict[str, np.ndarray]:
    """[targets, N]: the records of people that the targets never saw, and other records of those that they did."""
    if ground_truth.subjects is None:
        return {}
    people, others = People.of(ground_truth.subjects), ~ground_truth.member & ~ground_truth.canary
    trained = (people.sums(ground_truth.member & ~ground_truth.canary) > 0)[:, people.of_record]
    groups = {"new_people": others & ~trained, "known_people": others & trained}
    return {name: group for name, group in groups.items() if group.any(1).all()}
