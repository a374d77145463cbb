"""Measuring and resampling a PSF."""

import math
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.interpolate import CubicSpline

from napari_restore.numerics.optics import Floats

_SUBSTEPS = 64


def peak(psf: NDArray[np.floating]) -> tuple[int, ...]:
    """Return the index of the largest value."""
    return tuple(map(int, np.unravel_index(psf.argmax(), psf.shape)))


def centre_of(psf: NDArray[np.floating], above: float) -> Floats:
    """Return the centre of mass of what exceeds a share of the peak."""
    return np.array(ndimage.center_of_mass(np.maximum(psf - above * psf.max(), 0)))


def widths(psf: NDArray[np.floating]) -> tuple[float, ...]:
    """Return the full width at half maximum along each axis through the peak, in voxels.

    The background must be 0. A width is NaN if the array ends before the half maximum.
    """
    top = peak(psf)
    profiles = (np.moveaxis(psf, n, -1)[top[:n] + top[n + 1 :]] for n in range(psf.ndim))
    return tuple(map(_width, profiles, top))


def _width(profile: NDArray[np.floating], top: int) -> float:
    if len(profile) < 3:
        return math.nan
    places = np.arange((len(profile) - 1) * _SUBSTEPS + 1) / _SUBSTEPS
    fine = CubicSpline(np.arange(len(profile)), profile)(places)
    low = places[fine < fine.max() / 2]
    before, after = low[low < top], low[low > top]
    return float(after[0] - before[-1] - 1 / _SUBSTEPS) if before.size and after.size else math.nan


def resampled(
    psf: NDArray[np.floating],
    centre: Sequence[float] | Floats,
    steps: Sequence[float],
    reach: Sequence[int],
) -> Floats:
    """Share the light out among other voxels, `reach` to each side of `centre`.

    `steps` is their size in the old voxels. Whole-voxel shifts are exact.
    """
    out = np.asarray(psf, np.float64)
    for axis, (middle, step, far) in enumerate(zip(centre, steps, reach, strict=True)):
        length = out.shape[axis]
        if step == 1 and middle % 1 == 0 and far <= middle < length - far:
            out = out[(slice(None),) * axis + (slice(int(middle) - far, int(middle) + far + 1),)]
            continue
        edges = (middle + 0.5 + (np.arange(-far, far + 2) - 0.5) * step).clip(0, length)
        # Interpolating the running sum keeps the total.
        running = CubicSpline(np.arange(length + 1), np.tri(length + 1, length, -1))(edges)
        shares = np.diff(running, axis=0).round(12)
        out = np.moveaxis(np.tensordot(shares, out, (1, axis)), 0, axis)
    return out
