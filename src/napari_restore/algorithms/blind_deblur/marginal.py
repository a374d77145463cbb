"""Kernel refinement with the sharp image integrated out, not replaced by its best guess.

The edges and the texture take a soft or streaked scene for part of the blur. Here the scene is a
smooth filter, which is fitted along with the kernel, applied to an image whose gradients are
Gaussian with a variance that changes from place to place. That filter takes up what the scene
adds, and the kernel keeps only what leaves dips in the spectrum or bends its phase.

All variances are in units of the noise's.
"""

import math

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.scene import angular_terms, radial_terms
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

_WARM_UP = 3
_LEAST_NOISE = 0.01
_HARMONICS = 6
_LOG_VARIANCES = np.arange(-8, 16, dtype=np.float32)
_FINE = 8  # table entries for each of those
_TABLE_PLACES = np.arange(_FINE * len(_LOG_VARIANCES)) / _FINE + _LOG_VARIANCES[0]
_VARIANCES = np.exp(_LOG_VARIANCES)
_NEIGHBOURHOOD = np.array([1, 7, 21, 30, 21, 7, 1], np.float32) / np.float32(88)
_AROUND = np.full((3, 3), 1 / 9)
_STEADYING = 0.04
_COUPLING = 0.7
# Expectation maximisation creeps where the noise is low. Its curvature is lowered to at most this
# many times that of a scene whose variance is the same everywhere.
_CAUTION = 14.0
_DOUBT = 0.9
_SPARSITY = 2.0
_FAINTEST = 0.025
_LOG_KNEE = 0.05


def fit_to_marginal(
    plane: Pixels, blur: Pixels, sigma: float, log_weight: float, rounds: int, task: Task
) -> Pixels:
    """Raise the marginal likelihood of the kernel, under a prior that favours thin ones."""
    model = _Model(plane / np.float32(math.hypot(sigma, _LEAST_NOISE)), blur, log_weight)
    for done in range(_WARM_UP + rounds):
        task.report(done / (_WARM_UP + rounds))
        model.fit_image()
        model.fit_variances()
        if done:
            model.fit_filter()
        if done >= _WARM_UP:
            model.fit_kernel()
    return model.blur


class _Band:
    """The scene's filter and the weight of each frequency, on one grid."""

    def __init__(self, grid: Grid, log_weight: float) -> None:
        self.grid, self.laplacian = grid, grid.laplacian + np.float32(1e-6)
        terms = [*radial_terms(grid.laplacian), *angular_terms(grid, _HARMONICS)]
        self.terms = np.reshape(terms, (len(terms), -1))
        # Shading follows no model. The Laplacian of Gaussian keeps it from hazing the kernel.
        self.weights = grid.log / (grid.log + np.float32(_LOG_KNEE * log_weight + 1e-9))
        self.shares = np.broadcast_to(grid.shares, self.weights.shape).ravel()
        self.filter = np.ones_like(self.weights)
        self._weighted_terms = self.terms * (self.weights.ravel() * self.shares)

    def use(self, coefficients: Pixels) -> None:
        self.filter = np.exp(coefficients @ self.terms).reshape(self.weights.shape)

    def project(self, values: Pixels) -> Pixels:
        projection: Pixels = self._weighted_terms @ values.ravel()
        return projection

    def information(self, values: Pixels) -> Pixels:
        products: Pixels = (self._weighted_terms * values.ravel()) @ self.terms.T
        return products


