"""What a firing rate discards: the current behind it, its course over the steps, and answers to altered records.

Slightly brighter and darker copies average out the rounding to whole spikes. Mirrored and shifted copies, which the
model did not train on, show how it treats such a record in general. Sequences are slowed, quickened and delayed
instead. ANNs are asked the same.
"""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional

from spikeleak.auditing.decoding import time_statistics
from spikeleak.data.kinds import Kind
from spikeleak.networks.inputs import Inputs
from spikeleak.networks.models.network import Network
from spikeleak.networks.queries.blackbox import Arrays, collect
from spikeleak.networks.queries.copies import joined, other_decodings


def _shifted(x: Tensor) -> list[Tensor]:
    """Images [B, ..., H, W] moved by a sixteenth of each side along the diagonal, both ways, repeating the edge."""
    height, width = x.shape[-2:]
    down, across = (max(1, round(side / 16)) for side in (height, width))
    padded = functional.pad(x.flatten(1, -3), (across, across, down, down), "replicate").unflatten(1, x.shape[1:-2])
    return [padded[..., -height:, -width:], padded[..., :height, :width]]


def _retimed(x: Tensor) -> list[list[Tensor]]:
    """Sequences [B, T, C] played slower and faster about their middle, and earlier and later, repeating the edge."""
    steps, middle, delay = torch.arange(x.shape[1]), (x.shape[1] - 1) / 2, max(1, round(x.shape[1] / 32))
    stretched = [((steps - middle) * speed + middle).round().long() for speed in (0.9, 1.1)]
    read = torch.stack([*stretched, steps + delay, steps - delay]).clamp(0, x.shape[1] - 1)
    slower, faster, earlier, later = x[:, read.to(x.device)].unbind(1)
    return [[slower, faster], [earlier, later]]


def altered_copies(x: Tensor, kind: Kind) -> list[list[Tensor]]:
    """Groups of altered records, the first being the records as they are. Answers are averaged within a group."""
    groups = [[x], [x * 0.95, x * 1.05], [x * 0.8, x * 1.2]]
    if kind.spatial:
        groups += [[x.flip(-1)], _shifted(x)]
    if kind.signal:  # its channels have no order to mirror, and played backwards it is another signal
        groups += _retimed(x)
    return groups


def _level(outputs: Tensor) -> Tensor:
    """Log-probabilities less their mean over classes, which a temperature multiplies as it does logits."""
    are_normalised = bool((outputs.logsumexp(-1).abs() < 1e-4).all())
    return outputs - outputs.mean(-1, keepdim=True) if are_normalised else outputs


def _observed(network: Network, x: Tensor) -> tuple[Tensor, Tensor | None]:
    """Outputs [T, B, classes] and, where it shows, the membrane behind them. A hidden layer's is [T, B, M].

    They are small, and come to the CPU, because on a GPU summing them up would take more launches than the network.
    """
    answers = network.observe(x, potential=False)
    # Output neurons that fire hide their current. Those that integrate show it, but not its running sum.
    inner = answers.current if network.votes and answers.current is not None else answers.potential
    outputs, inner = answers.outputs.cpu().float(), None if inner is None else inner.cpu()
    if inner is not None and network.membrane_by_class:
        inner = inner.unflatten(-1, (outputs.shape[-1], -1)).mean(-1)
    return outputs, inner


def _signals(network: Network, x: Tensor, records: int) -> Iterator[dict[str, Tensor]]:
    """For each copy in the batch `x`, what shows at each level of access."""
    outputs, inner = _observed(network, x)
    for first in range(0, x.shape[1], records):
        signals = {"outputs": _level(network.kind.per_step(outputs[:, first : first + records]))}
        yield signals if inner is None else signals | {"membrane": inner[:, first : first + records]}


def _spread(signal: Tensor, _targets: Tensor) -> Tensor:
    """[..., B, 4] for neurons that belong to no class: their mean, deviation, highest and lowest."""
    return torch.stack([signal.mean(-1), signal.std(-1, correction=0), signal.amax(-1), signal.amin(-1)], -1)


def _summaries(signal: Tensor, targets: Tensor) -> Tensor:
    """[..., B, 4]: the true class, the best other, the margin between them, and the mean of the others."""
    true, other = (signal * targets).sum(-1), signal.masked_fill(targets > 0, -torch.inf).amax(-1)
    return torch.stack([true, other, true - other, (signal.sum(-1) - true) / (signal.shape[-1] - 1)], -1)


def _over_steps(summaries: Tensor) -> Tensor:
    """From [T, B, 4] to [B, 4]: the margin at the first step, and the worst that any step gets."""
    true, other, margin, _ = summaries.unbind(-1)
    return torch.stack([margin[0], margin.amin(0), true.amin(0), other.amax(0)], -1)


def trace(network: Network, inputs: Inputs, positions: np.ndarray) -> Arrays:
    """Statistics [N, F] under `outputs` and, where a potential shows, under `membrane`."""
    labels = inputs.labels.cpu()

    def ask(some: np.ndarray) -> dict[str, Tensor]:
        targets = functional.one_hot(labels[some].long(), inputs.classes).float()
        groups = altered_copies(inputs.scaled(inputs.raw(some)), inputs.store.kind)
        passes = joined(inputs, (inputs.sequence(x) for group in groups for x in group))
        signals = (each for x in passes for each in _signals(network, x, len(some)))
        answers = [[next(signals) for _ in group] for group in groups]
        found = {}
        for access, unaltered in answers[0][0].items():
            summarise = _summaries if access == "outputs" or network.membrane_by_class else _spread
            means = [torch.stack([answer[access].mean(0) for answer in group]) for group in answers]
            columns = [summarise(mean, targets).mean(0) for mean in means]
            found[access] = torch.cat([*columns, _over_steps(summarise(unaltered, targets))], 1)
        return found

    return collect(inputs, positions, ask)


def timing(network: Network, inputs: Inputs, positions: np.ndarray) -> Arrays:
    """Statistics [N, F] of the course of the outputs and of the membrane over the steps, and other decodings."""
    labels = inputs.labels.cpu().numpy()

    def ask(some: np.ndarray) -> dict[str, Tensor]:
        outputs, inner = _observed(network, inputs.batch(some))
        courses = {"output times": _level(network.kind.per_step(outputs))} if len(outputs) > 1 else {}
        if inner is not None and network.membrane_by_class:
            courses["membrane times"] = inner.float()
        found = {name: time_statistics(each.transpose(0, 1).numpy(), labels[some]) for name, each in courses.items()}
        return {name: torch.from_numpy(each) for name, each in found.items()} | other_decodings(network, outputs)

    return collect(inputs, positions, ask)
