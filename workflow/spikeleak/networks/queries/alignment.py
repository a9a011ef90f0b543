"""How far the gradients of different models agree on the same record, layer by layer."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import torch
from torch import Tensor

from spikeleak.auditing.scale import logit_scales
from spikeleak.networks.gpu.memory import gradient_floats
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.network import Network
from spikeleak.networks.queries.blackbox import collect
from spikeleak.networks.training.objective import Objective, make_objective
from spikeleak.networks.training.per_record_gradients import Gradients, floats_per_record, record_gradients

FLOATS = 2**27  # of gradients held at one time on a CPU
SCALE_RECORDS = 256  # whose logits give a model's scale


class StandardObjective(Objective):
    """Cross-entropy of logits divided by their scale. A model that is merely more confident has the same losses."""

    def __init__(self, network: Network, inputs: Inputs) -> None:
        super().__init__(network, "cross_entropy")
        spread = np.linspace(0, len(inputs) - 1, min(len(inputs), SCALE_RECORDS)).astype(int)
        logits = collect(inputs, spread, lambda some: {"logits": network.answer(inputs.batch(some))})["logits"]
        self.scale = float(logit_scales([logits.astype(np.float64)])[0]) if np.isfinite(logits).all() else np.nan

    def of_outputs(self, outputs: Tensor, targets: Tensor) -> Tensor:
        return -((self.network.kind.mean(outputs) / self.scale).log_softmax(-1) * targets).sum(-1)


def attack_objective(network: Network, inputs: Inputs, variant: str) -> Objective:
    """Firing rates have no free scale, so they keep the training loss, as all outputs do in the published code."""
    if variant == "published" or network.votes:
        return make_objective(network, inputs.recipe)
    return StandardObjective(network, inputs)


def weight_norms(network: Network) -> Tensor:
    """[layers], as in `of_weights`. A gradient times its weights' norm stays the same when that layer is rescaled."""
    return torch.stack([p.detach().norm() for p in network.parameters() if p.dim() > 1 and p.requires_grad])


def of_weights(network: Network, gradients: Gradients) -> list[Any]:
    """The gradients of convolutions' and linear layers' weights, in the network's order."""
    return [gradients[name] for name, p in network.named_parameters() if p.dim() > 1 and name in gradients]


def few_at_a_time(inputs: Inputs, network: Network, positions: np.ndarray, models: int) -> Iterator[np.ndarray]:
    floats = models * floats_per_record(make_objective(network, inputs.recipe))
    most = 256 if inputs.device.type == "cuda" else 32
    size = int(np.clip(gradient_floats(inputs.device, FLOATS) // floats, 1, most))
    for chunk in inputs.chunks(positions, gradients=True):
        yield from np.split(chunk, range(size, len(chunk), size))


class _Layers:
    """One model's gradients, layer by layer."""

    def __init__(self, inputs: Inputs, network: Network, variant: str) -> None:
        self.inputs, self.objective = inputs, attack_objective(network, inputs, variant)
        sizes = weight_norms(network)
        self.units = torch.ones_like(sizes) if variant == "published" else sizes  # [layers]

    def __call__(self, some: np.ndarray) -> tuple[Tensor, list[Any]]:
        losses, gradients = record_gradients(self.objective, self.inputs.batch(some), self.inputs.targets(some))
        return losses, of_weights(self.objective.network, gradients)


def _dots(first: list[Any], second: list[Any]) -> Tensor:
    """[B, layers]"""
    return torch.stack([a.dot(b) for a, b in zip(first, second, strict=True)], 1)


def gram(inputs: Inputs, networks: list[Network], positions: np.ndarray, variant: str) -> np.ndarray:
    """Dot products [models, models, N, layers]. Each model's gradient for a record is computed once."""
    models, blocks = [_Layers(inputs, network, variant) for network in networks], []
    for some in few_at_a_time(inputs, networks[0], positions, len(networks)):
        held = [model(some)[1] for model in models]
        block = torch.empty(len(held), len(held), len(some), len(held[0]), device=inputs.device)
        for i, first in enumerate(held):
            for j, second in enumerate(held[: i + 1]):
                block[i, j] = block[j, i] = _dots(first, second) * models[i].units * models[j].units
        blocks.append(block.cpu().numpy())
    return np.concatenate(blocks, 2)


def against(
    inputs: Inputs, target: Network, references: list[Network], positions: np.ndarray, variant: str
) -> dict[str, np.ndarray]:
    """One row of `gram` and its diagonal, for a target whose records no other target shares.

    `dots` and `squares` are [references, N, layers], and `losses` [references, N]. `own` is the target's squared norm
    [N, layers].
    """
    first, *others = (_Layers(inputs, network, variant) for network in (target, *references))
    blocks = []
    for some in few_at_a_time(inputs, target, positions, 2):
        own, rows = first(some)[1], []
        for other in others:
            losses, theirs = other(some)
            dots, squares = _dots(own, theirs) * first.units * other.units, _dots(theirs, theirs) * other.units**2
            rows.append({"dots": dots, "squares": squares, "losses": losses})
        block = {name: torch.stack([row[name] for row in rows]) for name in rows[0]}
        blocks.append(block | {"own": _dots(own, own) * first.units**2})
    return {name: torch.cat([each[name] for each in blocks], int(name != "own")).cpu().numpy() for name in blocks[0]}
