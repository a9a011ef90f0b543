"""The attacks after every epoch, from the answers that training stored."""

import logging
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from spikeleak import milestones
from spikeleak.attacks.catalogue import OUTPUTS, Query
from spikeleak.auditing.evidence import Evidence
from spikeleak.auditing.protocol import run_attack
from spikeleak.config.cell import Cell
from spikeleak.config.paths import Layout
from spikeleak.data.records import Records
from spikeleak.jobs.ground_truth import ground_truth_of
from spikeleak.storage import Damaged, read_arrays
from spikeleak.store import stored_membership
from spikeleak.store.metadata import SCORING, EpochMetadata
from spikeleak.store.provenance import Watch

log = logging.getLogger(__name__)
_COLUMNS = {  # from history.csv to epochs.csv
    "member_loss": "train_loss",
    "test_loss": "test_loss",
    "train_accuracy": "train_accuracy",
    "test_accuracy": "test_accuracy",
}


def _resume(checkpoint: Path, blank: EpochMetadata) -> list[dict[str, Any]]:
    """The rows that an earlier job saved, if it had the same records, models, code and attacks."""
    try:
        saved = EpochMetadata.read(checkpoint)
    except (FileNotFoundError, Damaged):
        return []
    if not saved.rows or saved.model_copy(update={"rows": []}) != blank:
        return []
    log.info("resuming after epoch %d", saved.rows[-1]["epoch"])
    return saved.rows


def score_epochs(cell: Cell, names: list[str], layout: Layout) -> None:
    s, records, attacks = cell.settings, Records(layout.data(cell.data)), [cell.attack(name) for name in names]
    watch = Watch(cell, [hook for chosen in attacks for hook in chosen.hooks])
    membership = stored_membership.of_cell(cell, layout, records)
    ground_truth, models = ground_truth_of(s, records, membership), [cell.model(slot) for slot in cell.slots]
    histories = [pd.read_csv(layout.history(model)).dropna().set_index("epoch") for model in models]

    def read(stored: list[dict[str, np.ndarray]], _: Query, model: int) -> dict[str, np.ndarray]:
        # Only evaluated records were stored. The others repeat a stored row, and are never looked at.
        rows = np.maximum(membership.evaluated[model].cumsum() - 1, 0)
        return {name: array[rows] for name, array in stored[model].items()}

    made_from = {"fingerprint": records.fingerprint, "code": watch.code, "models": watch.checksums(layout, models)}
    blank = EpochMetadata.model_validate(made_from | {"scoring": SCORING, "asked": names, "rows": []})
    checkpoint = layout.epochs(cell.id).with_suffix(".checkpoint.json")

    def save(path: Path, rows: list[dict[str, Any]]) -> None:
        watch.verify()
        blank.model_copy(update={"rows": rows}).write(path)

    rows = _resume(checkpoint, blank)
    epochs = histories[0].index.intersection(histories[1].index)
    for epoch in epochs[epochs > (rows[-1]["epoch"] if rows else 0)]:
        arrays, facts = zip(*(read_arrays(layout.epoch_features(model, epoch)) for model in models), strict=True)
        if any(each["diverged"] for each in facts):
            break
        evidence = Evidence(membership.labels, 2, facts[0]["counts"], partial(read, list(arrays)), s.loss, s.seed)
        shared = {
            f"{role}_{name}": history.loc[epoch, column]
            for role, history in zip(("target", "shadow"), histories, strict=True)
            for column, name in _COLUMNS.items()
        }
        for chosen in attacks:
            # A calibrated attack would need each model's answers to the other's records.
            possible = chosen.attack.access != "none" and not chosen.attack.calibrated
            if possible and chosen.query == OUTPUTS and chosen.attack.reads in arrays[0]:
                scored = run_attack(chosen, evidence, ground_truth)[0]["all"]
                rows.append({"epoch": int(epoch), "attack": chosen.name, **shared, **scored.row()})
        save(checkpoint, rows)
        milestones.passed(f"{checkpoint} epoch {epoch}")
        log.info("epoch %d attacked", epoch)
    save(layout.epochs(cell.id), rows)
    checkpoint.unlink(missing_ok=True)
