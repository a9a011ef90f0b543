"""The state after an epoch. Generators are seeded afresh each epoch, so they need no saving."""

import logging
from pathlib import Path

import torch

from spikeleak import milestones
from spikeleak.errors import InputError
from spikeleak.networks.models.network import Network
from spikeleak.networks.models.weights import arrays_of
from spikeleak.networks.training.learner import History
from spikeleak.networks.training.optimizer import Optimizer
from spikeleak.storage import read_arrays, write_arrays

log = logging.getLogger(__name__)


def save(path: Path, key: str, network: Network, optimizer: Optimizer, history: History) -> None:
    network.rest()
    state = {f"network/{name}": tensor for name, tensor in network.state_dict().items()}
    for number, moments in optimizer.state.items():
        state |= {f"optimizer/{number}/{name}": tensor for name, tensor in moments.items()}
    write_arrays(path, arrays_of(state), {"key": key, "history": history})
    milestones.passed(f"{path} epoch {len(history)}")


def resume(path: Path, key: str, network: Network, optimizer: Optimizer) -> History:
    """Restore a checkpoint that was saved under the same `key`, and return its history."""
    if not path.exists():
        return []
    try:
        arrays, facts = read_arrays(path)
    except InputError:
        log.warning("warning: %s is truncated or damaged, so training starts again from the first epoch", path)
        return []
    if facts["key"] != key:
        return []
    weights = {}
    for name, array in arrays.items():
        owner, _, rest = name.partition("/")
        if owner == "network":
            weights[rest] = torch.tensor(array)
        else:
            number, kind = rest.split("/")
            optimizer.restore(int(number), kind, torch.tensor(array))
    network.load_state_dict(weights)
    history: History = facts["history"]
    log.info("resuming after epoch %d", len(history))
    return history
