"""Audits of honest models that trained on 90% of real records, and of the same models with their member list shuffled.

    python -m tests.benchmarks.most_records DATA

Each of 20 MLPs a data set has 6 references of its own on halves, which is the default, and 6 on 90%.
"""

import sys
import warnings

import numpy as np
import pandas as pd
from sklearn.datasets import load_digits
from sklearn.neural_network import MLPClassifier

import spikeleak

ATTACKS = ["loss", "lira", "rmia", "combined"]


def audits(x, y, seed):
    rng = np.random.default_rng(seed)

    def outputs(member):
        model = MLPClassifier(64, max_iter=30, learning_rate_init=0.01, random_state=rng.integers(2**31))
        return model.fit(x[member], y[member]).predict_proba(x)

    member = rng.permutation(len(y)) < 0.9 * len(y)
    target = outputs(member)
    for fraction in (0.5, 0.9):
        known = spikeleak.splits(len(y), 6, seed, train_fraction=fraction)
        references = [outputs(each) for each in known]
        lists = {"honest": member} | ({"shuffled": rng.permutation(member)} if fraction == 0.5 else {})
        for name, listed in lists.items():
            found = spikeleak.audit(target, y, listed, references, known, "probabilities", attacks=ATTACKS)
            blamed = not found.checks.set_index("check")["passed"]["member_list"]
            row = {"references": fraction, "list": name, "verdict": found.verdict, "blamed": blamed}
            yield row | dict(zip(found.attacks["attack"], 100 * found.attacks["auc"], strict=True))


def main(data):
    warnings.simplefilter("ignore")  # the MLPs stop before they converge
    emg, (pixels, digits) = np.load(f"{data}/wearables/emg.npz"), load_digits(return_X_y=True)
    signals = emg["x"].reshape(len(emg["y"]), -1)
    noisy = pixels / 16 + np.random.default_rng(0).normal(0, 0.3, pixels.shape)
    sets = {"EMG": ((signals - signals.mean()) / signals.std(), emg["y"]), "noisy digits": (noisy, digits)}
    rows = pd.DataFrame(
        {"data": name} | row for name, (x, y) in sets.items() for seed in range(100, 120) for row in audits(x, y, seed)
    )
    keys = ["data", "references", "list"]
    counts = pd.crosstab([rows[key] for key in keys], rows["verdict"]).join(rows.groupby(keys)["blamed"].sum())
    print(counts.join(rows.groupby(keys)[ATTACKS].mean().round(1)).to_string())


if __name__ == "__main__":
    main(sys.argv[1])
