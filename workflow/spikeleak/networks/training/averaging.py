"""A running average of the weights, which removes much of DP's noise and costs no privacy."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from spikeleak.networks.training.optimizer import Optimizer

_POWER = 3  # step t counts in proportion to about t ** _POWER, so the first half of a training is all but forgotten


@torch.no_grad()
def add_to_average(optimizer: Optimizer, step: int) -> None:
    """After this step, counted from 1. The average lies in the optimizer's state, and so in its checkpoints."""
    for number, state in optimizer.state.items():
        parameter = optimizer.parameters[number]
        state["average"] = state.get("average", parameter).lerp(parameter, (_POWER + 1) / (step + _POWER))


def swap_average(optimizer: Optimizer) -> None:
    for number, state in optimizer.state.items():
        if "average" in state:
            parameter = optimizer.parameters[number]
            parameter.data, state["average"] = state["average"], parameter.data


@contextmanager
def averaged(optimizer: Optimizer) -> Iterator[None]:
    swap_average(optimizer)
    yield
    swap_average(optimizer)
