"""Fitting, cleaning and resampling blur kernels. They are square, odd-sized and sum to 1."""

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel


@kernel
def least_squares(
    autocorrelation: Pixels, correlation: Pixels, start: Pixels, sweeps: int
) -> Pixels:
    """Minimise ``½ kᵀAk − cᵀk`` over ``k ≥ 0`` by coordinate descent.

    Parameters
    ----------
    autocorrelation
        ``A`` is convolution with this array, of side ``2n − 1`` for a kernel of side ``n``.
    correlation, start
        ``c``, and the kernel to start from.
    sweeps
        How many times to visit each tap.
    """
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
                step = max(residual[y * pitch + x] / curvature, -taps[y, x])
                if sweep == 0:
                    step = start[y, x]
                if step != 0:
                    taps[y, x] += step
                    column = lags[(size - 1 - y) * pitch + size - 1 - x :]
                    for n in range(len(residual)):
                        residual[n] -= step * column[n]
    return taps


def pruned(blur: Pixels, faintest: float, lightest: float) -> Pixels:
    """Drop taps under `faintest` of the peak, then islands under `lightest` of the mass."""
    blur = blur * (blur >= faintest * blur.max())
    islands, _ = ndimage.label(blur, np.ones((3, 3)))
    masses = np.bincount(islands.ravel(), blur.ravel())
    return _normalised(blur * (masses >= min(lightest * masses.sum(), masses.max()))[islands])


def centroid(blur: Pixels) -> NDArray[np.float64]:
    """Return the centre of mass as (y, x) from the middle tap."""
    return np.array([blur.sum(axis=1), blur.sum(axis=0)]) @ _places(len(blur))


def resampled(blur: Pixels, size: int, zoom: float, centre: NDArray[np.float64]) -> Pixels:
    """Magnify `blur` about `centre` onto `size` taps a side, with linear interpolation."""
    distances = np.subtract.outer(_places(size) / zoom, _places(len(blur)))
    rows, columns = (np.maximum(1 - np.abs(distances + offset), 0) for offset in centre)
    return _normalised(rows @ blur @ columns.T)


def _places(size: int) -> NDArray[np.float64]:
    return np.arange(size, dtype=np.float64) - size // 2


def _normalised(blur: Pixels) -> Pixels:
    taps: Pixels = (blur / blur.sum()).astype(np.float32)
    return taps
