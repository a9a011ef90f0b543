"""The paper's attacks that put a threshold on one number. `signals` computes the numbers."""

from collections.abc import Callable

from spikeleak.attacks.catalogue import Options
from spikeleak.auditing.evidence import STAND_INS, Evidence, Outcome, Round


def _threshold(signal: str, fixed: float | None = None) -> Callable[[Evidence, Round, Options], Outcome]:
    def attack(evidence: Evidence, turn: Round, _: Options) -> Outcome:
        stand_ins = turn.references[: min(STAND_INS, turn.gradable)]
        scores, validation = (evidence.statistic(signal, models=models) for models in (turn.targets, stand_ins))
        return Outcome(scores, validation, threshold=fixed)

    return attack


loss = _threshold("loss")
correctness = _threshold("correct", 0.5)
maximum = _threshold("maximum")
logit = _threshold("logit")
mentr = _threshold("mentr")
hinge = _threshold("margin")
