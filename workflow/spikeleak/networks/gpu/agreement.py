"""How far a GPU's results are from those of plain SpikingJelly on the CPU."""

import copy
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import torch
from torch import Tensor, nn

from spikeleak.networks.catalogue import NEURONS, SURROGATES
from spikeleak.networks.gpu.graphs import GraphedStep
from spikeleak.networks.gpu.neurons import fuse, fused
from spikeleak.networks.gpu.workloads import Workload
from spikeleak.networks.models.neurons import make_neuron, potentials, subtracting
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.training.optimizer import make_optimizer
from spikeleak.networks.training.per_record_gradients import record_gradients
from spikeleak.networks.training.step import eager_step

_CPU = torch.device("cpu")
# Rounding moves a few spikes, and those move others, so whole SNNs get wide limits. A lost gradient differs by 1.
_ANN_LIMITS = {"float32": 0.02, "tf32": 0.15, "bfloat16": 0.4}
_SNN_LIMITS = {"float32": 0.3, "tf32": 0.5, "bfloat16": 0.7}


@dataclass(frozen=True)
class Comparison:
    name: str
    difference: float
    limit: float

    @property
    def agrees(self) -> bool:
        return self.difference <= self.limit  # NaN does not


def _difference(found: Sequence[Tensor], expected: Sequence[Tensor]) -> float:
    """The length of the error, as a share of the length of what was expected."""
    a, b = (torch.cat([each.detach().cpu().double().flatten() for each in side]) for side in (found, expected))
    return float((a - b).norm() / b.norm())


def _limit(work: Workload, precision: str = "float32") -> float:
    return (_SNN_LIMITS if work.recipe.method.spikes else _ANN_LIMITS)[precision]


def _spikes_and_gradients(layer: nn.Module, current: Tensor, upstream: Tensor) -> list[Tensor]:
    current = current.detach().requires_grad_()
    spikes = layer(current)
    return [spikes, *torch.autograd.grad(spikes, [current, *layer.parameters()], upstream)]


def neurons(device: torch.device, precision: str, shape: tuple[int, ...]) -> Iterator[Comparison]:
    """Each built-in layer of neurons alone, on currents of this shape [T, B, ...]."""
    layers = {f"{name}, {slope}": make_neuron(name, slope) for name in NEURONS for slope in SURROGATES}
    for name, plain in (layers | {"converted": subtracting()}).items():
        ours = copy.deepcopy(plain).to(device)
        fuse(ours, device)
        dtype = torch.bfloat16 if precision == "bfloat16" and fused(ours) else torch.float32
        torch.manual_seed(0)
        current, upstream = (1 + 2 * torch.randn(shape)).to(dtype), torch.rand(shape).to(dtype)
        # At the threshold, or at the edge of the leaky surrogate, rounding may fall either way.
        distance = (potentials(plain, current.float()) - 1).abs()
        clear = (torch.minimum(distance, (distance - 1).abs()) > 1e-4).all(0)
        current, upstream = current * clear, upstream * clear
        expected = _spikes_and_gradients(plain, current.float(), upstream.float())
        found = _spikes_and_gradients(ours, current.to(device), upstream.to(device))
        worst = torch.tensor([_difference([a], [b]) for a, b in zip(found, expected, strict=True)]).max()
        yield Comparison(f"neurons: {name}, {precision}", float(worst), 0.01 if dtype == torch.bfloat16 else 1e-3)


def _weights_moved(work: Workload, device: torch.device, sizes: list[int], graphed: bool = False) -> list[Tensor]:
    network, recipe = work.network(device), work.recipe
    before = [each.detach().clone() for each in network.parameters()]
    step = eager_step(network, make_optimizer(network, recipe, device), recipe, work.sequence)
    step = GraphedStep(step, recipe.batch_size) if graphed else step
    for seed, size in enumerate(sizes):
        step(*work.batch(device, seed, size))
    return [(new.detach() - old).cpu() for new, old in zip(network.parameters(), before, strict=True)]


def training(work: Workload, device: torch.device, precisions: Sequence[str]) -> Iterator[Comparison]:
    full = work.recipe.batch_size
    expected = _weights_moved(work.with_settings(kernels="plain"), _CPU, [full])
    for precision in precisions:
        found = _weights_moved(work.with_settings(precision=precision), device, [full])
        yield Comparison(f"{work.name}: a step in {precision}", _difference(found, expected), _limit(work, precision))


def graphs(work: Workload, device: torch.device) -> Iterator[Comparison]:
    """Two epochs that end in a short batch. The rate is low, so that rounding does not grow from step to step."""
    work, full = work.with_settings(learning_rate=1e-3, momentum=0.0), work.recipe.batch_size
    sizes = [full, full, full, full, full - 1, full, full - 1, full]
    replayed, eager = (_weights_moved(work, device, sizes, graphed) for graphed in (True, False))
    yield Comparison(f"{work.name}: CUDA graphs against eager steps", _difference(replayed, eager), _limit(work))


def _answers(work: Workload, device: torch.device) -> tuple[list[Tensor], list[Tensor]]:
    network, (x, targets) = work.network(device).eval(), work.batch(device)
    for parameter in network.parameters():
        parameter.data *= 2  # untrained layers would barely fire
    with torch.no_grad():
        answers = network.observe(work.sequence(x))
    _, gradients = record_gradients(make_objective(network, work.recipe), work.sequence(x), targets)
    shown = [each.mean(0) for each in (answers.outputs, answers.potential) if each is not None]
    return shown, [each.dot(each).clamp(min=0).sqrt() for each in gradients.values()]


def queries(work: Workload, device: torch.device) -> Iterator[Comparison]:
    found, expected = _answers(work, device), _answers(work.with_settings(kernels="plain"), _CPU)
    for name, a, b in zip(("answers to a query", "each record's gradient"), found, expected, strict=True):
        yield Comparison(f"{work.name}: {name}", _difference(a, b), _limit(work))
