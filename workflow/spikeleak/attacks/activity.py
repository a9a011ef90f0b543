"""A learned attack on spike counts alone. It reads no output of the target."""

import numpy as np

from spikeleak.attacks.catalogue import ActivityOptions, attack_named
from spikeleak.attacks.learned import centred, learned
from spikeleak.auditing.evidence import AttackScores, Evidence, Round


def _statistics(counts: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """From one model's counts [N, F]: their logarithms, less each class's mean, in standard deviations."""
    logs = centred(np.log1p(counts, dtype=np.float64), labels)
    spread = logs.std(0)
    return np.divide(logs, spread, out=np.zeros_like(logs), where=spread > 1e-9).astype(np.float32)


def activity(evidence: Evidence, round_: Round, _: ActivityOptions) -> AttackScores:
    layers = attack_named(evidence.attack).reads

    def statistics() -> np.ndarray:
        answers = (evidence.read(evidence.query, model) for model in range(evidence.models))
        return np.stack([_statistics(each[layers], evidence.labels) for each in answers])

    return learned(evidence.keep(layers, statistics), evidence, round_)
