"""Diffraction at a microscope objective. All lengths share one unit."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import sparse, special

Floats = NDArray[np.float64]

_RADII_PER_AIRY_RADIUS = 12
_MOST_SUBPIXELS = 15
_PINHOLE_POINTS = 16


@dataclass(frozen=True)
class Lens:
    """An objective at one wavelength, in the vectorial model of Richards and Wolf.

    Parameters
    ----------
    aperture, wavelength
        The numerical aperture, and the wavelength in vacuum.
    immersion, medium
        The refractive indices of the immersion and of the specimen.
    depth
        How deep the point lies in the specimen. Where the indices differ, this adds the
        spherical aberration of Gibson and Lanni.
    """

    aperture: float
    wavelength: float
    immersion: float
    medium: float
    depth: float = 0.0

    @property
    def used_aperture(self) -> float:
        """The aperture that light from the specimen fills."""
        return min(self.aperture, self.medium)

    @property
    def airy_radius(self) -> float:
        """The radius of the first dark ring."""
        return 0.61 * self.wavelength / self.used_aperture

    @property
    def axial_width(self) -> float:
        """The full width at half maximum along the axis, without aberration."""
        deficit = self.immersion - math.sqrt(self.immersion**2 - self.used_aperture**2)
        return 0.88 * self.wavelength / deficit

    @property
    def spread(self) -> float:
        """The radius of the cone of light at unit defocus."""
        return math.tan(math.asin(self.used_aperture / self.immersion))

    def radii(self, largest: float) -> Floats:
        """Return radii from 0 to `largest`, close enough for linear interpolation."""
        step = self.airy_radius / _RADII_PER_AIRY_RADIUS
        return np.arange(math.ceil(largest / step) + 2, dtype=np.float64) * step

    def focus(self) -> float:
        """Return the defocus at which the point is brightest. Aberration moves it from 0."""
        shift = self.depth * abs(self.immersion / self.medium - 1)
        if shift == 0:
            return 0.0
        defocus = np.linspace(-1, 1, 801) * (4 * shift + self.axial_width)
        return float(defocus[self.intensity(defocus, np.zeros(1)).argmax()])

    def intensity(self, defocus: Floats, radii: Floats) -> Floats:
        """Return the image of an unpolarised point, with a row for each defocus."""
        wavenumber = 2 * math.pi / self.wavelength
        longest_path = radii[-1] * self.aperture + np.abs(defocus).max() * self.immersion
        longest_path += self.depth * math.sqrt(abs(self.immersion**2 - self.medium**2))
        count = 48 + math.ceil(0.7 * wavenumber * longest_path * self.used_aperture)
        widest = math.asin(self.used_aperture / self.immersion)
        angles = (np.arange(count) + 0.5) * widest / count
        sine, cosine = np.sin(angles), np.cos(angles)
        lateral, axial = self.immersion * sine, self.immersion * cosine
        aberration = self.depth * (np.sqrt(self.medium**2 - lateral**2) - axial)
        waves = np.exp(1j * wavenumber * (np.outer(defocus, axial) + aberration))
        waves *= np.sqrt(cosine) * sine / count
        argument = np.maximum(wavenumber * np.outer(lateral, radii), 1e-6)
        first, second = special.j0(argument), special.j1(argument)
        third = 2 * second / argument - first
        terms = ((1 + cosine, first), (math.sqrt(2) * sine, second), (1 - cosine, third))
        return np.asarray(sum(abs((waves * weight) @ bessel) ** 2 for weight, bessel in terms))


def through_pinhole(profiles: Floats, radii: Floats, pinhole_radius: float) -> Floats:
    """Convolve round profiles with a disc."""
    # Points of equal area within the disc: rings, and angles over half a turn.
    rings = pinhole_radius * np.sqrt((np.arange(_PINHOLE_POINTS) + 0.5) / _PINHOLE_POINTS)
    angles = np.pi * (np.arange(_PINHOLE_POINTS) + 0.5) / _PINHOLE_POINTS
    distances = abs(np.add.outer(radii, np.outer(rings, np.exp(1j * angles)).ravel()))
    return _mean_at(profiles, distances / radii[1])


def _mean_at(profiles: Floats, places: Floats) -> Floats:
    """Interpolate each profile at fractional indices, and average over each row of `places`."""
    count, length = places.shape[1], profiles.shape[1]
    flat, rows = places.ravel().clip(max=length - 1.001), np.arange(places.size) // count
    below = flat.astype(int)
    shares = sparse.coo_array(
        (np.r_[below + 1 - flat, flat - below], (np.r_[rows, rows], np.r_[below, below + 1])),
        shape=(len(places), length),
    )
    return np.asarray(shares @ profiles.T / count).T


def on_pixels(
    profiles: Floats, radii: Floats, pixel: tuple[float, float], reach: tuple[int, int]
) -> Floats:
    """Average round profiles over pixels of the given height and width, `reach` to each side."""
    step = radii[1]
    counts = [min(math.ceil(side / (2 * step)), _MOST_SUBPIXELS) for side in pixel]
    down, across = (
        np.add.outer(np.arange(far + 1), (np.arange(count) + 0.5) / count - 0.5) * side / step
        for far, count, side in zip(reach, counts, pixel, strict=True)
    )
    places = np.hypot(down[:, None, :, None], across[None, :, None, :])
    quadrant = _mean_at(profiles, places.reshape(-1, math.prod(counts)))
    planes = quadrant.reshape(-1, reach[0] + 1, reach[1] + 1)
    return np.pad(planes, ((0, 0), (reach[0], 0), (reach[1], 0)), "reflect")
