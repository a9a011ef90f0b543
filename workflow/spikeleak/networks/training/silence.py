"""Naming a network that never fires, long before its training ends."""

import logging

import numpy as np
import torch

from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.network import Network

log = logging.getLogger(__name__)
_RECORDS = 64
_WAKING_EPOCHS = 3  # without DP, a network that starts silent usually fires by then


@torch.no_grad()
def warn_if_silent(network: Network, inputs: Inputs, members: np.ndarray, role: str, epoch: int) -> None:
    recipe = inputs.recipe
    if not network.votes or epoch != (1 if recipe.private else _WAKING_EPOCHS):
        return
    network.eval()
    silent = not any(network(inputs.batch(some)).any() for some in inputs.chunks(members[:_RECORDS]))
    network.rest()
    if not silent:
        return
    if recipe.graph:
        advice = "Check `model_options.dt`, or raise `learning_rate` or `time_steps`."
    elif "model" in recipe.hooks:
        advice = "Give its neurons a lower threshold, or end it in a linear layer."
    else:
        advice = "`neuron: if` fires more readily, and with `readout: membrane` the output layer need not fire."
    if recipe.private:
        advice += " More records or a larger dp_epsilon also leave less noise to learn through."
    log.warning(
        "warning: %s is silent after epoch %d: no output neuron fires, so it may never learn. %s", role, epoch, advice
    )
