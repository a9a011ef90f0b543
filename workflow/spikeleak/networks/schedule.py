"""The batch size, epochs and learning rate that the user leaves open, from epsilon and the public size of the data.

All follow from one number, the `signal`: how many times the mean of the units' gradients can stand above the noise,
if the whole budget were spent on it once. docs/privacy.md has the reasons.
"""

import math
from bisect import bisect

from spikeleak.networks.recipe import Recipe

SCHEDULE = ("batch_size", "epochs", "learning_rate")
_WITHOUT_NOISE = 4.0  # the budget as which a reservoir without DP is scheduled
_MOST_SIGNAL = 40_000  # beyond this, stability limits a reservoir's rate, and not noise


def gaussian_delta(mu: float, epsilon: float) -> float:
    """The exact delta of one Gaussian mechanism whose sensitivity is `mu` deviations (Balle and Wang, Theorem 8)."""
    above, below = (math.erfc((epsilon / mu + side * mu / 2) / math.sqrt(2)) / 2 for side in (-1, 1))
    return above - (math.exp(epsilon + math.log(below)) if below else 0)


def gaussian_budget(epsilon: float, delta: float) -> float:
    """The largest such `mu` that keeps (epsilon, delta)."""
    unit = 1e-9
    return unit * bisect(range(1, 2**44), delta, key=lambda count: gaussian_delta(count * unit, epsilon))


def scheduled(recipe: Recipe, units: int) -> Recipe:
    """With a value for each setting in `recipe.auto`, for a model that trains on so many records or people."""
    if not recipe.auto:
        return recipe
    mu = gaussian_budget(recipe.dp_epsilon, recipe.dp_delta) if recipe.dp_epsilon else _WITHOUT_NOISE
    signal = units * mu
    if recipe.architecture.fixed_features:
        signal = min(signal, _MOST_SIGNAL)
        steps, share, drift = max(60.0, 0.6 * math.sqrt(signal)), 1.0, 22 * signal**-0.3
    else:
        steps = max(40.0, 3.3 * math.sqrt(signal))
        # Sampling costs almost no privacy while the noise multiplier stays above 2.
        share = min(1.0, 2.5 * mu / math.sqrt(steps))
        drift = 0.03 if recipe.initial_weights else 0.12  # the larger one overwrites what the first weights hold
    epochs = math.ceil(steps * share) if "epochs" in recipe.auto else recipe.epochs
    batches = 1 if share == 1 and "epochs" in recipe.auto else max(1, round(steps / epochs))
    batch_size = math.ceil(units / batches) if "batch_size" in recipe.auto else recipe.batch_size
    steps = epochs * math.ceil(units / batch_size)
    # `drift` is how far the noise alone moves each weight. Adam divides by the noise, and SGD must be told it.
    rate = drift / math.sqrt(steps)
    if recipe.optimizer == "sgd":
        rate *= (1 - recipe.momentum) * signal / (recipe.clip * math.sqrt(steps))
    values = {"batch_size": batch_size, "epochs": epochs, "learning_rate": float(f"{rate:.3g}")}
    return recipe.model_copy(update={name: values[name] for name in recipe.auto})
