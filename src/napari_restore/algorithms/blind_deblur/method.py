"""The blind deblurring method, as the pipeline sees it."""

import math
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray

from napari_restore.attachments import Region
from napari_restore.contract import Filter, Findings, Footprint, Pixels, Sample, Task
from napari_restore.params import Advanced, Range, RestoreError

if TYPE_CHECKING:
    from napari_restore.algorithms.blind_deblur.grain import Grain
    from napari_restore.algorithms.blind_deblur.saturation import Saturation
    from napari_restore.algorithms.blind_deblur.search import Found

_SMALLEST_KERNEL = 3
_WINDOW = 512
_TILE = 1024
_MOST_SIGMA = 1e6  # of the image's range; the solver's weights grow with its square
# An estimated kernel misses the image like this much noise, times the root of its width.
_KERNEL_ERROR = 0.001
_CHROMA_NOISE = 0.008
# Brightness and two colour differences, as orthogonal rows of length 1/√3.
_OPPONENTS = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[9], [6], [18]])).astype(
    np.float32
)

# A plane, its noise and its clipped pixels.
_Job = tuple[Pixels, Pixels, NDArray[np.bool_] | None]


@dataclass(frozen=True)
class Blur:
    """What was estimated in one image.

    Attributes
    ----------
    found
        The blur, if there is one.
    grain, least_sigma
        The noise, and the level that is assumed where the noise is lower.
    saturation
        Which pixels are clipped.
    is_series
        Whether it holds for all frames of a series.
    """

    found: "Found | None"
    grain: "Grain"
    least_sigma: float
    saturation: "Saturation"
    is_series: bool


@dataclass(frozen=True, kw_only=True)
class BlindDeblur(Filter[Blur]):
    """Find the blur from the image itself, and remove it.

    Parameters
    ----------
    kernel_size
        The widest blur to look for, in pixels: an odd number a little larger than the longest
        streak. When left out, widths up to 141 are tried.
    region
        Where to estimate the blur: a mask, labels or a blur map. The whole image is restored.
        When left out, the part with the most edges is used.
    per_frame
        Estimate a kernel for each frame of a series. Turn it off for a blur that stays the same,
        such as defocus, so that all frames are treated alike.
    log_weight
        Strength of the Laplacian-of-Gaussian prior. Raise it for smooth objects such as
        fluorescent cells; lower it for flat areas with hard edges. 0 turns it off.
    sigma
        Standard deviation of the noise, in the image's own units. A larger value gives a
        smoother result. Estimated when left out.
    """

    name: ClassVar[str] = "blind-deblur"
    title: ClassVar[str] = "Blind deblurring"
    gives_kernel: ClassVar[bool] = True
    fit_share: ClassVar[float] = 0.75

    kernel_size: Annotated[int | None, Range(_SMALLEST_KERNEL, 151, odd=True)] = None
    region: Region | None = None
    per_frame: bool = True
    log_weight: Annotated[float, Range(0, 10)] = 1.0
    sigma: Annotated[float | None, Range(0), Advanced()] = None

    @property
    def joint_axes(self) -> str:
        return "" if self.per_frame else "T"

    @property
    def assumed_role(self) -> str:
        return self.joint_axes

    def fit(self, sample: Sample, task: Task) -> Blur:
        from napari_restore.algorithms.blind_deblur.grain import Grain, artefact_level
        from napari_restore.algorithms.blind_deblur.saturation import Saturation
        from napari_restore.algorithms.blind_deblur.search import find_kernel
        from napari_restore.algorithms.blind_deblur.window import region_mask, richest_view

        height, width = sample.shape[-2:]
        if self.kernel_size and 2 * self.kernel_size > min(height, width):
            raise RestoreError(
                f"kernel_size {self.kernel_size} is more than half of this {height} × {width} "
                "image; choose a smaller one, or leave it out to estimate it."
            )
        region, side = region_mask(self.region, sample), max(_WINDOW, 5 * (self.kernel_size or 0))
        grain, saturation = Grain.of(sample), Saturation.of(sample)
        view = richest_view(sample, region, side, grain, saturation, task.part(0, 0.03))
        found = None
        if view is not None:
            found = find_kernel(view, self.kernel_size, self.log_weight, task.part(0.03, 1))
        if self.sigma is None:
            least_sigma = artefact_level(sample)
        else:
            grain, least_sigma = Grain(min(self.sigma / sample.scale, _MOST_SIGMA)), 0.0
        return Blur(found, grain, least_sigma, saturation, "T" in sample.axes)

    def findings(self, fit: Blur, sample: Sample) -> Findings:
        kernel = fit.found.kernel if fit.found else np.ones((1, 1), np.float32)
        size = max(self.kernel_size or _SMALLEST_KERNEL, len(kernel))
        estimates: dict[str, object] = {"blur_found": fit.found is not None}
        if fit.found:
            estimates |= {"blur_shape": fit.found.shape, "kernel_size": size}
        else:
            estimates["note"] = "where no blur is found, nothing changes"
        estimates["sigma"] = max(fit.grain.sigma, fit.least_sigma) * sample.scale
        if fit.saturation.share:
            estimates["saturated_percent"] = 100 * fit.saturation.share
        return Findings(estimates, np.pad(kernel, (size - len(kernel)) // 2))

    def footprint(self, fit: Blur) -> Footprint:
        from napari_restore.numerics.deconvolution import GROUPING, halo

        reach, frames = halo(fit.found.kernel) if fit.found else 0, int(fit.is_series)
        return Footprint(
            (0,) * frames + (reach, reach), (1,) * frames + (_TILE, _TILE), GROUPING.stride[0]
        )

    def apply(self, tile: Pixels, fit: Blur, task: Task) -> Pixels:
        if fit.found is None:
            return tile
        kernel = fit.found.kernel

        def restore(frame: Pixels, task: Task) -> Pixels:
            return self._restored(frame, kernel, fit, task)

        frames = tile.reshape(len(tile), -1, *tile.shape[-2:]).swapaxes(0, 1)
        return np.stack(list(task.map(restore, list(frames))), axis=1).reshape(tile.shape)

    def _restored(self, colours: Pixels, kernel: Pixels, fit: Blur, task: Task) -> Pixels:
        from napari_restore.numerics.deconvolution import deconvolve

        error = np.float32(_KERNEL_ERROR * math.sqrt(len(kernel)))
        sigma: Pixels = np.hypot(np.maximum(fit.grain.at(colours), fit.least_sigma), error)
        clipped = fit.saturation.clipped(colours)

        def restore(job: _Job, task: Task) -> Pixels:
            plane, sigma, clipped = job
            return deconvolve(plane, kernel, sigma, self.log_weight, task, clipped)

        if len(colours) == 1:
            return restore((colours[0], sigma, clipped), task)[np.newaxis]
        brightness, *hues = np.tensordot(_OPPONENTS, colours, 1)
        # Hue has little fine detail, and cameras leave it blotchy noise that is underestimated.
        jobs: list[_Job] = [
            (brightness, sigma / np.float32(math.sqrt(3)), clipped),
            *((hue, sigma + np.float32(_CHROMA_NOISE), None) for hue in hues),
        ]
        return np.tensordot(3 * _OPPONENTS.T, np.stack(list(task.map(restore, jobs))), 1)
