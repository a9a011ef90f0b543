"""Each model's records are stored with it, and scoring uses what is stored."""

from dataclasses import asdict, replace

import numpy as np
import pandas as pd

from spikeleak.auditing.membership import Membership, draw
from spikeleak.auditing.split import Split
from spikeleak.config.cell import Cell
from spikeleak.config.paths import Layout
from spikeleak.data.records import Records
from spikeleak.errors import InputError
from spikeleak.names import digest
from spikeleak.storage import read_arrays
from spikeleak.store.metadata import Origin

_FORMAT_1_DRAW = "9c389635cb"


def read(layout: Layout, model: str, fingerprint: str) -> Membership | None:
    """The membership that a model stored, or None if it has none for this version of the records."""
    if not layout.membership(model).exists():
        return None
    arrays, facts = read_arrays(layout.membership(model))
    return Membership(**arrays) if facts["fingerprint"] == fingerprint else None


def for_pair(cell: Cell, layout: Layout, records: Records, pair: int) -> Membership:
    """Draw the membership of the models up to this pair. If a model is stored already, its records are used."""
    stored = (read(layout, cell.model(slot), records.fingerprint) for slot in (f"{pair}a", "0a"))
    split = replace(cell.settings.membership, pool_size=2 * pair + 2)
    return draw(split, records.table, next(filter(None, stored), None))


def _sample_draw() -> str:
    labels = np.arange(90) % 3
    table = pd.DataFrame({"label": labels, "class": labels, "part": ""})
    drawn = [draw(Split(records=60, protocol=name, pool_size=4, canaries=20), table) for name in ("shadow", "pool")]
    return digest([[array.tolist() for array in asdict(each).values()] for each in drawn])


def _as_in_format_1(cell: Cell, records: Records, model: str) -> Membership:
    if _sample_draw() != _FORMAT_1_DRAW:
        raise InputError(
            f"{model} does not store its training records, and this NumPy draws other random numbers than the one "
            "that trained it. Install the NumPy that its artifact.json names, or delete the model to train it again."
        )
    return draw(cell.settings.membership, records.table)


def of_cell(cell: Cell, layout: Layout, records: Records) -> Membership:
    """What the cell's models were trained on."""
    models = [cell.model(slot) for slot in cell.slots]
    parts, drawn = [], None
    for index, model in enumerate(models):
        stored = read(layout, model, Origin.read(layout.model_facts(model)).fingerprint)
        if stored is None:
            drawn = drawn or _as_in_format_1(cell, records, model)
            stored = drawn.of_model(index)
        parts.append(stored)
    for model, part in zip(models, parts, strict=True):
        if part.records_checksum != parts[0].records_checksum:
            raise InputError(f"{model} was trained among other records than {models[0]}. Delete it, and run again.")
    stacked = {name: np.concatenate([getattr(p, name) for p in parts]) for name in ("member", "held_out", "evaluated")}
    membership = replace(parts[0], **stacked)
    overlapping = (membership.member[::2] & membership.member[1::2])[:, ~membership.canary].any(1)
    if overlapping.any() and cell.settings.train_fraction <= 0.5:  # larger shares must overlap
        first = 2 * int(overlapping.argmax())
        raise InputError(f"{models[first]} and {models[first + 1]} share training records. Delete both, and run again.")
    return membership
