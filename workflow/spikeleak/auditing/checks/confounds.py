"""Can members be told from the other records by the references alone? Those never see the target."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from spikeleak.attacks.catalogue import choose_attack
from spikeleak.auditing.evidence import Evidence, Outcome, Round
from spikeleak.auditing.protocol import Trial, run_attack

Rows = dict[str, dict[str, float]]  # by subset
CLEAR = 1.6  # times the reach of a 95% interval: about 1 in 500, either way


def _difficulty(evidence: Evidence, turn: Round) -> np.ndarray:
    return turn.sides(evidence.standardised("margin"))[1].mean


def _times_trained_on(_: Evidence, turn: Round) -> np.ndarray:
    return turn.member.sum(0).astype(np.float64)


_SIGNALS = {
    "how hard references that did not train on them find them": _difficulty,
    "how many references trained on them": _times_trained_on,
}


def _graded(signal: Callable[[Evidence, Round], np.ndarray], sign: int, evidence: Evidence, trial: Trial) -> Rows:
    def score(evidence: Evidence, turn: Round, _: object) -> Outcome:
        scores = sign * signal(evidence, turn)[None]
        return Outcome(scores, scores)

    chosen = choose_attack("loss")
    scored, _ = run_attack(replace(chosen, attack=replace(chosen.attack, score=score)), evidence, trial)
    return {subset: each.row() for subset, each in scored.items()}


def found(evidence: Evidence, trial: Trial) -> dict[str, Rows]:
    """Each signal that clearly tells the user's members apart, in words, with its metrics."""
    telling = {}
    for words, signal in _SIGNALS.items():
        for sign in (1, -1):
            rows = _graded(signal, sign, evidence, trial)
            if any(row["auc"] - CLEAR * (row["auc"] - row["auc_low"]) > 0.5 for row in rows.values()):
                telling[words] = rows
    return telling
