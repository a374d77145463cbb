"""Fitting, cleaning and resampling blur kernels. They are square, odd-sized and sum to 1."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.periodic import Grid, Spectrum

_SWEEPS = 12
_RINGS_PER_TAP = 1.5
# Where the camera rested, the peak is so high that the rest of the path would count as faint.
_HIGHEST_PEAK = 0.06
_LIGHTEST_ISLAND = 0.045


def identity() -> Pixels:
    """Return the kernel of no blur."""
    return np.ones((1, 1), np.float32)


def fitted(autocorrelation: Pixels, correlation: Pixels, start: Pixels) -> Pixels:
    """Minimise ``½·k·(autocorrelation∗k) − correlation·k`` over kernels without negative taps.

    The search begins at `start` and keeps its size; `start` comes back if the data support no
    kernel at all.
    """
    taps = _descend(autocorrelation, correlation, start, _SWEEPS)
    return _normalised(taps) if taps.max() > 0 else start


def fitted_to_spectra(grid: Grid, curvature: Pixels, product: Spectrum, start: Pixels) -> Pixels:
    """Do as `fitted`, given the transforms of the autocorrelation and the correlation."""
    size = len(start)
    return fitted(grid.lags(curvature, 2 * size - 1), grid.lags(product, size), start)


@kernel
def _descend(autocorrelation: Pixels, correlation: Pixels, start: Pixels, sweeps: int) -> Pixels:
    """Coordinate descent, one tap at a time. A tap that stays at zero costs almost nothing."""
    size = len(start)
    pitch = 2 * size - 1
    lags = autocorrelation.ravel()
    curvature = autocorrelation[size - 1, size - 1]
    # With rows as long as the autocorrelation's, moving a tap updates one contiguous run.
    residual = np.zeros((size - 1) * pitch + size, np.float32)
    taps = np.zeros((size, size), np.float32)
    for y in range(size):
        for x in range(size):
            residual[y * pitch + x] = correlation[y, x]
    for sweep in range(sweeps + 1):
        for y in range(size):
            for x in range(size):
                best = max(residual[y * pitch + x] / curvature, -taps[y, x])
                step = best if sweep else start[y, x]
                if step != 0:
                    taps[y, x] += step
                    column = lags[(size - 1 - y) * pitch + size - 1 - x :]
                    for n in range(len(residual)):
                        residual[n] -= step * column[n]
    return taps


def pruned(blur: Pixels, faintest: float) -> Pixels:
    """Drop taps under `faintest` of the peak, then the specks that this leaves."""
    blur = blur * (blur >= faintest * min(blur.max(), _HIGHEST_PEAK))
    islands, _ = ndimage.label(blur, np.ones((3, 3)))
    masses = np.bincount(islands.ravel(), blur.ravel())
    return _normalised(
        blur * (masses >= min(_LIGHTEST_ISLAND * masses.sum(), masses.max()))[islands]
    )


def centroid(blur: Pixels) -> NDArray[np.float64]:
    """Return the centre of mass as (y, x) from the middle tap."""
    return np.asarray([blur.sum(axis=1), blur.sum(axis=0)] @ _places(len(blur)))


def concentration(blur: Pixels) -> float:
    """Return the largest share of the mass that lies within about a pixel of one tap."""
    disc = np.array([[0.5, 1, 0.5], [1, 1, 1], [0.5, 1, 0.5]])
    return float(ndimage.convolve(blur, disc, mode="constant").max())


def cohesion(blur: Pixels) -> float:
    """Return the share of the mass in the largest piece, counting gaps of two taps as closed."""
    around = np.ones((3, 3))
    pieces, _ = ndimage.label(ndimage.binary_dilation(blur > 0, around), around)
    return float(np.bincount(pieces.ravel(), blur.ravel()).max())


def likeness(first: Pixels, second: Pixels) -> float:
    """Return the correlation of two kernels, aligned on their centres of mass."""
    one, other = (centred(blur, max(len(first), len(second))).ravel() for blur in (first, second))
    return float(one @ other / np.sqrt((one @ one) * (other @ other)))


def reach(blur: Pixels) -> float:
    """Return how far the furthest tap lies from the centre of mass, along either axis."""
    return float(np.abs(np.argwhere(blur) - len(blur) // 2 - centroid(blur)).max())


def within(blur: Pixels, size: int) -> Pixels:
    """Drop the outermost taps until the rest fit in `size` taps around their centre of mass."""
    while (limit := reach(blur)) > size // 2:
        down, across = (
            np.abs(_places(len(blur)) - offset) < limit - 1e-6 for offset in centroid(blur)
        )
        blur = _normalised(blur * np.outer(down, across))
    return blur


def centred(blur: Pixels, size: int, zoom: float = 1) -> Pixels:
    """Put the centre of mass in the middle of `size` taps a side, magnifying by `zoom`."""
    distances = np.subtract.outer(_places(size) / zoom, _places(len(blur)))
    rows, columns = (np.maximum(1 - np.abs(distances + offset), 0) for offset in centroid(blur))
    return _normalised(rows @ blur @ columns.T)


def trimmed(blur: Pixels, largest: int) -> Pixels:
    """Centre a kernel on its mass, in as few taps as hold it, and in `largest` a side at most."""
    return centred(within(blur, largest), min(largest, 2 * math.ceil(reach(blur)) + 1))


def rounded(blur: Pixels) -> Pixels:
    """Return the mean of a centred kernel over all directions."""
    rim = len(blur) // 4 + 1  # so that the rings through the corners are whole
    blur, places = np.pad(blur, rim), _places(len(blur) + 2 * rim)
    rings = np.rint(_RINGS_PER_TAP * np.hypot.outer(places, places)).astype(np.intp)
    sums, counts = (np.bincount(rings.ravel(), each) for each in (blur.ravel(), None))
    inner = rings[rim:-rim, rim:-rim]
    return _normalised(sums[inner] / counts[inner])


def mean(blurs: Sequence[Pixels], weights: NDArray[np.floating]) -> Pixels:
    """Return the weighted mean of kernels of any sizes."""
    size = max(map(len, blurs))
    padded = [np.pad(blur, (size - len(blur)) // 2) for blur in blurs]
    return _normalised(np.tensordot(weights, padded, 1))


def _places(size: int) -> NDArray[np.float64]:
    return np.arange(size, dtype=np.float64) - size // 2


def _normalised(blur: NDArray[np.floating]) -> Pixels:
    taps: Pixels = (blur / blur.sum()).astype(np.float32)
    return taps
