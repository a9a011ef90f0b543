"""Normalisation, neurons and 2 x 2 pooling in one pass, a pooling window at a time.

A window's potentials for all steps fit in cache, so they are never stored: the backward pass computes them again.
The current comes from an array y [B, H, W, T or 1, C], or is made on the spot from sparse input patches and weights.
"""

from typing import Any, NamedTuple

import numpy as np
from numba import prange

from spikeleak.kernels.compiler import TASKS, inline, kernel, share, task
from spikeleak.kernels.dynamics import after_reset, charge, charge_slope, spike, spike_slope, unpack
from spikeleak.kernels.simd import LANES, fma, if_at_least, load, splat, store
from spikeleak.kernels.sparse import gather, scatter


class Sizes(NamedTuple):
    batch: int
    height: int
    width: int
    steps: int
    held: int  # steps in y: 1 where the current is constant
    channels: int
    pool: int  # 1 or 2
    average: int  # 0 for max pooling
    patch: int  # length of an input patch; 0 where y is the current


@inline
def _unpack(s: Any) -> Sizes:
    return Sizes(s[0], s[1], s[2], s[3], s[4], s[5], s[6], s[7], s[8])


@inline
def _pixel(s: Sizes, window: int, member: int) -> int:
    rest, column = divmod(window, s.width // s.pool)
    record, row = divmod(rest, s.height // s.pool)
    return (record * s.height + row * s.pool + member // 2) * s.width + column * s.pool + member % 2


@inline
def _integrate(s: Sizes, n: Any, y: Any, rows: Any, affine: Any, pixel: int, h: Any, at: int, v: Any) -> None:
    """Write a pixel's potentials before reset, [T, C], from h[at]."""
    size = s.channels
    source, base, stride = y, pixel * s.held * size, size if s.held > 1 else 0
    if s.patch:
        h[at : at + s.steps * size].fill(0)
        for t in range(s.steps):
            gather(h, at + t * size, y, 0, size, rows, pixel * s.steps + t)
        source, base = h, at
    v.fill(n.reset)
    for t in range(s.steps):
        for c in range(0, size, LANES):
            centred = load(source, base + t * stride + c, LANES) - load(affine, c, LANES)
            x = fma(centred, load(affine, size + c, LANES), load(affine, 2 * size + c, LANES))
            charged = charge(n, load(v, c, LANES), x)
            store(h, at + t * size + c, charged)
            store(v, c, after_reset(n, charged))


@inline
def _most(n: Any, h: Any, at: int, span: int) -> Any:
    """1 where any of a window's four neurons fires."""
    fired = spike(n, load(h, at, LANES))
    for member in range(1, 4):
        fired = if_at_least(load(h, member * span + at, LANES), n.threshold, 1.0, fired)
    return fired


@task
def _forward(sizes: Any, constants: Any, y: Any, rows: Any, affine: Any, out: Any, part: int, scratch: Any) -> None:
    s, n = _unpack(sizes), unpack(constants)
    span = s.steps * s.channels
    h, v = scratch[: 4 * span], scratch[5 * span : 5 * span + s.channels]
    first, last = share(len(out) // span, part, TASKS)
    for window in range(first, last):
        for member in range(s.pool**2):
            _integrate(s, n, y, rows, affine, _pixel(s, window, member), h, member * span, v)
        for at in range(0, span, LANES):
            fired = spike(n, load(h, at, LANES))
            if s.average:
                for member in range(1, 4):
                    fired = fired + spike(n, load(h, member * span + at, LANES))
                fired = fired * 0.25
            elif s.pool == 2:
                fired = _most(n, h, at, span)
            store(out, window * span + at, fired)


@kernel
def forward(
    sizes: Any, constants: Any, y: Any, start: Any, column: Any, value: Any, affine: Any, out: Any, scratch: Any
) -> None:
    """affine is [3, C]: the current is (y - affine[0]) * affine[1] + affine[2]."""
    size = len(scratch) // TASKS
    for part in prange(TASKS):
        own = scratch[part * size : (part + 1) * size]
        _forward(sizes, constants, y, (start, column, value), affine, out, np.int64(part), own)


@inline
def _through_time(s: Sizes, n: Any, h: Any, at: int, upstream: Any, base: int, carry: Any, sums: Any) -> None:
    """Replace a pixel's potentials by the gradient of its current, and sum the gradient of the rate."""
    size = s.channels
    carry.fill(0)
    for t in range(s.steps - 1, -1, -1):
        for c in range(0, size, LANES):
            here = t * size + c
            charged, later = load(h, at + here, LANES), load(carry, c, LANES)
            kept = if_at_least(charged, n.threshold, later * n.subtract, later)
            gradient = fma(load(upstream, base + here, LANES), spike_slope(n, charged), kept)
            before = after_reset(n, load(h, at + here - size, LANES)) if t else splat(n.reset)
            store(carry, c, gradient * charge_slope(n, before))
            store(h, at + here, gradient * n.rate)
            store(sums, 2 * size + c, fma(gradient, charged - before, load(sums, 2 * size + c, LANES)))


@inline
def _route(s: Sizes, n: Any, h: Any, member: int, upstream: Any, base: int, routed: Any, left: Any) -> None:
    """One neuron's share of its window's gradient. As in torch, max pooling picks the first of equal values."""
    span = s.steps * s.channels
    for at in range(0, span, LANES):
        if s.average:
            store(routed, at, load(upstream, base + at, LANES) * 0.25)
            continue
        if member == 0:
            gradient = load(upstream, base + at, LANES)
            taken = if_at_least(spike(n, load(h, at, LANES)), _most(n, h, at, span), gradient, 0.0)
        else:
            gradient = load(left, at, LANES)
            taken = if_at_least(load(h, member * span + at, LANES), n.threshold, gradient, 0.0)
        store(routed, at, taken)
        store(left, at, gradient - taken)


@inline
def _collect(s: Sizes, y: Any, rows: Any, affine: Any, pixel: int, g: Any, at: int, to_y: Any, sums: Any) -> None:
    """Pass the gradient of a pixel's current on to y, and sum it for the affine map."""
    size = s.channels
    for c in range(0, size, LANES):
        total, weighted, held = splat(0.0), splat(0.0), splat(0.0)
        for t in range(s.steps):
            gradient = load(g, at + t * size + c, LANES)
            total = total + gradient
            held = held + gradient
            if not s.patch and (s.held > 1 or t == s.steps - 1):
                where = (pixel * s.held + min(t, s.held - 1)) * size + c
                weighted = fma(held, load(y, where, LANES) - load(affine, c, LANES), weighted)
                store(to_y, where, held * load(affine, size + c, LANES))
                held = splat(0.0)
        store(sums, c, load(sums, c, LANES) + total)
        store(sums, size + c, load(sums, size + c, LANES) + weighted)
    if s.patch:
        for t in range(s.steps):
            scatter(g, at + t * size, sums, 3 * size, size, rows, pixel * s.steps + t)


@task
def _backward(
    sizes: Any, constants: Any, y: Any, rows: Any, affine: Any, flows: Any, part: int, scratch: Any, sums: Any
) -> None:
    s, n = _unpack(sizes), unpack(constants)
    upstream, to_y = flows
    span = s.steps * s.channels
    h, routed, left = scratch[: 4 * span], scratch[4 * span : 5 * span], scratch[5 * span : 6 * span]
    v = scratch[6 * span : 6 * span + s.channels]
    first, last = share(len(upstream) // span, part, TASKS)
    for window in range(first, last):
        for member in range(s.pool**2):
            _integrate(s, n, y, rows, affine, _pixel(s, window, member), h, member * span, v)
        for member in range(s.pool**2):
            source, base = upstream, window * span
            if s.pool == 2:
                _route(s, n, h, member, upstream, base, routed, left)
                source, base = routed, 0
            _through_time(s, n, h, member * span, source, base, v, sums)
            _collect(s, y, rows, affine, _pixel(s, window, member), h, member * span, to_y, sums)


@kernel
def backward(
    sizes: Any,
    constants: Any,
    y: Any,
    start: Any,
    column: Any,
    value: Any,
    affine: Any,
    upstream: Any,
    to_y: Any,
    scratch: Any,
    sums: Any,
) -> None:
    """sums is [TASKS, 3 + patch, C]: the gradients of the shift, the scale, the rate's logarithm and the weights."""
    size, count = len(scratch) // TASKS, len(sums) // TASKS
    for part in prange(TASKS):
        own, own_sums = scratch[part * size : (part + 1) * size], sums[part * count : (part + 1) * count]
        _backward(sizes, constants, y, (start, column, value), affine, (upstream, to_y), np.int64(part), own, own_sums)
