"""A plane inside a larger periodic grid, where convolutions and derivatives are products."""

from functools import cached_property

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel

Spectrum = NDArray[np.complex64]

LOG_WIDTH = 0.5
"""Standard deviation of the Gaussian in the Laplacian of Gaussian, in pixels."""


class Grid:
    """The grid of a fast Fourier transform that holds a plane in its top left corner.

    Parameters
    ----------
    plane_shape
        The size of the plane.
    margin
        The least number of unobserved pixels between the plane's opposite edges.
    """

    def __init__(self, plane_shape: tuple[int, ...], margin: int) -> None:
        self.shape = tuple(fft.next_fast_len(n + margin, real=True) for n in plane_shape)
        self.observed = tuple(slice(n) for n in plane_shape)

    @cached_property
    def differences(self) -> tuple[Spectrum, Spectrum]:
        """The transfer functions of the forward differences along Y and X."""
        cycles = fft.fftfreq(self.shape[0])[:, None], fft.rfftfreq(self.shape[1])
        along_y, along_x = ((np.exp(2j * np.pi * c) - 1).astype(np.complex64) for c in cycles)
        return along_y, along_x

    @cached_property
    def laplacian(self) -> Pixels:
        """The transfer function of minus the Laplacian, which is the power of the gradient's."""
        along_y, along_x = self.differences
        return power(along_y) + power(along_x)

    @cached_property
    def log(self) -> Pixels:
        """The transfer function of minus the Laplacian of Gaussian."""
        response: Pixels = self.laplacian * np.exp(-(LOG_WIDTH**2) / 2 * self.laplacian)
        return response

    def extended(self, plane: Pixels) -> Pixels:
        """Place `plane` on the grid, with ramps across the margin between its opposite edges."""
        height, width = plane.shape
        out = np.empty(self.shape, np.float32)
        out[self.observed] = plane
        out[height:, :width] = np.linspace(plane[-1], plane[0], self.shape[0] - height + 2)[1:-1]
        ramps = np.linspace(out[:, width - 1], out[:, 0], self.shape[1] - width + 2, axis=1)
        out[:, width:] = ramps[:, 1:-1]
        return out

    def forward(self, values: Pixels) -> Spectrum:
        """Transform the last two axes, padding them with zeros if they are short."""
        spectrum: Spectrum = fft.rfft2(values, self.shape)
        return spectrum

    def inverse(self, spectrum: Spectrum | Pixels) -> Pixels:
        """Undo `forward`."""
        values: Pixels = fft.irfft2(spectrum, self.shape)
        return values

    def transfer(self, blur: Pixels) -> Spectrum:
        """Return the transfer function of convolution with an odd-sized, centred kernel."""
        spread = np.zeros(self.shape, np.float32)
        spread[_around_origin(blur.shape)] = blur
        return self.forward(spread)

    def lags(self, spectrum: Spectrum | Pixels, size: int) -> Pixels:
        """Return the `size` × `size` values around the origin of the inverse transform."""
        return self.inverse(spectrum)[_around_origin((size, size))]


def power(spectrum: Spectrum) -> Pixels:
    """Return the squared magnitude."""
    return spectrum.real**2 + spectrum.imag**2


def _around_origin(shape: tuple[int, ...]) -> tuple[NDArray[np.intp], ...]:
    return np.ix_(*(np.arange(n) - n // 2 for n in shape))


@kernel
def gradient(plane: Pixels, out: Pixels) -> None:
    """Write the periodic forward differences along Y and X to ``out[0]`` and ``out[1]``."""
    height, width = plane.shape
    for y in range(height):
        row, below, down, across = plane[y], plane[(y + 1) % height], out[0, y], out[1, y]
        for x in range(width):
            down[x] = below[x] - row[x]
        for x in range(width - 1):
            across[x] = row[x + 1] - row[x]
        across[width - 1] = row[0] - row[width - 1]


@kernel
def gradient_adjoint(field: Pixels, out: Pixels) -> None:
    """Apply the transpose of `gradient`."""
    height, width = out.shape
    for y in range(height):
        row, above, down, across = out[y], field[0, y - 1], field[0, y], field[1, y]
        row[0] = above[0] - down[0] + across[width - 1] - across[0]
        for x in range(width - 1):
            row[x + 1] = above[x + 1] - down[x + 1] + across[x] - across[x + 1]
