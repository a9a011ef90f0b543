"""The built-in training loop."""

import logging
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from spikeleak.data.augmentation import DRAWS
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.building import network_for
from spikeleak.networks.models.network import Network
from spikeleak.networks.randomness import fill_all, secret_generator, seed_all
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training import checkpoint
from spikeleak.networks.training.dp_sgd import PrivateStep, certify
from spikeleak.networks.training.learner import History, Model, is_finite
from spikeleak.networks.training.optimizer import make_optimizer, set_rate
from spikeleak.networks.training.silence import warn_if_silent
from spikeleak.networks.training.step import Step, make_step
from spikeleak.networks.user_code.trained_start import trained_start
from spikeleak.seeds import derive, generator

log = logging.getLogger(__name__)
_QUIET_SECONDS = 15  # between lines of progress


def _shuffled(members: np.ndarray, size: int, rng: np.random.Generator) -> list[np.ndarray]:
    # A last batch of one record joins the one before it, because batch norm cannot take a single value.
    return np.split(rng.permutation(members), range(size, len(members) - (size > 1), size))


def _seed_epoch(recipe: Recipe, role: str, epoch: int) -> np.random.Generator:
    """Seed dropout and encoders, and return the generator for the order of records and their augmentation."""
    if recipe.secret:
        # Known masks go by place in the batch. One more record would move them all, and the sum by more than dp_clip.
        fill_all(secret_generator())
        return secret_generator()
    seed_all(derive(recipe.seed, "dropout", role, epoch))
    return generator(recipe.seed, "epoch", role, epoch)


def _train_epoch(step: Step, inputs: Inputs, members: np.ndarray, role: str, epoch: int) -> dict[str, float]:
    recipe, private = inputs.recipe, step if isinstance(step, PrivateStep) else None
    rng = _seed_epoch(recipe, role, epoch)
    batches = private.epoch(members, role, epoch) if private else _shuffled(members, recipe.batch_size, rng)
    start = spoke = time.perf_counter()
    total = torch.zeros((), device=inputs.device)
    for number, positions in enumerate(batches, 1):
        if len(positions):
            total += step(*inputs.training_batch(positions, rng.random((len(positions), DRAWS), np.float32)))
        elif private:
            private.update({})  # an empty batch still gets its noise
        if time.perf_counter() - spoke > 4 * _QUIET_SECONDS:
            spoke = time.perf_counter()
            log.info("%s epoch %d/%d: batch %d/%d", role, epoch, recipe.epochs, number, len(batches))
    if private:
        private.require_same_state()
    records = sum(map(len, batches))
    loss = total.item() / max(records, 1)
    return {"epoch": epoch, "records": records, "train_seconds": time.perf_counter() - start, "train_loss": loss}


@dataclass
class Loop:
    checkpoint: Path | None = None
    key: str = ""  # a checkpoint under another key is stale
    nominal_records: int | None = None  # for DP's schedule, where the true number would reveal a member
    after_epoch: Callable[[Network, int], dict[str, float]] | None = None  # gives more columns of the history
    passing: Callable[[Model], None] | None = None  # is shown the model that stopping after each epoch would give
    accuracy: Callable[[Network], str] | None = None  # for the lines of progress

    def fit(self, inputs: Inputs, members: np.ndarray, role: str) -> Model:
        """Train to the last epoch, or to the first that diverges, whose loss is then NaN."""
        recipe = inputs.recipe
        seed_all(derive(recipe.seed, "weights", role))
        network, start = network_for(inputs), trained_start(inputs) if recipe.private else None
        guarantee = certify(recipe, self.nominal_records or len(members), start)
        optimizer = make_optimizer(network, recipe, inputs.device)
        # Epochs from a weaker mechanism or another start must not be continued under this guarantee.
        key = f"{self.key} mechanism={guarantee.mechanism} start={start}" if guarantee else self.key
        history: History = checkpoint.resume(self.checkpoint, key, network, optimizer) if self.checkpoint else []
        step: Step = (
            PrivateStep(network, optimizer, inputs, guarantee)
            if guarantee
            else make_step(network, optimizer, recipe, inputs.sequence)
        )
        spoke = time.monotonic()
        for epoch in range(len(history) + 1, recipe.epochs + 1):
            set_rate(optimizer, recipe.learning_rate * recipe.lr_decay ** (epoch - 1))
            network.train()
            row = _train_epoch(step, inputs, members, role, epoch)
            # A neuron that is fed NaN stays silent, so an SNN's loss can hide it. Under DP, the loss has no noise,
            # and so must decide nothing.
            if not (is_finite(network) and (guarantee or math.isfinite(row["train_loss"]))):
                log.warning("warning: %s diverged in epoch %d. Try a lower learning_rate.", role, epoch)
                return Model(network, [*history, row | {"train_loss": math.nan}], True, guarantee)
            warn_if_silent(network, inputs, members, role, epoch)
            history.append(row | (self.after_epoch(network.eval(), epoch) if self.after_epoch else {}))
            if epoch in (1, recipe.epochs) or time.monotonic() - spoke > _QUIET_SECONDS:
                self._say(network, row, role, recipe.epochs)
                spoke = time.monotonic()
            if isinstance(step, PrivateStep):  # again, since measuring the accuracy shows it records too
                step.require_same_state()
            if self.passing:
                self.passing(Model(network, history, False, guarantee))
            if self.checkpoint:
                checkpoint.save(self.checkpoint, key, network, optimizer, history)
        return Model(network, history, False, guarantee)

    def _say(self, network: Network, row: dict[str, float], role: str, epochs: int) -> None:
        parts = [f"loss {row['train_loss']:.4g}"]
        if self.accuracy:
            parts.append(self.accuracy(network.eval()))
        parts.append(f"{row['records'] / row['train_seconds']:.0f} records/s")
        # A short first epoch is mostly compilation, and says nothing about the rest.
        if row["epoch"] < epochs and (row["epoch"] > 1 or row["train_seconds"] > 120):
            parts.append(f"{(epochs - row['epoch']) * row['train_seconds'] / 60:.1f} min left")
        log.info("%s epoch %d/%d: %s", role, row["epoch"], epochs, ", ".join(parts))
