"""Each attack's result on one small pool. A change here changes users' figures, so it must be meant."""

import pytest

from tests.auditing.synthetic import attack, world

# The AUC and the first target's first score, on logits and on firing rates.
# Fitted classifiers round differently on other CPUs, so they have only the AUCs.
PINNED = {
    "outputs": [0.70425, 0.71767],
    "loss": [0.73275, -0.81845, 0.72356, -0.14625],
    "correctness": [0.61583, 1.0, 0.61417, 1.0],
    "top3": [0.7094, 0.7241],
    "max": [0.7108, -0.23663, 0.7303, 0.25],
    "logit": [0.73275, -0.23663, 0.67364, 0.33647],
    "mentr": [0.73118, -0.62007, 0.72468, -1.04101],
    "membrane": [0.71062, 0.71062],
    "hinge": [0.72278, 0.29, 0.71752, 0.1],
    "lira": [0.77785, -2.07569, 0.73307, -3.23127],
    "lira_offline": [0.80297, -0.8604, 0.76662, -0.94099],
    "rmia": [0.81447, 0.17588, 0.84036, 0.1809],
    "rmia_offline": [0.78087, 0.29648, 0.80247, 0.24121],
    "in_mean": [0.80418, -3.33803, 0.77101, -0.51237],
    "input_dropout": [0.77415, -1.87248, 0.82035, -6.4299],
    "spike_trace": [0.86342, 0.86263],
    "spike_trace_outputs": [0.86332, 0.85817],
    "combined": [0.86495, 0.85408],
    "label_only": [0.67973, 0.6811],
}


@pytest.mark.parametrize("name", PINNED)
def test_scores_are_pinned(name):
    found = []
    for counts in (0, 40):
        scored = attack(name, *world(1, counts, 200, protocol="pool", pool_size=6))[0]["all"]
        found += [scored.auc().value, scored.scores[0, 0]]
    fitted = len(PINNED[name]) == 2
    assert found[:: 2 if fitted else 1] == pytest.approx(PINNED[name], abs=0.01 if fitted else 1e-4)
