"""Gradients through torch's recurrent layers, which cuDNN gives only in training mode."""

from typing import Any

import torch
from torch import nn


def _train_without_dropout(layer: Any, _: Any) -> None:
    if not layer.training and torch.is_grad_enabled():
        layer.training, layer.dropout, layer.usual_dropout = True, 0.0, layer.dropout


def _evaluate_again(layer: Any, *_: Any) -> None:
    if "usual_dropout" in vars(layer):
        layer.training, layer.dropout = False, vars(layer).pop("usual_dropout")


def allow_gradients_in_evaluation(network: nn.Module) -> None:
    """In such a layer, dropout is all that the two modes differ in."""
    for layer in network.modules():
        if isinstance(layer, nn.RNNBase):
            layer.register_forward_pre_hook(_train_without_dropout)
            layer.register_forward_hook(_evaluate_again, always_call=True)
