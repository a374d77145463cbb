"""MAP estimation of the kernel, from coarse to fine."""

import math

import numpy as np
from scipy import ndimage

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.contract import Pixels, Task
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.periodic import Grid, gradient, gradient_adjoint, power

_ZOOM = math.sqrt(2)
_ALTERNATIONS = 5


def estimate_kernel(plane: Pixels, size: int, task: Task) -> Pixels:
    """Alternate between sharp edges and the kernel that blurs them into `plane`."""
    levels = max(int(math.log(size / 5, _ZOOM)), 0) + 1
    blur = np.outer([1, 2, 1], [1, 2, 1]).astype(np.float32) / 16
    edge_cost = 8e-3
    for level in reversed(range(levels)):
        task.report(0.5 ** (level + 1))
        scale = _ZOOM**-level
        side = math.ceil(size * scale) | 1
        blur = kernels.resampled(blur, side, _ZOOM, kernels.centroid(blur))
        small = ndimage.zoom(
            ndimage.gaussian_filter(plane, 0.45 * math.sqrt(scale**-2 - 1)), scale, order=1
        )
        grid = Grid(small.shape, side)
        data = grid.extended(small)
        spectrum = grid.forward(data)
        inner = (slice(None), *(slice(side // 2, n - side // 2 - 1) for n in small.shape))
        field = np.empty((2, *grid.shape), np.float32)
        pull = np.empty(grid.shape, np.float32)
        for _ in range(_ALTERNATIONS):
            transfer = grid.transfer(blur)
            matched, passed = transfer.conj() * spectrum, power(transfer)
            sharp, coupling = data, 2 * edge_cost
            while coupling < 20:
                gradient(sharp, field)
                _keep_strong(field.reshape(2, -1), np.float32(edge_cost / coupling))
                gradient_adjoint(field, pull)
                gain = 1 / (passed + coupling * grid.laplacian)
                sharp = grid.inverse((matched + coupling * grid.forward(pull)) * gain)
                coupling *= 2
            gradient(sharp, field)
            _keep_strong(field.reshape(2, -1), np.float32(edge_cost))
            edges = np.zeros_like(field)
            edges[inner] = field[inner]
            spectra = grid.forward(edges)
            crossed = sum(s.conj() * d for s, d in zip(spectra, grid.differences, strict=True))
            fitted = kernels.least_squares(
                grid.lags(power(spectra).sum(axis=0) + 2, 2 * side - 1),
                grid.lags(crossed * spectrum, side),
                blur,
                20,
            )
            if fitted.max() > 0:
                blur = kernels.pruned(fitted, 0.04, 0.1)
            edge_cost /= 1.1
    return kernels.resampled(blur, size, 1, kernels.centroid(blur).round())


@kernel
def _keep_strong(field: Pixels, threshold: np.float32) -> None:
    for n in range(field.shape[1]):
        kept = np.float32(field[0, n] * field[0, n] + field[1, n] * field[1, n] >= threshold)
        field[0, n] *= kept
        field[1, n] *= kept
