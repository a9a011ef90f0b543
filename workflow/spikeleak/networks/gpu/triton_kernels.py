"""All steps of a layer of neurons in one Triton kernel, forward and backward.

The equation and its constants are those of `networks.kernels.equation`. Each of the `steps` steps is one block of
`size` values, in the same order in every tensor. Potentials are float32 whatever the type of the current.
An argument that is None switches off its part of a kernel at compilation.
"""

# Triton reads annotations as part of a kernel's signature, so only constants have them.
# ruff: noqa: ANN001, ANN201, ANN202
# mypy: ignore-errors

import triton
import triton.language as tl


@triton.jit
def _after_reset(h, threshold: tl.constexpr, reset: tl.constexpr, subtract: tl.constexpr):
    v = tl.where(h >= threshold, reset, h)
    if subtract != 0:
        v = tl.where(h >= threshold, h - threshold, h)
    return v


@triton.jit
def _spike_slope(excess, alpha: tl.constexpr, half_width: tl.constexpr, leak: tl.constexpr):
    """The surrogate for d spike / dh, where `excess` is h less the threshold."""
    if alpha != 0:
        z = excess * (alpha * 1.5707963267948966)
        slope = (alpha / 2) / (1 + z * z)
    else:
        slope = tl.where(tl.abs(excess) < half_width, 0.5 / half_width, leak)
    return slope


@triton.jit
def forward(
    current,
    start,  # the potential before the first step; None at rest
    learned_rate,  # one value that replaces `rate`, or None
    spikes,
    charged,  # receives each step's potential before reset, or None
    end,  # receives the potential after the last step, or None
    steps,
    size,
    rate: tl.constexpr,
    c0: tl.constexpr,
    c1: tl.constexpr,
    c2: tl.constexpr,
    c3: tl.constexpr,
    onset: tl.constexpr,
    threshold: tl.constexpr,
    reset: tl.constexpr,
    subtract: tl.constexpr,
    block: tl.constexpr,
):
    neuron = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    exists = neuron < size
    gain = tl.full([block], rate, tl.float32)
    if learned_rate is not None:
        gain = tl.broadcast_to(tl.load(learned_rate), [block])
    v = tl.full([block], reset, tl.float32)
    if start is not None:
        v = tl.load(start + neuron, exists, 0.0)
    for step in range(steps):
        place = tl.cast(step, tl.int64) * size + neuron
        drift = (c2 * v + c1) * v + c0
        if c3 != 0:
            drift += c3 * tl.exp(v - onset)
        h = v + gain * (tl.load(current + place, exists, 0.0).to(tl.float32) + drift)
        tl.store(spikes + place, (h >= threshold).to(tl.float32), exists)
        if charged is not None:
            tl.store(charged + place, h, exists)
        v = _after_reset(h, threshold, reset, subtract)
    if end is not None:
        tl.store(end + neuron, v, exists)


@triton.jit
def backward(
    charged,
    start,
    learned_rate,
    to_spikes,  # `to_x` is the gradient of the loss with respect to x
    to_end,
    to_current,
    to_start,
    to_rate,  # receives one part of the sum from each block
    steps,
    size,
    rate: tl.constexpr,
    c1: tl.constexpr,
    c2: tl.constexpr,
    c3: tl.constexpr,
    onset: tl.constexpr,
    threshold: tl.constexpr,
    reset: tl.constexpr,
    subtract: tl.constexpr,
    alpha: tl.constexpr,
    half_width: tl.constexpr,
    leak: tl.constexpr,
    block: tl.constexpr,
):
    neuron = tl.program_id(0).to(tl.int64) * block + tl.arange(0, block)
    exists = neuron < size
    gain = tl.full([block], rate, tl.float32)
    if learned_rate is not None:
        gain = tl.broadcast_to(tl.load(learned_rate), [block])
    first = tl.full([block], reset, tl.float32)
    to_v = tl.full([block], 0.0, tl.float32)
    if start is not None:
        first = tl.load(start + neuron, exists, 0.0)
        to_v = tl.load(to_end + neuron, exists, 0.0)
    to_log_rate = tl.full([block], 0.0, tl.float32)
    h = tl.load(charged + tl.cast(steps - 1, tl.int64) * size + neuron, exists, 0.0)
    for done in range(steps):
        step = tl.cast(steps - 1 - done, tl.int64)
        place = step * size + neuron
        earlier = tl.load(charged + place - size, exists & (place >= size), 0.0)
        v = tl.where(step > 0, _after_reset(earlier, threshold, reset, subtract), first)
        if subtract == 0:
            to_v = tl.where(h >= threshold, 0.0, to_v)  # a reset forgets the potential
        upstream = tl.load(to_spikes + place, exists, 0.0).to(tl.float32)
        to_h = to_v + upstream * _spike_slope(h - threshold, alpha, half_width, leak)
        tl.store(to_current + place, to_h * gain, exists)
        to_log_rate += to_h * (h - v)
        drift_slope = (2 * c2) * v + c1
        if c3 != 0:
            drift_slope += c3 * tl.exp(v - onset)
        to_v = to_h * (1 + gain * drift_slope)
        h = earlier
    if start is not None:
        tl.store(to_start + neuron, to_v, exists)
    if learned_rate is not None:
        tl.store(to_rate + tl.program_id(0), tl.sum(to_log_rate / gain, 0))
