"""Simulated pools with a known truth. Records differ in difficulty and in how much they leak, and so do pairs."""

import numpy as np

from spikeleak.attacks.lira import log_ratio
from spikeleak.auditing.in_out_statistics import summarise
from spikeleak.stats.metrics import FPRS, Scored


def pool(rng, leak, pairs=8, records=1000, calibrate=False, strengths=None):
    halves = np.stack([rng.permutation(records) < records // 2 for _ in range(pairs)])
    member = np.stack([halves, ~halves], 1).reshape(2 * pairs, records)
    strengths = 1 + 0.1 * rng.standard_normal(pairs) if strengths is None else strengths
    shift = leak * rng.exponential(size=records) * np.repeat(strengths, 2)[:, None]
    scores = rng.standard_normal(records) + shift * member + 0.7 * rng.standard_normal(member.shape)
    if calibrate:
        others = [np.arange(2 * pairs) // 2 != pair for pair in range(pairs)]
        scores = np.concatenate([log_ratio(scores[~o], *summarise(scores[o], member[o]), 16) for o in others])
    return Scored(scores, member, scores > 0, linked=calibrate)


def one_target(scored):
    return Scored(scored.scores[:1], scored.member[:1], scored.guess[:1])


def truth(leak, calibrate, rounds=30):
    """Each metric with endlessly many records, averaged over pools."""
    if not leak:
        return {"auc": 0.5, "balanced_accuracy": 0.5} | {f"tpr_at_{fpr}": fpr for fpr in FPRS}
    rng, values = np.random.default_rng(99), []
    for _ in range(rounds):
        half = 0.1 * rng.standard_normal(4)
        large = pool(rng, leak, 8, 40_000, calibrate, 1 + np.r_[half, -half])
        rates = np.mean([roc.tpr(np.array(FPRS)) for roc in large.rocs], 0)
        values.append([large.auc().value, (large.guess == large.member).mean(), *rates])
    return dict(zip(["auc", "balanced_accuracy", *(f"tpr_at_{fpr}" for fpr in FPRS)], np.mean(values, 0), strict=True))


def coverage(draw, true, trials):
    estimates = [draw().estimates() for _ in range(trials)]
    return {
        name: np.mean([each[name].low <= true[name] <= each[name].high for each in estimates]) for name in estimates[0]
    }
