"""Kernel refinement with the whole image, which thins what the edges alone leave too thick."""

import math

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.contract import Pixels, Task
from napari_restore.numerics.deconvolution import Solver
from napari_restore.numerics.periodic import power

_WARM_UP = 4
_ALTERNATIONS = 5
_LEAST_NOISE = 0.005
_KNEE = 0.06
_DOUBT = 1.0
_LOG_EMPHASIS = 100.0


def fit_to_texture(
    plane: Pixels, blur: Pixels, sigma: float, log_weight: float, task: Task
) -> Pixels:
    """Alternate between a few rounds of deconvolution and the kernel that explains the result."""
    sigma = math.hypot(sigma, _LEAST_NOISE)
    solver = Solver(plane, blur, sigma, weight=sigma * (0.3 + 11 * sigma), knee=_KNEE)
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
        correlation = solver.sharp.conj() * solver.data
        blur = kernels.fitted_to_spectra(grid, emphasis * expected, emphasis * correlation, blur)
        blur = kernels.pruned(blur, faintest=0.005 + 0.7 * sigma)
        solver.use_kernel(blur)
    return blur
