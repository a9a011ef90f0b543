"""A model's accuracy while it trains, for the terminal."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import torch

from spikeleak.jobs.context import JobContext
from spikeleak.networks.models.network import Network

_RECORDS = 200


@dataclass
class Validation:
    context: JobContext
    index: int  # of the model in its family

    @cached_property
    def _copy(self) -> Network:
        """The user's network may adapt to whatever it is shown, so the one in training never sees these records."""
        return self.context.network().eval()

    @torch.no_grad()
    def __call__(self, network: Network) -> str:
        inputs, held_out = self.context.inputs, np.flatnonzero(self.context.membership.held_out[self.index])
        asked = held_out[np.linspace(0, len(held_out) - 1, min(_RECORDS, len(held_out))).astype(int)]
        right = 0
        with self.context.asking("glimpse"):
            network.rest()
            self._copy.rest()
            self._copy.load_state_dict(network.state_dict())
            for some in inputs.chunks(asked):
                right += int((self._copy.answer(inputs.batch(some)).argmax(1) == inputs.targets(some).argmax(1)).sum())
        return f"accuracy {right / max(len(asked), 1):.0%} on {len(asked)} unseen records"
