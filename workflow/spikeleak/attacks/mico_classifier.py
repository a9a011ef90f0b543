"""The MICO entry's meta-classifier: its feature table, and a small seeded search in place of auto-sklearn."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import ndtri
from scipy.stats import rankdata
from sklearn.compose import make_column_transformer
from sklearn.ensemble import ExtraTreesClassifier, HistGradientBoostingClassifier
from sklearn.inspection import permutation_importance
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import roc_auc_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from spikeleak.errors import InputError

Table = dict[str, np.ndarray]  # one array [N] for each feature
FOLDS = 3
# The search starts from these, and takes a classifier on all features only if that is clearly better.
BASELINES = {"loss": "loss", "half-calibrated loss": "loss_half_calibrated", "calibrated loss": "loss_calibrated"}
CLEAR_LEAD = 2.0  # standard errors


def _mean_where(values: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The mean over the chosen references, or over all of them for a record that has none."""
    chosen = np.where(chosen.any(0), chosen, True)
    return (values * chosen).sum(0) / chosen.sum(0)


def alignment_table(dots: np.ndarray, squares: np.ndarray, own: np.ndarray, inside: np.ndarray, variant: str) -> Table:
    """From `dots` and the references' `squares` [references, N, layers], the target's `own` squares [N, layers],
    and whether each reference trained on each record [references, N]."""
    dots, norms = dots.astype(np.float64), np.sqrt(np.maximum(squares, 0), dtype=np.float64)
    cosines = dots / np.maximum(norms * np.sqrt(np.maximum(own, 0), dtype=np.float64), 1e-30)
    table: Table = {}
    for layer in range(dots.shape[2]):
        values = (dots if variant == "published" else cosines)[..., layer]
        found = {
            "range": np.ptp(values, 0),
            "abs_sum": np.abs(values).sum(0),
            "min": values.min(0),
            "max": values.max(0),
        }
        if variant != "published":
            # A dot product is a cosine times two norms. The norms' ratio is the rest of what it says.
            ratio = np.log(np.sqrt(np.maximum(own[:, layer], 0)) + 1e-12) - np.log(norms[..., layer] + 1e-12)
            for side, chosen in (("in", inside), ("out", ~inside)):
                found |= {
                    f"cosine_{side}": _mean_where(values, chosen),
                    f"norm_ratio_{side}": _mean_where(ratio, chosen),
                }
        table |= {f"alignment_{name}_{layer + 1}": column for name, column in found.items()}
    return table


def _normal_scores(values: np.ndarray) -> np.ndarray:
    """Each record's rank [..., N] among its own model's, as a normal quantile."""
    return ndtri(rankdata(values, axis=-1) / (values.shape[-1] + 1))


def published_table(features: Table) -> Table:
    """The features span many orders of magnitude, hence the arcsinh."""
    return {name: np.arcsinh(1e3 * values) for name, values in features.items()}


def described_table(features: Table, losses: np.ndarray, inside: np.ndarray) -> Table:
    """Ranks, which models share, and the loss against the references' `losses` [references, N]."""
    table, theirs = {name: _normal_scores(values) for name, values in features.items()}, _normal_scores(losses)
    of_in, of_out = _mean_where(theirs, inside), _mean_where(theirs, ~inside)
    usual = (of_in + of_out) / 2
    less = {"over_in": of_in, "over_out": of_out, "calibrated": usual, "half_calibrated": usual / 2}
    return table | {f"loss_{name}": table["loss"] - each for name, each in less.items()}


def require_standardised(features: Table) -> Table:
    """A model's answers under `described`. Those without a loss were computed on its own scale, and do not compare."""
    if "loss" not in features:
        raise InputError("attacks: mico's stored answers are an older version's. Delete its folders under features/.")
    return features


def matrix(tables: list[Table]) -> np.ndarray:
    """[models, N, features], with features in name order."""
    return np.stack([np.stack([table[name] for name in sorted(table)], 1) for table in tables])


