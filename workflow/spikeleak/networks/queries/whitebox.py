"""The MICO entry's features that need one model alone, batched over records.

`variant` chooses between what the entry's text describes and what its published code does.
"""

import numpy as np
import torch
from torch import Tensor

from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.network import Network
from spikeleak.networks.queries.alignment import (
    StandardObjective,
    attack_objective,
    few_at_a_time,
    of_weights,
    weight_norms,
)
from spikeleak.networks.queries.blackbox import Arrays
from spikeleak.networks.queries.copies import joined
from spikeleak.networks.training.objective import Objective
from spikeleak.networks.training.per_record_gradients import after_own_step, record_gradients
from spikeleak.seeds import generator

INPUT_STEPS, DESCENT, ASCENT = 10, -0.1, 0.01
EXTRA_RATE = 0.05
NEIGHBOURS, NEIGHBOUR_NOISE = 50, 0.5
DIRECTIONS, WALK_STEPS, WALK_NOISE = 10, 100, 0.1


def noise(inputs: Inputs, positions: np.ndarray, role: str, count: int, shape: torch.Size) -> Tensor:
    """[B, count, *shape]. A record gets the same noise from every model and in every batch."""
    rngs = (generator(inputs.recipe.seed, role, int(row)) for row in inputs.rows[positions])
    return inputs.send(np.stack([rng.standard_normal((count, *shape), np.float32) for rng in rngs]))


class _Probe:
    """One model and a batch of records x [B, ...]."""

    def __init__(self, inputs: Inputs, objective: Objective, positions: np.ndarray, published: bool) -> None:
        self.inputs, self.network, self.positions, self.published = inputs, objective.network, positions, published
        self.x, self.targets = inputs.scaled(inputs.raw(positions)), inputs.targets(positions)
        self.objective, self.losses = objective, objective.of_outputs
        self.first = self.steps(self.x)
        self.loss = self.losses(self.first, self.targets)

    def steps(self, x: Tensor) -> Tensor:
        return self.network(self.inputs.sequence(x))

    def move_input(self, rate: float) -> tuple[Tensor, Tensor]:
        """The drop in loss and the distance moved."""
        if self.published:  # rescales the input, and compares the last two steps
            before, x = (self.x * (1 + rate) ** steps for steps in (INPUT_STEPS - 1, INPUT_STEPS))
            start = self.losses(self.steps(before), self.targets)
        else:
            start, x = self.loss, self.x
            for _ in range(INPUT_STEPS):
                with torch.enable_grad():
                    x = x.detach().requires_grad_()
                    # No gradient passes a random encoder, and then the input stays where it is.
                    total = self.losses(self.steps(x), self.targets).sum()
                    (slope,) = torch.autograd.grad(total, x, materialize_grads=True)
                x = x + rate * slope
        return start - self.losses(self.steps(x), self.targets), (x - self.x).flatten(1).norm(dim=1)

    def extra_step(self) -> dict[str, Tensor]:
        x = self.inputs.sequence(self.x)
        _, gradients = record_gradients(self.objective, x, self.targets)
        layers = of_weights(self.network, gradients)
        norms = {f"gradient_norm_{i}": layer.dot(layer).clamp(min=0).sqrt() for i, layer in enumerate(layers, 1)}
        if self.published:  # drops the last layer and the change in loss
            return dict(list(norms.items())[:-1])
        relative = {name: norms[name] * size for name, size in zip(norms, weight_norms(self.network), strict=True)}
        # A layer that is c times as large has gradients c times as small, so its rate grows with c squared.
        sizes = {name: p.square().sum() / len(torch.atleast_1d(p)) for name, p in self.network.named_parameters()}
        steps = {name: gradient.times(sizes[name]) for name, gradient in gradients.items()}
        after = self.losses(after_own_step(self.network, x, steps, EXTRA_RATE), self.targets)
        return relative | {"extra_step_loss": self.loss - after}

    def merlin(self) -> Tensor:
        offsets = NEIGHBOUR_NOISE * noise(self.inputs, self.positions, "merlin", NEIGHBOURS, self.x.shape[1:])
        passes = joined(self.inputs, (self.inputs.sequence(self.x + each) for each in offsets.unbind(1)))
        outputs = [each for x in passes for each in self.network(x).split(len(self.x), 1)]
        changes = torch.stack([self.losses(each, self.targets) for each in outputs]) - self.loss
        return (changes.norm(dim=0) / (self.loss + 1e-10) + 1e-10).log().clamp(min=0)

    def hinge(self) -> Tensor:
        scale = self.objective.scale if isinstance(self.objective, StandardObjective) else 1
        outputs = self.network.kind.mean(self.first) / scale
        return (outputs * self.targets).sum(1) - outputs.masked_fill(self.targets > 0, -torch.inf).amax(1)

    def blind_walk(self) -> Tensor:
        """Mean steps along random directions until the prediction changes. A walk that has ended costs nothing."""
        start = (self.targets if self.published else self.network.kind.mean(self.first)).argmax(1)
        directions = WALK_NOISE * noise(self.inputs, self.positions, "walk", DIRECTIONS, self.x.shape[1:]).flatten(0, 1)
        lengths = self.x.new_full((len(directions),), WALK_STEPS)
        walking = torch.arange(len(directions), device=self.x.device)
        at_once = self.inputs.records_at_once() if self.x.is_cuda else max(len(self.x), 16)
        for step in range(1, WALK_STEPS):
            for some in walking.split(at_once):
                outputs = self.network.kind.mean(self.steps(self.x[some // DIRECTIONS] + step * directions[some]))
                lengths[some[outputs.argmax(1) != start[some // DIRECTIONS]]] = step
            walking = walking[lengths[walking] == WALK_STEPS]
            if not len(walking):
                break
        return lengths.view(-1, DIRECTIONS).mean(1)

    def features(self) -> dict[str, Tensor]:
        found = {"merlin": self.merlin(), "hinge": self.hinge(), "blind_walk": self.blind_walk(), **self.extra_step()}
        for name, rate in (("descent", DESCENT), ("ascent", ASCENT)):
            found[f"{name}_loss"], found[f"{name}_distance"] = self.move_input(rate)
        return found if self.published else found | {"loss": self.loss}


@torch.no_grad()
def whitebox(network: Network, inputs: Inputs, positions: np.ndarray, variant: str) -> Arrays:
    """One array [N] for each feature."""
    chunks, objective = few_at_a_time(inputs, network, positions, 1), attack_objective(network, inputs, variant)
    found = [_Probe(inputs, objective, some, variant == "published").features() for some in chunks]
    return {name: torch.cat([each[name] for each in found]).cpu().numpy() for name in found[0]}
