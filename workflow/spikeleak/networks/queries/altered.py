"""Copies of a record that are altered more and more. A model keeps naming a member's class for longer."""

from collections.abc import Iterator

import numpy as np
from torch import Tensor

from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.network import Network
from spikeleak.networks.queries.blackbox import Arrays, collect
from spikeleak.networks.queries.copies import answers_to
from spikeleak.networks.queries.trace import altered_copies
from spikeleak.seeds import generator

_ERASED = (0.05, 0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6)  # shares of the values. Zeros are valid in every kind of record.


def altered(network: Network, inputs: Inputs, positions: np.ndarray) -> Arrays:
    """Outputs [N, copies, classes], from the record itself to its most altered copy. All models get the same."""

    def copies(some: np.ndarray) -> Iterator[Tensor]:
        x = inputs.scaled(inputs.raw(some))
        itself, _, *others = altered_copies(x, inputs.store.kind)  # the slightest changes alter no label
        yield from (inputs.sequence(each) for group in (itself, *others) for each in group)
        rngs = [generator(inputs.recipe.seed, "altered", int(row)) for row in inputs.rows[some]]
        for share in _ERASED:
            kept = np.stack([rng.random(x.shape[1:], np.float32) >= share for rng in rngs])
            yield inputs.sequence(x * inputs.send(kept))

    return collect(inputs, positions, lambda some: answers_to(network, inputs, copies(some), len(some)))
