"""`class_weights`: a factor on each record's training loss. It needs no torch, so that a config is checked without."""

import numpy as np

from spikeleak.errors import InputError
from spikeleak.networks.recipe import Recipe


def require_weight_for_each(recipe: Recipe, classes: int) -> None:
    if (given := recipe.given_class_weights) and len(given) != classes:
        raise InputError(f"class_weights: has {len(given)} weights, and the data set has {classes} classes.")


def with_class_weights(recipe: Recipe, labels: np.ndarray, classes: int) -> Recipe:
    """With numbers in place of `balanced`, for a model that trains on these labels. The records' mean weight is 1."""
    if recipe.class_weights != "balanced":
        return recipe
    if recipe.private:
        raise InputError("class_weights: balanced counts the classes without noise. Under DP, give the numbers.")
    counts = np.bincount(labels, minlength=classes)
    weights = len(labels) / (np.count_nonzero(counts) * counts.clip(min=1))
    return recipe.model_copy(update={"class_weights": " ".join(map(str, weights))})
