"""Opening a stored model."""

from pathlib import Path

from spikeleak.networks.models.building import blank
from spikeleak.networks.models.network import Network
from spikeleak.networks.models.weights import restore
from spikeleak.networks.randomness import preserved
from spikeleak.store.metadata import ModelMetadata, require_whole


def load_model(folder: str | Path) -> Network:
    """The plain network saved in a folder under `results/models`. It maps [T, B, ...] to [T, B, classes]."""
    facts = ModelMetadata.read(Path(folder) / "artifact.json")
    with preserved():
        network = blank(facts.cell.recipe, facts.shape, facts.classes, facts.still)
    return restore(network, require_whole(Path(folder) / "weights.safetensors"))
