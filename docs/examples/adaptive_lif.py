"""A neuron of your own, which adaptive_lif.yaml compares with the built-in `lif`."""

from typing import Any

from spikingjelly.activation_based import neuron
from torch import Tensor


class AdaptiveLIF(neuron.SimpleBaseNode):
    """Each spike raises the threshold by `beta`, and the rise fades over about `tau_adapt` steps."""

    def __init__(self, tau: float = 2.0, beta: float = 0.5, tau_adapt: float = 8.0, **usual: Any) -> None:
        super().__init__(**usual)
        self.tau, self.beta, self.fading = tau, beta, 1 - 1 / tau_adapt
        self.register_memory("rise", 0.0)  # reset with the potential, before every batch

    def neuronal_charge(self, x: Tensor) -> None:
        self.v = self.v + (x - self.v) / self.tau

    def neuronal_fire(self) -> Tensor:
        spikes = self.surrogate_function(self.v - self.v_threshold - self.rise)
        self.rise = self.fading * self.rise + self.beta * spikes.detach()
        return spikes
