"""Making a cell's models and storing them."""

import copy
import logging
import shutil
from collections.abc import Callable, Sequence
from dataclasses import asdict
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from spikeleak.auditing.membership import Membership
from spikeleak.config.cell import ALL, Cell
from spikeleak.jobs.context import JobContext
from spikeleak.jobs.validation import Validation
from spikeleak.names import md5
from spikeleak.networks.models.building import build
from spikeleak.networks.models.conversion import activation_scales, convert
from spikeleak.networks.models.network import Network, Stack
from spikeleak.networks.models.weights import arrays_of, restore
from spikeleak.networks.training.learner import Learner, Model
from spikeleak.networks.training.loop import Loop
from spikeleak.networks.training.trainer import Trainer
from spikeleak.storage import Damaged, write_arrays, write_text
from spikeleak.store import dp_folders, stored_membership
from spikeleak.store.metadata import ModelMetadata, Origin, require_whole

log = logging.getLogger(__name__)
Tracker = Callable[[JobContext, int, Network, int], dict[str, float]]  # context, model's index, network, epoch


def _store(context: JobContext, model: str, network: Network, source: str | None = None, **more: Any) -> None:
    """The facts go last, so that they never describe other weights."""
    facts, layout = context.facts([source] if source else []), context.layout
    layout.model_facts(model).unlink(missing_ok=True)
    network.rest()
    write_arrays(layout.weights(model), arrays_of(network.stored.state_dict()), {})
    more |= {"source": source, "settings": network.settings, "files_watched": True}
    made = ModelMetadata(**facts, **more, checksum=md5(layout.weights(model)))
    if context.cell.settings.private:
        dp_folders.set_apart(layout, model)
    dp_folders.write_model_facts(layout, model, made.model_dump())


def _store_trained(context: JobContext, name: str, model: Model) -> None:
    write_text(context.layout.history(name), pd.DataFrame(model.history).to_csv(index=False))
    _store(context, name, model.network, diverged=model.diverged, privacy=model.guarantee)


def train_model(context: JobContext, name: str, members: np.ndarray, role: str, loop: Loop) -> Network:
    """Train and store one model, with the user's trainer if there is one.

    The checkpoint stays for the next stage to delete: Snakemake discards the outputs of a job that it did not see end.
    """
    trainer = context.cell.settings.trainer
    learner: Learner = Trainer(trainer) if trainer else loop
    model = learner.fit(context.inputs, members, role)
    _store_trained(context, name, model)
    if trainer and loop.accuracy and not model.diverged:
        # From the stored weights, because a trainer may have wrapped parts of the network.
        log.info("%s is trained: %s", role, loop.accuracy(context.network(context.layout.weights(name))))
    return model.network


def _begin(context: JobContext, model: str, membership: Membership) -> None:
    """Store a model's records before it sees any. A checkpoint from other records or other code cannot be resumed."""
    layout, fingerprint = context.layout, context.store.fingerprint
    layout.model_facts(model).unlink(missing_ok=True)
    if context.cell.settings.private:
        dp_folders.set_apart(layout, model)
    if before := stored_membership.read(layout, model, fingerprint):
        same_code = not context.watch.differences(Origin.read(layout.membership(model)))
        same_records = before.records_checksum == membership.records_checksum
        if not (same_code and same_records and np.array_equal(before.member, membership.member)):
            layout.checkpoint(model).unlink(missing_ok=True)
    else:
        layout.checkpoint(model).unlink(missing_ok=True)
    _note_origin(context, model, membership)


def _note_origin(context: JobContext, model: str, membership: Membership) -> None:
    path, code = context.layout.membership(model), context.watch.code_and_named_files
    if context.layout.checkpoint(model).exists() and path.exists():  # its epochs may have read other files
        code = (Origin.read(path).code or {}) | code
    Origin(fingerprint=context.store.fingerprint, code=code).write_with(path, asdict(membership))


def _stopped_after(context: JobContext, epochs: int) -> JobContext:
    """That of the cell that differs only in its epochs."""
    shorter = copy.copy(context)
    settings = context.cell.settings.model_copy(update={"epochs": epochs})
    shorter.cell = Cell(settings=settings, source=context.cell.source, files=context.cell.files)
    shorter.inputs = context.inputs.under(shorter.cell.recipe)
    return shorter


def _is_stored(context: JobContext, role: str, tracked: bool) -> bool:
    """Whether this model is there, whole, and from the present records and code."""
    layout, name = context.layout, context.cell.model(role)
    try:
        facts, columns = ModelMetadata.read(layout.model_facts(name)), pd.read_csv(layout.history(name)).columns
        current = facts.fingerprint == context.store.fingerprint and not context.watch.differences(facts)
        return current and facts.checksum == md5(layout.weights(name)) and ("member_loss" in columns or not tracked)
    except (FileNotFoundError, Damaged):
        return False


