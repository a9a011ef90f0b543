"""What training and extraction need of a network, and the form that the built-in ones take."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from spikingjelly.activation_based import base, neuron
from torch import Tensor, nn

from spikeleak.errors import InputError
from spikeleak.networks.models.neurons import potentials
from spikeleak.networks.models.outputs import Logits, OutputKind, Spikes

Runner = Callable[[nn.Sequential, Tensor], Tensor]
Encoder = Callable[[Tensor], Tensor]


@dataclass
class Answers:
    outputs: Tensor  # [T, B, classes], of the network's `kind`
    current: Tensor | None = None  # [T, B, M] into the last neurons, where it is known
    potential: Tensor | None = None  # [T, B, M] of those neurons; None in a network without neurons


class Network(nn.Module):
    """Maps inputs [T, B, ...] to outputs [T, B, classes], starting from rest at every call."""

    kind: OutputKind

    def __init__(self) -> None:
        super().__init__()
        self.input_shape: tuple[int, ...] = ()  # [T, ...] of one record
        self.membrane_by_class = True  # the last neurons are equal groups, one for each class
        self.runner: Runner | None = None  # fast kernels, in place of the layers' own forward
        self.encoder: Encoder | None = None  # turns the inputs into spikes
        self.settings: dict[str, Any] = {}  # the values of settings that the user's factory decided, for the tables
        self.culprit = ""  # how a message about the user's code in it starts; empty if it has none

    @property
    def votes(self) -> int:
        """How many spikes make an output of 1 at one step. It is 0 where outputs are not spikes."""
        return self.kind.votes

    def counts(self, steps: int) -> int:
        """How many spikes make a firing rate of 1, for inputs of this many steps."""
        return self.votes * steps

    @property
    def stored(self) -> nn.Module:
        """The module whose state dict is saved."""
        return self

    def encode(self, x: Tensor) -> Tensor:
        return x if self.encoder is None else self.encoder(x)

    def observe(self, x: Tensor, potential: bool = True) -> Answers:
        """Without `potential`, output neurons that fire show only their current."""
        raise NotImplementedError

    def doubles(self, x: Tensor) -> bool:
        """Whether these inputs are a single record that this network must be given twice, as a batch of two."""
        return False

    def answer(self, x: Tensor) -> Tensor:
        """Rates or logits [B, classes]."""
        return self.kind.mean(self(x))

    @contextmanager
    def plain(self, instead: Runner | None = None) -> Iterator[None]:
        """Turn the fast kernels off for a while, because they never call a layer's forward or its hooks."""
        runner, self.runner = self.runner, instead
        try:
            yield
        finally:
            self.runner = runner

    def rest(self) -> None:
        for module in self.modules():
            if isinstance(module, base.MemoryModule):
                module.reset()


def require_spikes(values: Tensor, culprit: str) -> None:
    """Of output neurons. Attacks count their spikes, and rounding other values would hide what those reveal."""
    if ((values * (values - 1)).abs() > 1e-4).any():
        raise InputError(f"{culprit} gives values other than 0 and 1. Let it fire spikes, or use `readout: membrane`.")


class Residual(nn.Module):
    def __init__(self, branch: nn.Sequential, shortcut: nn.Sequential) -> None:
        super().__init__()
        self.branch = branch
        self.shortcut = shortcut

    def forward(self, x: Tensor) -> Tensor:
        return self.branch(x) + self.shortcut(x)


class Gain(nn.Module):
    """A fixed factor, as between the scales of two layers of a converted network."""

    gain: Tensor

    def __init__(self, gain: float) -> None:
        super().__init__()
        self.register_buffer("gain", torch.tensor(gain))

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gain


class Recurrent(nn.Module):
    """Units whose outputs return, through one matrix, as part of the next step's current. All is [T, B, units]."""

    def __init__(self, units: int, activation: nn.Module) -> None:
        super().__init__()
        self.weight = nn.Parameter(torch.empty(units, units).uniform_(-(units**-0.5), units**-0.5))
        self.bias = None
        self.activation = activation

    def forward(self, current: Tensor) -> Tensor:
        outputs = [self.activation(current[0])]
        for step in current.unbind()[1:]:
            outputs.append(self.activation(torch.addmm(step, outputs[-1], self.weight.T)))
        return torch.stack(outputs)


class Stack(Network):
    """A built-in network: a body of layers, output neurons if it has any, and the mean of each class's outputs."""

    def __init__(
        self, layers: list[nn.Module], output: neuron.BaseNode | None, group: int = 1, name: str = "layers"
    ) -> None:
        super().__init__()
        self.name = name  # the prefix of the state dict's keys
        self.add_module(name, nn.Sequential(*layers))
        self.output = output
        self.group = group  # outputs that vote for one class
        self.kind = Logits() if output is None else Spikes(group)
        self.hold = 1

    def end_in(self, neurons: neuron.BaseNode, hold: int = 1) -> None:
        """Add output neurons. An ANN sees an image once, so its current is held on them for `hold` steps."""
        self.output, self.kind, self.hold = neurons, Spikes(self.group), hold

    def counts(self, steps: int) -> int:
        return self.votes * max(steps, self.hold)

    @property
    def body(self) -> nn.Sequential:
        body = self.get_submodule(self.name)
        assert isinstance(body, nn.Sequential)
        return body

    def _run(self, layers: nn.Sequential, x: Tensor) -> Tensor:
        return layers(x) if self.runner is None else self.runner(layers, x)

    def _current(self, x: Tensor) -> Tensor:
        current = self._run(self.body, self.encode(x))
        return current.expand(self.hold, -1, -1) if len(current) == 1 else current

    def _vote(self, current: Tensor) -> Tensor:
        values = current if self.output is None else self._run(nn.Sequential(self.output), current)
        if self.culprit and self.output is not None and not self.training:
            require_spikes(values, self.culprit)
        return values if self.group == 1 else values.unflatten(-1, (-1, self.group)).mean(-1)

    def forward(self, x: Tensor) -> Tensor:
        self.rest()
        return self._vote(self._current(x))

    def observe(self, x: Tensor, potential: bool = True) -> Answers:
        self.rest()
        current = self._current(x).float()
        outputs = self._vote(current)
        if self.output is not None:
            return Answers(outputs, current, potentials(self.output, current) if potential else None)
        if any(isinstance(module, neuron.BaseNode) for module in self.body.modules()):
            # These output neurons integrate and never fire.
            return Answers(outputs, current, torch.cumsum(current, 0))
        return Answers(outputs)
