"""An attack on predicted labels alone, after Choquette-Choo et al. Masking or rounding the outputs does not stop it."""

import numpy as np

from spikeleak.attacks.catalogue import LabelOptions
from spikeleak.attacks.learned import centred, learned
from spikeleak.auditing.evidence import AttackScores, Evidence, Round

_GROUPS = 3  # of copies, from slightly to strongly altered


def _statistics(evidence: Evidence, model: int) -> np.ndarray:
    """[N, F]: whether the record is classified rightly, and the shares of its copies that are."""
    right = evidence.signals(model, evidence.query).correct().reshape(len(evidence.labels), -1)
    groups = [right[:, :1], right, *np.array_split(right[:, 1:], _GROUPS, 1)]
    shares = np.stack([group.mean(1) for group in groups if group.size], 1)
    return np.hstack([shares[:, :2], centred(shares, evidence.labels)]).astype(np.float32)


def label_only(evidence: Evidence, round_: Round, _: LabelOptions) -> AttackScores:
    statistics = evidence.keep("labels", lambda: np.stack([_statistics(evidence, m) for m in range(evidence.models)]))
    return learned(statistics, evidence, round_)
