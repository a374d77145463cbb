"""A last check of a kernel: a trial deconvolution."""

from typing import NamedTuple

import numpy as np

from napari_restore.algorithms.blind_deblur.view import View
from napari_restore.contract import Pixels
from napari_restore.numerics.deconvolution import Solver

_OVERSHOOT = 0.1  # of the image's range
_ROUNDS = 6
_WEIGHT = (2e-4, 0.015)  # without noise, and for each unit of it


class Trial(NamedTuple):
    """What deconvolution does to an image.

    Attributes
    ----------
    ringing
        The share of pixels that it throws out of range, on the side with fewer. Sharp lights
        overshoot upwards and sharp ink downwards, but only ringing does both. It is what a kernel
        gives that has fitted fine stripes in a sharp scene.
    gathering
        The factor by which it raises the variance, which is large where objects shrink to points.
    deficit
        The light that it lacks below the image's darkest level, over that which the image has
        above it. On a dark ground, too few pixels overshoot for `ringing` to tell.
    """

    ringing: float
    gathering: float
    deficit: float


def tried(view: View, blur: Pixels) -> Trial:
    """Deconvolve a view roughly."""
    plane, sigma = view.trusted_plane, float(np.sqrt(view.variance.mean()))
    solver = Solver(plane, blur, sigma, _WEIGHT[0] + _WEIGHT[1] * sigma)
    for _ in range(_ROUNDS):
        solver.step()
        solver.refill()
    sharp = solver.grid.inverse(solver.sharp)[solver.grid.observed]
    low, high = np.quantile(plane[::2, ::2], (0.001, 0.999))
    slack = _OVERSHOOT * (high - low)
    ringing = min(np.mean(sharp < low - slack), np.mean(sharp > high + slack))
    deficit = (low - sharp).clip(0).sum() / (plane - low).clip(1e-9).sum()
    return Trial(float(ringing), float(sharp.var() / plane.var()), float(deficit))
