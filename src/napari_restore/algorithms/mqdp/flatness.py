"""How far an image consists of flat regions, which take stiffer smoothing than texture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_restore.algorithms.mqdp.potential import Potential
from napari_restore.algorithms.mqdp.trees import Lattice
from napari_restore.contract import Pixels, Task
from napari_restore.numerics.noise.model import NoiseModel
from napari_restore.numerics.planes import local_mean

_BIN = 4
_SLOPE, _EDGE = 2, 6  # differences between bins, in their own noise's standard deviations
_FLAT, _TEXTURED = 0.06, 0.22  # shares of slopes; noise alone gives 0.046
_TRIAL_SIDE, _MOST_TRIALS = 128, 4
_STAIR, _OUTLINE = 0.1, 0.5  # gradients after a trial, in noise standard deviations
_FEW_STAIRS, _MANY_STAIRS = 0.3, 2.0  # for each outline
_MIXED = (0.25, 0.8)  # beyond these, a mix would gain little, and take twice the time


def flatness(crops: list[Pixels], noise: NoiseModel) -> float:
    """Return 1 for an image of flat regions, falling to 0 where it has texture or shading."""
    planes = [noise.components(crop)[0] / np.float32(noise.levels[0]) for crop in crops]
    flat = np.interp(_share_of_slopes(planes), (_FLAT, _TEXTURED), (1, 0))
    if flat > _MIXED[0]:
        flat *= np.interp(_stairs_per_outline(planes), (_FEW_STAIRS, _MANY_STAIRS), (1, 0))
    return round(float(np.interp(flat, _MIXED, (0, 1))), 2)


def _stairs_per_outline(planes: list[Pixels]) -> float:
    """Try the stiff smoothing, which turns shading that hides in the noise into staircases."""
    lattice = Lattice(Potential.of("multi-range", None, None), 1, 1.0, (1.0, 1.0), 1.0)
    stairs = outlines = 0
    for plane in planes[:_MOST_TRIALS]:
        top, left = (max(length - _TRIAL_SIDE, 0) // 2 for length in plane.shape)
        middle = plane[top : plane.shape[0] - top, left : plane.shape[1] - left]
        trial = lattice.smoothed(np.nan_to_num(middle), 1.0, Task())
        down, across = trial[2:, 1:-1] - trial[:-2, 1:-1], trial[1:-1, 2:] - trial[1:-1, :-2]
        squares = (down * down + across * across) / 4
        stairs += int(np.count_nonzero((squares > _STAIR**2) & (squares < _OUTLINE**2)))
        outlines += int(np.count_nonzero(squares > _OUTLINE**2))
    return stairs / max(outlines, _TRIAL_SIDE)


def _share_of_slopes(planes: list[Pixels]) -> float:
    """Return how common gentle slopes are away from edges."""
    slopes = seen = 0
    for plane in planes:
        known = ~np.isnan(plane)
        means = _binned(np.where(known, plane, 0)) / np.maximum(_binned(known), 1e-30)
        for axis in (0, 1):
            steps = np.abs(np.diff(means, axis=axis)) * (_BIN / 2**0.5)
            calm = (local_mean(steps > _EDGE, 3) == 0) & (steps > 0)
            slopes += int(np.count_nonzero(calm & (steps > _SLOPE)))
            seen += int(np.count_nonzero(calm))
    return slopes / seen if seen else 1.0


def _binned(plane: NDArray[Any]) -> Pixels:
    height, width = (length // _BIN * _BIN for length in plane.shape)
    rows = plane[:height].reshape(-1, _BIN, plane.shape[1]).sum(axis=1, dtype=np.float32)
    return np.asarray(np.sum([rows[:, n:width:_BIN] for n in range(_BIN)], axis=0))
