"""Small dense matrices inside kernels.

A matrix is a flat float32 array in row order. Its numbers of rows and columns are multiples of
`LANES`, though `multiply` takes rows in fours. At these sizes a
call to BLAS or LAPACK costs more than the arithmetic.
"""

import numpy as np

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.simd import (
    HAS_WIDE_REGISTERS,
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
    paired = columns // (2 * LANES) * 2 * LANES if HAS_WIDE_REGISTERS else 0
    for i in range(0, rows, 4):
        first, second, third, fourth = i * inner, (i + 1) * inner, (i + 2) * inner, (i + 3) * inner
        # Eight running sums keep both multiply-add units busy; narrower registers hold four.
        for j in range(0, paired, 2 * LANES):
            l0 = l1 = l2 = l3 = r0 = r1 = r2 = r3 = splat(0)
            for p in range(inner):
                left, right = load(b, p * columns + j), load(b, p * columns + j + LANES)
                a0, a1 = splat(item(a, first + p)), splat(item(a, second + p))
                a2, a3 = splat(item(a, third + p)), splat(item(a, fourth + p))
                l0, l1, l2, l3 = l0 + a0 * left, l1 + a1 * left, l2 + a2 * left, l3 + a3 * left
                r0, r1, r2, r3 = r0 + a0 * right, r1 + a1 * right, r2 + a2 * right, r3 + a3 * right
            _store_four(out, i * columns + j, columns, l0, l1, l2, l3)
            _store_four(out, i * columns + j + LANES, columns, r0, r1, r2, r3)
        for j in range(paired, columns, LANES):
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
    """Invert a symmetric positive definite matrix in place, by Gauss-Jordan elimination.

    Four pivots are taken at once, so that each row is read and written a quarter as often.
    Their block is factored and substituted; multiplying by its inverse would square the errors.
    `scratch` has room for four rows.
    """
    for p in range(0, size, 4):
        top = p * size
        for i in range(size):
            for q in range(4):
                put(scratch, q * size + i, item(a, i * size + p + q))
                put(a, i * size + p + q, 0)
        for q in range(4):
            put(a, top + q * size + p + q, 1)
        # Eliminating within the four columns leaves their multipliers, and the block as L·D·Lᵀ.
        d0, u01, u02, u03 = _pivot(scratch, size, p, 0)
        d1, _, u12, u13 = _pivot(scratch, size, p, 1)
        d2, _, _, u23 = _pivot(scratch, size, p, 2)
        d3, _, _, _ = _pivot(scratch, size, p, 3)
        for j in range(0, size, LANES):
            r0 = load(a, top + j)
            r1 = load(a, top + size + j) - u01 * r0
            r2 = load(a, top + 2 * size + j) - u02 * r0 - u12 * r1
            r3 = load(a, top + 3 * size + j) - u03 * r0 - u13 * r1 - u23 * r2
            r0, r1, r2, r3 = r0 * d0, r1 * d1, r2 * d2, r3 * d3
            for i in range(size):
                row = load(a, i * size + j) - splat(item(scratch, i)) * r0
                row -= splat(item(scratch, size + i)) * r1
                row -= splat(item(scratch, 2 * size + i)) * r2
                store(a, i * size + j, row - splat(item(scratch, 3 * size + i)) * r3)
            r2 -= u23 * r3
            r1 -= u12 * r2 + u13 * r3
            r0 -= u01 * r1 + u02 * r2 + u03 * r3
            _store_four(a, top + j, size, r0, r1, r2, r3)


@kernel
def _pivot(columns: Pixels, size: int, p: int, q: int) -> tuple[Vector, Vector, Vector, Vector]:
    """Subtract column `q` of four from the later ones; return 1 / pivot and the three factors."""
    scale = np.float32(1) / item(columns, q * size + p + q)
    for later in range(q + 1, 4):
        factor = splat(item(columns, q * size + p + later) * scale)
        for i in range(later * size, (later + 1) * size, LANES):
            store(columns, i, load(columns, i) - factor * load(columns, i - (later - q) * size))
    return (
        splat(scale),
        splat(item(columns, q * size + p + 1) * scale),
        splat(item(columns, q * size + p + 2) * scale),
        splat(item(columns, q * size + p + 3) * scale),
    )


@kernel
def _store_four(
    out: Pixels, at: int, pitch: int, v0: Vector, v1: Vector, v2: Vector, v3: Vector
) -> None:
    store(out, at, v0)
    store(out, at + pitch, v1)
    store(out, at + 2 * pitch, v2)
    store(out, at + 3 * pitch, v3)
