"""The paper's attacks that fit a small classifier on a shadow model."""

from collections.abc import Callable

import numpy as np

from spikeleak.attacks.catalogue import OUTPUTS, ClassifierOptions
from spikeleak.attacks.shadow_classifier import Scorer, fit_mlp
from spikeleak.auditing.evidence import AttackScores, Evidence, Round
from spikeleak.seeds import generator

POOL_ROWS = 2000  # a pool fits classifiers for comparison only, so on a sample


def _two_folds(rows: np.ndarray, member: np.ndarray, people: np.ndarray | None) -> list[tuple[np.ndarray, np.ndarray]]:
    """The rows to fit on and those to score. A person stays in one fold, or the classifier would just know them."""
    if people is None:
        return [(rows[::2], rows[1::2]), (rows[1::2], rows[::2])]
    members_last = np.argsort(np.bincount(people, member) > 0, kind="stable")
    odd = np.isin(people, members_last[1::2])
    return [(rows[fold[rows]], np.flatnonzero(~fold)) for fold in (odd, ~odd) if fold[rows].any()]


def _classify(
    name: str, features: Callable[[int], np.ndarray], evidence: Evidence, round_: Round, epochs: int
) -> AttackScores:
    shadow, member = int(round_.references[0]), round_.member[0]

    def fit() -> tuple[Scorer, np.ndarray]:
        rng, x = generator(evidence.seed, "classifier", name), features(shadow)
        rows = rng.permutation(np.flatnonzero(round_.usable[0]))[: POOL_ROWS if len(round_.references) > 1 else None]
        rows, seed = rows[np.argsort(member[rows], kind="stable")], int(rng.integers(2**31))
        score = fit_mlp(x[rows], member[rows], epochs, seed)
        validation = score(x)
        for seen, unseen in _two_folds(rows, member, evidence.people):
            validation[unseen] = fit_mlp(x[seen], member[seen], epochs, seed)(x[unseen])
        return score, validation

    score, validation = evidence.keep((name, shadow, member.tobytes()), fit)
    return AttackScores(
        np.stack([score(features(target)) for target in round_.targets]), validation[None], threshold=0.0
    )


def outputs(evidence: Evidence, round_: Round, options: ClassifierOptions) -> AttackScores:
    return _classify("outputs", lambda model: evidence.signals(model).visible(), evidence, round_, options.epochs)


def top3(evidence: Evidence, round_: Round, options: ClassifierOptions) -> AttackScores:
    def largest(model: int) -> np.ndarray:
        return -np.sort(-evidence.signals(model).visible())[:, :3]

    return _classify("top3", largest, evidence, round_, options.epochs)


def membrane(evidence: Evidence, round_: Round, options: ClassifierOptions) -> AttackScores:
    def potentials(model: int) -> np.ndarray:
        return evidence.read(OUTPUTS, model)["membrane"].astype(np.float64)

    return _classify("membrane", potentials, evidence, round_, options.epochs)
