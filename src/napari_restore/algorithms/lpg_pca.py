"""LPG-PCA: local pixel grouping, then shrinkage in each group's principal components."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np

from napari_restore.contract import Filter, Findings, Footprint, Pixels, Sample, Task
from napari_restore.numerics.grouping import Grouping
from napari_restore.params import Advanced, Range

if TYPE_CHECKING:
    from napari_restore.numerics.patch_denoising import PatchFit

_FIRST_STAGE_SHARE = np.float32(0.35)  # of what stage two filters; the rest is the input
_RESIDUAL_WINDOW = 9


@dataclass(frozen=True, kw_only=True)
class LPGPCA(Filter["PatchFit"]):
    """Remove noise fast, by filtering groups of similar patches in their principal components.

    Parameters
    ----------
    sigma
        Standard deviation of white Gaussian noise, in the image's own units. When left out, the
        noise is measured, with its dependence on intensity and its correlation.
    strength
        Multiplies the noise level. Above 1 the result is smoother; below 1 it keeps more grain.
    use_frames
        Also draw on neighbouring time points. This removes more noise, but mixes frames.
    stages
        1 stops after the first stage, which is quicker and leaves more noise.
    """

    name: ClassVar[str] = "lpg-pca"
    title: ClassVar[str] = "LPG-PCA"

    sigma: Annotated[float | None, Range(0)] = None
    strength: Annotated[float, Range(0, 10)] = 1.0
    use_frames: Annotated[bool, Advanced()] = False
    stages: Annotated[int, Range(1, 2), Advanced()] = 2

    @property
    def joint_axes(self) -> str:
        return "TZ" if self.use_frames else "Z"

    def fit(self, sample: Sample, task: Task) -> "PatchFit":
        from napari_restore.numerics.patch_denoising import PatchFit

        return PatchFit.of(sample, self.sigma, self.strength)

    def findings(self, fit: "PatchFit", sample: Sample) -> Findings:
        return Findings(fit.noise.estimates(sample))

    def footprint(self, fit: "PatchFit") -> Footprint:
        return fit.geometry.footprint(_groupings(fit)[: self.stages], margin=32)

    def apply(self, tile: Pixels, fit: "PatchFit", task: Task) -> Pixels:
        return fit.denoised(tile, lambda noisy: self._denoise(noisy, fit, task), task)

    def _denoise(self, noisy: Pixels, fit: "PatchFit", task: Task) -> Pixels:
        from napari_restore.numerics.patch_denoising import shrink_components
        from napari_restore.numerics.shrinkage import Gain

        first, second = _groupings(fit)
        middle = 0.45 if self.stages == 2 else 1
        white = fit.noise.whitened(noisy)
        groups = fit.groups(white, first, task.part(0, middle / 4), soften=True)
        unit = np.ones(len(noisy), np.float32)
        gain = Gain(knee=3.1, cuts=5)
        pilot = shrink_components(groups, noisy, white, unit, gain, task.part(middle / 4, middle))
        if self.stages == 1:
            return pilot

        # The noise that is left is the input's, less what has been taken away.
        white_pilot = fit.noise.whitened(pilot)
        target = noisy + _FIRST_STAGE_SHARE * (pilot - noisy)
        taken = fit.noise.share_in(_FIRST_STAGE_SHARE * (white - white_pilot), _RESIDUAL_WINDOW)
        residual = np.maximum(1 - taken, 0.1)
        groups = fit.groups(white_pilot, second, task.part(middle, 0.55))
        return shrink_components(
            groups, target, white_pilot, residual, Gain(0.7), task.part(0.55, 1)
        )


def _groupings(fit: "PatchFit") -> tuple[Grouping, Grouping]:
    return (
        fit.geometry.grouping(side=7, stride=5, reach=14, size=32),
        fit.geometry.grouping(side=8, stride=6, reach=14, size=64),
    )
