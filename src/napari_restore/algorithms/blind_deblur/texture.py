"""Kernel refinement with the whole image, which thins what the edges alone leave too thick."""

import math

import numpy as np

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.contract import Pixels, Task
from napari_restore.numerics.deconvolution import Solver, prior_weight
from napari_restore.numerics.periodic import power

_WARM_UP = 5
_ALTERNATIONS = 6
_LEAST_NOISE = 0.003
_WEIGHT = 2.0
_LOG = 0.0
_KNEE = 0.05
_DOUBT = 1.5
_STRIDE = 0.25
_EMPHASIS = 0.6
_FAINTEST = 0.017
_LIGHTEST = 0.015
_OUTLIER = 0.05


def fit_to_texture(
    plane: Pixels, blur: Pixels, sigma: float, log_weight: float, task: Task
) -> Pixels:
    """Alternate between a few rounds of deconvolution and the kernel that explains the result."""
    sigma = math.hypot(sigma, _LEAST_NOISE)
    solver = Solver(plane, blur, _WEIGHT * prior_weight(sigma), _LOG * log_weight, _KNEE)
    grid = solver.grid
    # Coarse scales hold most of the power and say least about the kernel.
    emphasis = grid.laplacian ** np.float32(_EMPHASIS)
    for _ in range(_WARM_UP):
        solver.step()
    for done in range(_ALTERNATIONS):
        task.report(done / _ALTERNATIONS)
        solver.refill(_OUTLIER + 4 * sigma)
        solver.step()
        solver.step()
        # The image's expected power includes its uncertainty, or the kernel would fit the noise.
        expected = power(solver.sharp) + _DOUBT * math.prod(grid.shape) * sigma**2 * solver.gain
        slope = solver.sharp.conj() * solver.data - expected * solver.transfer
        # Where the data rule the image, it follows any change of kernel, so steps can be longer.
        ruled = power(solver.transfer) * solver.gain
        curvature = expected * np.minimum(1 + _STRIDE - ruled, 1) * emphasis
        blur = kernels.fitted(grid, curvature, slope * emphasis + curvature * solver.transfer, blur)
        blur = kernels.pruned(blur, _FAINTEST, _LIGHTEST)
        solver.use_kernel(blur)
    return blur
