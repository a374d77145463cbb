"""The constant that fills an image outside its field of view, as after registration or in CT."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels
from napari_restore.numerics.planes import local_mean

_GAP = 6  # standard deviations of the noise
_FEWEST_PIXELS = 64
_DARK, _LEAST_STEP = 0.15, 0.05  # of the image's range
_ABRUPT = 4  # times the next step


@dataclass(frozen=True)
class Padding:
    """Its value, and whether that lies apart from all values of the scene."""

    value: float
    is_apart: bool

    @classmethod
    def by_gap(cls, crops: list[Pixels], sigma: float) -> "Padding | None":
        """Return the lowest value, if it is common and lies far below all others."""
        lowest = min(np.fmin.reduce(crop, None) for crop in crops)
        count = sum(np.count_nonzero(crop == lowest) for crop in crops)
        near = sum(np.count_nonzero(crop < lowest + _GAP * sigma) for crop in crops)
        return cls(float(lowest), True) if count == near and count > _FEWEST_PIXELS else None

    @classmethod
    def by_rim(cls, crops: list[Pixels]) -> "Padding | None":
        """Return a dark value whose areas end in a step, where a clipped shadow would fade out."""
        planes = [crop[0] for crop in crops if min(crop.shape[1:]) > 4]
        corners = [p[::y, ::x][:2, :2] for p in planes for y in (1, -1) for x in (1, -1)]
        value = min((c[0, 0] for c in corners if c.min() == c.max()), default=np.inf)
        if value > _DARK:
            return None
        rims = abrupt = 0
        for lines in (p[:, ::way] for each in planes for p in (each, each.T) for way in (1, -1)):
            is_equal = lines[::2] == value
            rows, ends = np.nonzero(is_equal[:, :-4] & is_equal[:, 1:-3] & ~is_equal[:, 2:-2])
            # Interpolation may have mixed the first pixel beyond with the padding.
            second, third = lines[2 * rows, ends + 3], lines[2 * rows, ends + 4]
            step, after = second - value - _LEAST_STEP, np.abs(third - second)
            # Drawings and repeated pixels have steps too, but no noise after them.
            rims += int(np.count_nonzero(step > 0))
            abrupt += int(np.count_nonzero((step > _ABRUPT * after) & (after > 0)))
        return cls(float(value), False) if 2 * abrupt > max(rims, _FEWEST_PIXELS) else None

    def mask(self, planes: Pixels) -> NDArray[np.bool_]:
        """Return which values are padding. The last two axes are Y and X."""
        is_equal: NDArray[np.bool_] = planes == self.value
        if self.is_apart or not is_equal.any():
            return is_equal
        return local_mean(local_mean(is_equal, 3) > 0.99, 3) > 0.01

    def hidden(self, crops: list[Pixels]) -> list[Pixels]:
        """Return the crops with NaN in its place."""
        return [np.where(self.mask(crop), np.float32("nan"), crop) for crop in crops]
