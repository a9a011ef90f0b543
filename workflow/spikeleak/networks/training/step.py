"""One training step. Nothing here waits for the device."""

from collections.abc import Callable
from contextlib import nullcontext

import torch
from torch import Tensor
from torch.nn.utils import clip_grad_norm_
from torch.optim import Optimizer

from spikeleak.networks.gpu.graphs import GraphedStep, Step
from spikeleak.networks.gpu.precision import arithmetic, available, bfloat16, needing_float32
from spikeleak.networks.models.network import Network
from spikeleak.networks.recipe import Recipe
from spikeleak.networks.training.objective import make_objective
from spikeleak.networks.training.optimizer import is_capturable


def eager_step(network: Network, optimizer: Optimizer, recipe: Recipe, sequence: Callable[[Tensor], Tensor]) -> Step:
    parameters, objective = list(network.parameters()), make_objective(network, recipe)
    device = parameters[0].device
    precision = available(recipe.precision, network, device)
    exact_layers = needing_float32(network) if precision == "bfloat16" else []

    def step(x: Tensor, targets: Tensor) -> Tensor:
        optimizer.zero_grad()
        with arithmetic(device, tf32=precision != "float32", tuned=True):
            with bfloat16(device, exact_layers) if precision == "bfloat16" else nullcontext():
                losses = objective(sequence(x), targets)
            losses.mean().backward()
        if recipe.architecture.clip_norm:
            clip_grad_norm_(parameters, recipe.architecture.clip_norm, foreach=True)
        optimizer.step()
        if network.runner is None:  # the CPU kernels leave no state
            network.rest()  # neurons would keep the step's autograd graph alive
        if is_capturable(recipe, device):
            optimizer.zero_grad()  # or the gradients would keep a CUDA graph's memory from being released
        return losses.detach().sum()

    return step


def make_step(network: Network, optimizer: Optimizer, recipe: Recipe, sequence: Callable[[Tensor], Tensor]) -> Step:
    step = eager_step(network, optimizer, recipe, sequence)
    own_code = recipe.own_forward or "loss" in recipe.hooks  # which may branch on values, as no graph can
    graphed = is_capturable(recipe, next(network.parameters()).device) and not own_code
    return GraphedStep(step, recipe.batch_size) if graphed else step
