"""The choice of the `mico` attack's classifier."""

import numpy as np
import pytest
from sklearn.metrics import roc_auc_score

from spikeleak.attacks.mico_classifier import described_table, matrix, require_standardised, search
from spikeleak.errors import InputError


def aucs(difficulty, telling):
    """Of the attack and of the plain loss on a new pair, where 30 features are noise unless one is `telling`."""
    rng = np.random.default_rng(0)
    halves = rng.permuted(np.tile(np.arange(100) < 50, (4, 1)), axis=1)
    member, pairs = np.stack([halves, ~halves], 1).reshape(8, 100), np.arange(8) // 2
    losses = difficulty * rng.standard_normal(100) + rng.standard_normal((8, 100)) - 0.8 * member
    tables = []
    for model in range(8):
        features = {f"noise_{n}": rng.standard_normal(100) for n in range(30)}
        features["noise_0"] += telling * member[model]
        references = np.flatnonzero(pairs != pairs[model])[:4]
        tables.append(described_table(features | {"loss": losses[model]}, losses[references], member[references]))
    x = matrix(tables)
    found = search(x[:6], member[:6], pairs[:6], 0, sorted(tables[0]))
    return [np.mean(list(map(roc_auc_score, member[6:], each))) for each in (found.predict(x[6:]), -losses[6:])]


@pytest.mark.slow
@pytest.mark.parametrize(("difficulty", "telling", "lead"), [(0, 0, -0.01), (3, 0, 0.05), (0, 2, 0.15)])
def test_useless_features_cost_nothing_and_useful_ones_are_used(difficulty, telling, lead):
    attack, loss = aucs(difficulty, telling)
    assert attack > loss + lead


def test_answers_on_a_models_own_scale_are_refused():
    with pytest.raises(InputError, match="older version"):
        require_standardised({"hinge": np.zeros(3)})
