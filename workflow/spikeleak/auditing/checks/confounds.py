"""Can members be told from the other records by the references alone? Those never see the target."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spikeleak.attacks.catalogue import choose_attack
from spikeleak.auditing.evidence import AttackScores, Evidence, Round
from spikeleak.auditing.protocol import GroundTruth, run_attack

Rows = dict[str, dict[str, float]]  # by subset
CLEAR = 1.6  # times the reach of a 95% interval: about 1 in 500, either way


def _difficulty(evidence: Evidence, round_: Round) -> np.ndarray:
    return round_.sides(evidence.standardised(evidence.FIT))[1].mean


def _times_trained_on(_: Evidence, round_: Round) -> np.ndarray:
    return round_.member.sum(0).astype(np.float64)


_SIGNALS = {
    "how hard references that did not train on them find them": _difficulty,
    "how many references trained on them": _times_trained_on,
}


def _graded(
    signal: Callable[[Evidence, Round], np.ndarray], sign: int, evidence: Evidence, ground_truth: GroundTruth
) -> Rows:
    def score(evidence: Evidence, round_: Round, _: object) -> AttackScores:
        scores = sign * signal(evidence, round_)[None]
        return AttackScores(scores, scores)

    chosen = choose_attack("loss")
    scored, _ = run_attack(replace(chosen, attack=replace(chosen.attack, score=score)), evidence, ground_truth)
    return {subset: each.row() for subset, each in scored.items()}


def found(evidence: Evidence, ground_truth: GroundTruth) -> dict[str, Rows]:
    """Each signal that clearly tells the user's members apart, in words, with its metrics."""
    telling = {}
    for words, signal in _SIGNALS.items():
        for sign in (1, -1):
            rows = _graded(signal, sign, evidence, ground_truth)
            if any(row["auc"] - CLEAR * (row["auc"] - row["auc_low"]) > 0.5 for row in rows.values()):
                telling[words] = rows
    return telling
