"""Finding the level at which the detector clipped, from the pile of pixels there."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels, Sample

# Of the image's range. JPEG scatters a clipped area by about this much.
_TOLERANCE = 0.012
_FEWEST_PIXELS = 20
_PILE = 0.6  # of the pixels in a band four times as wide


@dataclass(frozen=True)
class Saturation:
    """The level from which each colour counts as clipped, and the share of pixels that are."""

    levels: tuple[float, ...]
    share: float

    @classmethod
    def of(cls, sample: Sample) -> "Saturation":
        """Estimate it. A colour that is not clipped gets an infinite level."""
        crops = [crop.reshape(len(crop), -1) for crop in sample.crops()]
        if not crops:
            return cls((np.inf,) * sample.shape[0], 0.0)
        pixels = np.concatenate(crops, axis=1)
        levels = tuple(map(_ceiling, pixels))
        return cls(levels, float(cls(levels, 0).clipped(pixels).mean()))

    def estimates(self) -> dict[str, float]:
        """Return the share of clipped pixels, if there are any."""
        return {"saturated_percent": 100 * self.share} if self.share else {}

    def clipped(self, colours: Pixels) -> NDArray[np.bool_]:
        """Return which pixels are clipped in any colour."""
        return np.asarray((np.array(self.levels, np.float32) <= colours.T).T.any(axis=0))


def _ceiling(values: Pixels) -> float:
    """Return a level just under the highest value, if far more pixels lie above it than below."""
    top = np.fmax.reduce(values)
    piled = np.count_nonzero(values >= top - _TOLERANCE)
    below = np.count_nonzero(values >= top - 5 * _TOLERANCE) - piled
    # With nothing below, the levels are just few, as in a mask or a count of single photons.
    is_clipped = np.count_nonzero(values == top) >= _FEWEST_PIXELS and piled > _PILE * below > 0
    return float(top - _TOLERANCE) if is_clipped else np.inf
