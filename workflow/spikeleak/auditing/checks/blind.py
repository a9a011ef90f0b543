"""Can members be told from the other records without the model? Then an attack may be doing only that."""

import warnings
from dataclasses import replace

import numpy as np

from spikeleak.attacks.catalogue import Chosen, choose_attack
from spikeleak.auditing.checks.confounds import Rows
from spikeleak.auditing.checks.input_features import features
from spikeleak.auditing.evidence import AttackScores, Evidence, Round
from spikeleak.auditing.protocol import GroundTruth
from spikeleak.auditing.regression import ValueEvidence
from spikeleak.auditing.results import Check
from spikeleak.seeds import generator

NAME = "blind"
FOLDS = 5
MOST_ROWS = 4000  # of one fit
# Each record also helps to score the other folds, which can double the variance that the usual formula gives.
WIDER = 2**0.5


def _log_odds(x: np.ndarray, member: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """The mean of a linear model, which sums faint differences, and of trees, which find sharp ones."""
    from sklearn.ensemble import ExtraTreesClassifier  # seconds to import, and most cells need no blind attack
    from sklearn.linear_model import LogisticRegression

    if member.all() or not member.any():
        return np.zeros(len(asked))
    mean, spread = x.mean(0), x.std(0)
    spread = spread + 0.1 * np.median(spread) + 1e-12
    with warnings.catch_warnings(action="ignore"):  # it need not converge
        linear = LogisticRegression(C=1 / x.shape[1], class_weight="balanced", max_iter=50).fit(
            (x - mean) / spread, member
        )
    trees = ExtraTreesClassifier(60, min_samples_leaf=3, class_weight="balanced", random_state=0).fit(x, member)
    chance = trees.predict_proba(asked)[:, 1].clip(0.005, 0.995)
    return (linear.decision_function((asked - mean) / spread) + 2 * np.log(chance / (1 - chance))) / 3


def _log_odds_by_label(labels: np.ndarray, member: np.ndarray, asked: np.ndarray) -> np.ndarray:
    """Without inputs, all that can tell is how many of each class are members."""
    classes = max(labels.max(initial=0), asked.max()) + 1
    inside, outside = (np.bincount(labels[side], minlength=classes) + 1 for side in (member, ~member))
    return np.log(inside / inside.sum() / (outside / outside.sum()))[asked]


def cross_validated(x: np.ndarray, member: np.ndarray, people: np.ndarray, seed: int) -> np.ndarray:
    """Each record's score from a fit on the other folds. A person's records share a fold, or it would learn people.

    `x` is features [N, F], or just the labels [N].
    """
    log_odds = _log_odds if x.ndim == 2 else _log_odds_by_label
    rng, person = generator(seed, NAME), np.unique(people, return_inverse=True)[1]
    share = np.bincount(person, member) / np.bincount(person)
    fold = np.empty(len(share), int)
    fold[np.lexsort((rng.random(len(share)), share))] = np.arange(len(share)) % FOLDS  # as many members in each
    scores = np.zeros(len(x))
    for number in np.unique(fold):
        asked = fold[person] == number
        fitted = rng.permutation(np.flatnonzero(~asked))[:MOST_ROWS]
        scores[asked] = log_odds(x[fitted], member[fitted], x[asked])
    return scores


def _known_without_a_model(inputs: np.ndarray | None, evidence: Evidence) -> np.ndarray:
    if isinstance(evidence, ValueEvidence):
        return features(evidence.true) if inputs is None else np.hstack([inputs, features(evidence.true)])
    labels = evidence.labels
    return labels if inputs is None else np.hstack([inputs, labels[:, None] == np.unique(labels)])


def as_attack(inputs: np.ndarray | None, subjects: np.ndarray | None, ground_truth: GroundTruth) -> Chosen:
    """It is graded like an attack. Unlike one, it is given the membership of the other folds."""

    def score(evidence: Evidence, round_: Round, _: object) -> AttackScores:
        x, columns = _known_without_a_model(inputs, evidence), ground_truth.columns["all"]
        people = np.arange(len(x)) if subjects is None else subjects
        member = ground_truth.member[ground_truth.targets == round_.targets[0]][0]
        scores = np.zeros(len(x))
        scores[columns] = cross_validated(x[columns], member[columns], people[columns], evidence.seed)
        # A partner's membership is the first target's negated.
        return AttackScores(np.stack([scores, -scores][: len(round_.targets)]), scores[None], threshold=0.0)

    chosen = choose_attack(NAME)
    return replace(chosen, attack=replace(chosen.attack, score=score))


def widened(row: dict[str, float]) -> dict[str, float]:
    limits = {name: row[name.rpartition("_")[0]] for name in row if name.endswith(("_low", "_high"))}
    return row | {name: float(np.clip(value + WIDER * (row[name] - value), 0, 1)) for name, value in limits.items()}


def _auc(row: dict[str, float]) -> str:
    return f"an AUC of {row['auc']:.1%} ({row['auc_low']:.1%} to {row['auc_high']:.1%})"


def check(row: dict[str, float] | None, seen: str, others: dict[str, Rows]) -> Check:
    """`row` has the blind attack's metrics, and is None where the split was drawn at random here.

    `seen` says what it saw. `others` are further signals that need no target, and that tell its members apart.
    """
    if row is None:
        return Check(
            name=NAME, passed=True, message="Members were drawn at random, so only a model can tell them apart."
        )
    telling = others | ({f"their {seen}": {"all": row}} if row["auc_low"] > 0.5 else {})
    if not telling:
        return Check(
            name=NAME, passed=True, message=f"The {seen} alone do not tell members apart: they give {_auc(row)}."
        )
    strongest: Rows = {}
    for subset, each in (pair for rows in telling.values() for pair in rows.items()):
        strongest[subset] = max(each, strongest.get(subset, each), key=lambda metrics: metrics["auc"])
    ways = [
        f"{words}, with {_auc(max(rows.values(), key=lambda each: each['auc_low']))}" for words, rows in telling.items()
    ]
    message = (
        f"Members can be told from the other records without the model: by {'; by '.join(ways)}. An attack may be "
        "reading that difference, so a leak counts only if it beats this. Take members, non-members and the "
        "references' records at random from one source, processed alike. "
        "If whole people are members, declare `subjects`."
    )
    return Check(name=NAME, passed=False, message=message, measured=strongest)
