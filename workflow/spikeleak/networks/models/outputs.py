"""What a network's outputs are, and how they become the rates or logits that attacks read."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

from spikeleak.errors import InputError

_MOST_LEVELS = 4096
_TINY = torch.finfo(torch.float32).tiny


@dataclass(frozen=True)
class Logits:
    """Unbounded scores, whose softmax is the model's confidence. Log-probabilities are such scores too."""

    scale: float = 1.0  # `logit_scale`: the loss, and so the model's confidence, is of the outputs times this
    votes = 0

    @property
    def changes_values(self) -> bool:
        """Whether the rates or logits that attacks read differ from what the loss function is given."""
        return False

    def per_step(self, outputs: Tensor) -> Tensor:
        return outputs if self.scale == 1 else outputs * self.scale

    def mean(self, outputs: Tensor) -> Tensor:
        """[T, B, classes] to [B, classes]."""
        return self.per_step(outputs.mean(0))


@dataclass(frozen=True)
class Probabilities(Logits):
    @property
    def changes_values(self) -> bool:
        return True

    def per_step(self, outputs: Tensor) -> Tensor:
        return outputs.clamp(min=_TINY).log()


@dataclass(frozen=True)
class Sigmoids(Probabilities):
    """Each lies between 0 and 1, and they do not sum to 1."""

    def per_step(self, outputs: Tensor) -> Tensor:
        return outputs.clamp(min=_TINY).log() - (1 - outputs).clamp(min=2**-24).log()


@dataclass(frozen=True)
class Spikes:
    """Spikes, their counts or their rates: multiples of 1 / `unit`, which reach `top` when a neuron always fires."""

    unit: int = 1
    top: int = 1
    scale: float = 1.0  # `logit_scale`: the loss is of the outputs times this, and attacks still read the rates

    @property
    def votes(self) -> int:
        return self.unit * self.top

    @property
    def changes_values(self) -> bool:
        return self.top > 1 or self.scale != 1

    def per_step(self, outputs: Tensor) -> Tensor:
        return outputs / self.top

    def mean(self, outputs: Tensor) -> Tensor:
        """Rates come from whole spike counts, so that equal counts tie exactly."""
        return (outputs * self.unit).round().sum(0) / (self.votes * len(outputs))

    def require_whole(self, outputs: Tensor, culprit: str) -> None:
        """Refuse outputs that are not whole spike counts, since rounding them would hide what they reveal."""
        counts = outputs.detach() * self.unit
        if ((counts - counts.round()).abs() > 0.01 + 1e-6 * counts).any() or (counts < 0).any():
            raise InputError(
                f"{culprit} gave spikes with untrained weights, and gives other values now. "
                "Let it return the same kind of output whatever its weights."
            )


OutputKind = Logits | Spikes


def usual_loss(kind: OutputKind) -> str:
    return "mse" if kind.votes else "cross_entropy"


def _whole(values: Tensor) -> Tensor:
    return (values - values.round()).abs() <= 3e-6 * values  # a rate that was summed step by step has drifted


def _unit(values: Tensor) -> int | None:
    """The least n for which all values are multiples of 1 / n."""
    values = values[values < 256].unique().double()  # rounding makes any large number look whole
    units = torch.arange(1, _MOST_LEVELS + 1)
    likely = units[_whole(units[:, None] * values[:: max(1, len(values) // 100)]).all(1)]
    return next((unit for unit in likely.tolist() if _whole(unit * values).all()), None)


def kind_of(rows: Tensor) -> OutputKind:
    """Tell the kind from many finite outputs [rows, classes], of the network both when quiet and when saturated."""
    if (rows < 0).any():
        return Logits()
    binary = bool(((rows == 0) | (rows == 1)).all())
    if not binary and (rows.sum(1) - 1).abs().max() < 1e-3:
        return Probabilities()
    if unit := _unit(rows):
        return Spikes(unit, min(max(1, math.ceil(rows.max() - 1e-4)), _MOST_LEVELS))
    return Sigmoids() if rows.max() <= 1 else Logits()
