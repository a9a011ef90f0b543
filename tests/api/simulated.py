"""Logits of imaginary models, for `spikeleak.audit`."""

import numpy as np

import spikeleak


def arguments(records=600, models=8, leak=1.0, classes=4, seed=0, known=None):
    """Records differ in difficulty, and a model is surer of its members by `leak`."""
    rng = np.random.default_rng(seed)
    labels, difficulty = rng.integers(classes, size=records), 1.5 * rng.standard_normal(records)
    member = rng.random(records) < 0.5
    known = spikeleak.splits(records, models, seed) if known is None else known

    def logits(trained):
        boost = (2 + difficulty + leak * trained)[:, None] * np.eye(classes)[labels]
        return (boost + 0.6 * rng.standard_normal((records, classes))).astype(np.float32)

    given = {"outputs": logits(member), "labels": labels, "member": member}
    return given | {"references": np.stack([logits(row) for row in known]), "reference_member": known}


def auc(attack="lira", **given):
    return (
        spikeleak.audit(**given, attacks=[attack]).attacks.query("subset == 'all'").set_index("attack")["auc"][attack]
    )
