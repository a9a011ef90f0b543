"""A linear layer over spikes. It goes input by input, so that a large weight matrix is read once."""

import math
from typing import Any

import numpy as np
import torch
from numba import prange
from torch import Tensor, nn

from spikeleak.kernels.compiler import empty, kernel, task
from spikeleak.kernels.dense import multiply
from spikeleak.kernels.sparse import BLOCK, compress, gather, padded, panel_width, scatter


@task
def _sweep(rows: Any, weight: Any, panels: Any, sizes: Any, panel: int, forward: bool) -> None:
    """Forward: panels += transposed rows * weight. Otherwise: weight = rows * panels."""
    frames, channels, width = sizes
    for row in range(len(rows[0]) - 1):
        at = row * channels + panel * width
        if not forward:
            weight[at : at + width].fill(0)
            gather(weight, at, panels, panel * frames * width, width, rows, row)
        elif rows[0][row] < rows[0][row + 1]:
            scatter(weight, at, panels, panel * frames * width, width, rows, row)


@kernel
def _apply(start: Any, column: Any, value: Any, weight: Any, panels: Any, sizes: Any, forward: bool) -> None:
    for panel in prange(sizes[1] // sizes[2]):
        _sweep((start, column, value), weight, panels, sizes, np.int64(panel), forward)


class _Linear(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor) -> Tensor:
        by_input = padded(weight.t())
        frames, channels = x.shape[1], by_input.shape[1]
        width = 4 * BLOCK if channels % (8 * BLOCK) == 0 else panel_width(channels, BLOCK)
        ctx.rows, ctx.sizes = compress(x.contiguous()), np.array([frames, channels, width])
        ctx.save_for_backward(weight)
        panels = empty(channels // width, frames, width).zero_()
        _apply(*ctx.rows, by_input, panels, ctx.sizes, True)
        return panels.transpose(0, 1).reshape(frames, channels)[:, : len(weight)]

    @staticmethod
    def backward(ctx: Any, gradient: Tensor) -> tuple[Tensor | None, Tensor | None]:
        (weight,) = ctx.saved_tensors
        frames, channels, width = ctx.sizes.tolist()
        outputs, inputs = weight.shape
        to_weight = to_input = None
        if ctx.needs_input_grad[1]:
            panels = padded(gradient).view(frames, -1, width).transpose(0, 1).contiguous()
            by_input = empty(inputs, channels)
            _apply(*ctx.rows, by_input, panels, ctx.sizes, False)
            to_weight = by_input[:, :outputs].t()
        if ctx.needs_input_grad[0]:
            left = weight.t().contiguous().view(-1, math.gcd(inputs, 4), outputs)
            to_input = multiply(left, torch.arange(len(left))[:, None], gradient.t()[None]).reshape(inputs, frames)
        return to_input, to_weight


def linear(x: Tensor, layer: nn.Linear) -> Tensor:
    """`layer` without its bias, from x [inputs, frames] to [frames, outputs]."""
    return _Linear.apply(x, layer.weight)