def _people(context: JobContext) -> np.ndarray | None:
    """Whose each record is, where the epsilon is for people. A canary counts as a person of its own."""
    if context.cell.settings.dp_unit != "subject":
        return None
    assert context.store.subjects is not None
    people = np.unique(context.store.subjects[context.membership.rows], return_inverse=True)[1]
    return np.where(context.membership.canary, len(people) + np.arange(len(people)), people)


def _train_slot(context: JobContext, index: int, tracker: Tracker | None, shorter: Sequence[int]) -> None:
    """Train one model, and on the way store those that stop after the `shorter` numbers of epochs."""
    cell, membership, role = context.cell, context.membership, context.slot(index)
    name, stored, passed = cell.model(role), membership.of_model(index), set()
    noted = set(context.watch.code)

    def store_if_asked(model: Model) -> None:
        if context.watch.code.keys() - noted:  # before the checkpoint, which follows from the files read so far
            _note_origin(context, name, stored)
            noted.update(context.watch.code)
        if len(model.history) in shorter:
            stopped = _stopped_after(context, len(model.history))
            early = stopped.cell.model(role)
            _begin(stopped, early, stored)
            for epoch in range(1, len(model.history) + 1) if tracker else ():
                (target := context.layout.epoch_features(early, epoch)).parent.mkdir(exist_ok=True)
                shutil.copyfile(context.layout.epoch_features(name, epoch), target)
            _store_trained(stopped, early, model)
            passed.add(len(model.history))

    _begin(context, name, stored)
    member, key = stored.member[0], f"{context.store.fingerprint} tracked={tracker is not None}"
    after_epoch = partial(tracker, context, index) if tracker else None
    people, ordinary = _people(context), member & ~membership.canary
    nominal = int(ordinary.sum() if people is None else len(set(people[ordinary]))) + cell.settings.canaries // 2
    # For a reservoir, measuring would take as long as training.
    measured = membership.held_out[index].any() and not cell.settings.architecture.fixed_features
    accuracy = Validation(context, index) if measured else None
    loop = Loop(context.layout.checkpoint(name), key, nominal, after_epoch, store_if_asked, accuracy, people)
    train_model(context, name, np.flatnonzero(member), role, loop)
    # The run can miss some: it may diverge before them, or resume from a checkpoint beyond them.
    missed = [epochs for epochs in shorter if epochs not in passed]
    if not ModelMetadata.read(context.layout.model_facts(name)).diverged:  # or what is stored is from another run
        missed = [e for e in missed if not _is_stored(_stopped_after(context, e), role, tracker is not None)]
    if missed:
        _train_slot(_stopped_after(context, missed[-1]), index, tracker, missed[:-1])


def train_pair(context: JobContext, pair: int, tracker: Tracker | None = None, shorter: Sequence[int] = ()) -> None:
    """`shorter` is in rising order."""
    for index in (2 * pair, 2 * pair + 1):
        _train_slot(context, index, tracker, shorter)


def _convert(context: JobContext, index: int) -> None:
    cell, inputs, slot = context.cell, context.inputs, context.slot(index)
    source = cell.ann.model(slot)
    weights = require_whole(context.layout.weights(source))
    ann = restore(build(inputs.recipe, inputs.shape, inputs.classes), weights).to(context.device)
    assert isinstance(ann, Stack)
    diverged = ModelMetadata.read(context.layout.model_facts(source)).diverged
    stored = stored_membership.read(context.layout, source, context.store.fingerprint)
    members = (stored or context.membership.of_model(index)).member[0]
    batches = (inputs.batch(some)[: 1 if inputs.still else None] for some in inputs.chunks(np.flatnonzero(members)))
    scales = {} if diverged else activation_scales(ann, batches, int(members.sum()))
    _store(context, cell.model(slot), convert(ann, scales), diverged=diverged, privacy=None, source=source)


def convert_pair(context: JobContext, pair: int) -> None:
    for index in (2 * pair, 2 * pair + 1):
        _convert(context, index)


def train_on_all(context: JobContext) -> None:
    """A model that is there is kept. Under DP, handing out a second one would spend the epsilon again."""
    cell, converted = context.cell, context.cell.settings.method.converted
    trained = JobContext(cell.ann if converted else cell.trained, context.layout, context.device, pair=None)
    if not _is_stored(trained, ALL, tracked=False):
        _train_slot(trained, 0, None, ())
    context.layout.checkpoint(trained.cell.model(ALL)).unlink(missing_ok=True)
    if converted:
        _convert(context, 0)
