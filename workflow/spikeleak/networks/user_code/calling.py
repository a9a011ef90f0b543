"""The ways to call a network. Each maps inputs [T, B, ...] to outputs [T, B, classes], and a membrane if given."""

import inspect
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn

from spikeleak.errors import InputError
from spikeleak.networks.models.libraries import Neurons, Norse, descends, first_tensor

Returned = tuple[Tensor, Tensor | None]
Feed = Callable[[nn.Module, Tensor], Returned]
_PARTING = ("sinabs.layers.reshape.SqueezeMixin", "sinabs.layers.reshape.UnflattenTime")
_DESCRIBED = {
    "B": "one step [B, ...] at a time",
    "TB": "[T, B, ...]",
    "BT": "[B, T, ...]",
    "(TB)": "[T * B, ...]",
    "(BT)": "[B * T, ...]",
}


class Misshapen(InputError):
    """The message continues a sentence that starts with the hook's name."""


def _tensor(returned: Any) -> Tensor:
    if not isinstance(returned, Tensor | np.ndarray):
        raise Misshapen(f"returned {type(returned).__name__}, not a tensor.")
    return torch.as_tensor(returned)


def _widths(classes: int) -> tuple[int, ...]:
    """One output may stand for two classes."""
    return (2, 1) if classes == 2 else (classes,)


def _with_class_axis(outputs: Tensor, classes: int) -> Tensor:
    """[B] to [B, 1]. Whole numbers would be predicted labels, and no scores."""
    return outputs[:, None] if classes == 2 and outputs.dim() == 1 and outputs.is_floating_point() else outputs


@contextmanager
def _sized(module: nn.Module, steps: int, batch: int) -> Iterator[None]:
    """Sinabs's layers that part [B * T, ...] may be built for one size of batch. They get this one's for a while."""
    layers: list[Any] = [each for each in module.modules() if descends(each, *_PARTING)]
    if built := next((n for each in layers if (n := getattr(each, "num_timesteps", -1)) not in (-1, steps)), None):
        raise Misshapen(f"has Sinabs layers with num_timesteps={built}, and time_steps is {steps}. Make them equal.")
    with ExitStack() as stack:
        for each in layers:
            stack.callback(setattr, each, "batch_size", each.batch_size)
            each.batch_size = batch
        yield


@dataclass
class Direct:
    """Calls the module itself, with the axes that its library expects."""

    axes: str  # as in `Neurons`; (TB) folds the steps into the batch of a network without state
    classes: int
    passes_state: bool = False

    @property
    def described(self) -> str:
        return _DESCRIBED[self.axes]

    def _outputs(self, returned: Any, *leading: tuple[int, ...]) -> Tensor:
        outputs = _with_class_axis(_tensor(first_tensor(returned)), self.classes)
        if outputs.shape not in [(*each, width) for each in leading for width in _widths(self.classes)]:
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
        (steps, batch), batch_first = x.shape[:2], "BT" in self.axes
        x = (x.transpose(0, 1) if batch_first else x).contiguous()
        with _sized(module, steps, batch) if batch_first else ExitStack():
            if self.axes.startswith("("):
                outputs = self._outputs(module(x.flatten(0, 1)), (steps * batch,)).unflatten(0, x.shape[:2])
            else:
                outputs = self._outputs(module(x), x.shape[:2], (batch,))
        if outputs.dim() == 2:  # already summed or averaged over the steps
            return outputs[None], None
        return outputs.transpose(0, 1) if batch_first else outputs, None


def _steps_through(feed: Direct, module: nn.Module, neurons: list[Neurons], x: Tensor) -> bool:
    """Whether, fed in this way, the neurons get the whole batch at each of the steps of x [T, B, ...]."""
    batches: list[int] = []
    with ExitStack() as hooks, torch.no_grad():
        for each in neurons:
            each.rest()
            note = each.layer.register_forward_hook(lambda _, __, out: batches.append(len(first_tensor(out))))
            hooks.enter_context(note)
        try:
            feed(module, x)
        except Exception:
            return False
    return set(batches) == {x.shape[1]} and len(batches) % len(x) == 0


def direct(module: nn.Module, neurons: list[Neurons], classes: int, shape: tuple[int, ...]) -> Direct:
    """For records [T, ...] of this shape. Neurons that take single steps may sit in a loop of the module's own."""
    usual = _by_library(module, neurons, classes)
    if not neurons or any(each.axes != "B" for each in neurons):
        return usual
    x = torch.zeros(shape[0], 11 if shape[0] == 13 else 13, *shape[1:])  # a batch that passes for no other axis
    ways = (usual, Direct("TB", classes), Direct("BT", classes))
    return next((way for way in ways if _steps_through(way, module.eval(), neurons, x)), usual)


def _by_library(module: nn.Module, neurons: list[Neurons], classes: int) -> Direct:
    if any(getattr(part, "step_mode", "s") == "m" for part in module.modules()):
        return Direct("TB", classes)
    if whole := [each.axes for each in neurons if each.axes != "B"]:
        first = next(
            each
            for each in module.modules()
            if descends(each, "sinabs.layers.reshape.FlattenTime") or each is neurons[0].layer
        )
        return Direct(whole[0] if first is neurons[0].layer else "BT", classes)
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
        values = _with_class_axis(_tensor(returned), self.classes)
        fits = values.dim() in (2, 3) and batch in values.shape[:-1]
        fits = fits and (width is None or values.shape[-1] in _widths(width))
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
