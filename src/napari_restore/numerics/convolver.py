"""Convolution of a plane or a volume with a PSF, on a torch device."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import torch
from scipy.fft import next_fast_len
from torch import Tensor, fft

from napari_restore.contract import Pixels
from napari_restore.numerics.periodic import Grid, power

# A CPU transforms slabs that stay in its cache, and need no fresh memory, about twice as fast.
_SLAB_VOXELS = 2**18


class Convolver:
    """A periodic grid around an image, whose margin stands for the unseen scene.

    Spectra have the axes Y, X, Z, since Z is transformed last. A plane has one slice.

    Parameters
    ----------
    shape, psf
        The image's size, and a kernel with as many dimensions: odd-sized, centred, summing to 1.
    margins
        The least number of unseen pixels between the image's opposite sides.
    device
        Where to compute.

    Attributes
    ----------
    grid
        The grid.
    transfer
        The spectrum of the PSF.
    """

    def __init__(
        self, shape: tuple[int, ...], psf: Pixels, margins: Sequence[int], device: torch.device
    ) -> None:
        *depth, height, width = np.maximum(np.add(shape, margins), psf.shape).tolist()
        # Odd lengths take a third longer.
        sides = [2 * next_fast_len(math.ceil(n / 2), real=True) for n in (height, width)]
        self.grid = Grid(shape, np.subtract([*depth, *sides], shape).tolist())
        self._device, self._psf = device, psf
        self._depth, height, width = (1, *self.grid.shape)[-3:]
        halved = (self._depth, height, width // 2 + 1)
        self._planes = torch.empty(halved, dtype=torch.complex64, device=device)
        self._transform_planes(self.tensor(self.grid.wrapped(psf)))
        self.transfer = self._planes.new_empty((*halved[1:], self._depth))
        for rows in self._slabs(height):
            self.transfer[rows] = self._along_z(rows, self._depth)

    def tensor(self, values: np.ndarray) -> Tensor:
        """Return an array on the device."""
        return torch.from_numpy(np.ascontiguousarray(values)).to(self._device)

    def extended(self, image: Pixels) -> Tensor:
        """Return an image on the grid, with ramps across the margin."""
        return self.tensor(self.grid.extended(image))

    def coverage(self, profiles: Sequence[Pixels]) -> Tensor:
        """Return the share of each point's light that falls on the image.

        A pixel's light is weighted by the product of `profiles`, one for each axis of the image.
        """
        share = self.tensor(self._psf)
        for length, profile, taps in zip(self.grid.shape, profiles, share.shape, strict=True):
            lands = np.add.outer(np.arange(taps) - taps // 2, np.arange(length)) % length
            weights = np.pad(profile, (0, length - len(profile)))[lands]
            share = torch.tensordot(share, self.tensor(weights), ([0], [0]))
        return share

    def laplacian(self) -> Tensor:
        """Return the spectrum of minus the Laplacian."""
        *depth, down, across = (self.tensor(power(d).ravel()) for d in self.grid.differences)
        return (down[:, None] + across)[..., None] + sum(depth)

    def inverse_filter(self, penalty: Tensor) -> Tensor:
        """Return Wiener's filter. It uses up `penalty`, the spectrum of noise over scene."""
        real, imaginary = self.transfer.real, self.transfer.imag
        damping = penalty.addcmul_(real, real).addcmul_(imaginary, imaginary).reciprocal_()
        return torch.complex(real * damping, damping.neg_().mul_(imaginary))

    def filtered(self, values: Tensor, transfer: Tensor, out: Tensor) -> Tensor:
        """Convolve with the kernel whose spectrum is `transfer`, and return `out`.

        Either of `values` and `out` may have the image's size instead of the grid's. The margin
        then counts as 0, or is left out, and its slices are not transformed.
        """
        depth, planes = self._transform_planes(values), out.view(-1, *out.shape[-2:])
        for rows in self._slabs(len(transfer)):
            product = self._along_z(rows, depth).mul_(transfer[rows])
            mixed = fft.ifft(product, norm="forward") if self._depth > 1 else product
            self._planes[: len(planes), rows] = mixed[..., : len(planes)].permute(2, 0, 1)
        height, width = planes.shape[1:]
        for slab in self._slabs(self._depth, len(planes)):
            whole = fft.irfft2(self._planes[slab], self.grid.shape[-2:], norm="forward")
            torch.mul(whole[:, :height, :width], 1 / math.prod(self.grid.shape), out=planes[slab])
        return out

    def _transform_planes(self, values: Tensor) -> int:
        planes = values.view(-1, *values.shape[-2:])
        for slab in self._slabs(self._depth, len(planes)):
            self._planes[slab] = fft.rfft2(planes[slab], self.grid.shape[-2:])
        return len(planes)

    def _along_z(self, rows: slice, depth: int) -> Tensor:
        columns = self._planes[:depth, rows].permute(1, 2, 0)
        return fft.fft(columns, self._depth) if self._depth > 1 else columns

    def _slabs(self, length: int, stop: int | None = None) -> Iterator[slice]:
        """Cut up an axis of the grid that is `length` long, as far as `stop`."""
        stop, step = stop or length, length
        if self._device.type == "cpu":
            step = math.ceil(length * _SLAB_VOXELS / math.prod(self.grid.shape))
        return (slice(start, min(start + step, stop)) for start in range(0, stop, step))
