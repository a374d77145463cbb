"""How a kernel spreads light, in the terms that Richardson-Lucy needs."""

from dataclasses import dataclass

import numpy as np

from napari_restore.contract import Pixels

_STRAY_LIGHT = 0.05
_MOST_EXTRA_MARGIN = 16  # bounds the memory that a tile takes
_SOLID_WIDTH = 2  # in widths of the kernel's core


@dataclass(frozen=True)
class Spread:
    """Measures of a kernel.

    Attributes
    ----------
    margins
        For each axis, how much unseen scene to keep between opposite sides of an image.
    sharpness
        For each axis, what a photon tells of a point's place (Fisher's information): 1 / σ² for
        a Gaussian, and 4 without any blur.
    solid_share
        The share of its brightness that the blur leaves on the smallest object that counts as
        solid. Haze lowers it.
    """

    margins: tuple[int, ...]
    sharpness: tuple[float, ...]
    solid_share: float

    @classmethod
    def of(cls, psf: Pixels) -> "Spread":
        """Measure a kernel that is odd-sized, centred and sums to 1."""
        sharpness, share = tuple(_sharpness(psf, axis) for axis in range(psf.ndim)), psf
        for length, each in zip(psf.shape, sharpness, strict=True):
            places = (np.arange(length) - length // 2) / _SOLID_WIDTH
            share = np.tensordot(np.exp(-each * places**2 / 4), share, 1)
        margins = psf.shape if psf.ndim == 2 else tuple(_margin(psf, axis) for axis in range(3))
        return cls(margins, sharpness, float(share))


def _sharpness(psf: Pixels, axis: int) -> float:
    slices = np.moveaxis(psf, axis, 0)
    change, total = slices[1:] - slices[:-1], slices[1:] + slices[:-1]
    return 2 * float(np.sum(change**2 / (total + 1e-20)) + slices[0].sum() + slices[-1].sum())


def _margin(psf: Pixels, axis: int) -> int:
    """Let opposite sides of a volume share only voxels that shed little light on one of them.

    Otherwise, haze that falls on one side alone would be taken for light inside the image.
    """
    light, reach = np.moveaxis(psf, axis, 0).sum(axis=(1, 2)).cumsum(), psf.shape[axis] // 2
    bulk = np.ptp(np.searchsorted(light, (_STRAY_LIGHT / 2, 1 - _STRAY_LIGHT / 2)))
    return int(np.clip(bulk, reach, reach + _MOST_EXTRA_MARGIN))
