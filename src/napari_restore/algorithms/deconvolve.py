"""Deconvolution with a known point spread function."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, Any, ClassVar, Literal

import numpy as np

from napari_restore.attachments import PSF
from napari_restore.contract import Filter, Findings, Footprint, Pixels, Sample, Task
from napari_restore.params import Advanced, Range

if TYPE_CHECKING:
    from napari_restore.numerics.devices import Device

_PSF_ERROR = 0.002  # of the image's range; even a measured PSF misses the image by this much
# A PSF that is cut to a thinner stack no longer explains the light that is out of focus.
# The regularised solver gains too little from a deeper one to pay for it.
_LEAST_DEPTH = 16


@dataclass(frozen=True)
class Plan:
    """How one image is deconvolved."""

    footprint: Footprint
    apply: Callable[[Pixels, Task], Pixels]
    estimates: dict[str, Any]
    device: "Device | None" = None


@dataclass(frozen=True, kw_only=True)
class Deconvolve(Filter[Plan]):
    """Undo the blur of a known point spread function, in a plane or a volume.

    Parameters
    ----------
    psf
        The image of a point: computed, measured with beads, or found by blind deblurring. It is
        centred, cleared of background and resampled as needed. It may have one for each channel.
    solver
        richardson-lucy suits photon counts on a dark background. regularised suits any plane,
        and is the solver of blind deblurring. wiener is linear. auto takes richardson-lucy for
        a volume or where iterations or background is set, and regularised otherwise.
    iterations
        Rounds of Richardson-Lucy. More are sharper and noisier. When left out, they stop where
        the result predicts hidden pixels best.
    background
        What a pixel reads without any specimen, for Richardson-Lucy. Estimated when left out.
    sigma
        Standard deviation of the noise, in the image's own units. A larger value makes the
        result smoother. Estimated when left out.
    device
        Where richardson-lucy and wiener compute. auto takes a GPU if there is one.
    """

    name: ClassVar[str] = "deconvolve"
    title: ClassVar[str] = "Deconvolve"
    fit_share: ClassVar[float] = 0.25
    fewest_shared: ClassVar[int] = 80**2
    turns_from: ClassVar[int] = 3
    takes_missing: ClassVar[bool] = True

    psf: PSF
    solver: Literal["auto", "richardson-lucy", "regularised", "wiener"] = "auto"
    iterations: Annotated[int | None, Range(1, 2000)] = None
    background: Annotated[float | None, Advanced()] = None
    sigma: Annotated[float | None, Range(0), Advanced()] = None
    device: Annotated[Literal["auto", "cpu", "cuda", "mps"], Advanced()] = "auto"

    @property
    def joint_axes(self) -> str:
        return self.assumed_role

    @property
    def assumed_role(self) -> str:
        return "Z" if self.psf.has_depth else ""

    def fit(self, sample: Sample, task: Task) -> Plan:
        from napari_restore.numerics import inversion
        from napari_restore.numerics.noise.estimate import noise_model
        from napari_restore.numerics.psf.repair import repaired

        shape = sample.shape[1:]
        least_depth = 1 if self.solver == "regularised" else _LEAST_DEPTH
        room = (*(max(n, least_depth) for n in shape[:-2]), *shape[-2:])
        psf, repairs = repaired(*sample.part(self.psf), room, sample.steps)
        psf = psf.reshape((1,) * (len(shape) - psf.ndim) + psf.shape)
        footprint, solver = inversion.footprint(psf, shape[0]), self._solver(psf)
        estimates: dict[str, Any] = {"solver": solver}
        if repairs:
            estimates["psf_repairs"] = "; ".join(repairs)
        if psf.size == 1 or not sample.crops():
            return Plan(footprint, lambda tile, task: np.nan_to_num(tile), estimates)
        if solver == "regularised":
            from napari_restore.numerics.regularised import Regularised, planar_footprint

            found, least = Regularised.of(sample, self.sigma), inversion.least_light(sample)

            def apply(tile: Pixels, task: Task) -> Pixels:
                scene = found.restored(tile, psf, 1.0, _PSF_ERROR, task)
                return inversion.kept_above(least, scene, np.where(np.isnan(tile), scene, tile))

            footprint = planar_footprint(psf) if psf.ndim == 2 else footprint
            return Plan(footprint, apply, estimates | found.estimates(sample))
        noise = noise_model(sample, self.sigma, planar=self.iterations is not None)
        estimates["sigma"] = noise.sigma * sample.scale
        if solver == "wiener":
            plan = inversion.wiener(sample, psf, min(noise.white_sigma, 1e3), self.device)
        else:
            plan = inversion.richardson_lucy(
                sample, psf, noise, task, self.iterations, self.background, self.device
            )
        return Plan(footprint, plan.apply, estimates | plan.estimates, plan.device)

    def _solver(self, psf: Pixels) -> str:
        if self.solver != "auto":
            return self.solver
        is_asked_for = self.iterations is not None or self.background is not None
        return "richardson-lucy" if psf.ndim > 2 or is_asked_for else "regularised"

    def findings(self, fit: Plan, sample: Sample) -> Findings:
        # Only after the tiles is it known whether a GPU had to hand any to the CPU.
        return Findings(fit.estimates | ({"device": str(fit.device)} if fit.device else {}))

    def footprint(self, fit: Plan) -> Footprint:
        return fit.footprint

    def apply(self, tile: Pixels, fit: Plan, task: Task) -> Pixels:
        return fit.apply(tile, task)
