"""Each record's own gradient, from one backward pass over a batch.

A layer's gradient is a product of its inputs and the gradient at its outputs, summed over the record's steps.
A linear layer's is kept as those two factors, which are far smaller than their product.
"""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.grad import conv2d_weight

from spikeleak.networks.kernels.coverage import BATCH_NORMS, WEIGHTED, usual_layers
from spikeleak.networks.kernels.runner import run, run_calling_layers
from spikeleak.networks.models.network import Network, Recurrent, Stack
from spikeleak.networks.training.objective import Objective


@dataclass
class Dense:
    values: Tensor  # [B, *parameter's shape]

    def dot(self, other: Any) -> Tensor:
        a, b = (each.values.reshape(len(each.values), -1) for each in (self, other))
        # Slices keep the products in a CPU's cache. A matrix product is as quick, but loses three digits.
        size = 2**19 // len(a) if a.is_cpu else a.shape[1]
        return torch.stack(list(map(torch.linalg.vecdot, a.split(size, 1), b.split(size, 1)))).sum(0)

    def weighted_sum(self, weights: Tensor) -> Tensor:
        return torch.tensordot(weights, self.values, 1)

    def of_record(self, index: int) -> Tensor:
        return self.values[index]

    def times(self, factor: Tensor) -> "Dense":
        return Dense(self.values * factor)

    def merged(self, copies: int) -> "Dense":
        return Dense(self.values.unflatten(0, (-1, copies)).sum(1))


@dataclass
class Factored:
    inputs: Tensor  # [B, T, in], where T counts each token of each step
    outputs: Tensor  # [B, T, out]

    def dot(self, other: Any) -> Tensor:
        return ((self.inputs @ other.inputs.mT) * (self.outputs @ other.outputs.mT)).sum((1, 2))

    def weighted_sum(self, weights: Tensor) -> Tensor:
        return (self.outputs * weights[:, None, None]).flatten(0, 1).T @ self.inputs.flatten(0, 1)

    def of_record(self, index: int) -> Tensor:
        return self.outputs[index].T @ self.inputs[index]

    def times(self, factor: Tensor) -> "Factored":
        return Factored(self.inputs, self.outputs * factor)

    def merged(self, copies: int) -> "Factored":
        return Factored(*(each.unflatten(0, (-1, copies)).flatten(1, 2) for each in (self.inputs, self.outputs)))


Gradients = dict[str, Any]  # a Dense or a Factored for each parameter's name


def _layers(network: Network) -> dict[str, Any] | None:
    """The layers that are trained, or None if the network needs a pass for each record."""
    # The user's neurons or surrogate could tie a batch's gradients together.
    if not isinstance(network, Stack) or network.culprit or not usual_layers(network.body):
        return None
    modules: dict[str, Any] = dict(network.named_modules())
    if any(type(m) in BATCH_NORMS and (m.training or m.running_mean is None) for m in modules.values()):
        return None  # a batch's statistics tie its records together
    trained = [(name, each) for name, each in network.named_parameters(remove_duplicate=False) if each.requires_grad]
    owners = {owner: modules[owner] for owner in (name.rpartition(".")[0] for name, _ in trained)}
    tied = len({id(each) for _, each in trained}) < len(trained)
    return owners if not tied and all(type(owner) in WEIGHTED for owner in owners.values()) else None


def _own_input(_: nn.Module, inputs: tuple[Tensor]) -> Tensor:
    """The same values, with a gradient that leaves out whatever else reads them."""
    return inputs[0].view_as(inputs[0]) if inputs[0].requires_grad else inputs[0].detach().requires_grad_()


@contextmanager
def _hooked(network: Network, layers: dict[str, Any], hook: Callable[..., Any]) -> Iterator[None]:
    with network.plain(run_calling_layers if network.runner is run else None), ExitStack() as stack:
        for name, layer in layers.items():
            stack.enter_context(layer.register_forward_hook(partial(hook, name)))
            if isinstance(layer, Recurrent):
                stack.enter_context(layer.register_forward_pre_hook(_own_input))
        yield


def _standardized(norm: Any, x: Tensor) -> Tensor:
    frames = x.flatten(0, 1)
    if isinstance(norm, nn.GroupNorm):
        return functional.group_norm(frames, norm.num_groups, eps=norm.eps).view(x.shape)
    return functional.batch_norm(frames, norm.running_mean, norm.running_var, eps=norm.eps).view(x.shape)


def _by_record(layer: Any, batch: int) -> tuple[Any, Any, Any, int]:
    """The stride, padding, dilation and groups of a convolution whose channels are those of all records."""
    return layer.stride, layer.padding, layer.dilation, batch * layer.groups


def _rows(values: Tensor) -> Tensor:
    """[T, B, ..., units] to [B, rows, units]."""
    return values.transpose(0, 1).flatten(1, -2)


def _of_bias(layer: Any, upstream: Tensor) -> Dense:
    if isinstance(layer, nn.Linear):
        upstream = upstream.movedim(-1, 2)
    return Dense(upstream.sum((0, *range(3, upstream.dim()))))


