"""Queries that only run a model forward. Each returns arrays with a row for every position asked."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor

from spikeleak.data.augmentation import DRAWS
from spikeleak.errors import InputError
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.network import Network
from spikeleak.networks.queries.copies import answers_to
from spikeleak.networks.training.objective import Objective, make_objective
from spikeleak.seeds import generator

Arrays = dict[str, np.ndarray]
Ask = Callable[[np.ndarray], dict[str, Tensor]]  # from positions [B] to answers [B, ...]
_VIEWS_AT_ONCE = 8  # on a GPU, where augmenting takes more launches than a forward pass


@torch.no_grad()
def collect(inputs: Inputs, positions: np.ndarray, ask: Ask, gradients: bool = False) -> Arrays:
    """Ask about a chunk of the records at a time. Chunks are smaller if `ask` computes gradients."""
    chunks = inputs.chunks(positions, gradients)
    answers = [{name: t.cpu().numpy() for name, t in ask(some).items()} for some in chunks]
    return {name: np.concatenate([answer[name] for answer in answers]) for name in answers[0]}


def _training_loss(objective: Objective, outputs: Tensor, targets: Tensor) -> Tensor:
    """In double precision, where small losses do not tie, unless the user's loss takes only single."""
    try:
        return objective.of_outputs(outputs, targets.double()).double()
    except InputError:
        return objective.of_outputs(outputs, targets).double()


def outputs(network: Network, inputs: Inputs, positions: np.ndarray) -> Arrays:
    """Firing rates or logits [N, classes], and the last neurons' mean potential [N, M] where it shows.

    `loss` [N] is added where attacks could not work it out from those outputs and the name of a built-in loss.
    """
    recipe, objective = inputs.recipe, make_objective(network, inputs.recipe)
    gives_loss = not recipe.trainer and ("loss" in recipe.hooks or network.kind.changes_values)

    def ask(some: np.ndarray) -> dict[str, Tensor]:
        answers = network.observe(inputs.batch(some))
        found = {"outputs": network.kind.mean(answers.outputs)}
        if answers.potential is not None:
            found["membrane"] = answers.potential.mean(0)
        if gives_loss:
            found["loss"] = _training_loss(objective, answers.outputs, inputs.targets(some))
        return found

    arrays = collect(inputs, positions, ask)
    if recipe.trainer:
        from spikeleak.auditing.signals import Signals  # SciPy is slow to import, and no other query needs it

        labels = inputs.labels.cpu().numpy()[positions]
        arrays["loss"] = -Signals(arrays["outputs"], labels, network.counts(inputs.steps), objective.name).loss()
    return arrays


def views(network: Network, inputs: Inputs, positions: np.ndarray, views: int) -> Arrays:
    """Outputs [N, views, classes] for augmented copies, which are the same for every model."""
    draws = [generator(inputs.recipe.seed, "view", v).random((len(inputs), DRAWS), np.float32) for v in range(views)]

    at_once = _VIEWS_AT_ONCE if inputs.device.type == "cuda" else 1

    def copies(some: np.ndarray) -> Iterator[Tensor]:
        for first in range(0, views, at_once):
            tables = [table[some] for table in draws[first : first + at_once]]
            x = inputs.scaled(inputs.augmented(np.tile(some, len(tables)), np.concatenate(tables)))
            yield from map(inputs.sequence, x.split(len(some)))

    return collect(inputs, positions, lambda some: answers_to(network, inputs, copies(some), len(some)))


def input_dropout(network: Network, inputs: Inputs, positions: np.ndarray, draws: int, probability: float) -> Arrays:
    """Outputs [N, draws, classes] with input elements zeroed at random, afresh at each step, alike for every model."""

    def copies(some: np.ndarray) -> Iterator[Tensor]:
        x = inputs.batch(some)
        for draw in range(draws):
            rngs = (generator(inputs.recipe.seed, "input_dropout", draw, int(row)) for row in inputs.rows[some])
            kept = np.stack([rng.random((len(x), *inputs.shape), np.float32) >= probability for rng in rngs], 1)
            yield x * inputs.send(kept)

    return collect(inputs, positions, lambda some: answers_to(network, inputs, copies(some), len(some)))
