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
from spikeleak.jobs.context import Workbench
from spikeleak.networks.models.network import Network
from spikeleak.networks.queries import blackbox
from spikeleak.networks.queries.alignment import gram
from spikeleak.networks.queries.repeats import mean_answers
from spikeleak.networks.training.objective import make_objective
from spikeleak.store.metadata import POSITIONS, AnswerFacts, ModelFacts

log = logging.getLogger(__name__)


def _weights(bench: Workbench, slot: str) -> Path | None:
    """None for a model that diverged."""
    if slot == OWN:
        return Path(str(bench.cell.settings.target_weights)).expanduser()
    model = bench.cell.model(slot)
    return None if ModelFacts.read(bench.layout.model_facts(model)).diverged else bench.layout.weights(model)


def _write(bench: Workbench, path: Path, network: Network | None, arrays: blackbox.Arrays, models: list[str]) -> None:
    diverged = network is None or not all(np.isfinite(array).all() for array in arrays.values())
    shown: dict[str, Any] = {}
    if network:
        shown = {"counts": network.counts(bench.inputs.steps), "settings": network.settings}
    facts = AnswerFacts(**bench.facts(models), **shown, diverged=diverged, records=bench.membership.records_checksum)
    facts.write_with(path, {} if diverged else arrays)


def extract(bench: Workbench, query: Query, slots: list[str]) -> None:
    options, positions, chosen = query.arguments, np.arange(len(bench.inputs)), {}
    if "records" in options:
        positions = challenge_positions(bench.membership, bench.cell.settings.seed, options.pop("records"))
        chosen = {POSITIONS: positions}
    for slot in slots:
        weights, model = _weights(bench, slot), bench.cell.model(slot)
        network = bench.network(weights) if weights else None
        ask = partial(resolve(query.function), network, bench.inputs, positions, **options)
        with bench.asking(query.name, slot):
            arrays = mean_answers(ask, query.repeats) if network else {}
        path = bench.layout.features(bench.cell.features(query, slot == OWN), slot)
        _write(bench, path, network, arrays | chosen, [] if slot == OWN else [model])
        bench.layout.checkpoint(model).unlink(missing_ok=True)
        log.info("%s answered for %d records", slot, len(positions))


def align(bench: Workbench, records: int) -> None:
    """Gradient products between all of a cell's models, on its challenge records."""
    cell = bench.cell
    weights = [_weights(bench, slot) for slot in cell.all_slots]
    positions = challenge_positions(bench.membership, cell.settings.seed, records)
    networks = [bench.network(each) for each in weights] if all(weights) else []
    with bench.asking("align"):
        arrays = (
            {"gram": gram(bench.inputs, networks, positions, cell.attack("mico").options.variant)} if networks else {}
        )
    facts = AnswerFacts(**bench.facts(map(cell.model, cell.slots)), records=bench.membership.records_checksum)
    facts.write_with(bench.layout.alignment(cell.id), arrays | {POSITIONS: positions})


def track_epoch(bench: Workbench, index: int, network: Network, epoch: int) -> dict[str, float]:
    """Store what the paper's attacks need after an epoch, in place of its weights, and return its accuracies."""
    membership, inputs = bench.membership, bench.inputs
    positions = np.flatnonzero(membership.member[index] | membership.held_out[index] | membership.canary)
    with bench.asking("epoch", index, epoch):
        arrays = blackbox.outputs(network, inputs, positions)
    path = bench.layout.epoch_features(bench.cell.model(slot_name(index)), epoch)
    kept = membership.evaluated[index, positions]
    _write(bench, path, network, {name: array[kept] for name, array in arrays.items()}, [])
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
