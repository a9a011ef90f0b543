"""Answers of imaginary models, with a leak of a chosen size."""

import numpy as np
import pandas as pd

from spikeleak.attacks.catalogue import ATTACKS, choose_attack
from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.membership import draw
from spikeleak.auditing.protocol import arrange, run_attack
from spikeleak.auditing.split import Split

CLASSES = 4


def world(leak, counts, records=1200, **split):
    """Evidence and membership. `leak` is one number, or one for each model."""
    s, rng = Split(**split), np.random.default_rng(0)
    labels = np.arange(records) % CLASSES
    membership = draw(s, pd.DataFrame({"label": labels, "class": labels, "part": ""}))
    boost = 1 + rng.standard_normal(records) + np.reshape(leak, (-1, 1)) * membership.member
    logits = 0.6 * rng.standard_normal((*boost.shape, CLASSES)) + boost[..., None] * np.eye(CLASSES)[membership.labels]
    logits = logits.astype(np.float32)

    def shown(values):
        return np.round(np.clip(values / 3, 0, 1) * counts) / counts if counts else values

    def read(query, model):
        if query.name == "outputs":
            return {"outputs": shown(logits[model]), "membrane": logits[model]}
        if query.name == "activity":  # of the three columns, only the output layer's says anything
            noise = np.random.default_rng(model).poisson(50, (records, 2))
            output = np.round(20 * np.exp(0.2 * logits[model].sum(1, keepdims=True)))
            return {"spike counts": np.hstack([noise, output]), "hidden spike counts": noise}
        copies = logits[model, :, None] + 0.2 * np.random.default_rng(model).standard_normal((records, 3, CLASSES))
        if query.name != "trace":
            return {"outputs": shown(copies)}
        true = np.take_along_axis(copies, membership.labels[:, None, None], 2)[..., 0]
        return {"outputs": true - copies.mean(2), "membrane": true}

    return Evidence(membership.labels, len(logits), counts, read, "mse" if counts else "cross_entropy"), membership


def attack(name, evidence, membership, augmented=False):
    options = {"epochs": 15} if "epochs" in ATTACKS[name].options.model_fields else {}
    return run_attack(choose_attack(name, options, augmented), evidence, arrange(membership, evidence.models > 2))
