"""Small dense matrices inside kernels.

A matrix is a flat float32 array in row order. Its numbers of rows and columns are multiples of
`LANES`. At these sizes a call to BLAS or LAPACK costs more than the arithmetic.
"""

import numpy as np

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.simd import (
    LANES,
    Vector,
    item,
    load,
    put,
    splat,
    store,
    transpose_block,
)


@kernel
def whole_vectors(count: int) -> int:
    """Round `count` up to a multiple of `LANES`."""
    return (count + LANES - 1) // LANES * LANES


@kernel
def matrix(rows: int, columns: int) -> Pixels:
    """Return zeros that start on a cache line, with a spare vector at the end."""
    room = np.zeros(rows * columns + 2 * LANES, np.float32)
    return room[-(np.int64(room.ctypes.data) // 4) % LANES :]


@kernel
def transpose(a: Pixels, rows: int, columns: int, out: Pixels) -> None:
    """Set `out` to the transpose of `a`."""
    for i in range(0, rows, LANES):
        for j in range(0, columns, LANES):
            transpose_block(a, out, (i * columns + j, columns, j * rows + i, rows))


@kernel
def multiply(a: Pixels, b: Pixels, rows: int, inner: int, columns: int, out: Pixels) -> None:
    """Set `out` to the product of `a` (rows × inner) and `b` (inner × columns)."""
    for i in range(0, rows, 4):
        first, second, third, fourth = i * inner, (i + 1) * inner, (i + 2) * inner, (i + 3) * inner
        # Eight running sums keep both multiply-add units busy.
        for j in range(0, columns - LANES, 2 * LANES):
            l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = splat(0)
            for p in range(inner):
                left, right = load(b, p * columns + j), load(b, p * columns + j + LANES)
                a0, a1 = splat(item(a, first + p)), splat(item(a, second + p))
                a2, a3 = splat(item(a, third + p)), splat(item(a, fourth + p))
                l0, l1, l2, l3 = l0 + a0 * left, l1 + a1 * left, l2 + a2 * left, l3 + a3 * left
                r0, r1, r2, r3 = r0 + a0 * right, r1 + a1 * right, r2 + a2 * right, r3 + a3 * right
            _store_four(out, i * columns + j, columns, l0, l1, l2, l3)
            _store_four(out, i * columns + j + LANES, columns, r0, r1, r2, r3)
        if columns % (2 * LANES):
            j = columns - LANES
            l0 = l1 = l2 = l3 = splat(0)
            for p in range(inner):
                left = load(b, p * columns + j)
                l0 += splat(item(a, first + p)) * left
                l1 += splat(item(a, second + p)) * left
                l2 += splat(item(a, third + p)) * left
                l3 += splat(item(a, fourth + p)) * left
            _store_four(out, i * columns + j, columns, l0, l1, l2, l3)


@kernel
def invert(a: Pixels, size: int, scratch: Pixels) -> None:
    """Invert a positive definite matrix in place, by Gauss-Jordan elimination.

    Four pivots are taken at once, so that each row is read and written a quarter as often.
    `scratch` has room for five rows.
    """
    block = 4 * size
    for p in range(0, size, 4):
        top = p * size
        for i in range(size):
            for q in range(4):
                put(scratch, 4 * i + q, item(a, i * size + p + q))
                put(a, i * size + p + q, 0)
        for q in range(16):
            put(scratch, block + q, item(scratch, 4 * p + q))
        _invert_four(scratch, block)
        for q in range(4):
            put(a, top + q * size + p + q, 1)
        for j in range(0, size, LANES):
            a0, a1 = load(a, top + j), load(a, top + size + j)
            a2, a3 = load(a, top + 2 * size + j), load(a, top + 3 * size + j)
            r0 = _mix(scratch, block, a0, a1, a2, a3)
            r1 = _mix(scratch, block + 4, a0, a1, a2, a3)
            r2 = _mix(scratch, block + 8, a0, a1, a2, a3)
            r3 = _mix(scratch, block + 12, a0, a1, a2, a3)
            for i in range(size):
                store(a, i * size + j, load(a, i * size + j) - _mix(scratch, 4 * i, r0, r1, r2, r3))
            _store_four(a, top + j, size, r0, r1, r2, r3)


@kernel
def _invert_four(a: Pixels, start: int) -> None:
    for p in range(4):
        pivot = start + 4 * p
        scale = np.float32(1) / item(a, pivot + p)
        put(a, pivot + p, 1)
        for j in range(4):
            put(a, pivot + j, item(a, pivot + j) * scale)
        for i in range(4):
            if i != p:
                row = start + 4 * i
                factor = item(a, row + p)
                put(a, row + p, 0)
                for j in range(4):
                    put(a, row + j, item(a, row + j) - factor * item(a, pivot + j))


@kernel
def _mix(weights: Pixels, at: int, v0: Vector, v1: Vector, v2: Vector, v3: Vector) -> Vector:
    w0, w1 = splat(item(weights, at)), splat(item(weights, at + 1))
    w2, w3 = splat(item(weights, at + 2)), splat(item(weights, at + 3))
    return w0 * v0 + w1 * v1 + w2 * v2 + w3 * v3


@kernel
def _store_four(
    out: Pixels, at: int, pitch: int, v0: Vector, v1: Vector, v2: Vector, v3: Vector
) -> None:
    store(out, at, v0)
    store(out, at + pitch, v1)
    store(out, at + 2 * pitch, v2)
    store(out, at + 3 * pitch, v3)
