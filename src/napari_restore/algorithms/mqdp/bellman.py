"""The dynamic programme with Bellman functions that are minima of several quadratics.

A function is an array with a row ``(mean, variance, constant)`` for each of its quadratics
``(x − mean)² / variance + constant``. The lowest comes first, and unused rows have an infinite
constant.
"""

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.jit import kernel

Function = NDArray[np.float64]

_NODES_PER_CALL = 20_000  # so that a cancel acts promptly
_K_MEANS_ROUNDS = 3


def marginals(nodes: Pixels, guide: Pixels, shift: int, branches: Pixels, task: Task) -> None:
    """Do as `sweeps.marginals` for `nodes` with three leading entries for each quadratic."""
    planes, steps, width = guide.shape
    span = float(nodes[0].min()), float(nodes[0].max())
    # A slanting line is named by the column in which it would cross the first row.
    columns = np.arange(min(-shift * (steps - 1), 0), width + max(-shift * (steps - 1), 0))
    batches = np.array_split(columns, guide[0].size // _NODES_PER_CALL + 1)
    for n, (plane, batch) in enumerate((p, b) for p in range(planes) for b in batches):
        task.report(n / planes / len(batches))
        _solve_lines(nodes, guide, plane, batch, shift, branches.astype(float).reshape(-1, 3), span)


@kernel
def _solve_lines(
    nodes: Pixels,
    guide: Pixels,
    plane: int,
    columns: NDArray[np.intp],
    shift: int,
    branches: Function,
    span: tuple[float, float],
) -> None:
    fields, _, steps, width = nodes.shape
    chain, pilot = np.empty((steps, fields // 3, 3)), np.empty(steps)
    for column in columns:
        rows = [row for row in range(steps) if 0 <= column + shift * row < width]
        for n, row in enumerate(rows):
            pilot[n] = guide[plane, row, column + shift * row]
            for field in range(fields):
                chain[n, field // 3, field % 3] = nodes[field, plane, row, column + shift * row]
        solved = chain_marginals(chain[: len(rows)], pilot, branches, span)
        for n, row in enumerate(rows):
            for field in range(fields):
                nodes[field, plane, row, column + shift * row] = solved[n, field // 3, field % 3]


@kernel
def chain_marginals(
    nodes: Function, guide: Function, branches: Function, span: tuple[float, float]
) -> Function:
    """Return each node's marginal function: the least energy of the chain, given its value.

    Parameters
    ----------
    nodes
        A function for each node. Its number of rows is the most that any function keeps.
    guide, branches
        As in `sweeps.marginals`, with a row for each branch.
    span
        The range of values over which functions are compared.
    """
    length, most, _ = nodes.shape
    forward, backward = nodes.copy(), nodes[-1].copy()
    sums, work = (
        np.empty((most * most * len(branches), 3)),
        np.empty((most * most * len(branches) + 2 * most, 4)),
    )
    for t in range(1, length):
        count = _sums(nodes[t], forward[t - 1], guide[t] - guide[t - 1], branches, sums)
        _reduce(sums, count, span, work, forward[t])
    for t in range(length - 2, -1, -1):
        jump = guide[t] - guide[t + 1]
        _reduce(sums, _sums(forward[t], backward, jump, branches, sums), span, work, forward[t])
        _reduce(sums, _sums(nodes[t], backward, jump, branches, sums), span, work, backward)
    return forward


@kernel
def _sums(own: Function, other: Function, jump: float, branches: Function, out: Function) -> int:
    """List the quadratics of a node's function plus a neighbour's, passed through each branch."""
    count = 0
    for i in range(len(own)):
        for j in range(len(other)):
            constant, gap = own[i, 2] + other[j, 2], other[j, 0] - own[i, 0]
            if constant == np.inf:
                break
            for b in range(len(branches)):
                passed = other[j, 1] + branches[b, 0]
                precision = 1 / (own[i, 1] + passed)
                out[count, 0] = own[i, 0] + own[i, 1] * precision * gap
                out[count, 1] = own[i, 1] * precision * passed
                out[count, 2] = (
                    constant + branches[b, 1] + branches[b, 2] * jump**2 + precision * gap**2
                )
                count += 1
    return count


@kernel
def _reduce(
    sums: Function, count: int, span: tuple[float, float], work: Function, out: Function
) -> None:
    """Write the function of `count` quadratics to `out`: exactly, if it fits once pruned."""
    count = prune(sums, count, span, work)
    if count > len(out):
        count = cluster(sums, count, len(out), span, work)
    lowest = 0
    for n in range(count):
        if sums[n, 2] < sums[lowest, 2]:
            lowest = n
    _swap(sums, 0, lowest)
    for n in range(len(out)):
        source = min(n, count - 1)
        out[n, 0], out[n, 1] = sums[source, 0], sums[source, 1]
        out[n, 2] = sums[n, 2] - sums[0, 2] if n < count else np.inf


@kernel
def prune(quadratics: Function, count: int, span: tuple[float, float], work: Function) -> int:
    """Move the quadratics that are lowest somewhere in `span` to the front, and count them."""
    x, end = span
    current, kept = 0, 0
    for n in range(count):
        work[n, 0] = 1 / quadratics[n, 1]
        if _value(quadratics, n, x) < _value(quadratics, current, x):
            current = n
    # Walk along the lower envelope. It has fewer pieces than twice the quadratics.
    for _ in range(2 * count):
        if current >= kept:
            _swap(quadratics, kept, current)
            work[kept, 0], work[current, 0] = work[current, 0], work[kept, 0]
            current, kept = kept, kept + 1
        bend, offset = work[current, 0], x - quadratics[current, 0]
        slope, value = bend * offset, bend * offset**2 + quadratics[current, 2]
        nearest, successor = end - x, -1
        for n in range(count):
            # The other's excess over the current one is a·t² + 2b·t + c, at x + t.
            offset = x - quadratics[n, 0]
            a, b = work[n, 0] - bend, work[n, 0] * offset - slope
            c = max(work[n, 0] * offset**2 + quadratics[n, 2] - value, 0)
            discriminant = b * b - a * c
            if n != current and discriminant > 0 and (b < 0 or a < 0):
                root = np.sqrt(discriminant)
                t = c / (root - b) if b < 0 else -(b + root) / a
                if t < nearest:
                    nearest, successor = t, n
        if successor < 0:
            break
        x, current = x + nearest, successor
    return kept


@kernel
def cluster(
    quadratics: Function, count: int, groups: int, span: tuple[float, float], work: Function
) -> int:
    """Group quadratics by k-means, move the lowest of each group to the front, and count those.

    The distance between two quadratics is their mean squared difference over `span`. That is the
    Euclidean distance between their coefficients in the Legendre polynomials.
    """
    middle, half = (span[0] + span[1]) / 2, (span[1] - span[0]) / 2
    seed = 0
    for n in range(count):  # a row of `work` is three coefficients and a group; centres follow
        bend, offset = 1 / quadratics[n, 1], quadratics[n, 0] - middle
        work[n, 0] = bend * (offset**2 + half**2 / 3) + quadratics[n, 2]
        work[n, 1], work[n, 2] = -2 * bend * half * offset / 3**0.5, 2 * bend * half**2 / 45**0.5
        if quadratics[n, 2] < quadratics[seed, 2]:
            seed = n
    for group in range(groups):  # the lowest, then each time the farthest from all seeds
        for k in range(3):
            work[count + group, k] = work[seed, k]
        seed = _assign(work, count, group + 1)
    for _ in range(_K_MEANS_ROUNDS):
        for group in range(groups):
            members = 0
            for n in range(count):
                if work[n, 3] == group:
                    members += 1
                    for k in range(3):
                        work[count + group, k] += (work[n, k] - work[count + group, k]) / members
        _assign(work, count, groups)
    kept = 0
    for group in range(groups):
        lowest = -1
        for n in range(kept, count):
            if work[n, 3] == group and (lowest < 0 or quadratics[n, 2] < quadratics[lowest, 2]):
                lowest = n
        if lowest >= 0:
            _swap(quadratics, kept, lowest)
            work[lowest, 3] = work[kept, 3]
            kept += 1
    return kept


@kernel
def _assign(work: Function, count: int, groups: int) -> int:
    """Give each point its nearest centre, and return the point that is farthest from its own."""
    farthest, longest = 0, -1.0
    for n in range(count):
        shortest = np.inf
        for group in range(groups):
            distance = 0.0
            for k in range(3):
                distance += (work[n, k] - work[count + group, k]) ** 2
            if distance < shortest:
                shortest, work[n, 3] = distance, group
        if shortest > longest:
            farthest, longest = n, shortest
    return farthest


@kernel
def _value(quadratics: Function, n: int, x: float) -> float:
    return float((x - quadratics[n, 0]) ** 2 / quadratics[n, 1] + quadratics[n, 2])


@kernel
def _swap(quadratics: Function, one: int, other: int) -> None:
    for k in range(3):
        quadratics[one, k], quadratics[other, k] = quadratics[other, k], quadratics[one, k]