def _of_weight(layer: Any, x: Tensor, upstream: Tensor) -> Dense | Factored:
    batch = x.shape[1]
    if isinstance(layer, nn.Linear | Recurrent):
        return Factored(_rows(x), _rows(upstream))
    if not isinstance(layer, nn.Conv2d):
        return Dense((_standardized(layer, x) * upstream).sum((0, *range(3, x.dim()))))
    # Records become the groups of one convolution, and steps its batch.
    shape = (batch * layer.out_channels, *layer.weight.shape[1:])
    grouped = conv2d_weight(x.flatten(1, 2), shape, upstream.flatten(1, 2), *_by_record(layer, batch))
    return Dense(grouped.contiguous().unflatten(0, (batch, -1)))


def _one_at_a_time(objective: Objective, x: Tensor, targets: Tensor, copies: int) -> tuple[Tensor, Gradients]:
    parameters = {name: each for name, each in objective.network.named_parameters() if each.requires_grad}
    each = targets.new_empty(len(targets) // copies)
    values = {name: parameter.new_empty(len(each), *parameter.shape) for name, parameter in parameters.items()}
    for i, record in enumerate(zip(x.split(copies, 1), targets.split(copies), strict=True)):
        loss = objective(*record).mean()
        found = torch.autograd.grad(loss, list(parameters.values()), materialize_grads=True)
        each[i] = loss.detach()
        for stacked, gradient in zip(values.values(), found, strict=True):
            stacked[i] = gradient
    return each, {name: Dense(stacked) for name, stacked in values.items()}


@torch.enable_grad()
def record_gradients(objective: Objective, x: Tensor, targets: Tensor, copies: int = 1) -> tuple[Tensor, Gradients]:
    """Losses [B], and the gradients of the parameters that are trained, for x [T, B * copies, ...].

    Both are means over a record's copies.
    """
    network = objective.network
    layers = _layers(network)
    if layers is None or not objective.separable:
        return _one_at_a_time(objective, x, targets, copies)
    seen: dict[str, tuple[Tensor, Tensor]] = {}

    def keep(name: str, layer: nn.Module, inputs: tuple[Tensor], output: Tensor) -> None:
        if isinstance(layer, Recurrent):  # its matrix takes the last step's outputs, and adds to the layer's input
            seen[name] = torch.cat([torch.zeros_like(output[:1]), output[:-1].detach()]), inputs[0]
        else:
            seen[name] = inputs[0].detach(), output

    with _hooked(network, layers, keep):
        each = objective(x, targets).view(-1, copies).mean(1)
    upstreams = torch.autograd.grad(each.sum(), [output for _, output in seen.values()])
    network.rest()
    gradients: Gradients = {}
    for (name, (inputs, _)), upstream in zip(seen.items(), upstreams, strict=True):
        layer = layers[name]
        if layer.weight.requires_grad:
            gradients[f"{name}.weight"] = _of_weight(layer, inputs, upstream)
        if layer.bias is not None and layer.bias.requires_grad:
            gradients[f"{name}.bias"] = _of_bias(layer, upstream)
    return each.detach(), gradients if copies == 1 else {name: g.merged(copies) for name, g in gradients.items()}


def floats_per_record(objective: Objective) -> int:
    """Roughly the size of one record's gradients, for choosing how many records to take at once."""
    network = objective.network
    layers = _layers(network) if objective.separable else None
    factored = [layer.weight.numel() for layer in (layers or {}).values() if isinstance(layer, nn.Linear | Recurrent)]
    return sum(parameter.numel() for parameter in network.parameters()) - sum(factored) + 50_000 * len(factored)


@torch.no_grad()
def after_own_step(network: Network, x: Tensor, gradients: Gradients, rate: float) -> Tensor:
    """Outputs [T, B, classes], with each record answered by the weights after an SGD step on that record alone."""
    layers = _layers(network)
    recurrent = any(isinstance(layer, Recurrent) for layer in network.modules())
    partly_frozen = any(not each.requires_grad for layer in (layers or {}).values() for each in layer.parameters())
    if (
        layers is None
        or recurrent
        or partly_frozen
        or all(isinstance(gradient, Dense) for gradient in gradients.values())
    ):
        parameters = dict(network.named_parameters())
        stepped = ({n: parameters[n] - rate * g.of_record(i) for n, g in gradients.items()} for i in range(x.shape[1]))
        with network.plain():
            outputs = [torch.func.functional_call(network, own, x[:, i : i + 1]) for i, own in enumerate(stepped)]
        return torch.cat(outputs, 1)

    def corrected(name: str, layer: Any, inputs: tuple[Tensor], output: Tensor) -> Tensor:
        # A layer is linear in its parameters, so the step's effect is the gradient applied as a layer.
        (seen,), weight, spatial = inputs, gradients[f"{name}.weight"], (..., *[None] * (output.dim() - 3))
        if isinstance(layer, nn.Linear):
            change = _rows(seen) @ weight.inputs.mT @ weight.outputs
            if layer.bias is not None:
                change = change + gradients[f"{name}.bias"].values[:, None]
            return output - rate * change.unflatten(1, (len(seen), *seen.shape[2:-1])).transpose(0, 1)
        if isinstance(layer, nn.Conv2d):
            kernels, batch = weight.values.flatten(0, 1), seen.shape[1]
            change = torch.conv2d(seen.flatten(1, 2), kernels, None, *_by_record(layer, batch))
            change = change.unflatten(1, (batch, -1))
        else:
            change = _standardized(layer, seen) * weight.values[spatial]
        return output - rate * (change if layer.bias is None else change + gradients[f"{name}.bias"].values[spatial])

    with _hooked(network, layers, corrected):
        return network(x)
