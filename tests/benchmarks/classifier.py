"""The paper's attack classifier against scikit-learn's MLPClassifier: CPU time, and accuracy on new rows.

python -m tests.benchmarks.classifier
"""

import time
import warnings

import numpy as np
from sklearn.metrics import roc_auc_score
from sklearn.neural_network import MLPClassifier
from sklearn.preprocessing import StandardScaler
from threadpoolctl import threadpool_limits

from spikeleak.attacks.shadow_classifier import fit_mlp

ROWS, CLASSES, EPOCHS = 10_000, 10, 300


def answers(rng):
    """Probabilities of a model that is surer about its members."""
    member = np.arange(ROWS) % 2 == 0
    logits = rng.standard_normal((ROWS, CLASSES))
    logits[np.arange(ROWS), rng.integers(CLASSES, size=ROWS)] += 3 + 2 * member + 1.5 * rng.standard_normal(ROWS)
    return np.exp(logits) / np.exp(logits).sum(1, keepdims=True), member


def with_scikit_learn(x, member, epochs, seed):
    scaler = StandardScaler().fit(x)
    mlp = MLPClassifier((64, 64), alpha=0, batch_size=32, max_iter=epochs, n_iter_no_change=epochs, random_state=seed)
    with warnings.catch_warnings(action="ignore"):
        mlp.fit(scaler.transform(x).astype(np.float32), member)
    return lambda rows: mlp.predict_proba(scaler.transform(rows))[:, 1] - 0.5


def main():
    rng = np.random.default_rng(0)
    known, (x, member) = answers(rng), answers(rng)
    for name, fit in (("ours, first call", fit_mlp), ("ours", fit_mlp), ("scikit-learn", with_scikit_learn)):
        start = time.process_time()
        scores = fit(*known, EPOCHS, 0)(x)
        seconds, accuracy = time.process_time() - start, ((scores > 0) == member).mean()
        print(f"{name:17}{seconds:6.1f} s  accuracy {accuracy:.1%}  AUC {roc_auc_score(member, scores):.1%}")


if __name__ == "__main__":
    with threadpool_limits(1):
        main()
