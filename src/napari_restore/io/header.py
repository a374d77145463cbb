"""What a file says about its pixels."""

from collections.abc import Mapping
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from napari_restore.pipeline.axes import spatial_axes


@dataclass(frozen=True)
class Header:
    """The axes, type and calibration of an image file.

    Attributes
    ----------
    shape, axes
        The length and the letter of each axis.
    dtype
        The type of the stored values.
    steps
        The known steps by axis letter: micrometres for Z, Y and X, and seconds for T.
    """

    shape: tuple[int, ...]
    axes: str
    dtype: DTypeLike = np.float32
    steps: Mapping[str, float] = field(default_factory=dict)

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The steps as `napari_restore.run` takes them, if all of them are known."""
        letters = spatial_axes(self.axes)
        return tuple(self.steps[a] for a in letters) if set(letters) <= set(self.steps) else None
