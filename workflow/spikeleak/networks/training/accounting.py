"""How much noise a training needs, and the epsilon that it then keeps."""

import math
import warnings
from functools import cache

from spikeleak.errors import InputError
from spikeleak.networks.guarantee import MECHANISM, Guarantee
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.schedule import gaussian_budget


@cache
def _noise(epsilon: float, delta: float, steps_per_epoch: int, steps: int) -> tuple[float, float]:
    if steps_per_epoch == 1 and (mu := gaussian_budget(epsilon, delta)):
        return math.sqrt(steps) / mu, epsilon  # whole batches compose exactly, as one Gaussian mechanism
    from opacus.accountants import PRVAccountant  # seconds to import
    from opacus.accountants.utils import get_noise_multiplier

    rate = 1 / steps_per_epoch
    with warnings.catch_warnings(action="ignore"):  # its search passes through extreme values
        try:
            noise = get_noise_multiplier(
                target_epsilon=epsilon, target_delta=delta, sample_rate=rate, steps=steps, accountant="prv"
            )
        except (ValueError, RuntimeError) as error:
            raise InputError(f"dp_epsilon: no noise level gives {epsilon} over {steps} steps ({error}).") from None
        accountant = PRVAccountant()
        accountant.history = [(noise, rate, steps)]
        return noise, float(accountant.get_epsilon(delta))


def centring_epochs(recipe: Recipe) -> int:
    """A reservoir first finds its features' mean, in noised steps like all the others."""
    return math.ceil(recipe.epochs / 15) if recipe.architecture.fixed_features else 0


def certify(recipe: Recipe, units: int, trained_start: str | None = None) -> Guarantee:
    """For so many records or people. Fixed before training, so a resumed run has no accountant to restore."""
    batches = math.ceil(units / recipe.batch_size)
    steps = batches * (recipe.epochs + centring_epochs(recipe))
    noise, epsilon = _noise(recipe.dp_epsilon, recipe.dp_delta, batches, steps) if recipe.private else (0, math.inf)
    return Guarantee(
        epsilon=epsilon,
        delta=recipe.dp_delta,
        noise_multiplier=noise,
        steps_per_epoch=batches,
        expected_batch=units / batches,
        for_release=recipe.secret,
        mechanism=MECHANISM,
        trained_start=trained_start,
        unit=recipe.dp_unit,
        steps=steps,
    )
