"""What the tables may claim of a cell's differential privacy."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from safetensors import safe_open

from spikeleak.config.cell import Cell
from spikeleak.config.paths import Layout
from spikeleak.data.records import DataMetadata
from spikeleak.networks.guarantee import Guarantee
from spikeleak.store.metadata import ModelMetadata

_RETRAIN = "Delete the cell's folders under models/ and cells/ to train it again."


def data_objections(cell: Cell, layout: Layout) -> Iterator[str]:
    """Why one record could change the others as they are prepared, or the network's shape."""
    if cell.source.own is None:
        return
    name, path = cell.source.name, layout.data_facts(cell.data)
    facts = DataMetadata.read(path) if path.exists() else None
    unit = "person" if cell.settings.dp_unit == "subject" else "record"
    inferred = facts.inferred if facts else None
    if facts and inferred is not None and unit == "person":
        inferred = None if facts.inferred_from_a_person is None else [*inferred, *facts.inferred_from_a_person]
    if inferred is None:
        yield (
            f"datasets.{name}: it is not recorded whether one {unit} could change the others. "
            "Run Snakemake again where the data is at hand, which trains nothing."
        )
    elif inferred:
        yield f"datasets.{name}: one {unit} could change the others or the network, because {' and '.join(inferred)}."


def start_objections(cell: Cell, trained_start: str | None) -> Iterator[str]:
    """Why the first weights may have seen the records. `trained_start` is as in a `Guarantee`."""
    s = cell.settings
    if s.initial_weights and not s.public_weights:
        yield (
            f"initial_weights: {s.initial_weights} may have seen the records before DP-SGD. If it saw none of them, "
            "state `public_weights: true`."
        )
    if not s.own_layers or s.initial_weights or s.public_weights or trained_start == "":
        return
    key = s.own_layers
    yield (
        f"{key}: {getattr(s, key)} {trained_start or 'was trained without a check of its first weights'}, so it may "
        "have seen the records before DP-SGD. If its start saw none of them, state `public_weights: true`."
    )


def _covered(guarantee: Guarantee, weights: Path) -> bool:
    if not weights.exists():
        return guarantee.mechanism > 1
    with safe_open(weights, "numpy") as tensors:
        return guarantee.covers(tensors.keys())


def can_judge(cell: Cell, layout: Layout) -> bool:
    """Whether all that a claim rests on is still stored. The same records, prepared from other files, can change it."""
    models = (layout.model_facts(cell.model(slot)) for slot in cell.slots)
    return cell.settings.private and all(map(Path.exists, [layout.data_facts(cell.data), *models]))


def claims(cell: Cell, layout: Layout, slots: list[str] | None = None) -> dict[str, Any]:
    """The guarantee of the models trained here. Nothing is known of how the user's own was trained."""
    if not cell.settings.private or cell.audits_own:
        return {}
    objections, guarantees = list(data_objections(cell, layout)), []
    for model in map(cell.model, slots or cell.slots):
        facts = layout.model_facts(model)
        guarantee = ModelMetadata.read(facts).privacy if facts.exists() else None
        if guarantee is None:
            objections.append(f"A model's guarantee is not stored. {_RETRAIN}")
            continue
        if cell.settings.own_forward and not _covered(guarantee, layout.weights(model)):
            objections.append(f"An earlier DP-SGD let this network keep statistics of its records. {_RETRAIN}")
        objections += start_objections(cell, guarantee.trained_start)
        guarantees.append(guarantee)
    return {
        "epsilon_claimed": None if objections else max(each.epsilon for each in guarantees),
        "for_release": not objections and all(each.releasable for each in guarantees),
        "no_epsilon_because": " ".join(dict.fromkeys(objections)) or None,
    }
