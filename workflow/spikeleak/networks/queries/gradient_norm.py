"""A white-box attack in one file: a model has little left to learn from its members, so their gradients are small."""

import numpy as np
import torch
from scipy.special import ndtri
from scipy.stats import rankdata

from spikeleak.attacks.catalogue import Options
from spikeleak.attacks.lira import likelihood_ratio
from spikeleak.auditing.evidence import AttackScores, Evidence, Round
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.network import Network
from spikeleak.networks.queries.alignment import few_at_a_time
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.training.per_record_gradients import record_gradients


def ask(network: Network, inputs: Inputs, positions: np.ndarray) -> dict[str, np.ndarray]:
    """The norm of each record's gradient, [N]."""
    objective, squares = make_objective(network, inputs.recipe), []
    for some in few_at_a_time(inputs, network, positions, 1):
        _, gradients = record_gradients(objective, inputs.batch(some), inputs.targets(some))
        squares.append(torch.stack([each.dot(each) for each in gradients.values()]).sum(0))
    return {"norm": torch.cat(squares).clamp(min=0).sqrt().cpu().numpy()}


def score(evidence: Evidence, round_: Round, _: Options) -> AttackScores:
    """LiRA on the norm's rank among the model's own, which does not depend on how large its gradients are."""
    ranks = rankdata(evidence.answers("norm"), axis=1) / (len(evidence.labels) + 1)
    return likelihood_ratio(round_, {"gradient norm": -ndtri(ranks)})
