"""Blind deblurring of a Z stack: the PSF of a fitted microscope, undone by Richardson-Lucy."""

import math
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Sample, Task
from napari_restore.numerics import inversion
from napari_restore.numerics.gaps import bridged
from napari_restore.numerics.noise.estimate import noise_model
from napari_restore.numerics.noise.spectrum import WHITE
from napari_restore.numerics.psf.fitting import Model, fitted_model

_FIT_VOXELS = 2**21
_LEAST_SIDE = 32
_LEAST_AXIAL_WIDTH = 1.3  # slices; a blur that is thinner lies within the planes
# Slices that are alike for longer show a scene that stays, as in a time series saved as a stack.
_MOST_AXIAL_WIDTH = 20
_MOST_ELONGATION = 10  # times the lateral width
# More rounds would sharpen the errors of an estimated PSF into spikes.
_MOST_ROUNDS = 12
# In axial widths. A spectrum says little of the far haze, and removing too much of it does harm.
_MOST_REACH = 3


@dataclass(frozen=True)
class VolumeBlur:
    """The fitted PSF of a stack, and the solver that undoes it."""

    model: Model
    solver: inversion.Inversion

    @classmethod
    def of(
        cls,
        sample: Sample,
        region: NDArray[np.bool_],
        size: int | None,
        sigma: float | None,
        task: Task,
    ) -> "VolumeBlur | None":
        """Fit a stack within a region, or return None if its slices show no PSF."""
        if not region.any():
            return None
        noise = noise_model(sample, sigma)
        block = bridged(inversion.richest_block(sample, _FIT_VOXELS, region))
        if min(block.shape[1:]) < _LEAST_SIDE or len(block) < 3 or not np.ptp(block):
            return None
        covariance = noise.covariances[0] if noise.covariances else WHITE
        model = fitted_model(block, covariance, sample.spacing[-3], task.part(0, 0.5))
        if model is None:
            return None
        widest = min(len(block), _MOST_AXIAL_WIDTH, _MOST_ELONGATION * model.lateral)
        if not _LEAST_AXIAL_WIDTH <= model.axial <= widest:
            return None
        depth, *sides = sample.shape[-3:]
        reach = min(depth - 1, math.ceil(_MOST_REACH * model.axial))
        psf = model.psf((2 * reach + 1, *(min(n, size or n) for n in sides)))
        rest = task.part(0.5, 1)
        return cls(model, inversion.richardson_lucy(sample, psf, noise, rest, most=_MOST_ROUNDS))

    def estimates(self, sample: Sample) -> dict[str, Any]:
        """Describe the PSF in micrometres, or in voxels if the spacing is unknown."""
        unit, steps = ("um", sample.steps) if "Z" in sample.steps else ("voxels", {"Z": 1, "X": 1})
        return {
            "blur_found": True,
            "blur_shape": self.model.kind,
            f"axial_fwhm_{unit}": self.model.axial * steps["Z"],
            f"lateral_fwhm_{unit}": self.model.lateral * steps["X"],
        } | self.solver.estimates
