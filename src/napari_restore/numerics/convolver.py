"""Convolution of a plane or a volume with a PSF, on a torch device."""

import numpy as np
import torch
from torch import Tensor

from napari_restore.contract import Pixels
from napari_restore.numerics.periodic import Grid


class Convolver:
    """An image on a periodic grid, whose margin stands for the unseen scene around it.

    Parameters
    ----------
    image, psf
        The image, and a kernel with as many dimensions: odd-sized, centred and summing to 1.
    device
        Where to compute.
    narrow
        Whether opposite sides of a volume share one margin. That halves the work, and was
        measured to do as well where the scene cannot be negative.

    Attributes
    ----------
    grid
        The grid.
    transfer
        The spectrum of the PSF.
    extended
        The image, with ramps across the margin.
    """

    def __init__(self, image: Pixels, psf: Pixels, device: torch.device, narrow: bool) -> None:
        margins = [n // 2 if narrow and psf.ndim > 2 else n for n in psf.shape]
        room = np.maximum(margins, np.subtract(psf.shape, image.shape))
        self.grid, self._device = Grid(image.shape, room.tolist()), device
        self._psf = self.tensor(psf)
        self.transfer = self.spectrum(self.tensor(self.grid.wrapped(psf)))
        self.extended = self.tensor(self.grid.extended(image))

    def coverage(self) -> Tensor:
        """Return the share of each point's light that falls on the image."""
        share = self._psf
        for length, inside, taps in zip(
            self.grid.shape, self.grid.observed, share.shape, strict=True
        ):
            lands = np.add.outer(np.arange(taps) - taps // 2, np.arange(length)) % length
            share = torch.tensordot(
                share, self.tensor((lands < inside.stop).astype("f4")), ([0], [0])
            )
        return share

    def tensor(self, values: np.ndarray) -> Tensor:
        """Return an array on the device."""
        return torch.from_numpy(np.ascontiguousarray(values)).to(self._device)

    def observed(self, values: Tensor) -> Pixels:
        """Return the image's part of the grid."""
        return values[self.grid.observed].cpu().numpy()

    def spectrum(self, values: Tensor) -> Tensor:
        """Return the Fourier transform."""
        spectrum: Tensor = torch.fft.rfftn(values)
        return spectrum

    def inverse(self, spectrum: Tensor) -> Tensor:
        """Undo `spectrum`."""
        values: Tensor = torch.fft.irfftn(spectrum, self.grid.shape)
        return values

    def filtered(self, values: Tensor, transfer: Tensor) -> Tensor:
        """Return the convolution with the kernel whose spectrum is `transfer`."""
        return self.inverse(self.spectrum(values).mul_(transfer))

    def inverse_filter(self, penalty: Pixels) -> Tensor:
        """Return Wiener's filter, given the ratio of noise to scene at each frequency."""
        transfer = self.transfer
        passed = transfer.real.square().add_(transfer.imag.square())
        return transfer.conj() * passed.add_(self.tensor(penalty)).reciprocal_()
