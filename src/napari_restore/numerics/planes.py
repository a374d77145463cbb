"""Small operations on the last two axes of an array.

The filters mirror the edges as SciPy's do. They are about ten times as fast, and spare a command
the import of SciPy.
"""

from functools import lru_cache
from typing import Any, Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.simd import LANES, item, load, put, splat, store

Edge = Literal["symmetric", "edge", "wrap"]


def separable(
    planes: NDArray[Any], down: ArrayLike, across: ArrayLike, edge: Edge = "symmetric"
) -> Pixels:
    """Correlate columns with the taps `down`, and rows with the taps `across`.

    The tap at ``len(taps) // 2`` lies on the pixel. `edge` is a mode of `numpy.pad`. With a row
    for each of several filters in both arrays of taps, the result is the sum of those filters.
    """
    down, across = (np.array(taps, np.float32, ndmin=2, order="C") for taps in (down, across))
    if planes.size == 0:
        return planes.astype(np.float32)
    *_, height, width = planes.shape
    source = np.ascontiguousarray(planes, np.float32).reshape(-1, height, width)
    out = np.empty_like(source)
    if width < LANES:
        source = np.pad(source, ((0, 0), (0, 0), (0, LANES - width)))
    rows, columns = _padded(height, down.shape[1], edge), _padded(width, across.shape[1], edge)
    _correlate(source, down, across, rows, columns, out)
    return out.reshape(planes.shape)


def along(array: Pixels, taps: ArrayLike, axis: int, edge: Edge = "symmetric") -> Pixels:
    """Correlate one axis with `taps`, as `separable` does."""
    axis %= array.ndim
    if axis == array.ndim - 1:
        return separable(array, 1, taps, edge)
    return separable(array.reshape(*array.shape[: axis + 1], -1), taps, 1, edge).reshape(
        array.shape
    )


def correlated(planes: Pixels, taps: Pixels) -> Pixels:
    """Correlate each plane with a small matrix."""
    return separable(planes, np.eye(len(taps)), taps)


def local_mean(planes: NDArray[Any], side: int) -> Pixels:
    """Return the mean over a square window around each pixel."""
    taps = np.full(side, 1 / side)
    return separable(planes, taps, taps)


def gaussian(planes: Pixels, sigma: float, reach: int, edge: Edge = "symmetric") -> Pixels:
    """Blur each plane with a Gaussian that ends `reach` pixels from its middle."""
    taps = gaussian_taps(sigma, reach)
    return separable(planes, taps, taps, edge)


@lru_cache(32)
def gaussian_taps(sigma: float, reach: int) -> Pixels:
    """Return the taps of `gaussian` along one axis. Callers share them."""
    taps = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return np.asarray(taps / taps.sum(), np.float32)


def at_least(planes: Pixels, side: int) -> Pixels:
    """Mirror planes at their far ends until they are `side` pixels high and wide."""
    if min(planes.shape[-2:]) >= side:
        return planes
    short = [(0, max(side - length, 0)) for length in planes.shape[-2:]]
    return np.pad(planes, [(0, 0)] * (planes.ndim - 2) + short, "symmetric")


@lru_cache(64)
def _padded(length: int, taps: int, edge: Edge) -> NDArray[np.int32]:
    """Return the places that the taps read as they pass along an axis."""
    return np.pad(np.arange(length, dtype=np.int32), (taps // 2, (taps - 1) // 2), edge)


@kernel
def _correlate(
    planes: Pixels,
    down: Pixels,
    across: Pixels,
    rows: NDArray[np.int32],
    columns: NDArray[np.int32],
    out: Pixels,
) -> None:
    (count, height, width), pitch = out.shape, planes.shape[2]
    source, target, margin = planes.ravel(), out.ravel(), across.shape[1] // 2
    line, sums = np.zeros(len(columns) + LANES, np.float32), np.zeros(pitch, np.float32)
    middle, starts = line[margin:], np.empty(down.shape[1], np.intp)
    shifts = np.arange(across.shape[1])
    for row in range(count * height):
        y = row % height
        for n in range(len(starts)):
            starts[n] = (row - y + rows[y + n]) * pitch
        for term in range(len(down)):
            _combine(source, starts, down[term], pitch, middle)
            for x in range(margin):
                line[x] = middle[columns[x]]
            for x in range(margin + width, len(columns)):
                line[x] = middle[columns[x]]
            _combine(line, shifts, across[term], pitch, sums)
            for x in range(width):
                at = row * width + x
                put(target, at, item(sums, x) + item(target, at) if term else item(sums, x))


@kernel
def _combine(
    source: Pixels, starts: NDArray[np.intp], weights: Pixels, length: int, out: Pixels
) -> None:
    """Set `out` to a weighted sum of runs of `source`, each at least a vector long."""
    last = length - LANES
    for x in range(0, length, 4 * LANES):  # four sums at once hide each other's latency
        a, b, c, d = (
            min(x, last),
            min(x + LANES, last),
            min(x + 2 * LANES, last),
            min(x + 3 * LANES, last),
        )
        first = second = third = fourth = splat(0)
        for n in range(len(starts)):
            if weights[n]:
                weight, start = splat(weights[n]), starts[n]
                first += weight * load(source, start + a)
                second += weight * load(source, start + b)
                third += weight * load(source, start + c)
                fourth += weight * load(source, start + d)
        store(out, a, first)
        store(out, b, second)
        store(out, c, third)
        store(out, d, fourth)
