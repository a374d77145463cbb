"""The regularised solver, set up for an image: its noise, its saturation and its colours."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import distance_transform_edt

from napari_restore.contract import Footprint, Pixels, Sample, Task
from napari_restore.numerics.deconvolution import GROUPING, deconvolve, halo
from napari_restore.numerics.grain import Grain, artefact_level
from napari_restore.numerics.noise.estimate import outside
from napari_restore.numerics.noise.padding import Padding
from napari_restore.numerics.saturation import Saturation

_TILE = 1024
_MOST_SIGMA = 1e6  # of the image's range; the solver's weights grow with its square
_CHROMA_NOISE = 0.008
# Brightness and two colour differences, as orthogonal rows of length 1/√3.
_OPPONENTS = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[9], [6], [18]])).astype(
    np.float32
)

# A plane, its noise and its clipped pixels.
_Job = tuple[Pixels, Pixels, NDArray[np.bool_] | None]


@dataclass(frozen=True)
class Regularised:
    """What the solver needs to know of an image.

    Attributes
    ----------
    grain, least_sigma
        The noise, and the level that is assumed where the noise is lower.
    saturation
        Which pixels are clipped.
    padding
        The pixels outside the field of view, if there are any.
    """

    grain: Grain
    least_sigma: float
    saturation: Saturation
    padding: Padding | None

    @classmethod
    def of(cls, sample: Sample, sigma: float | None) -> "Regularised":
        """Measure an image. `sigma` is in the user's units, or None to estimate the noise."""
        padding = outside(sample)
        if sigma is None:
            grain, least = Grain.of(sample), artefact_level(sample, padding)
        else:
            grain, least = Grain(min(sigma / sample.scale, _MOST_SIGMA)), 0.0
        return cls(grain, least, Saturation.of(sample), padding)

    def estimates(self, sample: Sample) -> dict[str, float]:
        """Describe the noise and the saturation in the user's units."""
        sigma = max(self.grain.sigma, self.least_sigma) * sample.scale
        return {"sigma": sigma} | self.saturation.estimates()

    def noise(self, colours: Pixels, error: float) -> Pixels:
        """Return each pixel's standard deviation, with a kernel's `error` counted as noise."""
        measured = np.maximum(self.grain.at(colours), self.least_sigma)
        return np.asarray(np.hypot(measured, np.float32(error)))

    def padded(self, colours: Pixels) -> NDArray[np.bool_]:
        """Return which pixels are padding in all colours."""
        if self.padding is None:
            return np.zeros(colours.shape[1:], bool)
        return np.asarray(self.padding.mask(colours).all(axis=0))

    def restored(
        self, colours: Pixels, kernel: Pixels, log_weight: float, error: float, task: Task
    ) -> Pixels:
        """Deconvolve a plane or a volume. The kernel's own `error` counts as so much noise."""
        padded = self.padded(colours)
        if padded.all():
            return colours
        if not padded.any():
            return self._restored(colours, kernel, log_weight, error, task)
        # The padding's edge was never blurred, and would ring.
        nearest = distance_transform_edt(padded, return_distances=False, return_indices=True)
        filled = np.ascontiguousarray(colours[:, *nearest])
        return np.where(padded, colours, self._restored(filled, kernel, log_weight, error, task))

    def _restored(
        self, colours: Pixels, kernel: Pixels, log_weight: float, error: float, task: Task
    ) -> Pixels:
        sigma = self.noise(colours, error)
        clipped = self.saturation.clipped(colours)

        def restore(job: _Job, task: Task) -> Pixels:
            plane, sigma, clipped = job
            return deconvolve(plane, kernel, sigma, log_weight, task, clipped)

        if len(colours) == 1:
            return restore((colours[0], sigma, clipped), task)[np.newaxis]
        brightness, *hues = np.tensordot(_OPPONENTS, colours, 1)
        # Hue has little fine detail, and cameras leave it blotchy noise that is underestimated.
        jobs: list[_Job] = [
            (brightness, sigma / np.float32(math.sqrt(3)), clipped),
            *((hue, sigma + np.float32(_CHROMA_NOISE), None) for hue in hues),
        ]
        return np.tensordot(3 * _OPPONENTS.T, np.stack(list(task.map(restore, jobs))), 1)


def planar_footprint(kernel: Pixels | None) -> Footprint:
    """Return the tiles of a plane."""
    return Footprint((0 if kernel is None else halo(kernel),) * 2, (_TILE,) * 2, GROUPING.stride[0])
