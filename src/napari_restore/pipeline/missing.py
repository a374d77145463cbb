"""Pixels that hold no measurement."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels

_BOXES = (3, 9, 27, 81)
FILL_REACH = max(_BOXES) // 2
# Some programs mark "no data" with the most negative or positive float32.
_LARGEST_MEASUREMENT = np.float64(1e35)


def with_nan(values: NDArray[Any]) -> NDArray[Any]:
    """Return `values` with NaN for infinities and no-data markers."""
    if values.dtype.kind != "f" or max(-values.min(), values.max()) < _LARGEST_MEASUREMENT:
        return values
    return np.where(np.abs(values) < _LARGEST_MEASUREMENT, values, np.nan)


def filled(pixels: Pixels, far_value: float) -> Pixels:
    """Replace each NaN by the mean of the nearest pixels in its plane.

    Beyond `FILL_REACH` from any pixel, the value is `far_value`.
    """
    from scipy.ndimage import uniform_filter

    known = ~np.isnan(pixels)
    values = np.where(known, pixels, 0)
    # Each larger box counts only where the smaller ones hold next to nothing.
    weights = 0.02 ** np.arange(len(_BOXES) + 1)
    total = np.full(pixels.shape, weights[-1] * 1e-3 * far_value)
    count = np.full(pixels.shape, weights[-1] * 1e-3)
    for size, weight in zip(_BOXES, weights, strict=False):
        total += weight * uniform_filter(values, size, np.float64, "constant", axes=(-2, -1))
        count += weight * uniform_filter(known, size, np.float64, "constant", axes=(-2, -1))
    return np.where(known, pixels, total / count).astype(np.float32)
