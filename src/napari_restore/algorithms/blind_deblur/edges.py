"""Kernel estimation from the strong edges alone, which finds the kernel's shape from afar."""

import numpy as np
from numpy.typing import NDArray

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.contract import Pixels, Task
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.periodic import (
    Grid,
    Spectrum,
    closest,
    gradient,
    gradient_adjoint,
    power,
)

_GROWTH = 2.5
_LAST_COUPLING = 4.0
_RIDGE = 0.9
_SMOOTHNESS = 6.0
_DOUBT = 0.7


def fit_to_edges(
    plane: Pixels, blur: Pixels, sigma: float, edge_costs: NDArray[np.float64], task: Task
) -> Pixels:
    """Alternate between a cartoon of the sharp image and the kernel, once for each edge cost."""
    grid = Grid(plane.shape, len(blur))
    data = grid.forward(grid.extended(plane))
    data_gradient = np.stack([difference * data for difference in grid.differences])
    # Edges near the border are blurred together with pixels that nobody saw.
    margin = max(len(blur) // 5, 1)
    inner = (slice(None), *(slice(margin, length - margin - 1) for length in plane.shape))
    edges = np.zeros((2, *grid.shape), np.float32)
    ridge = _RIDGE + _SMOOTHNESS * grid.laplacian
    for done, cost in enumerate(edge_costs + sigma**2):
        task.report(done / len(edge_costs))
        transfer = grid.transfer(blur)
        edges[inner] = _salient_edges(grid, data, transfer, float(cost))[inner]
        spectra = grid.forward(edges)
        # Where the blur leaves only noise, the edges are a guess, and the kernel must not fit it.
        doubt = grid.laplacian / (power(transfer) + 0.05 * grid.laplacian)
        curvature = power(spectra).sum(axis=0) + ridge + _DOUBT * plane.size * sigma**2 * doubt
        blur = kernels.fitted_to_spectra(
            grid, curvature, (spectra.conj() * data_gradient).sum(axis=0), blur
        )
        blur = kernels.pruned(blur, faintest=0.035 + 1.5 * sigma)
    return blur


def _salient_edges(grid: Grid, data: Spectrum, transfer: Spectrum, cost: float) -> Pixels:
    """Return the strong gradients of the ``x`` that minimises ``‖k∗x − b‖² + cost·‖∇x‖₀``.

    The kept gradients are tied to ``∇x`` by a quadratic penalty that grows in each round.
    """
    field = np.empty((2, *grid.shape), np.float32)
    pull = np.empty(grid.shape, np.float32)
    coupling = 2 * cost
    sharp = closest(data, transfer, np.zeros_like(data), np.float32(coupling), grid.laplacian)
    while (coupling := _GROWTH * coupling) < _LAST_COUPLING:
        gradient(grid.inverse(sharp), field)
        _keep_strong(field.reshape(2, -1), np.float32(cost / coupling))
        gradient_adjoint(field, pull)
        sharp = closest(data, transfer, grid.forward(pull), np.float32(coupling), grid.laplacian)
    gradient(grid.inverse(sharp), field)
    _keep_strong(field.reshape(2, -1), np.float32(1.5 * cost))
    return field


@kernel
def _keep_strong(field: Pixels, least_square: np.float32) -> None:
    for n in range(field.shape[1]):
        kept = np.float32(field[0, n] * field[0, n] + field[1, n] * field[1, n] >= least_square)
        field[0, n] *= kept
        field[1, n] *= kept
