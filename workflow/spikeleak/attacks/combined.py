"""Learned attacks on one answer a record, for models that cannot be asked about altered copies."""

import numpy as np

from spikeleak.attacks.catalogue import RepeatOptions
from spikeleak.attacks.learned import centred, learned, timing
from spikeleak.auditing.evidence import AttackScores, Evidence, Round
from spikeleak.auditing.regression import ValueEvidence


def _label_and_best_other(evidence: Evidence, model: int) -> np.ndarray:
    """[N, 2], both higher for members. Logits are taken from their mean, because an added constant means nothing."""
    values = evidence.signals(model).values / evidence.scales[model]
    if not evidence.counts:
        values = values - values.mean(1, keepdims=True)
    is_label = np.arange(values.shape[1]) == evidence.labels[:, None]
    return np.stack([values[is_label], -np.where(is_label, -np.inf, values).max(1)], 1)


def _level(evidence: Evidence, model: int) -> np.ndarray:
    """[N, 1]: the mean over classes. A softmax ignores it, but spike times and potentials can all shift together."""
    level = centred(evidence.signals(model).values.mean(1, keepdims=True), evidence.labels)
    return level / (level.std() + 1e-4 * evidence.scales[model])


def of_one_answer(evidence: Evidence, model: int, membrane: bool) -> np.ndarray:
    """[N, F]: six statistics as they are and less each class's mean, the outputs' level, and their course over time."""
    usual = [evidence.standardised(name)[model] for name in ("margin", "logit", "confidence")]
    plain = np.column_stack([*usual, evidence.statistic("correct", models=np.array([model]))[0]])
    plain = np.hstack([plain, _label_and_best_other(evidence, model)])
    columns = [plain, centred(plain, evidence.labels), _level(evidence, model), *timing(evidence, model, membrane)]
    return np.hstack(columns, dtype=np.float32)


def _of_errors(evidence: ValueEvidence) -> np.ndarray:
    """[M, N, F]: the statistics as they are, and less each model's mean, because some runs end better than others."""
    plain = np.stack([evidence.standardised(name) for name in evidence.STATISTICS], -1)
    return np.concatenate([plain, plain - plain.mean(1, keepdims=True)], -1, dtype=np.float32)


def _attack(evidence: Evidence, round_: Round, membrane: bool) -> AttackScores:
    def statistics() -> np.ndarray:
        if isinstance(evidence, ValueEvidence):
            return _of_errors(evidence)
        return np.stack([of_one_answer(evidence, model, membrane) for model in range(evidence.models)])

    return learned(evidence.keep(("one answer", membrane), statistics), evidence, round_)


def combined(evidence: Evidence, round_: Round, _: RepeatOptions) -> AttackScores:
    return _attack(evidence, round_, membrane=False)


def shadow_calibrated(evidence: Evidence, round_: Round, _: RepeatOptions) -> AttackScores:
    return _attack(evidence, round_, membrane=True)
