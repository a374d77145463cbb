"""Small operations on the last two axes of an array."""

import numpy as np
from scipy.ndimage import uniform_filter

from napari_restore.contract import Pixels


def local_mean(planes: Pixels, side: int) -> Pixels:
    """Return the mean over a square window around each pixel."""
    means: Pixels = uniform_filter(planes, side, axes=(-2, -1))
    return means


def at_least(planes: Pixels, side: int) -> Pixels:
    """Mirror planes at their far ends until they are `side` pixels high and wide."""
    short = [(0, max(side - length, 0)) for length in planes.shape[-2:]]
    if not np.any(short):
        return planes
    return np.pad(planes, [(0, 0)] * (planes.ndim - 2) + short, "symmetric")
