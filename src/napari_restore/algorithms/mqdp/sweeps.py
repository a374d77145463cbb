"""The dynamic programme with one quadratic for each Bellman function, on 16 lines at once.

A single quadratic ``(x − mean)² / variance`` needs no constant, and its reduction is a choice of
the potential's branch. So the recursion is a Kalman filter that picks its process noise.
"""

import math

import numpy as np

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.simd import (
    LANES,
    Vector,
    if_less,
    item,
    load,
    minimum,
    splat,
    store,
    transpose_block,
)

UNBOUND = 1e15  # the variance of a function that does not depend on x


@kernel
def marginals(nodes: Pixels, guide: Pixels, shift: int, branches: Pixels) -> None:
    """Replace each node's function by its marginal on the line that runs down its plane.

    Parameters
    ----------
    nodes
        Means and variances, of shape ``(2, planes, steps, lines)`` with at least 16 lines.
    guide
        An earlier estimate, of shape ``(planes, steps, lines)``.
    shift
        How far a line moves sideways at each step: -1, 0 or 1.
    branches
        For each quadratic of the potential, one after another: 1 / weight, its constant, and
        what it costs per squared difference in `guide`.
    """
    planes, steps, width = guide.shape
    # Each row has a margin, which tells a line that it has no earlier node. The backward sweep
    # needs only its last row, and borrows two.
    pitch = width + LANES
    means = np.empty((steps + 3) * pitch + LANES, np.float32)
    variances = np.empty_like(means)
    pilots = np.zeros(2 * pitch + LANES, np.float32)
    for row in range(0, len(means), pitch):
        store(means, row, splat(0))
        store(variances, row, splat(UNBOUND))
    for plane in range(planes):
        mean, variance, pilot = (
            nodes[0, plane].ravel(),
            nodes[1, plane].ravel(),
            guide[plane].ravel(),
        )
        for direction in (1, -1):
            before = steps * pitch + LANES
            means[before : before + width], variances[before : before + width] = 0, UNBOUND
            for step in range(steps):
                row = step if direction == 1 else steps - 1 - step
                forward = row * pitch + LANES
                now = forward if direction == 1 else (steps + 1 + step % 2) * pitch + LANES
                pilot_now, pilot_before = step % 2 * pitch + LANES, (1 - step % 2) * pitch + LANES
                # The last vector overlaps the one before, so its nodes are read ahead.
                last = row * width + width - LANES
                last_mean, last_variance = load(mean, last), load(variance, last)
                for start in range(0, width, LANES):
                    x = min(start, width - LANES)
                    at, behind = row * width + x, x - direction * shift
                    m, v = (
                        (last_mean, last_variance)
                        if at == last
                        else (load(mean, at), load(variance, at))
                    )
                    jump = load(pilot, at) - load(pilots, pilot_before + behind)
                    store(pilots, pilot_now + x, load(pilot, at))
                    message = (
                        load(means, before + behind),
                        load(variances, before + behind),
                        jump * jump,
                    )
                    m, v = _joined(m, v, message, branches)
                    store(means, now + x, m)
                    store(variances, now + x, v)
                    if direction == -1:
                        m, v = load(means, forward + x), load(variances, forward + x)
                        m, v = _joined(m, v, message, branches)
                        store(mean, at, m)
                        store(variance, at, v)
                before = now


@kernel
def _joined(
    mean: Vector, variance: Vector, message: tuple[Vector, Vector, Vector], branches: Pixels
) -> tuple[Vector, Vector]:
    """Add a neighbour's function to a node's, through the branch that gives the lowest minimum."""
    other, other_variance, jump = message
    gap, both = other - mean, variance + other_variance
    lowest, pull = splat(np.inf), splat(0)
    for n in range(0, len(branches), 3):
        precision = splat(1) / (both + splat(item(branches, n)))
        cost = splat(item(branches, n + 1)) + splat(item(branches, n + 2)) * jump
        cost += gap * gap * precision
        pull, lowest = if_less(cost, lowest, precision, pull), minimum(cost, lowest)
    gain = pull * variance
    return mean + gain * gap, variance - gain * variance


def aligned(shape: tuple[int, ...]) -> Pixels:
    """Return an empty array that starts on a cache line, so that few vectors straddle two."""
    room = np.empty(math.prod(shape) + LANES, np.float32)
    return room[-(room.ctypes.data // 4) % LANES :][: math.prod(shape)].reshape(shape)


def transposed(planes: Pixels) -> Pixels:
    """Return a copy of an array with its last two axes swapped. Both are at least 16 long."""
    *outer, height, width = planes.shape
    out = aligned((*outer, width, height))
    _transpose(planes.ravel(), height, width, out.ravel())
    return out


@kernel
def _transpose(source: Pixels, height: int, width: int, target: Pixels) -> None:
    for start in range(0, len(source), height * width):
        for left in range(0, width, LANES):
            x = min(left, width - LANES)
            for top in range(0, height, LANES):
                y = min(top, height - LANES)
                place = (start + y * width + x, width, start + x * height + y, height)
                transpose_block(source, target, place)
