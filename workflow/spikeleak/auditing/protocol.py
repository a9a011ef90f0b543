"""Who is attacked with whose help, and running one attack against each target in turn."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace

import numpy as np

from spikeleak.attacks.catalogue import Chosen
from spikeleak.auditing.evidence import AttackScores, Evidence, Round
from spikeleak.auditing.membership import Membership
from spikeleak.auditing.results import Decision, RoundResult
from spikeleak.hooks import resolve
from spikeleak.stats.epsilon import choose_guesses
from spikeleak.stats.metrics import FPRS, Scored
from spikeleak.stats.people import People
from spikeleak.stats.roc import Roc, allowed

Graded = tuple[dict[str, Scored], list[RoundResult]]


@dataclass
class GroundTruth:
    """The rounds, and the truth that grades them, which attacks never see."""

    rounds: list[Round]
    member: np.ndarray  # [targets, N], in the order of the rounds
    held_out: np.ndarray  # [targets, N]: their test records
    subsets: dict[str, np.ndarray]  # [models, N]: the records of each subset
    canary: np.ndarray  # [N]
    own: bool = False  # the target and its split are the user's, not drawn here
    subjects: np.ndarray | None = None  # [N]
    parts: list["Part"] = field(default_factory=list)  # where people are split, what the attacks run on instead
    columns: dict[str, np.ndarray] = field(init=False)  # the positions on which the targets are scored

    def __post_init__(self) -> None:
        target = self.rounds[0].targets[0]  # the user's model may have no row, and then shares the last one's
        self.columns = {name: np.flatnonzero(rows[min(target, len(rows) - 1)]) for name, rows in self.subsets.items()}

    @property
    def targets(self) -> np.ndarray:
        return np.concatenate([round_.targets for round_ in self.rounds])

    @property
    def has_references(self) -> bool:
        return len(self.rounds[0].references) > 0

    @property
    def everyone(self) -> np.ndarray:
        """The membership [models, N] of references and targets alike."""
        models = self.targets[0] + 1 if self.own else len(self.subsets["all"])
        member = np.zeros((models, len(self.canary)), bool)
        member[self.rounds[0].references], member[self.targets] = self.rounds[0].member, self.member
        return member

    @property
    def size_ratio(self) -> float:
        """How many times as many records the first target trained on as its references did."""
        round_ = self.rounds[0]
        return float(self.member[0].sum() / round_.member[: round_.gradable].sum(1).mean())

    def ids(self, records: np.ndarray) -> dict[str, np.ndarray]:
        """From the records' ids [N]: those of each subset's records, or the names of its people."""
        ids = {name: records[columns] for name, columns in self.columns.items()}
        for part in self.parts:
            ids |= part.by_person.ids(part.people.names)
        return ids


@dataclass(frozen=True)
class Part:
    """The n records that an attacker holds: those that may be trained on, or those that never are."""

    positions: np.ndarray  # [n]
    rounds: list[Round]  # in which a reference is IN if it trained on the record's person
    people: People
    held: np.ndarray  # [models, n]: the records that count toward their person's score
    by_person: GroundTruth  # whose records are the people
    by_record: GroundTruth | None

    def evidence(self, whole: Evidence) -> Evidence:
        return whole.of_records(self.positions, self.people.of_record)

    def averaged(self, outcome: AttackScores, round_: Round) -> AttackScores:
        def means(scores: np.ndarray, models: np.ndarray) -> np.ndarray:
            held = self.held[models[: len(scores)]]
            return self.people.sums(scores * held) / np.maximum(self.people.sums(held), 1)

        return AttackScores(means(outcome.scores, round_.targets), means(outcome.validation, round_.references))


def independent(member: np.ndarray, own: np.ndarray) -> np.ndarray:
    """Which references [R, N] may serve. One with the target's members, or just the others, would give them away."""
    same = member == own
    return same.any(1) & ~same.all(1)


