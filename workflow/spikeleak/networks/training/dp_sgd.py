"""DP-SGD: Poisson sampling, clipping of whole records, Gaussian noise, and Opacus's accountant."""

import math
import warnings
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.optim import Optimizer

from spikeleak.errors import InputError
from spikeleak.networks.gpu.memory import gradient_floats
from spikeleak.networks.gpu.precision import arithmetic
from spikeleak.networks.guarantee import MECHANISM, Guarantee
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.network import Network
from spikeleak.networks.randomness import fill_gpu, secret_generator, secret_integers, secret_normal
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training.objective import Objective, make_objective
from spikeleak.networks.training.per_record_gradients import Factored, Gradients, floats_per_record, record_gradients
from spikeleak.networks.training.unnoised import refuse_change, unnoised_state
from spikeleak.seeds import derive, generator


@cache
def _noise(epsilon: float, delta: float, steps_per_epoch: int, epochs: int) -> tuple[float, float]:
    from opacus.accountants import PRVAccountant  # seconds to import, and only DP needs it
    from opacus.accountants.utils import get_noise_multiplier

    rate, steps = 1 / steps_per_epoch, steps_per_epoch * epochs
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


def certify(recipe: Recipe, records: int, trained_start: str | None = None) -> Guarantee | None:
    """Fixed before training, so a resumed run has no accountant to restore."""
    if recipe.dp_epsilon is None:
        return None
    steps = math.ceil(records / recipe.batch_size)
    noise, epsilon = _noise(recipe.dp_epsilon, recipe.dp_delta, steps, recipe.epochs)
    return Guarantee(
        epsilon=epsilon,
        delta=recipe.dp_delta,
        noise_multiplier=noise,
        steps_per_epoch=steps,
        expected_batch=records / steps,
        for_release=recipe.secret,
        mechanism=MECHANISM,
        trained_start=trained_start,
    )


def _norms(gradients: Gradients) -> Tensor:
    """[B]. A factored gradient's steps can cancel and leave only rounding errors, so its norm has a floor."""
    squares = []
    for each in gradients.values():
        square = each.dot(each)
        if isinstance(each, Factored):
            uncancelled = (each.inputs.norm(dim=-1) * each.outputs.norm(dim=-1)).flatten(1).sum(1)
            square = torch.maximum(square, (uncancelled / 100).square())
        squares.append(square)
    return torch.stack(squares).sum(0).clamp(min=0).sqrt()


def _only(kept: Tensor, gradient: Any) -> Any:
    """The gradient with zeros for the other records. A factor of 0 would not remove their NaN."""
    rows = {name: values.movedim(0, -1).where(kept, 0).movedim(-1, 0) for name, values in vars(gradient).items()}
    return replace(gradient, **rows)


def clipped_sum(objective: Objective, x: Tensor, targets: Tensor, clip: float) -> tuple[Tensor, dict[str, Tensor]]:
    """The summed loss, and the sum of the records' gradients, each clipped over all its steps and parameters.

    A record whose gradient is not finite adds nothing. It would otherwise show through any noise.
    """
    each, gradients = record_gradients(objective, x, targets)
    norms = _norms(gradients)
    finite = norms.isfinite()
    if not finite.all():
        gradients = {name: _only(finite, gradient) for name, gradient in gradients.items()}
    factors = (clip / (norms + 1e-6)).clamp(max=1).where(finite, 0)
    return each.nan_to_num(0, 0, 0).sum(), {
        name: gradient.weighted_sum(factors) for name, gradient in gradients.items()
    }


class PrivateStep:
    def __init__(self, network: Network, optimizer: Optimizer, inputs: Inputs, plan: Guarantee) -> None:
        self.network, self.optimizer, self.inputs, self.plan = network, optimizer, inputs, plan
        self.recipe, self.objective = inputs.recipe, make_objective(network, inputs.recipe)
        self.unnoised = unnoised_state(network)
        self.seeded_noise: torch.Generator | None = None
        by_gradients = gradient_floats(inputs.device, 2**26) // floats_per_record(self.objective)
        most = 256 if inputs.device.type == "cuda" else 64
        self.at_once = max(1, min(inputs.records_at_once(gradients=True), by_gradients, most))

    def epoch(self, members: np.ndarray, role: str, epoch: int) -> list[np.ndarray]:
        """Seed the epoch's noise, and draw its batches."""
        steps = self.plan.steps_per_epoch
        if self.recipe.secret:
            return [members[secret_integers(len(members)) % steps == 0] for _ in range(steps)]
        seed = derive(self.recipe.seed, "noise", role, epoch)
        self.seeded_noise = torch.Generator(self.inputs.device).manual_seed(seed)
        rng = generator(self.recipe.seed, "sampling", role, epoch)
        return [members[rng.random(len(members)) < 1 / steps] for _ in range(steps)]

    def __call__(self, x: Tensor, targets: Tensor) -> Tensor:
        if self.recipe.secret and x.is_cuda:
            fill_gpu(secret_generator(), x.device)
        total = x.new_zeros(())
        sums: dict[str, Tensor] = {}
        for some, wanted in zip(x.split(self.at_once), targets.split(self.at_once), strict=True):
            with arithmetic(x.device):  # whatever the `precision`: a rounded norm could let a gradient exceed dp_clip
                loss, more = clipped_sum(self.objective, self.inputs.sequence(some), wanted, self.recipe.dp_clip)
            total += loss
            sums = {name: sums.get(name, 0) + gradient for name, gradient in more.items()}
        self.update(sums)
        return total

    def _normal(self, shape: torch.Size) -> Tensor:
        if self.seeded_noise is None:
            return secret_normal(shape.numel(), self.inputs.device).view(shape)
        return torch.randn(shape, generator=self.seeded_noise, device=self.inputs.device)

    def update(self, sums: dict[str, Tensor]) -> None:
        deviation = self.plan.noise_multiplier * self.recipe.dp_clip
        for name, parameter in self.network.named_parameters():
            if parameter.requires_grad:
                noised = deviation * self._normal(parameter.shape) + sums.get(name, 0)
                parameter.grad = torch.empty_like(parameter).copy_(noised / self.plan.expected_batch)
        self.optimizer.step()

    def require_same_state(self) -> None:
        refuse_change(self.unnoised, unnoised_state(self.network))
