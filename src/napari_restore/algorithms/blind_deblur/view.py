"""The grey window on which a kernel is estimated, at any resolution."""

import math
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import fft, ndimage

from napari_restore.contract import Pixels
from napari_restore.numerics.planes import local_mean

_BINNING = 4
_SMALL = 160  # pixels a side
_ANTIALIAS = 0.47
_NOISE_PASSED = 0.63  # by that filter, relative to the scale


@dataclass(frozen=True)
class View:
    """A blurred plane, with what is known about each of its pixels.

    Attributes
    ----------
    plane, variance
        The pixels and the variance of their noise.
    trust
        From 1, where the image is a convolution with the kernel sought, smoothly down to 0.
    roughness
        The level of the finest texture. Fitting a kernel treats it as noise.
    """

    plane: Pixels
    variance: Pixels
    trust: Pixels
    roughness: float = 0.0

    @property
    def is_small(self) -> bool:
        """Whether the plane has too few pixels to be worth a long search."""
        return self.plane.size < _SMALL**2

    def reduced(self, scale: float) -> "View":
        """Return the view with `scale` times as many pixels along each side."""
        if scale == 1:
            return self
        width, passed = _ANTIALIAS * math.sqrt(scale**-2 - 1), _NOISE_PASSED * scale
        return View(
            _sampled(ndimage.gaussian_filter(self.plane, width, truncate=3), scale),
            _sampled(self.variance, scale) * np.float32(passed**2),
            _sampled(self.trust, scale),
            self.roughness * passed,
        )

    @cached_property
    def trusted_plane(self) -> Pixels:
        """The plane whose gradients are this one's times `trust`.

        A weight that changes slowly commutes with the blur, so the kernel stays the same.
        """
        if self.trust.min() > 0.99:
            return self.plane
        down = np.diff(self.plane, axis=0) * self.trust[1:]
        across = np.diff(self.plane, axis=1) * self.trust[:, 1:]
        zero = np.float32(0)
        divergence = np.diff(down, axis=0, prepend=zero, append=zero)
        divergence += np.diff(across, axis=1, prepend=zero, append=zero)
        curvatures = (2 * np.cos(np.pi * np.arange(n) / n) - 2 for n in self.plane.shape)
        laplacian = np.add.outer(*curvatures)
        laplacian[0, 0] = np.inf
        return np.asarray(fft.idctn(fft.dctn(divergence) / laplacian), np.float32)

    @cached_property
    def sigma_at_edges(self) -> float:
        """The noise where the detail is, which is more than the mean if photons cause it."""
        detail = np.square(np.gradient(local_mean(self.plane, 5))).sum(axis=0) * self.trust**2
        return max(math.sqrt(np.average(self.variance, weights=detail + 1e-20)), self.roughness)

    @cached_property
    def isotropy(self) -> float:
        """The energy of the edges in their weakest direction, over that in their strongest."""
        weakest, strongest = edge_energies(self.plane, self.trust)
        return weakest / strongest if strongest > 0 else 0.0

    @property
    def steepness(self) -> float:
        """How much of their rise over four pixels the strong edges make in one.

        It is 0.25 for a ramp and 0.71 for a step, and is taken in the softest direction.
        """
        plane, noise = self.trusted_plane, 2 * float(self.variance.mean())

        def strength(rise: Pixels) -> float:
            squares = np.square(rise)
            return max(float(np.mean(squares * (squares - 6 * noise))) + 3 * noise**2, 1e-20)

        def rises(n: int) -> list[Pixels]:
            top, bottom = plane[:-n], plane[n:]
            ends = (top, bottom), (plane[:, :-n], plane[:, n:])
            slanted = (top[:, :-n], bottom[:, n:]), (top[:, n:], bottom[:, :-n])
            return [last - first for first, last in (*ends, *slanted)]

        pairs = zip(rises(1), rises(4), strict=True)
        return float(min(strength(near) / strength(far) for near, far in pairs) ** 0.25)


def edge_energies(plane: Pixels, trust: Pixels) -> list[float]:
    """Return the gradient energy in its weakest and strongest direction, above most noise."""
    height, width = (length // _BINNING for length in plane.shape)
    whole = np.s_[: height * _BINNING, : width * _BINNING]
    blocks = plane[whole].reshape(height, _BINNING, width, -1).mean(axis=(1, 3))
    slopes = (np.gradient(blocks) * trust[whole][2::_BINNING, 2::_BINNING]).reshape(2, -1)
    return [float(energy) for energy in np.linalg.eigvalsh(slopes @ slopes.T)]


def _sampled(plane: Pixels, scale: float) -> Pixels:
    for axis, length in enumerate(plane.shape):
        places = np.arange(0, length - 1, 1 / scale)
        before = places.astype(int).clip(max=length - 2)
        share = np.expand_dims(places - before, 1 - axis).astype(np.float32)
        plane = plane.take(before, axis) * (1 - share) + plane.take(before + 1, axis) * share
    return plane
