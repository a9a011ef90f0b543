"""Trying all of the user's code on a few records, so that its faults show before a grid trains."""

import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch.optim.optimizer import register_optimizer_step_post_hook

from spikeleak.data.augmentation import DRAWS
from spikeleak.errors import InputError
from spikeleak.hooks import blamed
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.architectures import Parts
from spikeleak.networks.models.building import network_for
from spikeleak.networks.models.network import Network, require_spikes
from spikeleak.networks.models.neurons import potentials
from spikeleak.networks.models.quantisation import weight_matrices
from spikeleak.networks.models.weights import restore
from spikeleak.networks.randomness import seeded
from spikeleak.networks.training.learner import is_finite
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.training.optimizer import make_optimizer
from spikeleak.networks.training.trainer import Trainer
from spikeleak.networks.user_code.checks import answer, require_independence, require_no_unnoised_state, same
from spikeleak.networks.user_code.probe import excited

_RECORDS = 64
_SECONDS = 20  # after which a trainer that is still stepping is taken to work


class _Enough(BaseException):
    """Not an Exception, so that the trainer does not catch it."""


@contextmanager
def _time_limit() -> Iterator[None]:
    end = time.monotonic() + _SECONDS

    def stop_if_late(*_: Any) -> None:
        if time.monotonic() > end:
            raise _Enough

    with register_optimizer_step_post_hook(stop_if_late):
        yield


def _spread(members: np.ndarray, count: int) -> np.ndarray:
    """A few members from all over the list, because records are often sorted by class."""
    return members[:: max(1, len(members) // count)][:count]


def _try_trainer(name: str, inputs: Inputs, members: np.ndarray) -> Network | None:
    """The network after training on a few records, or None if the time limit stopped the trainer."""

    def train(some: np.ndarray) -> Network:
        with _time_limit():
            model = Trainer(name, warns=False).fit(inputs, some, "0a")
        if model.diverged:
            raise InputError(f"trainer: {name} left NaN or infinite weights. Check its loss and its learning rate.")
        return model.network

    try:
        try:
            return train(_spread(members, _RECORDS))
        except InputError:
            if len(members) <= _RECORDS:
                raise
            return train(members)  # it may need more than a few, as for one full batch
    except _Enough:
        return None


def _try_step(network: Network, inputs: Inputs, members: np.ndarray) -> None:
    recipe, some = inputs.recipe, _spread(members, 4)
    objective = make_objective(network, recipe)
    key = next((name for name in ("loss", "predict") if name in recipe.hooks), recipe.own_layers or "augmentation")
    hook = getattr(recipe, key)
    for seed in range(2):  # state that is not reset fails in the second backward pass
        x, targets = inputs.training_batch(some, np.random.default_rng(seed).random((len(some), DRAWS), np.float32))
        if recipe.private:  # which passes one record at a time
            x, targets = x[:1], targets[:1]
        network.train().zero_grad()
        losses = objective(inputs.sequence(x), targets)
        if not losses.isfinite().all():
            raise InputError(f"{key}: {hook} gives a NaN or infinite loss on an untrained network.")
        if not losses.requires_grad:
            culprits = " or ".join(name for name in ("model", "predict", "loss") if name in recipe.hooks) or key
            raise InputError(
                f"{culprits}: no gradient leads from the loss to the weights. "
                "Remove no_grad(), detach() or numpy(), or train with a `trainer`."
            )
        with blamed(key, f"the backward pass of {hook}"):
            losses.sum().backward()
    make_optimizer(network, recipe, inputs.device).step()


def _try_neurons(inputs: Inputs, culprit: str) -> None:
    """A layer alone, because an untrained network may be silent, and its last layer would get a gradient anyway."""
    recipe = inputs.recipe
    neurons = Parts(recipe, inputs.shape, inputs.classes).neurons()
    current = torch.linspace(-2, 6, 4 * 2 * 64).view(64, 2, 4).permute(2, 1, 0).requires_grad_()
    try:
        spikes = neurons(current)
    except InputError:
        return  # it may be sized for its layers, where it is tried next
    if not (spikes.requires_grad or recipe.architecture.fixed_features or recipe.trainer):
        raise InputError(
            f"{culprit} passes no gradient. Fire through a surrogate, and remove any detach() or no_grad()."
        )
    if recipe.output_fires:
        require_spikes(spikes, culprit)
        potentials(neurons, current)


def _require_whole_state_dict(trained: Network, inputs: Inputs) -> None:
    """Refuse a network whose state dict does not fully describe it, since attacks query the stored copy."""
    key = inputs.recipe.own_layers or "model"
    key = "model" if key == "predict" else key
    name = getattr(inputs.recipe, key)
    trained.rest()
    with tempfile.TemporaryDirectory() as folder, seeded(1):
        path = Path(folder, "state_dict")
        torch.save(trained.stored.state_dict(), path)
        try:
            fresh = restore(network_for(inputs, fast=False), path)
        except InputError as error:
            cause = str(error).removeprefix(f"{path}: ")
            raise InputError(f"{key}: once trained, {name} {cause}") from None
    for gain in (1, 8):
        answers = []
        for network in (trained, fresh):
            with seeded(0), excited(network, gain):
                answers.append(answer(network.eval(), inputs.sample()))
        if not same(*answers):
            raise InputError(
                f"{key}: {name} answers differently once it is saved and loaded. Something random or "
                "learned is missing from its state dict. Make that a parameter, or use register_buffer."
            )


def _require_gradients(network: Network, inputs: Inputs, attack: str) -> None:
    try:
        outputs = network.eval()(inputs.sample())
        losses = make_objective(network, inputs.recipe).of_outputs(outputs, torch.zeros_like(outputs[0]))
        losses.sum().backward()
    except RuntimeError as error:
        raise InputError(
            f"attacks: {attack} needs gradients, and none reach the weights ({error}). "
            "Remove no_grad(), detach() or numpy() from your code, or leave the attack out."
        ) from None


def try_own_code(inputs: Inputs, members: np.ndarray, gradients_for: str | None = None) -> Network:
    """Return a briefly trained network. `members` are one model's. `gradients_for` names an attack that needs them."""
    recipe = inputs.recipe
    with seeded(0):
        network = network_for(inputs, fast=False)
        if recipe.weight_bits:
            weight_matrices(network)
        if network.culprit and not recipe.own_forward:
            _try_neurons(inputs, network.culprit)
        if network.culprit:
            require_independence(network, inputs.sample())
            if recipe.private:
                require_no_unnoised_state(network, inputs.sample())
            if recipe.private and recipe.architecture.fixed_features:  # whose features are computed in batches
                require_independence(network, inputs.sample(), training=True)
        if recipe.trainer:
            network = _try_trainer(recipe.trainer, inputs, members) or network
        else:
            _try_step(network, inputs, members)
        if network.culprit and is_finite(network):
            _require_whole_state_dict(network, inputs)
        if gradients_for:
            _require_gradients(network, inputs, gradients_for)
    return network
