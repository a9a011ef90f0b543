"""Finding out from its behaviour what an untrained network outputs and shows."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor

from spikeleak.errors import InputError
from spikeleak.networks.models.network import Network
from spikeleak.networks.models.outputs import OutputKind, Probabilities, Sigmoids, Spikes, kind_of
from spikeleak.networks.user_code.network import OwnNetwork

GAINS = (2, 4, 8, 16, 32, 128, 512)


@dataclass(frozen=True)
class Traits:
    kind: OutputKind
    output_steps: int
    called: list[int]  # the layers of neurons that run, by their place in `neurons`, ending with the last to run
    shows_potential: bool  # of that last layer
    membrane_by_class: bool
    bounded: bool
    single_output: bool

    def apply(self, network: OwnNetwork) -> None:
        network.kind, network.output_steps, network.bounded = self.kind, self.output_steps, self.bounded
        network.last = network.neurons[self.called[-1]] if self.shows_potential else None
        network.membrane_by_class, network.single_output = self.membrane_by_class, self.single_output


@contextmanager
def excited(network: Network, gain: float) -> Iterator[None]:
    """Multiply the weights for a while. Untrained ones often leave a network silent, which tells us nothing."""
    weights = [each for each in network.parameters() if each.requires_grad and each.dim() > 1]
    saved = [each.detach().clone() for each in weights]
    try:
        for weight, before in zip(weights, saved, strict=True):
            weight.data.copy_(gain * (before if before.any() else 0.05 * torch.randn_like(before)))
        yield
    finally:
        for weight, before in zip(weights, saved, strict=True):
            weight.data.copy_(before)


def _first_pass(network: OwnNetwork, x: Tensor) -> tuple[Tensor, list[int]]:
    order: list[int] = []

    def note(number: int, *_: Any) -> None:
        order.append(number)

    with ExitStack() as hooks:
        for number, each in enumerate(network.neurons):
            hooks.enter_context(each.layer.register_forward_hook(partial(note, number)))
        answers = network.observe(x)
    for what, values in (("outputs", answers.outputs), ("a membrane", answers.potential)):
        if values is not None and not values.isfinite().all():
            raise InputError(
                f"{network.culprit} gives {what} with NaN or infinite values. "
                "Look for a division by zero or a logarithm of zero, as when no neuron fires."
            )
    return answers.outputs, list(dict.fromkeys(reversed(order)))[::-1]


def _single_kind(network: OwnNetwork, kind: OutputKind) -> OutputKind:
    """Of both classes, from the kind of the one output that stands for them."""
    if isinstance(kind, Spikes) and kind.top > 1:
        raise InputError(
            f"{network.culprit} gives one spike count for two classes, and nothing says which count parts them. "
            "Return a logit, a probability or a firing rate, or an output for each class."
        )
    return Probabilities() if isinstance(kind, Sigmoids) else kind


def _output_kind(network: OwnNetwork, x: Tensor, first: Tensor) -> OutputKind:
    rows = first.flatten(0, 1)
    for gain in GAINS:
        if (rows < 0).any():  # logits, whatever else may come
            break
        with excited(network, gain), suppress(InputError):  # such weights may overflow
            more = network(x).flatten(0, 1)
            rows = torch.cat([rows, more[more.isfinite().all(1)]])
    kind, sums = kind_of(rows), rows.sum(1)
    if rows.shape[1] == 1:
        return _single_kind(network, kind)
    same_sum = not kind.votes and rows.min() >= 0 and (sums / sums.mean() - 1).abs().max() < 1e-3
    unnormalised = isinstance(kind, Sigmoids) or (same_sum and not kind.changes_values)
    if unnormalised and network.key == "predict":
        raise InputError(
            f"{network.culprit} gives what look like probabilities, but a record's sum to {float(sums[0]):.3g}, not 1. "
            "Take the softmax over the classes, or return logits or spikes."
        )
    return kind


def _membrane_width(network: OwnNetwork, x: Tensor) -> int:
    """How many potentials the last neurons show for each record, or 0 if they keep none."""
    try:
        potential = network.observe(x).potential
    except Exception:  # the libraries have dozens of neurons, and not all keep one
        return 0
    whole = potential is not None and potential.dim() == 3 and potential.shape[1] == x.shape[1]
    return potential.shape[2] if potential is not None and whole and potential.isfinite().all() else 0


def _bounded(network: OwnNetwork, x: Tensor) -> bool:
    """Whether the network refuses inputs outside 0 to 1. Attacks' brighter and noisy copies must then be clipped."""
    try:
        network(3 * x - 1)
    except InputError:
        return bool(x.min() >= 0 and x.max() <= 1)
    return False


@torch.no_grad()
def probe(network: OwnNetwork, x: Tensor) -> Traits:
    """`x` [T, B, ...] is a few records."""
    outputs, called = _first_pass(network.eval(), x)
    kind, classes = _output_kind(network, x, outputs), max(2, outputs.shape[-1])
    network.last = network.neurons[called[-1]] if called and network.key == "model" else None
    width = _membrane_width(network, x)
    by_class = width == classes or bool(kind.votes and width % classes == 0)
    return Traits(
        kind, len(outputs), called, bool(network.last and width), by_class, _bounded(network, x), outputs.shape[-1] == 1
    )
