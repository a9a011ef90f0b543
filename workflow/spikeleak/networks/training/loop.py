"""The built-in training loop."""

import logging
import math
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch

from spikeleak.data.augmentation import DRAWS
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.building import first_network
from spikeleak.networks.models.network import Network
from spikeleak.networks.randomness import fill_all, secret_generator, seed_all
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.schedule import scheduled
from spikeleak.networks.training import checkpoint
from spikeleak.networks.training.accounting import certify
from spikeleak.networks.training.averaging import add_to_average, averaged, swap_average
from spikeleak.networks.training.class_weights import with_class_weights
from spikeleak.networks.training.dp_sgd import PrivateStep, Units
from spikeleak.networks.training.learner import History, Model, is_finite
from spikeleak.networks.training.optimizer import make_optimizer
from spikeleak.networks.training.readout import ReadoutStep
from spikeleak.networks.training.silence import warn_if_silent
from spikeleak.networks.training.step import Step, make_step
from spikeleak.networks.user_code.trained_start import trained_start
from spikeleak.seeds import derive, generator

log = logging.getLogger(__name__)
Row = dict[str, float]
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


def _steps(
    step: Step | PrivateStep, inputs: Inputs, members: np.ndarray, role: str, epoch: int
) -> Iterator[tuple[torch.Tensor, int]]:
    """Take an epoch's steps, and yield each one's summed loss and number of records."""
    recipe, rng = inputs.recipe, _seed_epoch(inputs.recipe, role, epoch)
    if not isinstance(step, PrivateStep):
        for positions in _shuffled(members, recipe.batch_size, rng):
            draws = rng.random((len(positions), DRAWS), np.float32)
            yield step(*inputs.training_batch(positions, draws)), len(positions)
        return
    for number, batch in enumerate(step.epoch(role, epoch), 1):
        yield step(batch, rng), int(step.units.sizes[batch].sum())
        if recipe.auto:
            add_to_average(step.optimizer, (epoch - 1) * step.plan.steps_per_epoch + number)
    step.require_same_state()


def _train_epoch(step: Step | PrivateStep, inputs: Inputs, members: np.ndarray, role: str, epoch: int) -> Row:
    start = spoke = time.perf_counter()
    total, records = torch.zeros((), device=inputs.device), 0
    for loss, size in _steps(step, inputs, members, role, epoch):
        total, records = total + loss, records + size
        if time.perf_counter() - spoke > 4 * _QUIET_SECONDS:
            spoke = time.perf_counter()
            log.info("%s epoch %d/%d: %d/%d records", role, epoch, inputs.recipe.epochs, records, len(members))
    loss_of_a_record, seconds = total.item() / max(records, 1), time.perf_counter() - start
    return {"epoch": epoch, "records": records, "train_seconds": seconds, "train_loss": loss_of_a_record}


@dataclass
class Loop:
    checkpoint: Path | None = None
    key: str = ""  # a checkpoint under another key is stale
    nominal_units: int | None = None  # records or people, for DP, where the true number would reveal a member
    after_epoch: Callable[[Network, int], dict[str, float]] | None = None  # gives more columns of the history
    passing: Callable[[Model], None] | None = None  # is shown the model that stopping after each epoch would give
    accuracy: Callable[[Network], str] | None = None  # for the lines of progress
    people: np.ndarray | None = None  # [N] whose each record is, for `dp_unit: subject`

    def fit(self, inputs: Inputs, members: np.ndarray, role: str) -> Model:
        """Train to the last epoch, or to the first that diverges, whose loss is then NaN."""
        assert self.people is not None or inputs.recipe.dp_unit == "record"
        units = Units(members, None if self.people is None else self.people[members])
        count = self.nominal_units or len(units)
        recipe = with_class_weights(inputs.recipe, inputs.labels.cpu().numpy()[members], inputs.classes)
        inputs = inputs.under(recipe := scheduled(recipe, count))
        seed_all(derive(recipe.seed, "weights", role))
        network, start = first_network(inputs), trained_start(inputs) if recipe.private else None
        network.settings |= {name: getattr(recipe, name) for name in recipe.auto}
        guarantee = certify(recipe, count, start) if recipe.private else None
        optimizer = make_optimizer(network, recipe, inputs.device)
        # Epochs from a weaker mechanism or another start must not be continued under this guarantee.
        key = f"{self.key} mechanism={guarantee.mechanism} start={start}" if guarantee else self.key
        # A readout trains in a moment, and would spend on its centring again if it resumed.
        saved = None if recipe.architecture.fixed_features else self.checkpoint
        history: History = checkpoint.resume(saved, key, network, optimizer) if saved else []
        step: Step | PrivateStep
        if recipe.architecture.fixed_features:
            step = ReadoutStep(network, optimizer, inputs, certify(recipe, count), units)
            step.centre(role)
        elif guarantee:
            step = PrivateStep(network, optimizer, inputs, guarantee, units)
        else:
            step = make_step(network, optimizer, recipe, inputs.sequence)
        spoke = time.monotonic()
        for epoch in range(len(history) + 1, recipe.epochs + 1):
            optimizer.set_rate(recipe.rate(epoch))
            network.train()
            row = _train_epoch(step, inputs, members, role, epoch)
            # A neuron that is fed NaN stays silent, so an SNN's loss can hide it. Under DP, the loss has no noise,
            # and so must decide nothing.
            if not (is_finite(network) and (guarantee or math.isfinite(row["train_loss"]))):
                log.warning("warning: %s diverged in epoch %d. Try a lower learning_rate.", role, epoch)
                return Model(network, [*history, row | {"train_loss": math.nan}], True, guarantee)
            with averaged(optimizer):
                warn_if_silent(network, inputs, members, role, epoch)
                history.append(row | (self.after_epoch(network.eval(), epoch) if self.after_epoch else {}))
                is_first = epoch == 1 and not recipe.architecture.fixed_features
                if is_first or epoch == recipe.epochs or time.monotonic() - spoke > _QUIET_SECONDS:
                    self._say(network, row, role, recipe.epochs)
                    spoke = time.monotonic()
                if isinstance(step, PrivateStep):  # again, since measuring the accuracy shows it records too
                    step.require_same_state()
                if self.passing:
                    self.passing(Model(network, history, False, guarantee))
            if saved:
                checkpoint.save(saved, key, network, optimizer, history)
        swap_average(optimizer)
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