def arrange(
    membership: Membership,
    pool: bool,
    own: np.ndarray | None = None,
    challenge: np.ndarray | None = None,
    subjects: np.ndarray | None = None,
) -> GroundTruth:
    """`own` is the membership of the user's model, which comes after the others."""
    models, ordinary = np.arange(len(membership.member)), membership.evaluated & ~membership.canary
    subsets = {"all": ordinary}
    if challenge is not None:
        subsets["challenge"] = ordinary & np.isin(np.arange(ordinary.shape[1]), challenge)
    if membership.canary.any():
        subsets["canaries"] = membership.evaluated & membership.canary
    if own is not None:
        kept = models[independent(membership.member, own)]
        round_ = Round.of(np.array([len(models)]), kept, membership.member[kept])
        return GroundTruth([round_], own[None], ~own[None], subsets, membership.canary, own=True, subjects=subjects)
    if pool:  # never the target's partner, whose membership is the target's negated
        turns = [(models[models // 2 == pair], models[models // 2 != pair]) for pair in range(len(models) // 2)]
    else:
        turns = [(models[:1], models[1:])]
    rounds = [Round(targets, others, membership.member[others], ordinary[others]) for targets, others in turns]
    targets = np.concatenate([round_.targets for round_ in rounds])
    return GroundTruth(
        rounds, membership.member[targets], membership.held_out[targets], subsets, membership.canary, subjects=subjects
    )


def _decide(outcome: AttackScores, round_: Round, records: np.ndarray, subset: str) -> Decision:
    """What the validation scores say about one subset: where to cut, and how well the attack should do."""
    if not len(round_.references):
        return Decision(threshold=outcome.threshold, validation_score=0.0)
    count = len(outcome.validation)
    chosen, member = records[round_.references[:count]], round_.member[:count]
    roc = Roc(outcome.validation[chosen], member[chosen])
    threshold = roc.best_threshold() if outcome.threshold is None else outcome.threshold
    thresholds_at = {fpr: float(roc.threshold(allowed(fpr, len(roc.others)))) for fpr in FPRS}
    guesses = None
    if subset == "canaries":
        top, bottom, quality = choose_guesses(outcome.validation[:, chosen[0]], member[:, chosen[0]])
        guesses = top, bottom
    elif len(round_.references) == 1:  # one shadow has too few records for low FPRs, so the paper's metric serves
        quality = ((roc.members > threshold).mean() + (roc.others <= threshold).mean()) / 2
    else:
        quality = Round(round_.targets, round_.references, member, chosen).strength(outcome.validation)
    return Decision(threshold=threshold, thresholds_at=thresholds_at, validation_score=quality, guesses=guesses)


def _scored(
    scores: np.ndarray, decisions: list[Decision], ground_truth: GroundTruth, subset: str, linked: bool
) -> Scored:
    """From the targets' scores on a subset's records, and each round's decision."""
    columns = ground_truth.columns[subset]

    def above(thresholds: list[float]) -> np.ndarray:
        return scores > np.repeat(thresholds, len(ground_truth.rounds[0].targets))[:, None]

    cuts = [each.threshold for each in decisions if each.threshold is not None]
    guess = above(cuts) if cuts else None
    accused = {fpr: above([each.thresholds_at[fpr] for each in decisions]) for fpr in decisions[0].thresholds_at}
    subjects = None if ground_truth.subjects is None else ground_truth.subjects[columns]
    return Scored(scores, ground_truth.member[:, columns], guess, accused, subjects, linked)


def attack_round(chosen: Chosen, evidence: Evidence, round_: Round) -> AttackScores:
    score = chosen.attack.score
    function = resolve(score) if isinstance(score, str) else score
    given = replace(evidence.repeated(chosen.query.repeats), attack=chosen.name, query=chosen.query.repeated(1))
    outcome: AttackScores = function(given, round_, chosen.options)
    return outcome


def attack_own(chosen: Chosen, evidence: Evidence, ground_truth: GroundTruth) -> AttackScores:
    """The one round of a single target. It is kept, because the checks ask for some attacks again."""
    round_ = ground_truth.rounds[0]
    known = hash((round_.references.tobytes(), round_.member.tobytes()))
    key = (chosen.name, chosen.attack.score, repr(chosen.options), chosen.query, known)
    return evidence.keep(key, lambda: attack_round(chosen, evidence, round_))


def _grade(chosen: Chosen, outcomes: Iterable[AttackScores], ground_truth: GroundTruth) -> Graded:
    subsets = [chosen.attack.subset] if chosen.attack.subset else list(ground_truth.subsets)
    scores, rounds = [], []
    for round_, outcome in zip(ground_truth.rounds, outcomes, strict=True):
        scores.append(outcome.scores)
        decisions = {name: _decide(outcome, round_, ground_truth.subsets[name], name) for name in subsets}
        rounds.append(RoundResult(tuned=outcome.tuned, decisions=decisions))
    scored, everything = {}, np.concatenate(scores)
    for subset in subsets:
        values = everything[:, ground_truth.columns[subset]]
        if not np.isfinite(values).all():
            raise ArithmeticError(f"{chosen.name} gave a score that is not finite")
        decided = [each.decisions[subset] for each in rounds]
        scored[subset] = _scored(values, decided, ground_truth, subset, chosen.attack.linked)
    return scored, rounds


def _run_parts(chosen: Chosen, evidence: Evidence, parts: list[Part]) -> Iterator[Graded]:
    """An attack that is limited to a few records says nothing of people."""
    for part in parts[: 1 if chosen.attack.subset else None]:
        outcomes = [attack_round(chosen, part.evidence(evidence), round_) for round_ in part.rounds]
        if part.by_record:
            yield _grade(chosen, outcomes, part.by_record)
        if not chosen.attack.subset:
            yield _grade(chosen, map(part.averaged, outcomes, part.rounds), part.by_person)


def run_attack(chosen: Chosen, evidence: Evidence, ground_truth: GroundTruth) -> Graded:
    """Scores for each subset, and what each round tuned."""
    if len(ground_truth.targets) == 1 and not ground_truth.parts:
        return _grade(chosen, [attack_own(chosen, evidence, ground_truth)], ground_truth)
    if not ground_truth.parts or chosen.attack.access == "none":  # the control is measured on records
        return _grade(chosen, (attack_round(chosen, evidence, round_) for round_ in ground_truth.rounds), ground_truth)
    (scored, rounds), *others = _run_parts(chosen, evidence, ground_truth.parts)
    for more_scored, more_rounds in others:
        scored |= more_scored
        for result, more in zip(rounds, more_rounds, strict=True):
            result.decisions |= more.decisions
    return scored, rounds
