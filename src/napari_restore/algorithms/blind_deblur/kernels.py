"""Fitting, cleaning and resampling blur kernels. They are square, odd-sized and sum to 1."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.periodic import Grid, Spectrum

_SWEEPS = 12
_LIGHTEST_ISLAND = 0.035


def identity() -> Pixels:
    """Return the kernel of no blur."""
    return np.ones((1, 1), np.float32)


def fitted(grid: Grid, curvature: Pixels, correlation: Spectrum, start: Pixels) -> Pixels:
    """Minimise ``Σ ½·curvature·|K|² − Re(correlation·conj(K))`` over kernels without negative taps.

    The sum runs over the frequencies of `grid`. The search begins at `start` and keeps its size;
    `start` comes back if the data support no kernel at all.
    """
    size = len(start)
    taps = _descend(
        grid.lags(curvature, 2 * size - 1), grid.lags(correlation, size), start, _SWEEPS
    )
    return _normalised(taps) if taps.max() > 0 else start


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
    blur = blur * (blur >= faintest * blur.max())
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


def _places(size: int) -> NDArray[np.float64]:
    return np.arange(size, dtype=np.float64) - size // 2


def _normalised(blur: Pixels) -> Pixels:
    taps: Pixels = (blur / blur.sum()).astype(np.float32)
    return taps
