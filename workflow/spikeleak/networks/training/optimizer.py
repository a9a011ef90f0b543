"""torch's optimizers, set up from a recipe."""

import torch
from torch import Tensor, nn
from torch.optim import SGD, Adam, Optimizer

from spikeleak.networks.recipe import Recipe


def is_capturable(recipe: Recipe, device: torch.device) -> bool:
    """Whether its steps can be recorded in a CUDA graph."""
    return recipe.kernels == "fast" and device.type == "cuda"


def make_optimizer(network: nn.Module, recipe: Recipe, device: torch.device) -> Optimizer:
    capturable, fused = is_capturable(recipe, device), recipe.kernels == "fast"
    # A captured CUDA graph sees a change of rate only through a tensor.
    rate = torch.tensor(recipe.learning_rate, device=device) if capturable else recipe.learning_rate
    if recipe.optimizer == "sgd":
        return SGD(network.parameters(), rate, recipe.momentum, weight_decay=recipe.weight_decay, fused=fused)
    return Adam(network.parameters(), rate, weight_decay=recipe.weight_decay, fused=fused, capturable=capturable)


def set_rate(optimizer: Optimizer, rate: float) -> None:
    for group in optimizer.param_groups:
        group["lr"] = group["lr"].fill_(rate) if isinstance(group["lr"], Tensor) else rate
