"""How many spikes each layer fires at each step, which a chip's power draw would show. No output is kept."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np
import torch
from spikingjelly.activation_based.neuron import BaseNode
from torch import Tensor, nn

from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.activity import with_spikes
from spikeleak.networks.models.libraries import neurons_of
from spikeleak.networks.models.network import Network, Recurrent, Residual, Stack
from spikeleak.networks.queries.blackbox import Arrays, collect

MOST_COLUMNS = 128  # of a record's answer. Past that, neighbouring steps are added up.


def _count(spikes: Tensor) -> Tensor:
    """[T, B, ...] to [T, B]."""
    return spikes.reshape(*spikes.shape[:2], -1).sum(2, dtype=torch.float32)


class SpikeCounter(nn.Module):
    """Passes spikes on, and notes how many there were. Unlike a hook, it also runs on the fast path."""

    def __init__(self, counts: list[Tensor]) -> None:
        super().__init__()
        self.counts = counts

    def forward(self, spikes: Tensor) -> Tensor:
        self.counts.append(_count(spikes))
        return spikes


def _with_counters(layers: nn.Sequential, counts: list[Tensor]) -> nn.Sequential:
    """The same layers, with a counter after each that fires."""
    counted = nn.Sequential()
    for module in layers:
        if isinstance(module, Residual):
            module = Residual(_with_counters(module.branch, counts), _with_counters(module.shortcut, counts))
        counted.append(module)
        if isinstance(module.activation if isinstance(module, Recurrent) else module, BaseNode):
            counted.append(SpikeCounter(counts))
    return counted


@contextmanager
def _counting(network: Stack) -> Iterator[list[Tensor]]:
    body, counts = network.body, list[Tensor]()
    network.add_module(network.name, _with_counters(body, counts))
    try:
        yield counts
    finally:
        network.add_module(network.name, body)


def spike_counts(network: Network, x: Tensor) -> list[Tensor]:
    """[T, B] for each layer that fires, in the order of firing."""
    if not isinstance(network, Stack):
        return [_count(spikes) for spikes in with_spikes(network, x)[1]]
    with _counting(network) as counts:
        outputs = network(x)
    return [*counts, _count((outputs * network.votes).round())] if network.votes else counts


def _columns(counts: list[Tensor], spans: int) -> Tensor:
    """[B, columns]: each layer's counts, in at most this many spans of steps."""
    return torch.stack([span.sum(0) for layer in counts for span in layer.tensor_split(min(spans, len(layer)))], 1)


def activity(network: Network, inputs: Inputs, positions: np.ndarray) -> Arrays:
    """Spike counts [N, columns] of all layers, and of the hidden ones alone. Each is absent if no such layer fires."""
    if not any(layer.fires for layer in neurons_of(network)):
        return {}

    def ask(some: np.ndarray) -> dict[str, Tensor]:
        counts = spike_counts(network, inputs.batch(some))
        layers = {"spike counts": counts, "hidden spike counts": counts[:-1] if network.votes else counts}
        return {name: _columns(each, max(1, MOST_COLUMNS // len(counts))) for name, each in layers.items() if each}

    return collect(inputs, positions, ask)
