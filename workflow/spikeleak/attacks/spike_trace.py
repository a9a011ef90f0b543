"""A learned attack on the answers to a record and to altered copies of it."""

import numpy as np

from spikeleak.attacks.catalogue import TraceOptions
from spikeleak.attacks.combined import of_one_answer
from spikeleak.attacks.learned import centred, learned
from spikeleak.auditing.evidence import AttackScores, Evidence, Round


def _statistics(evidence: Evidence, access: tuple[str, ...]) -> np.ndarray:
    """[M, N, F]"""

    def one(model: int) -> np.ndarray:
        answers = evidence.read(evidence.query, model)
        outputs = answers["outputs"].astype(np.float64) / evidence.scales[model]
        columns = [centred(outputs, evidence.labels), of_one_answer(evidence, model, "membrane" in access)]
        if "membrane" in access and "membrane" in answers:  # currents have a scale of their own
            membrane = centred(answers["membrane"].astype(np.float64), evidence.labels)
            columns.append(membrane / (membrane.std() or 1.0))
        if evidence.counts:  # some also stay uncentred, because a rate of exactly 1 says something
            columns.append(outputs[:, :4])
        return np.hstack(columns).astype(np.float32)

    return np.stack([one(model) for model in range(evidence.models)])


def _attack(evidence: Evidence, round_: Round, access: tuple[str, ...]) -> AttackScores:
    return learned(evidence.keep(("trace", access), lambda: _statistics(evidence, access)), evidence, round_)


def spike_trace(evidence: Evidence, round_: Round, options: TraceOptions) -> AttackScores:
    return _attack(evidence, round_, ("outputs", "membrane"))


def spike_trace_outputs(evidence: Evidence, round_: Round, options: TraceOptions) -> AttackScores:
    return _attack(evidence, round_, ("outputs",))
