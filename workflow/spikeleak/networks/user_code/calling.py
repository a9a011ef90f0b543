"""The ways to call a network. Each maps inputs [T, B, ...] to outputs [T, B, classes], and a membrane if given."""

import inspect
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spikeleak.errors import InputError
from spikeleak.networks.models.libraries import Neurons, Norse, first_tensor

Returned = tuple[Tensor, Tensor | None]
Feed = Callable[[nn.Module, Tensor], Returned]


class Misshapen(InputError):
    """The message continues a sentence that starts with the hook's name."""


def _tensor(returned: Any) -> Tensor:
    if not isinstance(returned, Tensor | np.ndarray):
        raise Misshapen(f"returned {type(returned).__name__}, not a tensor.")
    return torch.as_tensor(returned)


@dataclass
class Direct:
    """Calls the module itself, with the axes that its library expects."""

    axes: str  # as in `Neurons`; (TB) folds the steps into the batch of a network without state
    classes: int
    passes_state: bool = False

    def _outputs(self, returned: Any, *leading: tuple[int, ...]) -> Tensor:
        outputs = _tensor(first_tensor(returned))
        if outputs.shape not in [(*each, self.classes) for each in leading]:
            raise Misshapen(f"gives outputs of shape {list(outputs.shape)}. Expected {[*leading[0], self.classes]}.")
        return outputs

    def _step_by_step(self, module: nn.Module, x: Tensor) -> Tensor:
        steps, state = [], None
        for step in x:
            returned = module(step, state=state) if self.passes_state else module(step)
            state = returned[1] if self.passes_state else None
            steps.append(self._outputs(returned, (len(step),)))
        return torch.stack(steps)

    def __call__(self, module: nn.Module, x: Tensor) -> Returned:
        if self.axes == "B":
            return self._step_by_step(module, x.contiguous()), None  # the user's code may call view()
        batch, batch_first = x.shape[1], "BT" in self.axes
        x = (x.transpose(0, 1) if batch_first else x).contiguous()
        if self.axes.startswith("("):
            outputs = self._outputs(module(x.flatten(0, 1)), (x.shape[0] * x.shape[1],)).unflatten(0, x.shape[:2])
        else:
            outputs = self._outputs(module(x), x.shape[:2], (batch,))
        if outputs.dim() == 2:  # already summed or averaged over the steps
            return outputs[None], None
        return outputs.transpose(0, 1) if batch_first else outputs, None


def direct(module: nn.Module, neurons: list[Neurons], classes: int) -> Direct:
    if any(getattr(part, "step_mode", "s") == "m" for part in module.modules()):
        return Direct("TB", classes)
    if whole := [each.axes for each in neurons if each.axes != "B"]:
        return Direct(whole[0], classes)
    if any(isinstance(each, Norse) for each in neurons):
        # Cells remember nothing. A network that takes no state for them must loop over the steps itself.
        takes_state = "state" in inspect.signature(module.forward).parameters
        return Direct("B" if takes_state else "TB", classes, takes_state)
    return Direct("B" if neurons else "(TB)", classes)


@dataclass
class Predicted:
    """Calls the user's `predict` on records [B, ...]."""

    predict: Callable[..., Any]
    classes: int
    still: bool
    # For the outputs and the membrane. Remembered, because a batch of T records does not show it.
    batch_first: dict[str, bool] = field(default_factory=dict)

    def _time_first(self, what: str, returned: Any, batch: int, width: int | None) -> Tensor:
        values = _tensor(returned)
        fits = values.dim() in (2, 3) and batch in values.shape[:-1] and width in (None, values.shape[-1])
        if not fits:
            raise Misshapen(
                f"gives {what} of shape {list(values.shape)} for {batch} records. Expected "
                f"[{batch}, {width or 'neurons'}], with or without a time axis before or after the {batch}."
            )
        if values.dim() == 2:
            return values[None]
        if values.shape[0] != values.shape[1]:
            self.batch_first[what] = values.shape[0] == batch
        return values.transpose(0, 1) if self.batch_first.get(what) else values

    def __call__(self, module: nn.Module, x: Tensor) -> Returned:
        # A copy, since it may normalise in place.
        records = (x[0] if self.still else x.transpose(0, 1)).clone(memory_format=torch.contiguous_format)
        batch, returned = len(records), self.predict(module, records)
        if not isinstance(returned, tuple | list):
            return self._time_first("outputs", returned, batch, self.classes), None
        if len(returned) != 2:
            raise Misshapen(f"returned {len(returned)} things. Return the outputs, or a pair: spikes and membrane.")
        outputs = self._time_first("outputs", returned[0], batch, self.classes)
        return outputs, None if returned[1] is None else self._time_first("a membrane", returned[1], batch, None)
