"""Deconvolution with a known kernel and an unknown boundary."""

import numpy as np

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.periodic import Grid, gradient, gradient_adjoint, power

_ROUNDS = 20
# The threshold of both shrinkages. It sets the speed of convergence, and not the solution.
_SHRINKAGE = np.float32(0.025)


def prior_weight(sigma: float) -> float:
    """Return the weight of the prior that suits white noise of `sigma`, for values in 0..1."""
    return 2.2e-4 + 0.033 * sigma + 2.2 * sigma**2


def deconvolve(plane: Pixels, blur: Pixels, weight: float, log_weight: float, task: Task) -> Pixels:
    """Minimise ``½‖M(k∗x) − b‖² + weight·(‖∇x‖₁ + log_weight·‖LoG∗x‖₁)`` by ADMM."""
    grid = Grid(plane.shape, 2 * max(blur.shape))
    transfer = grid.transfer(blur)
    coupling = np.float32(weight) / _SHRINKAGE
    log_coupling = coupling * np.float32(log_weight)
    gain = 1 / (power(transfer) + coupling * grid.laplacian + log_coupling * grid.log**2)
    data = sharp = grid.extended(plane)
    spectrum = grid.forward(sharp)
    field, dual = np.zeros((2, 2, *grid.shape), np.float32)
    pull, log_dual = np.zeros((2, *grid.shape), np.float32)
    for done in range(_ROUNDS):
        task.report(done / _ROUNDS)
        gradient(sharp, field)
        _shrink_gradient(field.reshape(2, -1), dual.reshape(2, -1), _SHRINKAGE)
        gradient_adjoint(field, pull)
        response = grid.inverse(spectrum * grid.log) + log_dual
        log_dual = response.clip(-_SHRINKAGE, _SHRINKAGE)
        spectrum = gain * (
            transfer.conj() * grid.forward(data)
            + coupling * grid.forward(pull)
            + log_coupling * grid.log * grid.forward(response - 2 * log_dual)
        )
        sharp = grid.inverse(spectrum)
        data = grid.inverse(spectrum * transfer)
        data[grid.observed] = plane
    return sharp[grid.observed]


@kernel
def _shrink_gradient(field: Pixels, dual: Pixels, threshold: np.float32) -> None:
    one = np.float32(1)
    for n in range(field.shape[1]):
        down, across = field[0, n] + dual[0, n], field[1, n] + dual[1, n]
        removed = min(one, threshold / np.sqrt(down * down + across * across + np.float32(1e-20)))
        dual[0, n], dual[1, n] = down * removed, across * removed
        kept = one - removed - removed
        field[0, n], field[1, n] = down * kept, across * kept
