"""Planning runs no network, but an own network's stored answers show what it outputs, and so which models fit."""

from contextlib import suppress
from pathlib import Path

from spikeleak.attacks.catalogue import OUTPUTS
from spikeleak.config.cell import Cell
from spikeleak.config.paths import Layout
from spikeleak.storage import Damaged, read_arrays, read_metadata


def _with_loss(cell: Cell, loss: str) -> Cell:
    settings = cell.settings.model_copy(update={"loss": loss})
    settings = settings.reset("logit_scale") if loss == "mse" else settings
    return Cell(settings=settings, source=cell.source, files=cell.files, attack_options=cell.attack_options)


def _stored_facts(cell: Cell, layout: Layout) -> Path | None:
    """Of its first model, or of its scores if the models were deleted."""
    paths = layout.model_facts(cell.model("0a")), layout.cell_facts(cell.id)
    return next((path for path in paths if path.parent.exists()), None)


def _stored_outputs(cell: Cell, layout: Layout) -> str | None:
    """`spikes`, `probabilities` or `logits`, if one of the cell's models has answered."""
    if not _stored_facts(cell, layout):
        return None
    pattern = layout.features(f"{OUTPUTS.slug}-{cell.family.rpartition('-')[0]}-*", "[01]a")
    for path in sorted(layout.root.glob(str(pattern.relative_to(layout.root)))):
        with suppress(Damaged, FileNotFoundError):
            facts = read_arrays(path, [])[1]
            if Cell(**facts["cell"]).family == cell.family and not facts["diverged"]:
                return "spikes" if facts["counts"] else "probabilities" if "loss" in read_arrays(path)[0] else "logits"
    return None


def _took_second_softmax(cell: Cell, layout: Layout) -> bool:
    """Models that do not record their loss took the cross-entropy of probabilities as if they were logits."""
    with suppress(Damaged, FileNotFoundError):
        if (path := _stored_facts(cell, layout)) and "loss" not in read_metadata(path).get("settings", {}):
            return _stored_outputs(cell, layout) == "probabilities"
    return False


def with_stored_loss(cell: Cell, layout: Layout) -> Cell:
    """The same cell, under the name of stored models that trained as it would, and never of ones that did not."""
    s = cell.settings
    if s.loss == "auto" and not _stored_facts(cell, layout):
        on_mse = _with_loss(cell, "mse")
        return on_mse if _stored_outputs(on_mse, layout) == "spikes" else cell
    if s.own_forward and s.loss == "cross_entropy" and _took_second_softmax(cell, layout):
        return _with_loss(cell, "auto")
    return cell
