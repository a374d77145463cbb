"""What a file says about its pixels."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import DTypeLike

from napari_restore.pipeline.axes import spatial_axes
from napari_restore.pipeline.source import Array

_MOST_TRAILING_CHANNELS = 8


@dataclass(frozen=True)
class Affine:
    """Where the voxels of a medical image lie, as NIfTI states it.

    Attributes
    ----------
    matrix
        Four rows that take the voxel index (X, Y, Z, 1) to right, anterior and superior.
    unit
        NIfTI's name for the unit of those coordinates.
    space
        NIfTI's code for what they refer to, such as 1 for the scanner and 4 for MNI space.
    """

    matrix: Sequence[Sequence[float]]
    unit: str = "mm"
    space: int = 1


@dataclass(frozen=True)
class Header:
    """The axes, type and calibration of an image file. It holds nothing about a patient.

    Attributes
    ----------
    shape, axes
        The length and the letter of each axis.
    dtype
        The type of the values as they are read.
    steps
        The known steps by axis letter: micrometres for Z, Y and X, and seconds for T.
    origin
        The known positions of the first pixel, by axis letter and in the same units.
    channels
        The name of each channel, or nothing.
    affine
        The position and orientation of a DICOM or NIfTI image.
    """

    shape: tuple[int, ...]
    axes: str
    dtype: DTypeLike = np.float32
    steps: Mapping[str, float] = field(default_factory=dict)
    origin: Mapping[str, float] = field(default_factory=dict)
    channels: tuple[str, ...] = ()
    affine: Affine | None = None

    @property
    def spacing(self) -> tuple[float, ...] | None:
        """The steps as `napari_restore.run` takes them, if all of them are known."""
        letters = spatial_axes(self.axes)
        return tuple(self.steps[a] for a in letters) if set(letters) <= set(self.steps) else None

    @property
    def nbytes(self) -> int:
        """The size of the uncompressed values."""
        return math.prod(self.shape) * np.dtype(self.dtype).itemsize

    def length(self, letter: str) -> int:
        """Return the length of an axis, 1 if there is none."""
        return self.shape[self.axes.index(letter)] if letter in self.axes else 1


@dataclass(frozen=True)
class Series:
    """One image of a file.

    Attributes
    ----------
    levels
        The pixels at full resolution, then the smaller copies that the file holds.
    header
        Describes the first level.
    label
        What tells it from the file's other images, if there are any.
    """

    levels: Sequence[Array]
    header: Header
    label: str = ""


def with_trailing_channels(axes: str, shape: Sequence[int]) -> str:
    """Correct the guess that the last two axes are Y and X, if the last is too short for that."""
    if axes.endswith("QYX") and 1 < shape[-1] <= min(
        _MOST_TRAILING_CHANNELS, min(shape[-3:-1]) / 4
    ):
        return f"{axes[:-3]}YX{'Q' if 'C' in axes else 'C'}"
    return axes
