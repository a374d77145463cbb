"""Kernels that find, read and add up patches in a flat image.

A patch is named by the flat index of its first pixel, so the same code serves planes and volumes.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.matrices import matrix, whole_vectors
from napari_restore.numerics.simd import (
    LANES,
    count_bits,
    first_bit,
    item,
    lanes_at_most,
    load,
    splat,
    store,
    total,
)

Indices = NDArray[np.int32]

BARRED = np.float32(1e37)
RUNS_AT_ONCE = 4


class Patch(NamedTuple):
    """The shape of a patch.

    Attributes
    ----------
    rows
        The offset of each row from the first pixel.
    width
        The length of a row.
    middle
        The offset of the middle pixel.
    window
        A vector of averaging weights for each row, 0 beyond `width`.
    """

    rows: Indices
    width: int
    middle: int
    window: Pixels


class Canvas(NamedTuple):
    """Where estimated patches add up.

    Attributes
    ----------
    sums
        The weighted patches.
    masses
        The weight of each patch, at its first pixel.
    origin
        The flat index at which both arrays start.
    """

    sums: Pixels
    masses: Pixels
    origin: int


@kernel
def match(
    image: Pixels,
    barrier: Pixels,
    references: Indices,
    pixels: Indices,
    runs: Indices,
    members: Indices,
) -> None:
    """Fill each row of `members` with the patches nearest to a reference, itself first.

    Parameters
    ----------
    image
        The image on which squared distances are measured.
    barrier
        Added to the distance of each patch: 0, or `BARRED` if it is not wholly in the image.
    references
        A patch for each row of `members`.
    pixels
        The offset of each pixel of a patch.
    runs
        Offsets from the reference, each the start of `LANES` candidates side by side. They come
        in sets of `RUNS_AT_ONCE`, and the first has the reference at lane ``-runs[0]``.
    members
        The output.
    """
    distances = matrix(len(runs), LANES)
    count = len(runs) * LANES
    for n, reference in enumerate(references):
        for r in range(0, len(runs), RUNS_AT_ONCE):
            a, b = reference + runs[r], reference + runs[r + 1]
            c, d = reference + runs[r + 2], reference + runs[r + 3]
            sum_a, sum_b = load(barrier, a), load(barrier, b)
            sum_c, sum_d = load(barrier, c), load(barrier, d)
            for offset in pixels:
                value = splat(item(image, reference + offset))
                gap_a, gap_b = load(image, a + offset) - value, load(image, b + offset) - value
                gap_c, gap_d = load(image, c + offset) - value, load(image, d + offset) - value
                sum_a, sum_b = sum_a + gap_a * gap_a, sum_b + gap_b * gap_b
                sum_c, sum_d = sum_c + gap_c * gap_c, sum_d + gap_d * gap_d
            store(distances, r * LANES, sum_a)
            store(distances, (r + 1) * LANES, sum_b)
            store(distances, (r + 2) * LANES, sum_c)
            store(distances, (r + 3) * LANES, sum_d)
        distances[-runs[0]] = BARRED
        members[n, 0] = reference
        below, cut = _bracket(distances, count, members.shape[1] - 1)
        taken = _take(distances, runs, reference, np.float32(-1), below, members[n], 1)
        if taken < members.shape[1]:
            taken = _take(distances, runs, reference, below, cut, members[n], taken)
            members[n, taken:] = reference


@kernel
def _bracket(distances: Pixels, count: int, wanted: int) -> tuple[np.float32, np.float32]:
    """Return limits that hold at most, and at least, `wanted` of the distances."""
    low, high = np.float32(-1), BARRED / np.float32(2)
    # Neighbouring references are alike, so the last cut, kept past the end, is a close guess.
    limit, step = max(distances[count], np.float32(1e-20)), np.float32(1.15)
    while low < limit < high:
        within, bound = 0, splat(limit)
        for i in range(0, count, LANES):
            within += count_bits(lanes_at_most(load(distances, i), bound))
        distances[count] = limit
        if within == wanted:
            return limit, limit
        if within < wanted:
            low = limit
        else:
            high = limit
        if low < 0:
            limit = limit / step
        else:
            limit = min(max(low, np.float32(1e-20)) * step, np.float32(0.5) * (low + high))
        step = min(step * step, np.float32(1e6))
    return low, high


@kernel
def _take(
    distances: Pixels,
    runs: Indices,
    reference: int,
    low: np.float32,
    high: np.float32,
    members: Indices,
    taken: int,
) -> int:
    """Append the candidates with low < distance <= high to `members`, until it is full."""
    for r in range(0, len(runs), RUNS_AT_ONCE):
        chosen = 0
        for k in range(RUNS_AT_ONCE):
            run = load(distances, (r + k) * LANES)
            lanes = lanes_at_most(run, splat(high)) & ~lanes_at_most(run, splat(low))
            chosen |= lanes << (k * LANES)
        while chosen and taken < len(members):
            bit = first_bit(chosen)
            members[taken] = reference + runs[r + (bit >> 4)] + (bit & 15)
            taken += 1
            chosen &= chosen - 1
    return taken


@kernel
def gather(image: Pixels, members: Indices, patch: Patch, out: Pixels) -> None:
    """Copy patches into the rows of a matrix, which are filled up with zeros."""
    rows, width = patch.rows, patch.width
    pitch = whole_vectors(len(rows) * width)
    for n, member in enumerate(members):
        place = n * pitch
        for row in rows:  # each store overwrites the excess of the one before
            store(out, place, load(image, member + row))
            place += width
        store(out, place, splat(0))


@kernel
def mean_at(image: Pixels, members: Indices, patch: Patch) -> np.float32:
    """Return the mean of an image at the middle pixels of patches."""
    middle, summed = patch.middle, np.float32(0)
    for member in members:
        summed += item(image, member + middle)
    return summed / np.float32(len(members))


@kernel
def centre(patches: Pixels, count: int, pitch: int, mean: Pixels) -> None:
    """Subtract the mean patch from the rows of a matrix, and keep it in `mean`."""
    for j in range(0, pitch, LANES):
        # Summing differences from one member keeps constant groups exactly constant.
        first, deviation = load(patches, j), splat(0)
        for n in range(count):
            deviation += load(patches, n * pitch + j) - first
        average = first + deviation * splat(1 / count)
        store(mean, j, average)
        for n in range(count):
            store(patches, n * pitch + j, load(patches, n * pitch + j) - average)


@kernel
def scatter(
    patches: Pixels, weights: Pixels, members: Indices, patch: Patch, canvas: Canvas
) -> None:
    """Add the rows of a matrix to the canvas, as weighted patches."""
    rows, width, _, window = patch
    sums, masses, origin = canvas
    pitch = whole_vectors(len(rows) * width)
    for n, member in enumerate(members):
        masses[member - origin] += weights[n]
        weight = splat(weights[n])
        for r, row in enumerate(rows):
            values = load(patches, n * pitch + r * width) * (load(window, r * LANES) * weight)
            place = member - origin + row
            store(sums, place, load(sums, place) + values)


@kernel
def squared_length(values: Pixels, start: int, count: int) -> np.float32:
    """Return the sum of squares of `count` values, a multiple of `LANES`."""
    squares = splat(0)
    for i in range(start, start + count, LANES):
        squares += load(values, i) * load(values, i)
    return np.float32(total(squares))
