"""NIR's neurons, in Euler steps of length dt.

    i = i + (dt / tau_syn) (w_in x - i)     if current-based, and otherwise i = x
    v = v + (dt / tau) (v_leak - v + r i)   if it leaks, and otherwise v = v + dt r i

A neuron fires when v exceeds its threshold, and is then set to v_reset.
"""

from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spikeleak.networks.models.libraries import SelfReporting
from spikeleak.networks.nir_file import Node


def _euler(dt: float, tau: Any, factor: Any) -> tuple[np.ndarray, np.ndarray]:
    """The share that leaks in a step, and the input's gain. snnTorch writes no leak as an endless tau and factor."""
    leak, endless = dt / np.asarray(tau), np.isinf(tau) & np.isinf(factor)
    return leak, np.where(endless, 1.0, leak * np.where(endless, 0.0, factor))


def _constants(node: Node, dt: float) -> dict[str, Any]:
    tau, rest = node.get("tau", node.get("tau_mem")), np.asarray(node.get("v_leak", node.get("v_reset", 0.0)))
    leak, gain = (0.0, dt * np.asarray(node["r"])) if tau is None else _euler(dt, tau, node["r"])
    synaptic_leak, synaptic_gain = _euler(dt, node.get("tau_syn", dt), node.get("w_in", 1.0))
    found = {"kept": 1 - leak, "gain": gain * synaptic_gain, "drift": leak * rest, "start": rest}
    return found | {
        "current_kept": 1 - synaptic_leak,
        "level": node.get("v_threshold", 1),
        "reset_to": node.get("v_reset", 0),
    }


class Integrators(SelfReporting):
    """I, LI and CubaLI. They take [T, B, ...], and give their potentials."""

    fires = False
    v: Any
    i: Any

    def __init__(self, node: Node, dt: float) -> None:
        super().__init__(f"nir.{node['type']}")
        self.current_based = "tau_syn" in node
        self.register_memory("i", 0.0)
        for name, value in _constants(node, dt).items():
            self.register_buffer(name, torch.tensor(value, dtype=torch.float32), persistent=False)

    @property
    def needed_input(self) -> float:
        """Roughly the input that takes a neuron to its threshold in one step."""
        return float(self.level.abs().mean() / self.gain.abs().mean().clamp(min=1e-12)) or 1.0

    def fire(self, v: Tensor) -> tuple[Tensor, Tensor]:
        """The outputs, and the potential after them."""
        return v, v

    def _steps(self, x: Tensor) -> Iterator[tuple[Tensor, Tensor]]:
        v, i, kept, drift = self.v, self.i, self.kept, self.drift
        if not isinstance(v, Tensor):
            v = self.start
            for each in self.buffers(recurse=False):  # one for each channel would be spread along the wrong axis
                if each.dim() and each.squeeze().shape != x[0, 0].squeeze().shape:
                    raise RuntimeError(f"its constants have shape {list(each.shape)}")
        for step in x * self.gain:
            i = self.current_kept * i + step if self.current_based else step
            charged = torch.addcmul(i + drift, kept, v)
            outputs, v = self.fire(charged)
            yield outputs, charged
        self.v, self.i = v, i

    def forward(self, x: Tensor) -> Tensor:
        return torch.stack([outputs for outputs, _ in self._steps(x)])

    def potentials(self, current: Tensor) -> Tensor:
        return torch.stack([charged for _, charged in self._steps(current)])


class FiringNeurons(Integrators):
    """IF, LIF and CubaLIF. The options describe what some libraries do, and NIR cannot say."""

    fires = True

    def __init__(self, node: Node, dt: float, surrogate: nn.Module, options: Mapping[str, Any]) -> None:
        super().__init__(node, dt)
        self.surrogate_function = surrogate
        self.subtracts, self.multi_spike = "v_reset" in options, options.get("multi_spike", False)
        self.v_min = options.get("v_min")
        # A surrogate fires at 0, and NIR only above its threshold. Its width is in thresholds, whatever their unit.
        self.register_buffer("above", self.level.nextafter(torch.tensor(torch.inf)), persistent=False)
        self.register_buffer("unit", self.level.abs().where(self.level != 0, 1), persistent=False)

    def fire(self, v: Tensor) -> tuple[Tensor, Tensor]:
        spikes = self.surrogate_function((v - self.above) / self.unit)
        if self.multi_spike:
            spikes = spikes + ((v / self.unit).floor().clamp(min=0) - spikes).detach()
        fired = spikes.detach()
        v = v - fired * self.level if self.subtracts else torch.where(fired > 0.5, self.reset_to, v)
        return spikes, v if self.v_min is None else v.clamp(min=self.v_min)
