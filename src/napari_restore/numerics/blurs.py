"""Shapes of blur in a plane. Each kernel is square, odd-sized and centred, and sums to 1."""

import math

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels
from napari_restore.numerics.optics import Lens, on_pixels

_PARAXIAL_APERTURE = 0.1


def shake(extent: int, rng: np.random.Generator) -> Pixels:
    """Return the trace of a random camera path that spans `extent` pixels."""
    velocity = np.cumsum(rng.standard_normal((400, 2)), axis=0)
    path = np.cumsum(velocity - rng.uniform(0.3, 1) * velocity.mean(axis=0), axis=0)
    return trace(path * (extent - 1) / np.ptp(path, axis=0).max())


def line(length: float, degrees: float) -> Pixels:
    """Return steady motion over `length` pixels, anticlockwise from X as an image is shown."""
    count, angle = math.ceil(8 * length), math.radians(degrees)
    places = ((np.arange(count) + 0.5) / count - 0.5) * length
    return trace(np.outer(places, (-math.sin(angle), math.cos(angle))))


def trace(path: NDArray[np.floating]) -> Pixels:
    """Return the kernel of a path, given as (y, x) at equal steps of time."""
    path = path - path.mean(axis=0)
    reach = int(np.abs(path).max()) + 1
    shares = np.maximum(1 - np.abs(np.subtract.outer(path, np.arange(-reach, reach + 1))), 0)
    return _normalised(shares[:, 0].T @ shares[:, 1])


def disc(radius: float) -> Pixels:
    """Return the defocus of geometrical optics: a disc with an anti-aliased rim."""
    places = np.arange(-int(radius) - 1, int(radius) + 2)
    return _normalised(np.clip(radius + 0.5 - np.hypot.outer(places, places), 0, 1))


def gaussian(sigma: float) -> Pixels:
    """Return a Gaussian with a standard deviation of `sigma` pixels."""
    reach = math.ceil(3.5 * sigma)
    profile = np.exp(-0.5 * (np.arange(-reach, reach + 1) / sigma) ** 2)
    return _normalised(np.outer(profile, profile))


def pupil(airy_radius: float, defocus_radius: float = 0) -> Pixels:
    """Return the blur of a round aperture, with diffraction.

    Parameters
    ----------
    airy_radius
        The radius of the first dark ring in focus, in pixels.
    defocus_radius
        The radius of the disc that geometrical optics would give, in pixels.
    """
    lens = Lens(_PARAXIAL_APERTURE, airy_radius * _PARAXIAL_APERTURE / 0.61, 1.0, 1.0)
    reach = math.ceil(defocus_radius + 3.3 * airy_radius)
    radii = lens.radii(1.5 * (reach + 1))
    profile = lens.intensity(np.array([defocus_radius / _PARAXIAL_APERTURE]), radii)
    return _normalised(on_pixels(profile, radii, (1, 1), (reach, reach))[0])


def _normalised(taps: NDArray[np.floating]) -> Pixels:
    return np.asarray(taps / taps.sum(), np.float32)
