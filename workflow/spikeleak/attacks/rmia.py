"""RMIA (Zarifzadeh et al.): how much more likely the target makes a record than it makes other records."""

import numpy as np

from spikeleak.attacks.catalogue import RmiaOptions, ViewOptions
from spikeleak.attacks.tuning import candidates, tuned
from spikeleak.auditing.evidence import AttackScores, Evidence, Round
from spikeleak.auditing.in_out_statistics import Side

TEMPERATURES = (1.0, 0.5, 2.0)  # of standardised logits


def share_beaten(target: np.ndarray, marginal: np.ndarray, gamma: float) -> np.ndarray:
    """For targets [M, N]: the share of other records z with ratio(x) > gamma * ratio(z)."""
    shares = []
    for ratio in target / np.maximum(marginal, 1e-300):
        order = np.argsort(ratio)
        ranked, beaten = ratio[order], np.empty(len(ratio))
        beaten[order] = np.searchsorted(gamma * ranked, ranked, "left") - (ranked > gamma * ranked)
        shares.append(beaten / (len(ratio) - 1))
    return np.stack(shares)


def _confidences(evidence: Evidence, options: ViewOptions) -> dict[str, np.ndarray]:
    """The label's confidence. A softmax is taken at several temperatures, because RMIA is sensitive to that."""
    if evidence.counts:
        return candidates(evidence, options, "confidence")
    return {
        f"{name} at temperature {temperature:g}": values
        for temperature in TEMPERATURES
        for name, values in candidates(evidence, options, "confidence", temperature=temperature).items()
    }


def rmia(evidence: Evidence, round_: Round, options: RmiaOptions) -> AttackScores:
    def formula(target: np.ndarray, inside: Side, outside: Side) -> np.ndarray:
        return share_beaten(target, (inside.mean + outside.mean) / 2, options.gamma)

    return tuned(round_, _confidences(evidence, options), formula)


def rmia_offline(evidence: Evidence, round_: Round, options: RmiaOptions) -> AttackScores:
    def formula(target: np.ndarray, _: Side, outside: Side, a: float) -> np.ndarray:
        return share_beaten(target, (1 + a) / 2 * outside.mean + (1 - a) / 2, options.gamma)

    return tuned(round_, _confidences(evidence, options), formula, a=(0.0, 0.2, 0.4, 0.6, 0.8, 1.0))
