"""How far an image consists of flat regions, which take stiffer smoothing than texture."""

import numpy as np
from scipy.ndimage import maximum_filter

from napari_restore.contract import Pixels
from napari_restore.numerics.noise.model import NoiseModel

_BIN = 4
_SLOPE, _EDGE = 2, 6  # differences between bins, in their own noise's standard deviations
_FLAT, _TEXTURED = 0.08, 0.16  # shares of slopes; noise alone gives 0.046


def flatness(crops: list[Pixels], noise: NoiseModel) -> float:
    """Return 1 where gentle slopes are rare away from edges, falling to 0 where they abound."""
    slopes = seen = 0
    for crop in crops:
        plane = noise.components(crop)[0]
        height, width = (length // _BIN * _BIN for length in plane.shape)
        rows = sum(plane[n:height:_BIN] for n in range(_BIN))
        sums = np.sum([np.asarray(rows)[:, n:width:_BIN] for n in range(_BIN)], axis=0)
        for axis in (0, 1):
            steps = np.abs(np.diff(sums, axis=axis)) / (_BIN * 2**0.5 * noise.levels[0])
            calm = ~maximum_filter(~(steps < _EDGE), 3) & (steps > 0)
            slopes += int(np.count_nonzero(calm & (steps > _SLOPE)))
            seen += int(np.count_nonzero(calm))
    return round(float(np.interp(slopes / seen, (_FLAT, _TEXTURED), (1, 0))), 2) if seen else 0.0
