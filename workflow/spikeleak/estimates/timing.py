"""A few timed steps on random inputs, to estimate how long a grid will take on this machine."""

import time
from functools import partial

import torch
from torch import Tensor

from spikeleak.config.cell import Cell
from spikeleak.estimates.cell_cost import Cost
from spikeleak.networks.kernels.runner import accelerate
from spikeleak.networks.models.building import blank
from spikeleak.networks.training.dp_sgd import clipped_sum
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.training.optimizer import make_optimizer
from spikeleak.networks.training.step import make_step


def seconds_per_record(cell: Cell, device: torch.device) -> tuple[float, float]:
    """To train on a record once, and to query one. A converted network is only queried.

    A user's trainer is taken to be as quick as the built-in loop.
    """
    s, cost = cell.recipe, Cost(cell)
    still, size = cell.source.facts.still, min(s.batch_size, 64)
    network = blank(s, cost.shape, 10, still).to(device)
    network = accelerate(network, device) if s.kernels == "fast" else network
    x = torch.rand(size, *cost.shape) if still else (torch.rand(size, s.steps(still), *cost.shape) < 0.08).float()
    x, targets = x.to(device), torch.eye(10, device=device)[torch.arange(size) % 10]

    def sequence(batch: Tensor) -> Tensor:
        return batch.expand(s.steps(still), *batch.shape) if still else batch.transpose(0, 1)

    step = partial(make_step(network, make_optimizer(network, s, device), s, sequence), x, targets)
    private = partial(clipped_sum, make_objective(network, s), sequence(x), targets, 1.0)
    timings = []
    if s.trainer and s.predict and not network(sequence(x)).requires_grad:
        step = partial(network, sequence(x))  # a `predict` without gradients can only be timed forward
    for training, work in ((True, private if s.dp_epsilon else step), (False, partial(network, sequence(x)))):
        times = [0.0] if training and s.method.converted else []
        network.train(training)
        # The first call compiles, so it never counts alone.
        while times != [0.0] and (len(times) < 2 or (len(times) < 10 and sum(times[1:]) < 1)):
            start = time.perf_counter()
            with torch.set_grad_enabled(training):
                work()
            if device.type == "cuda":
                torch.cuda.synchronize()
            times.append(time.perf_counter() - start)
        timings.append(min(times) / size)
    return timings[0], timings[1]
