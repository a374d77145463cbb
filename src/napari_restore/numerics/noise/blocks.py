"""Square blocks of an image in the cosine basis, where noise and structure part ways."""

import math
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.matrices import matrix, multiply
from napari_restore.numerics.planes import local_mean
from napari_restore.numerics.simd import (
    LANES,
    if_less,
    item,
    load,
    maximum,
    put,
    splat,
    store,
    total,
)

Floats = NDArray[np.float64]

_MOST_ENERGY = 1e18  # of a block, in an image of range 1; its square has to fit in float32


@dataclass(frozen=True)
class Blocks:
    """Blocks that hold noise.

    Attributes
    ----------
    pixels, power
        A row for each block: its pixels, and its squared cosine coefficients.
    means
        The mean of each block.
    independence
        The share of a block that no other block covers.
    coverage
        The share of all blocks that these are.
    """

    pixels: Pixels
    power: Pixels
    means: Pixels
    independence: float
    coverage: float

    def moments(self, chosen: NDArray[Any]) -> tuple[Pixels, Pixels]:
        """Return the variance and the skewness of the pixels of each chosen block."""
        detail = self.pixels[chosen] - self.means[chosen, None]
        squares = np.square(detail)
        variances = squares.mean(axis=1)
        return variances, (squares * detail).mean(axis=1) / variances**1.5


