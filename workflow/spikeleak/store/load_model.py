"""Opening a stored model."""

from pathlib import Path

from spikeleak.networks.models.building import blank
from spikeleak.networks.models.network import Network
from spikeleak.networks.models.nir_graph import stored_blueprint
from spikeleak.networks.models.weights import read_states, restore
from spikeleak.networks.randomness import preserved
from spikeleak.store.metadata import ModelMetadata, require_whole


def load_model(folder: str | Path) -> Network:
    """The plain network saved in a folder under `results/models`. It maps [T, B, ...] to [T, B, classes]."""
    facts = ModelMetadata.read(Path(folder) / "artifact.json")
    recipe, weights = facts.cell.recipe, require_whole(Path(folder) / "weights.safetensors")
    blueprint = stored_blueprint(read_states(weights)[""]) if recipe.graph else None
    with preserved():
        network = blank(recipe, facts.shape, facts.classes, facts.still, blueprint=blueprint)
    return restore(network, weights)
