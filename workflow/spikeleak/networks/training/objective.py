"""The loss that a network is trained on."""

from collections.abc import Mapping
from functools import cached_property
from typing import Any

import torch
from torch import Tensor

from spikeleak.errors import InputError
from spikeleak.hooks import accepted, blamed, is_hook, load, with_options
from spikeleak.losses import LOSSES
from spikeleak.networks.models.activity import with_hidden_spikes
from spikeleak.networks.models.network import Network
from spikeleak.networks.models.outputs import Probabilities, Spikes, usual_loss
from spikeleak.networks.recipe import Recipe


class Objective:
    """Each record's loss [B] under one network, for targets [B, classes]."""

    separable = True  # no record's loss depends on another's, so one backward pass gives each its gradient

    def __init__(self, network: Network, name: str, per_step: bool = False) -> None:
        self.network, self.name, self.per_step = network, name, per_step

    def _scaled(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """In the targets' precision, and times `logit_scale`."""
        outputs, scale = outputs.to(targets.dtype), self.network.kind.scale
        return outputs if scale == 1 else outputs * scale

    def _logits(self, probabilities: Tensor) -> Tensor:
        return self.network.kind.per_step(probabilities if self.per_step else probabilities.mean(0, keepdim=True))

    def of_outputs(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """From outputs [T, B, classes], as the network returns them."""
        kind = self.network.kind
        asked_by_attack = targets.dtype == torch.float64 and not outputs.requires_grad
        if asked_by_attack and isinstance(kind, Spikes) and not self.per_step:
            # Equal spike counts must give the very same loss, at whatever steps and classes they fall.
            means = (outputs.double() * kind.unit).round().mean(0) / kind.unit
            return LOSSES[self.name](self._scaled(means, targets), targets, torch).round(decimals=12)
        if isinstance(kind, Probabilities) and self.name == "cross_entropy":  # which takes a softmax of its own
            outputs = self._logits(outputs.to(targets.dtype))
        outputs = self._scaled(outputs, targets)
        return LOSSES[self.name](outputs if self.per_step else outputs.mean(0, keepdim=True), targets, torch).mean(0)

    def __call__(self, x: Tensor, targets: Tensor) -> Tensor:
        """From inputs [T, B, ...]."""
        return self.of_outputs(self.network(x), targets)


class UsualObjective(Objective):
    """For attacks on a model from the user's trainer, whose loss is unknown."""

    def __init__(self, network: Network) -> None:
        super().__init__(network, usual_loss(network.kind))

    def _logits(self, probabilities: Tensor) -> Tensor:
        return probabilities  # `of_outputs` has converted them

    def of_outputs(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return super().of_outputs(self.network.kind.per_step(outputs), targets)


class OwnObjective(Objective):
    separable = False

    def __init__(self, network: Network, name: str, options: Mapping[str, Any]) -> None:
        super().__init__(network, name)
        self.function = load("loss", name)
        self.options = with_options(self.function, "loss", name, {}, options)
        self.sees_spikes = bool(accepted(self.function, {"spikes": None}))

    def _losses(self, outputs: Tensor, targets: Tensor, spikes: list[Tensor]) -> Tensor:
        outputs = self._scaled(outputs, targets)
        with blamed("loss", self.name):
            losses = self.function(outputs, targets, **{"spikes": spikes} if self.sees_spikes else {}, **self.options)
        if not isinstance(losses, Tensor) or losses.shape != (len(targets),):
            got = f"a tensor of shape {list(losses.shape)}" if isinstance(losses, Tensor) else type(losses).__name__
            raise InputError(
                f"loss: {self.name} returned {got} for {len(targets)} records. "
                'Return a tensor with one loss for each, as reduction="none" does.'
            )
        return losses

    @cached_property
    def _silence(self) -> list[Tensor]:
        """Zeros [T, 1, ...] in the shape of each hidden layer's spikes."""
        steps, *shape = self.network.input_shape
        with torch.no_grad():
            _, spikes = with_hidden_spikes(self.network, next(self.network.parameters()).new_ones(steps, 2, *shape))
        return [torch.zeros_like(layer[:, :1]) for layer in spikes]

    def of_outputs(self, outputs: Tensor, targets: Tensor) -> Tensor:
        """The loss as if the hidden layers were silent, because an attacker who has only outputs cannot see them."""
        silence = self._silence if self.sees_spikes else []
        return self._losses(outputs, targets, [each.repeat_interleave(len(targets), 1) for each in silence])

    def __call__(self, x: Tensor, targets: Tensor) -> Tensor:
        outputs, spikes = with_hidden_spikes(self.network, x) if self.sees_spikes else (self.network(x), [])
        return self._losses(outputs, targets, spikes)


class Weighted(Objective):
    """Another objective, times the weight of each record's class. No batch is divided by its weights' sum, as in
    torch's losses, because that would tie its records together."""

    def __init__(self, plain: Objective, weights: list[float]) -> None:
        super().__init__(plain.network, plain.name)
        self.plain, self.separable = plain, plain.separable
        self.weights = torch.tensor(weights, device=next(plain.network.parameters()).device)

    def of_outputs(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return self.plain.of_outputs(outputs, targets) * (targets * self.weights).sum(1)

    def __call__(self, x: Tensor, targets: Tensor) -> Tensor:
        return self.plain(x, targets) * (targets * self.weights).sum(1)


def training_objective(network: Network, recipe: Recipe) -> Objective:
    """With the class weights, which attacks leave out."""
    plain, weights = make_objective(network, recipe), recipe.given_class_weights
    return Weighted(plain, weights) if weights else plain


def make_objective(network: Network, recipe: Recipe) -> Objective:
    if recipe.trainer:
        return UsualObjective(network)
    if is_hook(recipe.loss):
        return OwnObjective(network, recipe.loss, recipe.loss_options)
    # Spikes mean something only as a rate. To a usual ANN each frame is a sample with the recording's label.
    on_the_mean = recipe.method.spikes or recipe.fed_as_snn or recipe.output_fires
    name = network.settings.get("loss", recipe.loss)
    return Objective(network, name, per_step=recipe.architecture.frames_are_samples and not on_the_mean)
