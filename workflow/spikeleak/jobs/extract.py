"""Putting one query to a cell's models, and storing the answers."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch

from spikeleak.attacks.catalogue import Query
from spikeleak.auditing.membership import challenge_positions
from spikeleak.config.cell import OWN, slot_name
from spikeleak.hooks import resolve
from spikeleak.jobs.context import JobContext
from spikeleak.networks.models.network import Network
from spikeleak.networks.queries import blackbox
from spikeleak.networks.queries.alignment import gram
from spikeleak.networks.queries.repeats import mean_answers
from spikeleak.networks.training.objective import make_objective
from spikeleak.store.metadata import POSITIONS, AnswerMetadata, ModelMetadata

log = logging.getLogger(__name__)


def _weights(context: JobContext, slot: str) -> Path | None:
    """None for a model that diverged."""
    if slot == OWN:
        return Path(str(context.cell.settings.target_weights)).expanduser()
    model = context.cell.model(slot)
    return None if ModelMetadata.read(context.layout.model_facts(model)).diverged else context.layout.weights(model)


def _write(
    context: JobContext, path: Path, network: Network | None, arrays: blackbox.Arrays, models: list[str]
) -> None:
    diverged = network is None or not all(np.isfinite(array).all() for array in arrays.values())
    shown: dict[str, Any] = {}
    if network:
        shown = {"counts": network.counts(context.inputs.steps), "settings": network.settings}
    facts = AnswerMetadata(
        **context.facts(models), **shown, diverged=diverged, records=context.membership.records_checksum
    )
    facts.write_with(path, {} if diverged else arrays)


def extract(context: JobContext, query: Query, slots: list[str]) -> None:
    options, positions, chosen = query.arguments, np.arange(len(context.inputs)), {}
    if "records" in options:
        positions = challenge_positions(context.membership, context.cell.settings.seed, options.pop("records"))
        chosen = {POSITIONS: positions}
    for slot in slots:
        weights, model = _weights(context, slot), context.cell.model(slot)
        network = context.network(weights) if weights else None
        ask = partial(resolve(query.function), network, context.inputs, positions, **options)
        with context.asking(query.name, slot):
            arrays = mean_answers(ask, query.repeats) if network else {}
        path = context.layout.features(context.cell.features(query, slot == OWN), slot)
        _write(context, path, network, arrays | chosen, [] if slot == OWN else [model])
        context.layout.checkpoint(model).unlink(missing_ok=True)
        log.info("%s answered for %d records", slot, len(positions))


def align(context: JobContext, records: int) -> None:
    """Gradient products between all of a cell's models, on its challenge records."""
    cell = context.cell
    weights = [_weights(context, slot) for slot in cell.all_slots]
    positions = challenge_positions(context.membership, cell.settings.seed, records)
    networks = [context.network(each) for each in weights] if all(weights) else []
    with context.asking("align"):
        arrays = (
            {"gram": gram(context.inputs, networks, positions, cell.attack("mico").options.variant)} if networks else {}
        )
    facts = AnswerMetadata(**context.facts(map(cell.model, cell.slots)), records=context.membership.records_checksum)
    facts.write_with(context.layout.alignment(cell.id), arrays | {POSITIONS: positions})


def track_epoch(context: JobContext, index: int, network: Network, epoch: int) -> dict[str, float]:
    """Store what the paper's attacks need after an epoch, in place of its weights, and return its accuracies."""
    membership, inputs = context.membership, context.inputs
    positions = np.flatnonzero(membership.member[index] | membership.held_out[index] | membership.canary)
    with context.asking("epoch", index, epoch):
        arrays = blackbox.outputs(network, inputs, positions)
    path = context.layout.epoch_features(context.cell.model(slot_name(index)), epoch)
    kept = membership.evaluated[index, positions]
    _write(context, path, network, {name: array[kept] for name, array in arrays.items()}, [])
    losses = arrays.get("loss")
    if losses is None:
        outputs = torch.tensor(arrays["outputs"])[None] / network.kind.scale  # the loss applies logit_scale itself
        targets = inputs.targets(positions).cpu()
        losses = make_objective(network, inputs.recipe).of_outputs(outputs, targets).numpy()
    right = arrays["outputs"].argmax(1) == membership.labels[positions]
    train, test = (membership.member[index] & ~membership.canary)[positions], membership.held_out[index, positions]
    measured = {
        "member_loss": losses[train],
        "test_loss": losses[test],
        "train_accuracy": right[train],
        "test_accuracy": right[test],
    }
    return {name: float(values.mean()) for name, values in measured.items()}
