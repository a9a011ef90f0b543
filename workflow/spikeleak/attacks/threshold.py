"""The paper's attacks that put a threshold on one number. `signals` computes the numbers."""

from collections.abc import Callable

from spikeleak.attacks.catalogue import Options
from spikeleak.auditing.evidence import STAND_INS, AttackScores, Evidence, Round


def _threshold(signal: str, fixed: float | None = None) -> Callable[[Evidence, Round, Options], AttackScores]:
    def attack(evidence: Evidence, round_: Round, _: Options) -> AttackScores:
        stand_ins = round_.references[: min(STAND_INS, round_.gradable)]
        scores, validation = (evidence.statistic(signal, models=models) for models in (round_.targets, stand_ins))
        return AttackScores(scores, validation, threshold=fixed)

    return attack


loss = _threshold("loss")
correctness = _threshold("correct", 0.5)
maximum = _threshold("maximum")
logit = _threshold("logit")
mentr = _threshold("mentr")
hinge = _threshold("margin")