class _Model:
    """The image, its local variances, the scene's filter and the kernel, fitted in turn.

    The posterior's covariance is that of a stationary image around each pixel. Sums over it need
    only a histogram of the variances, and a grid that is fine enough for the kernel.
    """

    _sharp: Spectrum

    def __init__(self, plane: Pixels, blur: Pixels, log_weight: float) -> None:
        self._plane, self.blur = plane, blur
        self._grid = grid = Grid(plane.shape, len(blur) + 2)
        self._full = _Band(grid, log_weight)
        self._small = _Band(Grid((max(2 * len(blur) + 2, 32),) * 2, 0), log_weight)
        self._coefficients = np.zeros(len(self._full.terms), np.float32)
        self._data = grid.forward(grid.extended(plane))
        self._field, self._dual = np.zeros((2, 2, *grid.shape), np.float32)
        self._energy = np.zeros(grid.shape, np.float32)
        self._pull = np.zeros_like(self._data)
        self._counts = np.zeros_like(_LOG_VARIANCES)
        self._use_kernel(blur)
        seen = grid.forward(np.ones_like(plane)) * self._kernel_transfer.conj()
        self._seen = grid.inverse(seen).clip(0, 1)

        typical = 20.0
        for _ in range(3):
            self._coupling = np.float32(1 / typical)
            self._update()
            freedom = np.interp(math.log(typical), _LOG_VARIANCES, self._freedoms())
            energy = (power(self._sharp) * grid.laplacian).mean() / plane.size
            typical = max(energy / freedom, 0.05)
        self._typical, self._coupling = np.float32(typical), np.float32(_COUPLING / typical)
        self._variances = np.full(grid.shape, self._typical)
        self._entries = _table_entries(self._variances)
        self._update()

    def fit_image(self) -> None:
        """Move towards the posterior mean, by three rounds of ADMM."""
        grid, stiffness = self._grid, self._coupling * self._variances
        kept, pull = (stiffness / (1 + stiffness)).ravel(), np.empty_like(stiffness)
        for step in range(3):
            if step != 1:
                filled = grid.inverse(self._sharp * self._transfer)
                filled[grid.observed] = self._plane
                self._data = grid.forward(filled)
            gradient(grid.inverse(self._sharp), self._field)
            _shrink(
                self._field.reshape(2, -1), self._dual.reshape(2, -1), kept, self._energy.ravel()
            )
            gradient_adjoint(self._field, pull)
            self._pull = grid.forward(pull)
            self._solve()

    def fit_variances(self) -> None:
        """Divide the gradients' local energy by their degrees of freedom (MacKay's rule)."""
        table = np.interp(_TABLE_PLACES, _LOG_VARIANCES, self._freedoms()).astype(np.float32)
        freedom = _smoothed(table.take(self._entries) * self._seen, _NEIGHBOURHOOD) + _STEADYING
        energy = _smoothed(self._energy, _NEIGHBOURHOOD) + 0.1 * _STEADYING * self._typical
        self._variances = energy / freedom
        self._entries = _table_entries(self._variances)
        levels = (self._entries[self._grid.observed][::2, ::2] + _FINE // 2) // _FINE
        counts = np.bincount(levels.ravel(), minlength=len(_LOG_VARIANCES))
        self._counts = (counts * self._plane.size / levels.size).astype(np.float32)

    def fit_filter(self) -> None:
        """Take a step of Fisher scoring."""
        small, blurred, signal = self._small, self._transfer * self._sharp, self._signal
        slope = self._full.project((blurred.conj() * (self._data - blurred)).real)
        slope -= small.project(self._counts @ signal)
        information = small.information(2 * self._counts @ signal**2) + 4 * np.eye(len(slope))
        step = np.linalg.solve(information, slope - 3 * self._coefficients)
        self._coefficients += step * 0.3 / max(abs(step).max(), 0.3)
        self._full.use(self._coefficients)
        small.use(self._coefficients)
        self._update()

    def fit_kernel(self) -> None:
        """Take a Newton step within the kernels that have no negative taps."""
        full, small, blur = self._full, self._small, self.blur
        residual = self._data - self._transfer * self._sharp
        correlation = full.grid.lags(
            self._sharp.conj() * residual * (full.weights * full.filter), len(blur)
        )
        doubt, curvature = (
            (n * self._counts * _VARIANCES @ (1 / (n + self._ratios))).reshape(small.filter.shape)
            * self._scene
            for n in (1, _CAUTION)
        )
        start = (curvature - _DOUBT * small.weights * doubt) * self._small_transfer
        correlation += small.grid.lags(start, len(blur))
        # The slope of a logarithmic penalty, which is milder on taps beside the path.
        correlation -= _SPARSITY / (
            blur + 0.3 * ndimage.correlate(blur, _AROUND) + 0.003 * blur.max()
        )
        taps = kernels.fitted(small.grid.lags(curvature, 2 * len(blur) - 1), correlation, blur)
        self._use_kernel(kernels.pruned(taps, _FAINTEST))
        self._update()

    def _use_kernel(self, blur: Pixels) -> None:
        self.blur, self._kernel_transfer = blur, self._grid.transfer(blur)
        self._small_transfer = self._small.grid.transfer(blur)

    def _update(self) -> None:
        """Follow a change of the kernel or the filter."""
        self._transfer = self._kernel_transfer * self._full.filter
        self._solve()
        self._scene = self._small.filter**2 / np.maximum(self._small.laplacian, 1e-3)
        # Of signal to noise, for each variance and frequency.
        self._ratios = np.outer(_VARIANCES, power(self._small_transfer) * self._scene)
        self._signal = self._ratios / (1 + self._ratios)

    def _solve(self) -> None:
        self._sharp = closest(
            self._data, self._transfer, self._pull, self._coupling, self._full.laplacian
        )

    def _freedoms(self) -> Pixels:
        """Return, for each variance, the share of the frequencies that stand above the noise."""
        freedoms: Pixels = self._signal @ self._small.shares
        return freedoms


def _table_entries(variances: Pixels) -> NDArray[np.intp]:
    places = (np.log(variances) - _LOG_VARIANCES[0]) * _FINE + 0.5
    entries: NDArray[np.intp] = places.clip(0, _FINE * (len(_LOG_VARIANCES) - 1)).astype(np.intp)
    return entries


@kernel
def _shrink(field: Pixels, dual: Pixels, kept: Pixels, energy: Pixels) -> None:
    """Scale ``field + dual``: what is removed goes to `dual`, the rest minus that to `field`."""
    for n in range(len(kept)):
        energy[n] = field[0, n] * field[0, n] + field[1, n] * field[1, n]
    for axis in range(2):
        slopes, rests = field[axis], dual[axis]
        for n in range(len(kept)):
            total = slopes[n] + rests[n]
            rests[n] = total - total * kept[n]
            slopes[n] = total - rests[n] - rests[n]


@kernel
def _smoothed(plane: Pixels, taps: Pixels) -> Pixels:
    """Convolve periodically along both axes, ten times as fast as SciPy does."""
    (height, width), reach = plane.shape, len(taps) // 2
    out, wrapped = np.zeros_like(plane), np.empty(width + 2 * reach, np.float32)
    for y in range(height):
        wrapped[:] = 0
        middle, target = wrapped[reach : reach + width], out[y]
        for n, tap in enumerate(taps):
            row = plane[(y + n - reach) % height]
            for x in range(width):
                middle[x] += tap * row[x]
        for x in range(reach):
            wrapped[x], wrapped[reach + width + x] = middle[width - reach + x], middle[x]
        for n, tap in enumerate(taps):
            row = wrapped[n : n + width]
            for x in range(width):
                target[x] += tap * row[x]
    return out
