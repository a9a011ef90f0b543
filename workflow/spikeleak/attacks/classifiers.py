"""The classifiers with which the learned attacks tell members from other records.

Each is fitted on rows [n, F], and gives a function from rows [..., F] to the log odds [...] that they are members.
"""

import warnings
from collections.abc import Callable
from typing import Any

import numpy as np
from sklearn.ensemble import HistGradientBoostingClassifier
from sklearn.exceptions import ConvergenceWarning
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

LogOdds = Callable[[np.ndarray], np.ndarray]
MOST_ROWS = 16_000  # of one fit
ROWS_A_TREE = 100  # a small pool gains nothing from more trees


def _log_odds(model: Any) -> LogOdds:
    return lambda rows: model.decision_function(rows.reshape(-1, rows.shape[-1])).astype(float).reshape(rows.shape[:-1])


def linear(x: np.ndarray, member: np.ndarray, inverse_penalty: float) -> LogOdds:
    model = make_pipeline(StandardScaler(), LogisticRegression(C=inverse_penalty, max_iter=200))
    with warnings.catch_warnings(action="ignore", category=ConvergenceWarning):
        return _log_odds(model.fit(x, member))


def trees(x: np.ndarray, member: np.ndarray, seed: int) -> LogOdds:
    count = int(np.clip(len(x) // ROWS_A_TREE, 10, 100))
    model = HistGradientBoostingClassifier(
        max_iter=count,
        learning_rate=min(8 / count, 0.15),
        max_leaf_nodes=16,
        max_features=0.3,
        max_bins=127,
        early_stopping=False,
        random_state=seed,
    )
    return _log_odds(model.fit(x, member))
