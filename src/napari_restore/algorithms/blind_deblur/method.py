"""The blind deblurring method, as the pipeline sees it."""

import math
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray

from napari_restore.attachments import Region
from napari_restore.contract import Filter, Findings, Footprint, Pixels, Sample, Task
from napari_restore.params import Advanced, Range, RestoreError

if TYPE_CHECKING:
    from napari_restore.algorithms.blind_deblur.search import Found
    from napari_restore.algorithms.blind_deblur.sharp_parts import SharpParts
    from napari_restore.algorithms.blind_deblur.volume import VolumeBlur
    from napari_restore.numerics.regularised import Regularised

_SMALLEST_KERNEL = 3
_WINDOW = 512
# An estimated kernel misses the image like this much noise, times the root of its width.
_KERNEL_ERROR = 0.001


@dataclass(frozen=True)
class Blur:
    """What was estimated in one image.

    Attributes
    ----------
    solver
        The noise and the saturation.
    leading
        The lengths of the axes before Y and X, all of which share the blur.
    planar, volume
        The blur within each plane, or that of a whole stack. At most one is found.
    error
        How far the planar kernel misses the image, beyond the measured noise.
    sharp_parts
        Finds what the planar kernel has not blurred.
    """

    solver: "Regularised"
    leading: tuple[int, ...]
    planar: "Found | None" = None
    volume: "VolumeBlur | None" = None
    error: float = 0.0
    sharp_parts: "SharpParts | None" = None


@dataclass(frozen=True, kw_only=True)
class BlindDeblur(Filter[Blur]):
    """Find the blur from the image itself, and remove it.

    Parameters
    ----------
    kernel_size
        The widest blur to look for, in pixels: an odd number a little larger than the longest
        streak. When left out, widths up to 141 are tried.
    region
        Where to estimate the blur: a mask, labels or a blur map. When left out, the part
        with the most edges is used.
    region_only
        Restore only the region, and leave the rest of the image as it is.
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
    fewest_slices: ClassVar[int] = 8
    fewest_shared: ClassVar[int] = 128**2
    turns_from: ClassVar[int] = 3
    takes_missing: ClassVar[bool] = True

    kernel_size: Annotated[int | None, Range(_SMALLEST_KERNEL, 151, odd=True)] = None
    region: Region | None = None
    region_only: Annotated[bool, Advanced()] = False
    per_frame: bool = True
    log_weight: Annotated[float, Range(0, 10)] = 1.0
    sigma: Annotated[float | None, Range(0), Advanced()] = None

    @property
    def joint_axes(self) -> str:
        return self.assumed_role + "Z"

    @property
    def assumed_role(self) -> str:
        return "" if self.per_frame else "T"

    @property
    def confined_to(self) -> Region | None:
        return self.region if self.region_only else None

    def fit(self, sample: Sample, task: Task) -> Blur:
        from napari_restore.algorithms.blind_deblur.evidence import hidden_noise
        from napari_restore.algorithms.blind_deblur.search import find_kernel
        from napari_restore.algorithms.blind_deblur.sharp_parts import SharpParts
        from napari_restore.algorithms.blind_deblur.volume import VolumeBlur
        from napari_restore.algorithms.blind_deblur.window import richest_view
        from napari_restore.numerics.grain import Grain
        from napari_restore.numerics.regularised import Regularised

        *leading, height, width = sample.shape[1:]
        if self.kernel_size and 2 * self.kernel_size > min(height, width):
            raise RestoreError(
                f"kernel_size {self.kernel_size} is more than half of this {height} × {width} "
                "image; choose a smaller one, or leave it out to estimate it."
            )
        region = sample.mask(self.region)
        blur = Blur(Regularised.of(sample, self.sigma), tuple(leading))
        if "Z" in sample.axes:
            volume = VolumeBlur.of(sample, region, self.kernel_size, self.sigma, task.part(0, 0.5))
            if volume is not None:
                return replace(blur, volume=volume)
            task = task.part(0.5, 1)
        side = max(_WINDOW, 5 * (self.kernel_size or 0))
        view = richest_view(sample, region, side, Grain.of(sample), blur.solver, task.part(0, 0.03))
        if view is None:
            return blur
        found = find_kernel(view, self.kernel_size, self.log_weight, task.part(0.03, 1))
        if found is None:
            return blur
        error = _KERNEL_ERROR * math.sqrt(len(found.kernel))
        if self.sigma is None:
            error = max(error, math.sqrt(sample.shape[0]) * hidden_noise(view, found.kernel, error))
        sharp_parts = SharpParts.of(found.kernel, blur.solver, error, self.confined_to is not None)
        return replace(blur, planar=found, error=error, sharp_parts=sharp_parts)

    def findings(self, fit: Blur, sample: Sample) -> Findings:
        if fit.volume is not None:
            return Findings(
                fit.volume.estimates(sample) | fit.solver.estimates(sample), fit.volume.solver.psf
            )
        kernel = fit.planar.kernel if fit.planar else np.ones((1, 1), np.float32)
        size = max(self.kernel_size or _SMALLEST_KERNEL, len(kernel))
        estimates: dict[str, object] = {"blur_found": fit.planar is not None}
        if fit.planar:
            estimates |= {"blur_shape": fit.planar.shape, "kernel_size": size}
        else:
            estimates["note"] = "where no blur is found, nothing changes"
            if self.kernel_size:
                estimates["note"] = "no blur was found within kernel_size; try leaving it out"
        padded = np.pad(kernel, (size - len(kernel)) // 2)
        return Findings(
            estimates | fit.solver.estimates(sample), padded[(np.newaxis,) * ("Z" in sample.axes)]
        )

    def footprint(self, fit: Blur) -> Footprint:
        from napari_restore.numerics import inversion
        from napari_restore.numerics.regularised import planar_footprint

        if fit.volume is not None:
            one = inversion.footprint(fit.volume.solver.psf, fit.leading[-1])
        else:
            one = planar_footprint(fit.planar.kernel if fit.planar else None)
        if fit.sharp_parts is not None:
            one = replace(one, halo=(max(*one.halo, fit.sharp_parts.reach),) * 2)
        apart = len(fit.leading) + 2 - len(one.tile)
        return replace(one, halo=(0,) * apart + one.halo, tile=(1,) * apart + one.tile)

    def spared(self, tile: Pixels, fit: Blur) -> NDArray[np.bool_] | None:
        if fit.sharp_parts is None:
            return None
        planes = tile.reshape(len(tile), -1, *tile.shape[-2:]).swapaxes(0, 1)
        return np.reshape([fit.sharp_parts.found(plane) for plane in planes], tile.shape[1:])

    def degraded(self, tile: Pixels, fit: Blur) -> Pixels:
        from napari_restore.numerics.degradations import blurred
        from napari_restore.numerics.gaps import bridged

        return blurred(bridged(tile), fit.planar.kernel) if fit.planar else tile

    def apply(self, tile: Pixels, fit: Blur, task: Task) -> Pixels:
        def restore(part: Pixels, task: Task) -> Pixels:
            if fit.volume is not None:
                return fit.volume.solver.apply(part, task)
            if fit.planar is None:
                return np.nan_to_num(part)
            return fit.solver.restored(part, fit.planar.kernel, self.log_weight, fit.error, task)

        parts = tile.reshape(len(tile), -1, *tile.shape[-3 if fit.volume else -2 :]).swapaxes(0, 1)
        return np.stack(list(task.map(restore, list(parts))), axis=1).reshape(tile.shape)
