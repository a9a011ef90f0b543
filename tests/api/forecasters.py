"""Forecasters of real signals that overfit, and a LiRA for them that shares no code with spikeleak."""

import numpy as np
import pandas as pd
from scipy.stats import norm
from sklearn.metrics import roc_auc_score

import spikeleak

FILES = {"heartbeats": ("people/heartbeats.npz", "subject"), "motion": ("wearables/motion.npz", "volunteer")}


def load(data, name, task="window"):
    """The first three quarters of each window, what to predict from them, and whose each is."""
    file, who = FILES[name]
    stored = np.load(f"{data}/{file}")
    windows, cut = stored["x"].astype(float), 3 * stored["x"].shape[1] // 4
    past = windows[:, :cut].reshape(len(windows), -1)
    tasks = {
        "window": windows[:, cut:],
        "value": windows[:, -1, 0],
        "class": pd.get_dummies(stored["y"]).to_numpy(float),
    }
    return (past - past.mean()) / past.std(), tasks[task], stored[who]


def train(past, future, rng, width=200, penalty=10.0):
    """Ridge regression on a random hidden layer, which is new for each model."""
    weights, bias = rng.normal(size=(past.shape[1], width)) / past.shape[1] ** 0.5, rng.normal(size=width)

    def hidden(x):
        return np.maximum(x @ weights + bias, 0)

    h, mean = hidden(past), future.mean(0)
    centre = h.mean(0)
    gram = (h - centre).T @ (h - centre) + penalty * np.eye(width)
    readout = np.linalg.solve(gram, (h - centre).T @ (future - mean).reshape(len(h), -1))
    return lambda x: ((hidden(x) - centre) @ readout).reshape(len(x), *future.shape[1:]) + mean


def arguments(signals, seed, people=False, records=1000, models=8, leak=True):
    """Without `leak`, the target trains on as many records that are not audited, and its member list means nothing."""
    (past, future, subjects), rng = signals, np.random.default_rng(seed)
    audited, spare = np.split(rng.permutation(len(past)), [records])
    x, y, who = past[audited], future[audited], subjects[audited] if people else None
    member, _, *known = spikeleak.splits(records, models + 2, seed, subjects=who)
    own = audited[member] if leak else spare[: member.sum()]
    given = {"outputs": train(past[own], future[own], rng)(x), "labels": y, "member": member, "subjects": who}
    if models:
        given |= {"references": np.stack([train(x[row], y[row], rng)(x) for row in known]), "reference_member": known}
    return given | {"kind": "values"}


def lira_auc(outputs, labels, member, references, reference_member, subjects, **_):
    """The best of four LiRAs, picked on the target, which favours them.

    They take the log squared error, alone or with the log absolute one, and each record's variance or a shared one.
    """
    errors = np.abs(np.concatenate([references, outputs[None]]) - labels).reshape(len(references) + 1, len(labels), -1)
    known, aucs = np.array(reference_member), []
    for shared in (True, False):
        scores = np.zeros(len(labels))
        for signal in (np.log((errors**2).mean(2)), np.log(errors.mean(2))):
            for sign, side in ((1, known), (-1, ~known)):
                values = np.ma.masked_array(signal[:-1], ~side)
                variance = values.var(0, ddof=1).data
                scores += sign * norm.logpdf(
                    signal[-1], values.mean(0).data, np.sqrt(variance.mean() if shared else variance)
                )
            table = pd.DataFrame({"member": member, "score": scores})
            table = table if subjects is None else table.groupby(subjects).mean()
            aucs.append(roc_auc_score(table["member"], table["score"]))
    return max(aucs)
