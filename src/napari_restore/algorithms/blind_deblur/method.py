"""The blind deblurring method, as the pipeline sees it."""

import math
from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from napari_restore.contract import Filter, Findings, Footprint, Pixels, Sample, Task
from napari_restore.params import Advanced, Range, RestoreError

_SMALLEST_KERNEL = 3
_TILE = 1024
_MOST_SIGMA = 1e6  # of the image's range; the solver's weights grow with its square
_CHROMA_NOISE = 0.008
# Brightness and two colour differences, as orthogonal rows of length 1/√3.
_OPPONENTS = (np.array([[1, 1, 1], [1, 0, -1], [1, -2, 1]]) / np.sqrt([[9], [6], [18]])).astype(
    np.float32
)


@dataclass(frozen=True)
class Blur:
    """The kernel and the noise level of one image. A 1 × 1 kernel means that it is sharp."""

    kernel: Pixels
    sigma: float


@dataclass(frozen=True, kw_only=True)
class BlindDeblur(Filter[Blur]):
    """Find the blur from the image itself, and remove it.

    Parameters
    ----------
    kernel_size
        The widest blur to look for, in pixels: an odd number a little larger than the longest
        streak. When left out, widths up to 71 are tried.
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
    log_weight: Annotated[float, Range(0, 10)] = 1.0
    sigma: Annotated[float | None, Range(0), Advanced()] = None

    def fit(self, sample: Sample, task: Task) -> Blur:
        from napari_restore.algorithms.blind_deblur.grain import artefact_level, noise_level
        from napari_restore.algorithms.blind_deblur.search import find_kernel

        height, width = sample.shape[1:]
        if self.kernel_size and 2 * self.kernel_size > min(height, width):
            raise RestoreError(
                f"kernel_size {self.kernel_size} is more than half of this {height} × {width} "
                "image; choose a smaller one, or leave it out to estimate it."
            )
        noise = noise_level(sample)
        kernel = find_kernel(sample, self.kernel_size, noise, self.log_weight, task)
        if self.sigma is None:
            return Blur(kernel, max(noise, artefact_level(sample)))
        return Blur(kernel, min(self.sigma / sample.scale, _MOST_SIGMA))

    def findings(self, fit: Blur, sample: Sample) -> Findings:
        size = max(self.kernel_size or _SMALLEST_KERNEL, len(fit.kernel))
        estimates: dict[str, object] = {"blur_found": fit.kernel.size > 1}
        if fit.kernel.size > 1:
            estimates["kernel_size"] = size
        else:
            estimates["note"] = "where no blur is found, nothing changes"
        estimates["sigma"] = fit.sigma * sample.scale
        return Findings(estimates, np.pad(fit.kernel, (size - len(fit.kernel)) // 2))

    def footprint(self, fit: Blur) -> Footprint:
        from napari_restore.numerics.deconvolution import GROUPING, halo

        return Footprint((halo(fit.kernel),) * 2, (_TILE, _TILE), align=GROUPING.stride[0])

    def apply(self, tile: Pixels, fit: Blur, task: Task) -> Pixels:
        from napari_restore.numerics.deconvolution import deconvolve

        if fit.kernel.size == 1:
            return tile

        def restore(job: tuple[Pixels, float], task: Task) -> Pixels:
            plane, sigma = job
            return deconvolve(plane, fit.kernel, sigma, self.log_weight, task)

        if len(tile) == 1:
            return restore((tile[0], fit.sigma), task)[np.newaxis]
        # Hue has little fine detail, and cameras leave it blotchy noise that is underestimated.
        sigmas = [fit.sigma / math.sqrt(3), *[fit.sigma + _CHROMA_NOISE] * 2]
        jobs = list(zip(np.tensordot(_OPPONENTS, tile, 1), sigmas, strict=True))
        return np.tensordot(3 * _OPPONENTS.T, np.stack(list(task.map(restore, jobs))), 1)
