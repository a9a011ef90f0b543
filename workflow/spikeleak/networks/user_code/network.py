"""The user's module behind the interface of every network."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
from spikingjelly.activation_based.neuron import BaseNode
from torch import Tensor, nn

from spikeleak.errors import InputError
from spikeleak.hooks import blamed
from spikeleak.networks.models.libraries import Neurons, neurons_of
from spikeleak.networks.models.network import Answers, Network
from spikeleak.networks.models.neurons import potentials
from spikeleak.networks.models.outputs import Logits, Spikes
from spikeleak.networks.user_code.calling import Direct, Feed, Misshapen, Returned


def _per_channel(values: Tensor) -> Tensor:
    """[T, B, M]. The neurons of a convolution give one value a channel."""
    return values.flatten(3).mean(3) if values.dim() > 3 else values


class OwnNetwork(Network):
    """The user's module as a `Network`. `probe` finds out what its outputs are, and whether it has a membrane."""

    def __init__(self, module: nn.Module, feed: Feed, key: str, hook: str) -> None:
        super().__init__()
        self.module, self.feed, self.key, self.hook = module, feed, key, hook
        self.culprit, self.neurons = f"{key}: {hook}", neurons_of(module)
        self.kind = Logits()
        self.output_steps = 1
        self.last: Neurons | None = None  # whose potential is the membrane, where the user's code returns none
        self.bounded = False  # takes inputs from 0 to 1 only, as a Bernoulli encoder does
        self.single_output = False  # for two classes

    @property
    def stored(self) -> nn.Module:
        return self.module

    @property
    def fed(self) -> str:
        """How it is called, for messages."""
        if not isinstance(self.feed, Direct):
            return "records [B, ...]"
        libraries = " and ".join(sorted({each.library for each in self.neurons})) or "no"
        return f"{self.feed.described}, as a network with {libraries} neurons"

    def _two_classes(self, outputs: Tensor) -> Tensor:
        """From [T, B, 1]: the logit, the probability or the firing rate of the second class."""
        if type(self.kind) is Logits:
            return torch.cat([torch.zeros_like(outputs), outputs], -1)
        if ((outputs < 0) | (outputs > 1 + 1e-4)).any():
            raise InputError(
                f"{self.culprit} gave one output from 0 to 1 with untrained weights, and gives other values now. "
                "Let it return an output for each of the two classes."
            )
        return torch.cat([(1 - outputs).clamp(min=0), outputs], -1)

    def counts(self, steps: int) -> int:
        return self.votes * self.output_steps

    def rest(self) -> None:
        super().rest()
        for each in self.neurons:
            each.rest()

    def _call(self, x: Tensor) -> Returned:
        self.rest()
        x = self.encode(x)
        try:
            with blamed(self.key, self.hook):
                outputs, membrane = self.feed(self.module, x.clamp(0, 1) if self.bounded else x)
        except Misshapen as error:
            raise InputError(f"{self.culprit} {error}") from None
        outputs = outputs.to(x.device, torch.float32)
        if self.single_output:
            outputs = self._two_classes(outputs)
        if isinstance(self.kind, Spikes) and not self.training:
            self.kind.require_whole(outputs, self.culprit)
        return outputs, None if membrane is None else membrane.to(x.device, torch.float32)

    def doubles(self, x: Tensor) -> bool:
        """A single record is run twice, because a squeeze() in the user's code would remove a batch axis of 1."""
        return x.shape[1] == 1 and not self.training

    def forward(self, x: Tensor) -> Tensor:
        return self._call(torch.cat([x, x], 1))[0][:, :1] if self.doubles(x) else self._call(x)[0]

    @contextmanager
    def _watching(self, last: Neurons) -> Iterator[list[Tensor]]:
        """Collect one tensor a call of the last neurons: their input if SpikingJelly's, or else their potential."""
        seen: list[Tensor] = []

        def keep(layer: Any, inputs: Any, returned: Any) -> None:
            seen.append((inputs[0] if isinstance(layer, BaseNode) else last.potential(returned)).clone())

        with last.layer.register_forward_hook(keep):
            yield seen

    def observe(self, x: Tensor, potential: bool = True) -> Answers:
        if self.doubles(x):
            both = vars(self.observe(torch.cat([x, x], 1), potential))
            return Answers(**{name: each[:, :1] for name, each in both.items() if each is not None})
        if self.last is None:
            outputs, membrane = self._call(x)
            return Answers(outputs, None, membrane)
        with self._watching(self.last) as seen:
            outputs, _ = self._call(x)
        seen = [each for each in seen if each.shape == seen[-1].shape]  # one module may serve several layers
        if not isinstance(self.last.layer, BaseNode):
            return Answers(outputs, None, _per_channel(torch.stack(seen)))
        current = self.last.sequence(seen, x.shape[1])
        if self.votes and not potential:
            return Answers(outputs, _per_channel(current))
        return Answers(outputs, _per_channel(current), _per_channel(potentials(self.last.layer, current)))
