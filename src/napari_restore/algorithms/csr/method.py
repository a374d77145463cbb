"""The CSR method, as the pipeline sees it."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, ClassVar

from napari_restore.contract import Filter, Findings, Footprint, Pixels, Sample, Task
from napari_restore.params import Advanced, Range

if TYPE_CHECKING:
    from napari_restore.numerics.patch_denoising import PatchFit

_TILE = 1024  # each tile learns its own dictionaries


@dataclass(frozen=True, kw_only=True)
class CSR(Filter["PatchFit"]):
    """Remove noise with the best quality, using dictionaries learnt from the image itself.

    Parameters
    ----------
    sigma
        Standard deviation of white Gaussian noise, in the image's own units. When left out, the
        noise is measured, with its dependence on intensity and its correlation.
    strength
        Multiplies the noise level. Above 1 the result is smoother; below 1 it keeps more grain.
    use_frames
        Also draw on neighbouring time points. This removes more noise, but mixes frames.
    refine
        Follow the sparse coding with a refinement that recovers more detail. Without it, a run
        is about three times as quick.
    """

    name: ClassVar[str] = "csr"
    title: ClassVar[str] = "CSR"
    fit_share: ClassVar[float] = 0.01

    sigma: Annotated[float | None, Range(0)] = None
    strength: Annotated[float, Range(0, 10)] = 1.0
    use_frames: Annotated[bool, Advanced()] = False
    refine: Annotated[bool, Advanced()] = True

    @property
    def joint_axes(self) -> str:
        return "TZ" if self.use_frames else "Z"

    def fit(self, sample: Sample, task: Task) -> "PatchFit":
        from napari_restore.numerics.patch_denoising import PatchFit

        return PatchFit.of(sample, self.sigma, self.strength)

    def findings(self, fit: "PatchFit", sample: Sample) -> Findings:
        return Findings(fit.noise.estimates(sample))

    def footprint(self, fit: "PatchFit") -> Footprint:
        from napari_restore.algorithms.csr.coding import grouping

        footprint = fit.geometry.footprint([grouping(fit)], margin=16)
        return replace(footprint, tile=tuple(min(side, _TILE) for side in footprint.tile))

    def apply(self, tile: Pixels, fit: "PatchFit", task: Task) -> Pixels:
        from napari_restore.algorithms.csr.coding import sparse_code
        from napari_restore.algorithms.csr.refinement import refined

        def denoise(noisy: Pixels) -> Pixels:
            if not self.refine:
                return sparse_code(noisy, fit, task)
            coded = sparse_code(noisy, fit, task.part(0, 0.3))
            return refined(noisy, coded, fit, task.part(0.3, 1))

        return fit.denoised(tile, denoise, task)
