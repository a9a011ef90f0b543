"""The user's own training function as a learner."""

import logging
import time
from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import Dataset

from spikeleak.errors import InputError
from spikeleak.hooks import accepted, blamed, load, with_options
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.building import first_network
from spikeleak.networks.randomness import seed_all
from spikeleak.networks.training.learner import Model, is_finite
from spikeleak.seeds import derive

log = logging.getLogger(__name__)


class Members(Dataset[tuple[Tensor, int]]):
    """One model's training records as (x, label), on the CPU. They are read as they are asked for."""

    def __init__(self, inputs: Inputs, members: np.ndarray) -> None:
        self._labels = inputs.labels.cpu().numpy()[members]
        self._inputs = Inputs(inputs.recipe, inputs.store, inputs.rows[members], self._labels, torch.device("cpu"))

    def __len__(self) -> int:
        return len(self._labels)

    def __getitems__(self, indices: list[int]) -> list[tuple[Tensor, int]]:
        positions = np.array([int(index) for index in indices])
        x = self._inputs.scaled(self._inputs.raw(positions)).contiguous()
        return list(zip(x, self._labels[positions].tolist(), strict=True))

    def __getitem__(self, index: int) -> tuple[Tensor, int]:
        return self.__getitems__([index])[0]


@dataclass
class Trainer:
    name: str
    warns: bool = True

    def fit(self, inputs: Inputs, members: np.ndarray, role: str) -> Model:
        recipe, function = inputs.recipe, load("trainer", self.name)
        seed_all(derive(recipe.seed, "weights", role))
        network = first_network(inputs, fast=False)
        before = [each.detach().cpu().clone() for each in network.parameters()]
        seed = derive(recipe.seed, "trainer", role) % 2**31  # small enough for every library
        offered = accepted(function, {"seed": seed, "device": inputs.device})
        arguments = with_options(function, "trainer", self.name, offered, recipe.trainer_options)
        start = time.perf_counter()
        seed_all(seed)
        with blamed("trainer", self.name):
            returned = function(network.stored, Members(inputs, members), **arguments)
        history = [{"records": len(members), "train_seconds": time.perf_counter() - start}]
        if all(torch.equal(old, new.cpu()) for old, new in zip(before, network.parameters(), strict=False)):
            is_state = isinstance(returned, Mapping) and set(returned) == set(network.stored.state_dict())
            if is_state or (isinstance(returned, nn.Module) and returned is not network.stored):
                raise InputError(f"trainer: {self.name} returned another model. Train the one it is given, in place.")
            if self.warns:
                log.warning("warning: trainer: %s left the weights of %s as they were.", self.name, role)
        return Model(network.to(inputs.device).eval(), history, diverged=not is_finite(network))
