"""Layers of neurons from SpikingJelly, snnTorch, Norse and Sinabs. They are recognised by their classes' names."""

from dataclasses import dataclass
from typing import Any, ClassVar

import torch
from spikingjelly.activation_based.neuron import BaseNode
from torch import Tensor, nn

_SETTINGS = {  # SpikingJelly's classes, as values of `neuron`
    "LIFNode": "lif",
    "SimpleLIFNode": "lif",
    "IFNode": "if",
    "SimpleIFNode": "if",
    "ParametricLIFNode": "plif",
    "EIFNode": "eif",
    "IzhikevichNode": "izhikevich",
}


def descends(module: nn.Module, *prefixes: str) -> bool:
    return any(f"{kind.__module__}.{kind.__name__}".startswith(prefixes) for kind in type(module).__mro__)


def first_tensor(returned: Any) -> Any:
    """A layer's outputs, without the state that some return beside them."""
    return returned[0] if isinstance(returned, tuple | list) and returned else returned


class SelfReporting(BaseNode):
    """Our own layers of neurons, which pass for SpikingJelly's: those of a NIR graph, and those around the user's."""

    fires = True

    def __init__(self, label: str) -> None:
        super().__init__(step_mode="m")
        self.label = label

    def potentials(self, current: Tensor) -> Tensor:
        """Before the reset, from rest. Both are [T, B, ...]."""
        raise NotImplementedError


@dataclass
class Neurons:
    """One layer of neurons, and how its library expects it to be called."""

    layer: Any
    library: ClassVar[str]
    classes: ClassVar[tuple[str, ...]]

    @property
    def name(self) -> str:
        return f"{self.library}.{type(self.layer).__name__}"

    @property
    def fires(self) -> bool:
        """False for neurons that only integrate."""
        return True

    @property
    def axes(self) -> str:
        """The leading axes of one call: B for one step, TB or BT for all, and (BT) for those two as one."""
        raise NotImplementedError

    @property
    def state_buffers(self) -> list[str]:
        """Buffers that hold the last batch's state, and are no part of the model."""
        return []

    @property
    def modes(self) -> dict[str, tuple[str, list[str]]]:
        """Buffers that the layer reads only as it is built, each with the argument that sets it and its values."""
        return {}

    def rest(self) -> None:
        pass

    def potential(self, returned: Any) -> Any:
        """The membrane potential [B, ...] as the library keeps it, after a call that gave `returned`."""
        raise NotImplementedError

    def sequence(self, calls: list[Tensor], batch: int) -> Tensor:
        """The inputs or outputs of successive calls, as [T, B, ...]."""
        if self.axes == "B":
            return torch.stack(calls)
        if self.axes == "(BT)":
            calls = [each.unflatten(0, (batch, -1)) for each in calls]
        return torch.cat(calls if self.axes == "TB" else [each.transpose(0, 1) for each in calls])


class SpikingJelly(Neurons):
    library, classes = "spikingjelly", ("spikingjelly.activation_based.neuron.",)

    @property
    def name(self) -> str:
        if isinstance(self.layer, SelfReporting):
            return self.layer.label
        return _SETTINGS.get(type(self.layer).__name__, super().name)

    @property
    def fires(self) -> bool:
        if isinstance(self.layer, SelfReporting):
            return self.layer.fires
        return not any("NonSpiking" in kind.__name__ for kind in type(self.layer).__mro__)

    @property
    def axes(self) -> str:
        return "TB" if getattr(self.layer, "step_mode", "s") == "m" else "B"

    def potential(self, returned: Any) -> Any:
        return self.layer.v


class SnnTorch(Neurons):
    library = "snntorch"
    classes = tuple(f"snntorch._neurons.{name}" for name in ("neurons.", "leakyparallel.", "leakykernel."))

    @property
    def axes(self) -> str:
        return "B" if hasattr(self.layer, "reset_mem") else "TB"

    @property
    def state_buffers(self) -> list[str]:
        return list(self.layer._non_persistent_buffers_set)

    @property
    def modes(self) -> dict[str, tuple[str, list[str]]]:
        resets = getattr(self.layer, "reset_dict", None)
        return {"reset_mechanism_val": ("reset_mechanism", list(resets))} if resets else {}

    def rest(self) -> None:
        if hasattr(self.layer, "reset_mem"):
            self.layer.reset_mem()

    def potential(self, returned: Any) -> Any:
        return self.layer.mem if self.axes == "B" else returned[1][-1]


class Norse(Neurons):
    """Its state is passed in and out, so there is none to reset."""

    library = "norse"
    classes = tuple(f"norse.torch.module.{name}" for name in ("snn.", "lif", "coba_lif.", "leaky_integrator"))

    @property
    def fires(self) -> bool:
        return not descends(self.layer, "norse.torch.module.leaky_integrator")

    @property
    def axes(self) -> str:
        return "TB" if hasattr(self.layer, "record_states") else "B"

    def potential(self, returned: Any) -> Any:
        return returned[1].v[-1] if getattr(self.layer, "record_states", False) else returned[1].v


class Sinabs(Neurons):
    library, classes = "sinabs", ("sinabs.layers.stateful_layer.",)

    @property
    def fires(self) -> bool:
        return bool(self.layer.does_spike)

    @property
    def axes(self) -> str:
        return "(BT)" if hasattr(self.layer, "squeeze_forward") else "BT"

    @property
    def state_buffers(self) -> list[str]:
        return [name for name, _ in self.layer.named_buffers(recurse=False)]

    def rest(self) -> None:
        # Emptied, not zeroed: the state dict would otherwise hold the size of the last batch.
        for name in self.state_buffers:
            setattr(self.layer, name, getattr(self.layer, name).new_zeros(0))

    def potential(self, returned: Any) -> Any:
        return self.layer.v_mem


def neurons_of(network: nn.Module) -> list[Neurons]:
    libraries = (SpikingJelly, SnnTorch, Norse, Sinabs)
    wrappers = [layer for layer in network.modules() if isinstance(layer, SelfReporting)]
    wrapped = {part for wrapper in wrappers for child in wrapper.children() for part in child.modules()}
    layers = (layer for layer in network.modules() if layer not in wrapped)
    return [kind(layer) for layer in layers for kind in libraries if descends(layer, *kind.classes)]


def by_prefix(network: nn.Module) -> dict[str, Neurons]:
    """The layers of neurons, by how their keys in the state dict start."""
    found = {each.layer: each for each in neurons_of(network)}
    named = network.named_modules(remove_duplicate=False)
    return {f"{path}." if path else "": found[layer] for path, layer in named if layer in found}


def state_keys(network: nn.Module) -> set[str]:
    """The full names of all the neurons' state buffers."""
    return {prefix + name for prefix, each in by_prefix(network).items() for name in each.state_buffers}


def constants(network: nn.Module) -> dict[str, Tensor]:
    """What the state dict holds of the neurons, but for their state and what an optimizer may change."""
    return {
        prefix + name: tensor.detach()
        for prefix, each in by_prefix(network).items()
        for name, tensor in each.layer.state_dict(keep_vars=True).items()
        if "." not in name and name not in each.state_buffers and not tensor.requires_grad
    }
