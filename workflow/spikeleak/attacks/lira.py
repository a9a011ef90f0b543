"""LiRA (Carlini et al.), and its variants: a record's statistic under normal fits to its IN and OUT references."""

import numpy as np

from spikeleak.attacks.catalogue import DropoutOptions, ViewOptions
from spikeleak.attacks.tuning import candidates, tuned
from spikeleak.auditing.evidence import AttackScores, Evidence, Round
from spikeleak.auditing.in_out_statistics import Side

PRIORS = (2.0, 16.0, 128.0)  # observations for which the pooled variance counts


def _variance(side: Side, outside: Side, prior: float) -> np.ndarray:
    """With a floor, because where every member's rate is 1, the IN variance is 0."""
    return np.maximum(side.variance(prior), 1e-6 * outside.mean.var(0) + 1e-12)


def log_ratio(target: np.ndarray, inside: Side, outside: Side, prior: float) -> np.ndarray:
    """log N(target; IN) - log N(target; OUT), for a statistic [targets, N, ...]."""
    var_in, var_out = _variance(inside, outside, prior), _variance(outside, outside, prior)
    return (
        (target - outside.mean) ** 2 / var_out - (target - inside.mean) ** 2 / var_in + np.log(var_out / var_in)
    ) / 2


def z_score(target: np.ndarray, outside: Side, prior: float) -> np.ndarray:
    return (target - outside.mean) / np.sqrt(_variance(outside, outside, prior))


def likelihood_ratio(round_: Round, statistics: dict[str, np.ndarray]) -> AttackScores:
    """LiRA on whichever of these statistics [M, N] does best on the stand-ins."""
    return tuned(round_, statistics, log_ratio, prior=PRIORS)


def lira(evidence: Evidence, round_: Round, options: ViewOptions) -> AttackScores:
    return likelihood_ratio(round_, candidates(evidence, options, *evidence.STATISTICS))


def lira_offline(evidence: Evidence, round_: Round, options: ViewOptions) -> AttackScores:
    def formula(target: np.ndarray, _: Side, outside: Side, prior: float) -> np.ndarray:
        return z_score(target, outside, prior)

    return tuned(round_, candidates(evidence, options, *evidence.STATISTICS), formula, prior=PRIORS)


def in_mean(evidence: Evidence, round_: Round, options: ViewOptions) -> AttackScores:
    statistics = candidates(evidence, options, *evidence.STATISTICS)
    return tuned(round_, statistics, lambda target, inside, _: target - inside.mean)


def input_dropout(evidence: Evidence, round_: Round, options: DropoutOptions) -> AttackScores:
    statistics = {name: evidence.standardised(name, evidence.query) for name in ("confidence", "logit", "margin")}
    return likelihood_ratio(round_, statistics)
