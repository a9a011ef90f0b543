"""The compiled attack classifier against scikit-learn's."""

import numpy as np
import pytest
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler

from spikeleak.attacks.shadow_classifier import fit_mlp


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
@pytest.mark.parametrize(("rows", "features"), [(100, 3), (64, 1), (33, 100), (5, 10)])
def test_scores_are_scikit_learns_log_odds(rows, features):
    x = np.random.default_rng(0).random((rows, features))
    member = x[:, 0] > np.median(x[:, 0])
    x = np.asfortranarray(np.column_stack([x, np.full(rows, 0.1)]))  # a neuron whose potential never changes
    scaled = StandardScaler().fit_transform(x).astype(np.float32)
    theirs = MLPClassifier((64, 64), alpha=0, batch_size=min(32, rows), max_iter=8, random_state=1).fit(scaled, member)
    chance = theirs.predict_proba(scaled)
    np.testing.assert_allclose(fit_mlp(x, member, 8, 1)(x), np.log(chance[:, 1] / chance[:, 0]), atol=1e-4)


def test_separable_rows_keep_finite_scores_through_all_epochs():
    x = np.repeat([[0.0], [1.0]], 100, axis=0)
    low, high = fit_mlp(x, x[:, 0] > 0, 300, 0)(np.array([[0.0], [1.0]]))
    assert -100 < low < -5 < 5 < high < 100


def test_features_that_are_not_numbers_are_refused():
    with pytest.raises(ValueError, match="NaN"):
        fit_mlp(np.array([[0.0], [np.nan]]), np.array([False, True]), 1, 0)