class _LowIsMember(LogisticRegression):
    """On one loss. Where there is little to find, a free fit could get the sign wrong."""

    def fit(self, x: np.ndarray, member: np.ndarray) -> "_LowIsMember":
        self.coef_: np.ndarray = -np.abs(super().fit(x, member).coef_)
        return self


def _candidates(seed: int, names: Sequence[str]) -> dict[str, Any]:
    baselines = {
        name: make_pipeline(make_column_transformer(("passthrough", [names.index(feature)])), _LowIsMember())
        for name, feature in BASELINES.items()
        if feature in names
    }
    boosting = {"learning_rate": 0.06, "min_samples_leaf": 30, "early_stopping": False, "random_state": seed}
    return baselines | {
        "logistic regression, C=0.03": make_pipeline(StandardScaler(), LogisticRegression(C=0.03, max_iter=1000)),
        "logistic regression, C=1": make_pipeline(StandardScaler(), LogisticRegression(max_iter=1000)),
        "extra trees": ExtraTreesClassifier(100, min_samples_leaf=5, max_features=0.3, random_state=seed),
        "boosted trees, depth 3": HistGradientBoostingClassifier(max_depth=3, **boosting),
    }


@dataclass
class Search:
    name: str
    classifier: Any  # fitted on all models
    held_out: np.ndarray  # [models, N]: each model's probabilities from a fit that never saw its group
    importance: np.ndarray  # [features, repeats]: the drop in AUC on held-out models

    def predict(self, x: np.ndarray) -> np.ndarray:
        return _predict(self.classifier, x)


def _predict(classifier: Any, x: np.ndarray) -> np.ndarray:
    return classifier.predict_proba(x.reshape(-1, x.shape[2]))[:, 1].reshape(x.shape[:2])


def _leads_clearly(first: np.ndarray, second: np.ndarray, member: np.ndarray) -> bool:
    """DeLong's test that one AUC exceeds another on the same records."""

    def outranked(scores: np.ndarray, side: np.ndarray) -> np.ndarray:
        return (rankdata(scores)[side] - rankdata(scores[side])) / (~side).sum()

    members, others = (outranked(first, side) - outranked(second, side) for side in (member, ~member))
    return bool(members.mean() > CLEAR_LEAD * np.sqrt(members.var() / len(members) + others.var() / len(others)))


def _choose(held_out: dict[str, np.ndarray], member: np.ndarray) -> str:
    """Stand-ins are each other's references, which flatters a classifier with many features."""
    ranked = sorted(held_out, key=lambda name: -roc_auc_score(member, held_out[name].ravel()))
    best, simple = ranked[0], next((name for name in ranked if name in BASELINES), ranked[0])
    return best if _leads_clearly(held_out[best].ravel(), held_out[simple].ravel(), member) else simple


def search(x: np.ndarray, member: np.ndarray, groups: np.ndarray, seed: int, names: Sequence[str] = ()) -> Search:
    """Choose a classifier for x [models, N, features] by its AUC on groups of models that it was not fitted on."""
    folds = [groups % FOLDS == fold for fold in np.unique(groups % FOLDS)]

    def fit(name: str, models: np.ndarray) -> Any:
        return _candidates(seed % 2**31, names)[name].fit(x[models].reshape(-1, x.shape[2]), member[models].ravel())

    fits = {name: [fit(name, ~fold) for fold in folds] for name in _candidates(0, names)}
    held_out = {name: np.empty(member.shape) for name in fits}
    for name, classifiers in fits.items():
        for fold, classifier in zip(folds, classifiers, strict=True):
            held_out[name][fold] = _predict(classifier, x[fold])
    best = _choose(held_out, member.ravel().astype(bool))
    rows, truth = x[folds[0]].reshape(-1, x.shape[2]), member[folds[0]].ravel()
    shuffled = permutation_importance(fits[best][0], rows, truth, scoring="roc_auc", n_repeats=3, random_state=0)
    return Search(best, fit(best, np.ones(len(x), bool)), held_out[best], shuffled.importances)
