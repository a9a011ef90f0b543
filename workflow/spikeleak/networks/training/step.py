"""One training step. Nothing here waits for the device."""

from collections.abc import Callable
from contextlib import nullcontext

from torch import Tensor
from torch.nn.utils import clip_grad_norm_

from spikeleak.networks.gpu.graphs import GraphedStep, Step
from spikeleak.networks.gpu.precision import arithmetic, available, bfloat16, needing_float32
from spikeleak.networks.models.network import Network
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training.objective import training_objective
from spikeleak.networks.training.optimizer import Optimizer


def eager_step(network: Network, optimizer: Optimizer, recipe: Recipe, sequence: Callable[[Tensor], Tensor]) -> Step:
    objective, precision = training_objective(network, recipe), available(recipe.precision, network, optimizer.device)
    exact_layers = needing_float32(network) if precision == "bfloat16" else []
    clip_norm = 1.0 if recipe.graph else recipe.architecture.clip_norm  # a graph may be recurrent

    def step(x: Tensor, targets: Tensor) -> Tensor:
        optimizer.zero_grad()
        with arithmetic(optimizer.device, tf32=precision != "float32", tuned=True):
            with bfloat16(optimizer.device, exact_layers) if precision == "bfloat16" else nullcontext():
                losses = objective(sequence(x), targets)
            losses.mean().backward()
        if clip_norm:
            clip_grad_norm_(optimizer.parameters, clip_norm, foreach=True)
        optimizer.step()
        if network.runner is None:  # the CPU kernels leave no state
            network.rest()  # neurons would keep the step's autograd graph alive
        if optimizer.capturable:
            optimizer.zero_grad()  # or the gradients would keep a CUDA graph's memory from being released
        return losses.detach().sum()

    return step


def make_step(network: Network, optimizer: Optimizer, recipe: Recipe, sequence: Callable[[Tensor], Tensor]) -> Step:
    step = eager_step(network, optimizer, recipe, sequence)
    own_code = recipe.own_layers or "loss" in recipe.hooks  # which may branch on values, as no graph can
    graphed = optimizer.capturable and not own_code
    return GraphedStep(step, recipe.batch_size) if graphed else step
