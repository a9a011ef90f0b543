"""Adam, AdamW and SGD, through torch's functional forms.

The classes in torch.optim import torch's compiler, which slows a small grid by over a tenth (docs/performance.md).
"""

from abc import ABC, abstractmethod

import torch
from torch import Tensor, nn
from torch.optim.adam import adam
from torch.optim.adamw import adamw
from torch.optim.sgd import sgd

from spikeleak.networks.recipe import Recipe

State = dict[str, Tensor]  # of one parameter, under torch's names


class Optimizer(ABC):
    def __init__(self, network: nn.Module, recipe: Recipe, device: torch.device) -> None:
        self.parameters: list[Tensor] = list(network.parameters())
        self.recipe, self.device = recipe, device
        self.fused = recipe.kernels == "fast"
        self.capturable = self.fused and device.type == "cuda"
        # A captured CUDA graph sees a change of rate only through a tensor.
        self.rate = torch.tensor(recipe.learning_rate, device=device) if self.capturable else recipe.learning_rate
        self.state: dict[int, State] = {}  # by the parameter's position

    def set_rate(self, rate: float) -> None:
        self.rate = self.rate.fill_(rate) if isinstance(self.rate, Tensor) else rate

    def zero_grad(self) -> None:
        for parameter in self.parameters:
            parameter.grad = None

    def restore(self, number: int, name: str, stored: Tensor) -> None:
        """Put back one tensor of a parameter's state."""
        if name == "step":
            value = self._counter().copy_(stored)
        else:
            # Fused optimizers walk raw memory, so a moment must be laid out like its parameter.
            value = torch.empty_like(self.parameters[number]).copy_(stored)
        self.state.setdefault(number, {})[name] = value

    def _counter(self) -> Tensor:
        return torch.zeros((), dtype=torch.float32, device=self.device if self.fused else "cpu")

    @torch.no_grad()
    def step(self) -> None:
        found = [(number, each, each.grad) for number, each in enumerate(self.parameters) if each.grad is not None]
        if found:
            numbers, parameters, gradients = map(list, zip(*found, strict=True))
            self._update(parameters, gradients, [self.state.setdefault(number, {}) for number in numbers])

    @abstractmethod
    def _update(self, parameters: list[Tensor], gradients: list[Tensor], states: list[State]) -> None: ...


class Adam(Optimizer):
    def _update(self, parameters: list[Tensor], gradients: list[Tensor], states: list[State]) -> None:
        for parameter, state in zip(parameters, states, strict=True):
            if not state:
                zeros = torch.zeros_like(parameter)
                state.update(step=self._counter(), exp_avg=zeros, exp_avg_sq=zeros.clone())
        (adamw if self.recipe.optimizer == "adamw" else adam)(
            parameters,
            gradients,
            exp_avgs=[state["exp_avg"] for state in states],
            exp_avg_sqs=[state["exp_avg_sq"] for state in states],
            max_exp_avg_sqs=[],
            state_steps=[state["step"] for state in states],
            capturable=self.capturable,
            fused=self.fused,
            has_complex=any(map(torch.is_complex, parameters)),
            amsgrad=False,
            beta1=0.9,
            beta2=0.999,
            lr=self.rate,
            weight_decay=self.recipe.weight_decay,
            eps=1e-8,
            maximize=False,
        )


class Sgd(Optimizer):
    def _update(self, parameters: list[Tensor], gradients: list[Tensor], states: list[State]) -> None:
        momentum = self.recipe.momentum
        buffers = [state.get("momentum_buffer") for state in states] if momentum else []
        sgd(
            parameters,
            gradients,
            buffers,  # torch fills in those that are missing
            has_sparse_grad=any(each.is_sparse for each in gradients),
            fused=self.fused,
            weight_decay=self.recipe.weight_decay,
            momentum=momentum,
            lr=self.rate,  # type: ignore[arg-type]
            dampening=0.0,
            nesterov=False,
            maximize=False,
        )
        for state, buffer in zip(states, buffers, strict=False):
            if buffer is not None:
                state["momentum_buffer"] = buffer


def make_optimizer(network: nn.Module, recipe: Recipe, device: torch.device) -> Optimizer:
    return (Sgd if recipe.optimizer == "sgd" else Adam)(network, recipe, device)
