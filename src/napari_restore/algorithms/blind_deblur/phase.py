"""Evidence from a kernel's phase, which the power spectrum cannot see."""

import numpy as np

from napari_restore.algorithms.blind_deblur.view import View
from napari_restore.contract import Pixels
from napari_restore.numerics.periodic import Grid, Spectrum, power
from napari_restore.numerics.planes import local_mean

_SMOOTHING = 100.0  # times the noise's variance
_LEAST_SMOOTHING = 0.01
_FLAT = 0.05  # of the mean energy


def phase_gain(view: View, blur: Pixels) -> float:
    """Return how much sparser the edges get if the kernel's phase is undone, not just its fading.

    Both images have the same power spectrum, so a kernel gains nothing by sharpening or
    smoothing. The result is a mean logarithm of local energy, and 0 for a symmetric kernel.
    """
    plane, rim = view.trusted_plane, len(blur) // 3 + 1
    grid = Grid(plane.shape, 2 * len(blur))
    transfer = grid.transfer(blur)
    smoothing = np.float32(_LEAST_SMOOTHING + _SMOOTHING * view.sigma_at_edges**2)
    data = grid.forward(grid.extended(plane)) / (power(transfer) + smoothing * grid.laplacian)

    def spread(spectrum: Spectrum) -> float:
        slopes = np.gradient(grid.inverse(spectrum)[grid.observed][rim:-rim, rim:-rim])
        energy = local_mean(np.square(slopes).sum(axis=0), 3) + 1e-20
        return float(np.log(abs(energy) / energy.mean() + _FLAT).mean())

    return spread(np.multiply(data, abs(transfer))) - spread(np.multiply(data, transfer.conj()))
