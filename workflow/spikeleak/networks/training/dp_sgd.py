"""DP-SGD: Poisson sampling, clipping of whole records or people, and Gaussian noise."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spikeleak.data.augmentation import DRAWS
from spikeleak.networks.gpu.memory import gradient_floats
from spikeleak.networks.gpu.precision import arithmetic
from spikeleak.networks.guarantee import Guarantee
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.network import Network
from spikeleak.networks.randomness import fill_gpu, secret_generator, secret_integers, secret_normal
from spikeleak.networks.training.objective import Objective, training_objective
from spikeleak.networks.training.optimizer import Optimizer
from spikeleak.networks.training.per_record_gradients import Factored, Gradients, floats_per_record, record_gradients
from spikeleak.networks.training.unnoised import refuse_change, unnoised_state
from spikeleak.seeds import derive, generator

Sums = dict[str, Tensor]  # for each parameter's name


@dataclass(frozen=True)
class Units:
    """What an epsilon protects: each of a model's records, or each person with all of theirs."""

    members: np.ndarray  # [n] positions
    people: np.ndarray | None = None  # [n] whose each is

    @cached_property
    def groups(self) -> list[np.ndarray]:
        """Each unit's positions."""
        if self.people is None:
            return list(self.members[:, None])
        return np.split(self.members[np.argsort(self.people, kind="stable")], self.sizes.cumsum()[:-1])

    @cached_property
    def sizes(self) -> np.ndarray:
        return np.ones_like(self.members) if self.people is None else np.unique(self.people, return_counts=True)[1]

    def __len__(self) -> int:
        return len(self.sizes)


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


def clip_factors(norms: Tensor, clip: float) -> Tensor:
    """A unit whose gradient is not finite adds nothing. It would otherwise show through any noise."""
    return (clip / (norms + 1e-6)).clamp(max=1).where(norms.isfinite(), 0)


def clipped_sum(objective: Objective, x: Tensor, targets: Tensor, clip: float, copies: int = 1) -> tuple[Tensor, Sums]:
    """The summed loss, and the sum of the records' gradients, each clipped over all its steps and parameters.

    A record's `copies` lie side by side in the batch, and its gradient is their mean.
    """
    each, gradients = record_gradients(objective, x, targets, copies)
    norms = _norms(gradients)
    if not (finite := norms.isfinite()).all():
        gradients = {name: _only(finite, gradient) for name, gradient in gradients.items()}
    factors = clip_factors(norms, clip)
    return each.nan_to_num(0, 0, 0).sum(), {
        name: gradient.weighted_sum(factors) for name, gradient in gradients.items()
    }


class PrivateStep:
    def __init__(self, network: Network, optimizer: Optimizer, inputs: Inputs, plan: Guarantee, units: Units) -> None:
        self.network, self.optimizer, self.inputs, self.plan, self.units = network, optimizer, inputs, plan, units
        self.recipe, self.objective = inputs.recipe, training_objective(network, inputs.recipe)
        self.trained = {name: each for name, each in network.named_parameters() if each.requires_grad}
        self.unnoised = unnoised_state(network)
        self.seeded_noise: torch.Generator | None = None
        by_gradients = gradient_floats(inputs.device, 2**26) // floats_per_record(self.objective)
        most = 256 if inputs.device.type == "cuda" else 64
        by_activations = inputs.records_at_once(gradients=True)
        if inputs.device.type == "cpu" and not any(isinstance(layer, nn.Conv2d) for layer in network.modules()):
            by_activations = 2**22 // math.prod(network.input_shape)
        self.at_once = max(1, min(by_activations, by_gradients, most))

    def epoch(self, role: str, epoch: int) -> list[np.ndarray]:
        """Seed the epoch's noise, and draw the numbers of each batch's units."""
        steps, count = self.plan.steps_per_epoch, len(self.units)
        if self.recipe.secret:
            return [np.flatnonzero(secret_integers(count) % steps == 0) for _ in range(steps)]
        seed = derive(self.recipe.seed, "noise", role, epoch)
        self.seeded_noise = torch.Generator(self.inputs.device).manual_seed(seed)
        rng = generator(self.recipe.seed, "sampling", role, epoch)
        return [np.flatnonzero(rng.random(count) < 1 / steps) for _ in range(steps)]

    def _passes(self, positions: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[Tensor, Tensor]]:
        """Augmented records [T, B, ...] and their targets, a few at a time, with each record's copies together."""
        copies = self.recipe.copies
        size = max(1, self.at_once // copies)
        for first in range(0, len(positions), size):
            some = positions[first : first + size].repeat(copies)
            x, targets = self.inputs.training_batch(some, rng.random((len(some), DRAWS), np.float32))
            yield self.inputs.sequence(x), targets

    def _of_person(self, positions: np.ndarray, rng: np.random.Generator) -> tuple[Tensor, Sums]:
        """The summed loss, and the clipped mean of the records' gradients."""
        self.network.zero_grad()
        total = torch.zeros((), device=self.inputs.device)
        for x, targets in self._passes(positions, rng):
            loss = self.objective(x, targets).sum() / self.recipe.copies
            (loss / len(positions)).backward()
            total += loss.detach().nan_to_num(0, 0, 0)
        self.network.rest()
        found = {name: each.grad for name, each in self.trained.items() if each.grad is not None}
        factor = clip_factors(torch.stack([each.norm() for each in found.values()]).norm(), self.recipe.clip)
        return total, {name: each.nan_to_num(0, 0, 0) * factor for name, each in found.items()}

    def clipped(self, batch: np.ndarray, rng: np.random.Generator) -> Iterator[tuple[Tensor, Sums]]:
        """The summed losses and clipped gradients of these units, in parts."""
        if self.units.people is not None:
            return (self._of_person(self.units.groups[unit], rng) for unit in batch)
        passes = self._passes(self.units.members[batch], rng)
        return (clipped_sum(self.objective, *each, self.recipe.clip, self.recipe.copies) for each in passes)

    def __call__(self, batch: np.ndarray, rng: np.random.Generator) -> Tensor:
        """Take a step, and return the batch's summed loss. An empty batch still gets its noise."""
        device = self.inputs.device
        if self.recipe.secret and device.type == "cuda":
            fill_gpu(secret_generator(), device)
        total, sums = torch.zeros((), device=device), Sums()
        with arithmetic(device):  # whatever the `precision`: a rounded norm could let a gradient exceed dp_clip
            for loss, more in self.clipped(batch, rng):
                total += loss
                sums = {name: sums.get(name, 0) + more.get(name, 0) for name in sums | more}  # type: ignore[misc]
        self.update(sums)
        return total

    def noised(self, total: Tensor, clip: float) -> Tensor:
        """The mean over an expected batch, from a sum to which no unit adds more than `clip`."""
        if self.recipe.secret:
            normal = secret_normal(total.numel(), total.device).view(total.shape)
        else:
            normal = torch.randn(total.shape, generator=self.seeded_noise, device=total.device)
        noised = (self.plan.noise_multiplier * clip * normal + total) / self.plan.expected_batch
        return noised.to(total.dtype)

    def gradient(self, total: Tensor) -> Tensor:
        return self.noised(total, self.recipe.clip)

    def update(self, sums: Sums) -> None:
        for name, parameter in self.trained.items():
            total = sums[name] if name in sums else torch.zeros_like(parameter)
            parameter.grad = torch.empty_like(parameter).copy_(self.gradient(total))
        self.optimizer.step()

    def require_same_state(self) -> None:
        if self.recipe.own_layers:  # no built-in network that takes DP keeps any
            refuse_change(self.unnoised, unnoised_state(self.network))
