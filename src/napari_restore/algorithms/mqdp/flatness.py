"""How far an image consists of flat regions, which take stiffer smoothing than texture."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels
from napari_restore.numerics.noise.model import NoiseModel
from napari_restore.numerics.planes import local_mean

_BIN = 4
_SLOPE, _EDGE = 2, 6  # differences between bins, in their own noise's standard deviations
_FLAT, _TEXTURED = 0.08, 0.16  # shares of slopes; noise alone gives 0.046


def flatness(crops: list[Pixels], noise: NoiseModel) -> float:
    """Return 1 where gentle slopes are rare away from edges, falling to 0 where they abound."""
    slopes = seen = 0
    for crop in crops:
        plane = noise.components(crop)[0]
        known = ~np.isnan(plane)
        means = _binned(np.where(known, plane, 0)) / np.maximum(_binned(known), 1e-30)
        for axis in (0, 1):
            steps = np.abs(np.diff(means, axis=axis)) * _BIN / (2**0.5 * noise.levels[0])
            calm = (local_mean(steps > _EDGE, 3) == 0) & (steps > 0)
            slopes += int(np.count_nonzero(calm & (steps > _SLOPE)))
            seen += int(np.count_nonzero(calm))
    return round(float(np.interp(slopes / seen, (_FLAT, _TEXTURED), (1, 0))), 2) if seen else 0.0


def _binned(plane: NDArray[Any]) -> Pixels:
    height, width = (length // _BIN * _BIN for length in plane.shape)
    rows = plane[:height].reshape(-1, _BIN, plane.shape[1]).sum(axis=1, dtype=np.float32)
    return np.asarray(np.sum([rows[:, n:width:_BIN] for n in range(_BIN)], axis=0))
