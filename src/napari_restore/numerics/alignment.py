"""Matching an image to a reference in position and in intensity."""

import numpy as np
from scipy import fft, ndimage, optimize

from napari_restore.numerics.optics import Floats

_WINDOW = 512


def shift_between(image: Floats, reference: Floats) -> Floats:
    """Return the (y, x) by which a plane must move to match another, to a fraction of a pixel."""
    middle = tuple(slice(max(n - _WINDOW, 0) // 2, (n + _WINDOW) // 2) for n in image.shape)
    moving, fixed = (np.nan_to_num(p[middle] - np.nanmean(p)) for p in (image, reference))
    if min(moving.shape) < 16 or not (moving.any() and fixed.any()):
        return np.zeros(2)
    # Slopes have a sharper correlation than intensities, and shading does not bias it.
    spectra = [fft.fft2(ndimage.gaussian_laplace(plane, 1.5)) for plane in (moving, fixed)]
    correlation = fft.ifft2(spectra[1] * spectra[0].conj()).real
    half = np.array(moving.shape) // 2
    whole = (np.unravel_index(correlation.argmax(), moving.shape) + half) % moving.shape - half
    if any(abs(whole) > half / 2):
        return np.zeros(2)
    inner = tuple(slice(abs(n) + 2, -abs(n) - 2) for n in whole)

    # Interpolation smooths noise away, which would favour half-pixel shifts. So the reference
    # moves here, and both are smoothed.
    moving, fixed = (ndimage.gaussian_filter(plane, 1) for plane in (moving, fixed))

    def mismatch(shift: Floats) -> float:
        moved = ndimage.shift(fixed, -shift, order=1, mode="nearest")
        return float(1 - np.corrcoef(moved[inner].ravel(), moving[inner].ravel())[0, 1])

    simplex = whole + np.array([[0, 0], [0.4, 0], [0, 0.4]])
    settings = {"initial_simplex": simplex, "xatol": 0.02, "maxfev": 50}
    shift = optimize.minimize(mismatch, whole, method="Nelder-Mead", options=settings).x
    return np.asarray(np.where(abs(shift - shift.round()) < 0.08, shift.round(), shift))


def shifted(planes: Floats, shift: Floats) -> Floats:
    """Move the last two axes, with NaN where nothing moves in."""
    if not shift.any():
        return planes
    offsets, missing = (0, *shift), np.isnan(planes)
    filled = np.where(missing, np.nanmean(planes), planes)
    moved = [ndimage.shift(plane, shift, order=3, mode="nearest") for plane in filled]
    unknown = ndimage.shift(missing.astype(np.float32), offsets, order=1, cval=1) > 0
    return np.where(unknown, np.nan, moved)
