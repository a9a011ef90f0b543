"""The checks that need the data or the user's code. All training waits for them."""

import logging
from pathlib import Path

import numpy as np
import pandas as pd

from spikeleak.attacks.catalogue import Chosen, Query, attack_named
from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.gate import require_enough_data
from spikeleak.auditing.membership import Membership, draw
from spikeleak.auditing.protocol import arrange, attack_round
from spikeleak.auditing.split import Split
from spikeleak.config.cell import Cell
from spikeleak.config.plan import Plan
from spikeleak.config.settings import MEMBERSHIP
from spikeleak.data.records import Records
from spikeleak.errors import InputError, located
from spikeleak.hooks import is_hook, resolve
from spikeleak.jobs.ground_truth import ground_truth_of
from spikeleak.networks.catalogue import FACTORY
from spikeleak.networks.encodable import require_encodable
from spikeleak.networks.training.class_weights import require_weight_for_each
from spikeleak.store.dp_claims import data_objections, start_objections

log = logging.getLogger(__name__)


def _check_network(cell: Cell, store: Records, membership: Membership, gradients_for: str | None) -> None:
    import torch  # slow to import, and few grids need it

    from spikeleak.networks.inputs import Inputs
    from spikeleak.networks.models.building import first_network, network_for
    from spikeleak.networks.models.weights import require_same_constants, restore
    from spikeleak.networks.randomness import seeded
    from spikeleak.networks.user_code.smoke_test import try_own_code

    s = cell.settings
    inputs = Inputs(cell.recipe, store, membership.rows, membership.labels, torch.device("cpu"))
    trained = Inputs(cell.ann.recipe, store, inputs.rows, membership.labels, inputs.device)
    trained, members = trained if s.method.converted else inputs, np.flatnonzero(membership.member[0])
    if s.initial_weights:
        first_network(trained, fast=False)
    tried = try_own_code(trained, members, gradients_for) if s.hooks or s.graph else None
    if s.target_weights:
        path = Path(s.target_weights).expanduser()
        with seeded(1):
            network, fresh = (network_for(inputs, fast=False) for _ in range(2))
        with located("target_weights: "):
            restore(network, path)
            if tried is not None:
                require_same_constants(network, fresh, tried, path)


def _trained_start(cell: Cell, store: Records) -> str:
    import torch

    from spikeleak.networks.inputs import Inputs
    from spikeleak.networks.user_code.trained_start import trained_start

    return trained_start(Inputs(cell.recipe, store, np.arange(1), store.labels[:1], torch.device("cpu")))


def _warn_of_void_guarantees(plan: Plan, stores: dict[str, Records]) -> None:
    """Say before any training which cells will get no epsilon, or one that does not hold."""
    said, starts = [], {}
    for entry in plan.entries:
        cell, s = entry.cell, entry.cell.settings
        if not s.private or cell.audits_own:
            continue
        objections = list(data_objections(cell, plan.layout))
        if (s.own_layers or s.initial_weights) and not s.public_weights:
            if (network := s.reset("seed", "epochs", "pool_size")) not in starts:
                starts[network] = _trained_start(cell, stores[cell.data])
            objections += start_objections(cell, starts[network])
        said += [f"studies.{entry.study} will claim no epsilon. {each}" for each in objections]
        if not s.secret:
            said.append(f"studies.{entry.study}.dp_noise: seeded noise can be recomputed, so the guarantee is void.")
    for text in dict.fromkeys(said):
        log.warning("warning: %s", text)


def _needs_gradients(attacks: list[str]) -> str | None:
    return next((name for name in attacks if attack_named(name).access == "weights"), None)


def _try_query(cell: Cell, store: Records, query: Query) -> np.ndarray:
    """An untrained network's answers to the user's query, for a few records."""
    import torch

    from spikeleak.networks.inputs import Inputs
    from spikeleak.networks.models.building import network_for

    few = np.arange(3)
    inputs = Inputs(cell.recipe, store, few, store.labels[few], torch.device("cpu"))
    answers = resolve(query.function)(network_for(inputs, fast=False).eval(), inputs, few, **query.arguments)
    return np.asarray(answers["outputs"])


def _check_attack(cell: Cell, store: Records, chosen: Chosen) -> None:
    """Try the user's attack on made-up answers."""
    classes, split = len(store.classes), cell.settings.membership
    labels = np.arange(40 * classes) % classes
    table = pd.DataFrame({"label": labels, "class": labels, "part": ""})
    membership = draw(Split(protocol=split.protocol, pool_size=min(split.pool_size, 8)), table)
    row = _try_query(cell, store, chosen.query).shape[1:] if chosen.query.hooks else (classes,)
    values = np.random.default_rng(0).random((len(membership.member) + 1, len(labels), *row), np.float32)
    evidence = Evidence(labels, len(values), 0, lambda _, model: dict.fromkeys(("outputs", "membrane"), values[model]))
    own = membership.member[0] if cell.audits_own else None
    attack_round(chosen, evidence, arrange(membership, split.pooled, own).rounds[0])


def check(plan: Plan) -> None:
    stores = {data: Records(plan.layout.data(data)) for data in plan.sources}
    cells = [(f"studies.{entry.study}.", entry.cell) for entry in plan.entries]
    if plan.challenge:
        cells += [("challenge.", cell) for cell in plan.challenge.scenarios.values()]
        if (found := len(stores[cells[-1][1].data])) < plan.challenge.rules.pool:
            raise InputError(
                f"challenge.records: needs {plan.challenge.rules.pool} records, and this copy has {found}."
            )
    for study, entries in plan.studies.items():
        if any(entry.cell.settings.trainer and "dp_epsilon" in entry.written for entry in entries):
            log.warning("warning: studies.%s.dp_epsilon has no effect on a trainer, and is not claimed.", study)
    for entry in plan.entries:
        with located(f"studies.{entry.study}."):
            for name in filter(is_hook, entry.attacks):
                _check_attack(entry.cell, stores[entry.cell.data], entry.cell.attack(name))
    splits, tried = {}, set()
    for where, cell in cells:
        s, store = cell.settings, stores[cell.data]
        with located(where):
            require_encodable(s.encoding, store)
            require_weight_for_each(s, len(store.classes))
            key = tuple(getattr(s, name) for name in MEMBERSHIP)
            if key not in splits:
                splits[key] = draw(s.membership, store.table)
            if s.target_members:
                ground_truth_of(s, store, splits[key])
            if s.architecture is not FACTORY and min(store.shape[-2:]) < s.architecture.min_side:
                raise InputError(f"model: {s.model} needs at least {s.architecture.min_side} pixels a side.")
            gradients_for = _needs_gradients(plan.attacks[cell.id]) if cell.id in plan.attacks else "the challenge"
            trial = (s.reset("seed", "epochs", "pool_size"), gradients_for)
            if (s.hooks or s.graph or s.target_weights or s.initial_weights) and trial not in tried:
                tried.add(trial)
                _check_network(cell, store, splits[key], gradients_for)
    audits = {(entry.cell.settings.membership, entry.cell.files.get("target_members")): entry for entry in plan.entries}
    for entry in audits.values() if plan.config.gate else ():
        s, store = entry.cell.settings, stores[entry.cell.data]
        ground_truth = ground_truth_of(s, store, splits[tuple(getattr(s, name) for name in MEMBERSHIP)])
        require_enough_data(ground_truth, plan.config.gate or {}, entry.study)
    _warn_of_void_guarantees(plan, stores)
