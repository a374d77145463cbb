"""Kernel refinement with the whole image, which thins what the edges alone leave too thick."""

import math

import numpy as np

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.contract import Pixels, Task
from napari_restore.numerics.deconvolution import Solver
from napari_restore.numerics.periodic import power

_WARM_UP = 5
_ALTERNATIONS = 6
_LEAST_NOISE = 0.0025
_KNEE = 0.06
_DOUBT = 1.3
_DAMPING = 0.25
_LOG_EMPHASIS = 60.0
_W = 0.27
_F = 0.009


def fit_to_texture(
    plane: Pixels, blur: Pixels, sigma: float, log_weight: float, task: Task
) -> Pixels:
    """Alternate between a few rounds of deconvolution and the kernel that explains the result."""
    sigma = math.hypot(sigma, _LEAST_NOISE)
    solver = Solver(plane, blur, sigma, weight=sigma * (_W + 11 * sigma), knee=_KNEE)
    grid = solver.grid
    # Shading and haze hold most of the power, and a kernel that fits them grows far too wide.
    # The Laplacian of Gaussian shifts the fit to the scales at which blur shows.
    emphasis = 1 + _LOG_EMPHASIS * log_weight * grid.log
    for _ in range(_WARM_UP):
        solver.step()
    for done in range(_ALTERNATIONS):
        task.report(done / _ALTERNATIONS)
        solver.refill()
        solver.step()
        solver.step()
        # The image's expected power includes its uncertainty, or the kernel would fit the noise.
        expected = power(solver.sharp) + _DOUBT * math.prod(grid.shape) * sigma**2 * solver.gain
        slope = solver.sharp.conj() * solver.data - expected * solver.transfer
        # Where the data rule the image, it follows any change of kernel, so steps can be longer.
        ruled = power(solver.transfer) * solver.gain
        curvature = expected * np.minimum(1 - ruled + _DAMPING, 1) * emphasis
        blur = kernels.fitted(grid, curvature, slope * emphasis + curvature * solver.transfer, blur)
        blur = kernels.pruned(blur, faintest=_F + 0.7 * sigma)
        solver.use_kernel(blur)
    return blur
