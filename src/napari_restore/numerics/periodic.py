"""An image inside a larger periodic grid, where convolutions and derivatives are products."""

import math
from collections.abc import Sequence
from functools import cached_property, lru_cache, reduce

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel

Spectrum = NDArray[np.complex64]

LOG_WIDTH = 0.5
"""Standard deviation of the Gaussian in the Laplacian of Gaussian, in pixels."""

# Up to this width, two matrix products transform a kernel faster than an FFT of the whole grid.
_FEW_TAPS = 41


class Grid:
    """The grid of a fast Fourier transform that holds a plane or a volume in its first corner.

    Parameters
    ----------
    image_shape
        The size of the plane or volume.
    margin
        The least number of unobserved pixels between its opposite edges, for all axes or each.
    """

    def __init__(self, image_shape: tuple[int, ...], margin: int | Sequence[int]) -> None:
        self.shape = tuple(fft.next_fast_len(n, real=True) for n in np.add(image_shape, margin))
        self.observed = tuple(slice(n) for n in image_shape)

    @cached_property
    def cycles(self) -> tuple[NDArray[np.float64], ...]:
        """The frequencies along each axis, in cycles per pixel, shaped to broadcast."""
        return np.ix_(*map(fft.fftfreq, self.shape[:-1]), fft.rfftfreq(self.shape[-1]))

    @cached_property
    def differences(self) -> tuple[Spectrum, ...]:
        """The transfer functions of the forward differences along each axis."""
        return tuple((np.exp(2j * np.pi * c) - 1).astype(np.complex64) for c in self.cycles)

    @cached_property
    def laplacian(self) -> Pixels:
        """The transfer function of minus the Laplacian, which is the power of the gradient's."""
        return reduce(np.add, map(power, self.differences))

    @cached_property
    def log(self) -> Pixels:
        """The transfer function of minus the Laplacian of Gaussian."""
        response: Pixels = self.laplacian * np.exp(-(LOG_WIDTH**2) / 2 * self.laplacian)
        return response

    @cached_property
    def shares(self) -> Pixels:
        """The weight of each column in a mean over all frequencies. Most stand for two."""
        twice = np.where(fft.rfftfreq(self.shape[-1]) % 0.5 == 0, 1, 2)
        return (twice / math.prod(self.shape)).astype(np.float32)

    def extended(self, image: Pixels) -> Pixels:
        """Place `image` on the grid, with ramps across the margin between its opposite edges."""
        out = np.empty(self.shape, np.float32)
        out[self.observed] = image
        for axis, length in enumerate(image.shape):
            filled = np.moveaxis(
                out[(slice(None),) * (axis + 1) + self.observed[axis + 1 :]], axis, 0
            )
            ramp = np.arange(1, len(filled) - length + 1) / (len(filled) - length + 1)
            last = filled[length - 1]
            filled[length:] = last + np.multiply.outer(ramp, filled[0] - last)
        return out

    def forward(self, values: Pixels) -> Spectrum:
        """Transform the last axes, padding them with zeros if they are short."""
        spectrum: Spectrum = fft.rfftn(values, self.shape)
        return spectrum

    def inverse(self, spectrum: Spectrum | Pixels) -> Pixels:
        """Undo `forward`."""
        values: Pixels = fft.irfftn(spectrum, self.shape)
        return values

    def transfer(self, blur: Pixels) -> Spectrum:
        """Return the transfer function of convolution with an odd-sized, centred kernel."""
        if blur.ndim != 2 or max(blur.shape) > _FEW_TAPS:
            return self.forward(self.wrapped(blur))
        (height, width), taps = self.shape, np.asarray(blur, np.float32)
        across = _waves(width, taps.shape[1])[: width // 2 + 1]
        spectrum: Spectrum = _waves(height, len(taps)) @ (taps @ across.T)
        return spectrum

    def wrapped(self, blur: Pixels) -> Pixels:
        """Place an odd-sized, centred kernel around the grid's origin."""
        spread = np.zeros(self.shape, np.float32)
        spread[_around_origin(blur.shape)] = blur
        return spread

    def periodogram(self, image: Pixels) -> Pixels:
        """Return the power of a tapered image at each frequency. White noise gives its variance."""
        taper = reduce(np.multiply, np.ix_(*(np.hanning(n + 2)[1:-1] for n in image.shape)))
        tapered = (image - np.average(image, weights=taper)) * taper / np.linalg.norm(taper)
        return power(self.forward(tapered.astype(np.float32)))

    def lags(self, spectrum: Spectrum | Pixels, size: int) -> Pixels:
        """Return the `size` × `size` values around the origin of the inverse transform."""
        if size > _FEW_TAPS:
            return self.inverse(spectrum)[_around_origin((size, size))]
        down, across = _inverse_waves(self.shape, size)
        return np.ascontiguousarray((down @ spectrum @ across).real)


def power(spectrum: Spectrum) -> Pixels:
    """Return the squared magnitude."""
    return spectrum.real**2 + spectrum.imag**2


@kernel
def closest(
    data: Spectrum, transfer: Spectrum, pull: Spectrum, coupling: np.float32, laplacian: Pixels
) -> Spectrum:
    """Return the spectrum of the ``x`` that minimises ``‖k∗x − b‖² + coupling·‖∇x − g‖²``.

    `data`, `transfer` and `pull` are the spectra of ``b``, ``k`` and ``∇ᵀg``.
    """
    out = np.empty_like(data)
    for y in range(len(out)):
        for x in range(out.shape[1]):
            k = transfer[y, x]
            gain = np.float32(1) / (k.real * k.real + k.imag * k.imag + coupling * laplacian[y, x])
            out[y, x] = (k.conjugate() * data[y, x] + coupling * pull[y, x]) * gain
    return out


@lru_cache(maxsize=128)
def _waves(length: int, taps: int) -> Spectrum:
    """Return the columns of a Fourier matrix that belong to the taps around the origin."""
    turns = np.outer(fft.fftfreq(length), np.arange(taps) - taps // 2)
    return np.exp(-2j * np.pi * turns).astype(np.complex64)


@lru_cache(maxsize=128)
def _inverse_waves(shape: tuple[int, int], taps: int) -> tuple[Spectrum, Spectrum]:
    """Return the matrices that take half a spectrum to the taps around the origin."""
    down, across = (_waves(length, taps).conj() for length in shape)
    shares = Grid(shape, 0).shares
    return down.T, across[: len(shares)] * shares[:, np.newaxis]


def _around_origin(shape: tuple[int, ...]) -> tuple[NDArray[np.intp], ...]:
    return np.ix_(*(np.arange(n) - n // 2 for n in shape))


def gradient(image: Pixels, out: Pixels) -> None:
    """Write the periodic forward differences along each axis to ``out[0]``, ``out[1]``, ..."""
    if image.ndim == 2:
        return _plane_gradient(image, out[0], out[1])
    for z, plane in enumerate(image):
        np.subtract(image[(z + 1) % len(image)], plane, out=out[0, z])
        _plane_gradient(plane, out[1, z], out[2, z])


def gradient_adjoint(field: Pixels, out: Pixels) -> None:
    """Apply the transpose of `gradient`."""
    if out.ndim == 2:
        return _plane_adjoint(field[0], field[1], out)
    for z, plane in enumerate(out):
        _plane_adjoint(field[1, z], field[2, z], plane)
        plane += field[0, z - 1] - field[0, z]


@kernel
def _plane_gradient(plane: Pixels, along_y: Pixels, along_x: Pixels) -> None:
    height, width = plane.shape
    for y in range(height):
        row, below, down, across = plane[y], plane[(y + 1) % height], along_y[y], along_x[y]
        for x in range(width):
            down[x] = below[x] - row[x]
        for x in range(width - 1):
            across[x] = row[x + 1] - row[x]
        across[width - 1] = row[0] - row[width - 1]


@kernel
def _plane_adjoint(along_y: Pixels, along_x: Pixels, out: Pixels) -> None:
    height, width = out.shape
    for y in range(height):
        row, above, down, across = out[y], along_y[y - 1], along_y[y], along_x[y]
        row[0] = above[0] - down[0] + across[width - 1] - across[0]
        for x in range(width - 1):
            row[x + 1] = above[x + 1] - down[x + 1] + across[x] - across[x + 1]