def cut_blocks(planes: list[Pixels], side: int, wanted: int) -> Blocks:
    """Take about `wanted` blocks from the planes.

    Blocks with hot pixels or many missing ones are left out. So are constant blocks and their
    neighbours, which are padding, saturation or drawing, and would pass for quiet.
    """
    apart = math.sqrt(sum(plane.size for plane in planes) / wanted)
    # Blocks that overlap by more than half add little, so a small image gives as few as a quarter.
    stride = max(round(apart), min(round(2 * apart), side // 2), side // 4)
    planes = [np.ascontiguousarray(plane) for plane in planes if min(plane.shape) >= side]
    spoilt = [_spoilt(plane, side, stride) for plane in planes]
    seen = sum(each.size for each in spoilt)
    basis = _padded_basis(side)
    pixels, power = np.empty((2, seen + 1, side**2), np.float32)  # a row for vectors to run over
    (means, peaks), count = np.empty((2, seen), np.float32), 0
    for plane, skipped in zip(planes, spoilt, strict=True):
        rows = pixels[count:], power[count:], means[count:], peaks[count:]
        count += _transform(plane, np.argwhere(~skipped) * stride, basis, side, *rows)
    kept: slice | NDArray[np.bool_] = slice(None)
    pixels, power, means, peaks = pixels[:count], power[:count], means[:count], peaks[:count]
    if count < 0.01 * seen:  # the odd corner of a drawing
        kept = slice(0)
    elif (peaks > 0.4).any():
        kept = ~_has_hot_pixel(peaks, np.einsum("ij->i", power))
    independence, coverage = min(stride / side, 1) ** 2, len(means[kept]) / max(seen, 1)
    return Blocks(pixels[kept], power[kept], means[kept], independence, coverage)


def _has_hot_pixel(peaks: Pixels, energies: Pixels) -> NDArray[np.bool_]:
    """Mark the blocks that one pixel dominates, or a few as high, unless those are photons."""
    dominated = peaks > 0.4
    heights = peaks * energies
    usual = np.median(heights[dominated])
    # Hot pixels tower over those of the other blocks. Single photons do not, and fill most blocks.
    if dominated.all() or quantile(heights[~dominated], 0.3) > usual / 100:
        return dominated if dominated.mean() < 0.5 else np.zeros_like(dominated)
    return np.asarray(dominated | ((heights > usual / 4) & (peaks > 0.15)))


@kernel
def _transform(
    plane: Pixels,
    corners: NDArray[np.intp],
    basis: Pixels,
    side: int,
    pixels: Pixels,
    power: Pixels,
    means: Pixels,
    peaks: Pixels,
) -> int:
    """Fill in a row for each block that varies and is mostly known, and count them.

    A block's peak is the largest share of its variance that one pixel has.
    """
    source, copies, squares = plane.ravel(), pixels.ravel(), power.ravel()
    rows, columns = basis.ravel(), basis.T.ravel()
    detail, half, whole = matrix(LANES, LANES), matrix(LANES, LANES), matrix(LANES, LANES)
    count, size, inside = 0, side * side, (np.arange(LANES) < side).astype(np.float32)
    for n in range(len(corners)):
        # Summed in double precision, the mean does not depend on the block's orientation.
        start, summed, known = count * size, 0.0, 0
        for y in range(side):
            row = (corners[n, 0] + y) * plane.shape[1] + corners[n, 1]
            for x in range(side):
                put(copies, start + y * side + x, item(source, row + x))
        for at in range(start, start + size):
            value = item(copies, at)
            summed += value if value == value else 0
            known += value == value
        if known < 0.75 * size:
            continue
        mean, energy, peak = splat(summed / known), splat(0), splat(0)
        for at in range(start, start + size, LANES):
            store(copies, at, if_less(load(copies, at), splat(np.inf), load(copies, at), mean))
        for y in range(side):
            values = if_less(splat(0), load(inside, 0), load(copies, start + y * side), mean) - mean
            store(detail, y * LANES, values)
            energy, peak = energy + values * values, maximum(peak, values * values)
        if not 0 < total(energy) < _MOST_ENERGY:
            continue
        store(half, 0, peak)
        means[count], peaks[count] = summed / known, half[:LANES].max() / total(energy)
        multiply(detail, columns, side, LANES, LANES, half)
        multiply(rows, half, side, LANES, LANES, whole)
        for y in range(side):
            values = load(whole, y * LANES)
            store(squares, start + y * side, values * values * splat(size / known))
        count += 1
    return count


def _spoilt(plane: Pixels, side: int, stride: int) -> NDArray[np.bool_]:
    """Mark the blocks that are near a constant square."""
    shape = [(length - side) // stride + 1 for length in plane.shape]
    same = (plane[:-1, :-1] == plane[1:, :-1]) & (plane[:-1, :-1] == plane[:-1, 1:])
    for shift in (1, 2, 3):  # leaves the corners of constant squares of 8 × 8
        same = same[shift:] & same[:-shift]
        same = same[:, shift:] & same[:, :-shift]
    if not same.any():
        return np.zeros(shape, bool)
    near = local_mean(np.pad(same, (4, 3)), side + 8) > 0
    return np.asarray(near[side // 2 :: stride, side // 2 :: stride][: shape[0], : shape[1]])


def quantile(values: NDArray[Any], share: float) -> Any:
    """Return a quantile along the first axis, several times as fast as `numpy.quantile`."""
    return np.sort(values.T.copy())[..., min(int(share * len(values)), len(values) - 1)]


def settled(values: ArrayLike) -> Floats:
    """Round to three digits, so that an estimate does not depend on the order of its sums."""
    mantissas, exponents = np.frexp(np.asarray(values, np.float64))
    return np.asarray(np.ldexp(np.rint(mantissas * 1024) / 1024, exponents))


@cache
def cosine_basis(side: int) -> Floats:
    """Return the orthonormal DCT-II, a row for each frequency."""
    basis = np.cos(np.outer(np.arange(side), np.arange(side) + 0.5) * np.pi / side)
    return np.asarray(basis / np.linalg.norm(basis, axis=1, keepdims=True))


@cache
def _padded_basis(side: int) -> Pixels:
    return np.pad(cosine_basis(side), (0, LANES - side)).astype(np.float32)


@cache
def radii(side: int) -> Floats:
    """Return the frequency of each coefficient of a block, in half cycles across it."""
    return np.asarray(np.hypot(*np.mgrid[:side, :side])).ravel()


@cache
def lag_response(side: int, lags: int) -> Floats:
    """Return the matrix that turns an autocovariance into the variances of cosine coefficients."""
    basis, distance = cosine_basis(side), np.abs(np.subtract.outer(range(side), range(side)))
    return np.stack([((basis @ (distance == d)) * basis).sum(axis=1) for d in range(lags)], axis=1)
