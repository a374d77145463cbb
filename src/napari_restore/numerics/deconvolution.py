"""Deconvolution with a known kernel and an unknown boundary."""

import math
from functools import reduce

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.gaps import bridged
from napari_restore.numerics.grouping import Grouping
from napari_restore.numerics.groups import Groups
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.periodic import Grid, Spectrum, gradient, gradient_adjoint, power
from napari_restore.numerics.shrinkage import Gain, shrink

_ROUNDS = 16
_PATCH_ROUNDS = 7
_ROUNDS_PER_MATCH = 4
GROUPING = Grouping(patch=(8, 8), stride=(6, 6), reach=(8, 8), size=32)
# Both shrinkages use this threshold, which sets how fast the solver converges.
_THRESHOLD = 0.04
# No kernel is exact, so even an image without noise misses the model by this much.
_MODEL_ERROR = 0.006
_LOG_SHARE = 0.4
# The patches remove noise better than the solver, which may therefore leave more.
_SHARE_BEFORE_PATCHES = 0.7
_KNEE = 0.4
_BROAD = 0.25  # under a kernel with a higher peak, a point looks like a hot pixel
_RUN = 1024  # pixels at a time, which stay in the cache


class Solver:
    """Iterative shrinkage (ADMM) for ``½‖M(k∗x) − b‖² + weight·(Σφ(|∇x|) + log_weight·‖LoG∗x‖₁)``.

    ``M`` keeps the observed pixels. The rest of the grid is free, so the image's border does not
    ring. No term of the prior sees the mean of ``x``, which makes the solver unbiased.

    Parameters
    ----------
    image, blur
        The observed plane or volume ``b``, and the kernel ``k``: odd-sized, centred, of sum 1.
    sigma
        The standard deviation of the noise, which decides what counts as an outlier.
    weight, log_weight
        The strength of the prior, and that of its Laplacian-of-Gaussian term within it.
    knee
        ``φ(g) = knee·log(1 + g/knee)`` spares edges steeper than this. The default gives total
        variation, ``φ(g) = g``.
    unevenness
        A factor on `weight` for each pixel of the image, where the noise is not even.
    clipped
        The pixels at the detector's limit, which only say that ``k∗x`` is at least ``b``.
    missing
        The pixels that are as free as the margin. There, ``b`` is only where to start.

    Attributes
    ----------
    grid
        The periodic grid on which the following live.
    sharp, data, transfer
        The spectra of ``x``, of ``b`` with its unobserved margin filled in, and of ``k``.
    gain
        The inverse of the quadratic step's curvature. Times the noise variance, it approximates
        the variance of ``x`` at each frequency.
    """

    def __init__(
        self,
        image: Pixels,
        blur: Pixels,
        sigma: float,
        weight: float,
        log_weight: float = 0,
        knee: float = math.inf,
        unevenness: Pixels | None = None,
        clipped: NDArray[np.bool_] | None = None,
        missing: NDArray[np.bool_] | None = None,
    ) -> None:
        self.grid = grid = Grid(image.shape, [n * 3 // 2 for n in blur.shape])
        self._image, self._knee = image, knee
        self._tolerance = np.float32(0.05 + 4 * sigma) * (
            np.float32(1) if missing is None else ~missing
        )
        self._least_residual = -self._tolerance * (np.float32(1) if clipped is None else ~clipped)
        self._thresholds = np.full(grid.shape, _THRESHOLD, np.float32)
        if unevenness is not None:
            self._thresholds *= grid.extended(unevenness)
        self._coupling = np.float32(weight / _THRESHOLD)
        self._log_coupling = self._coupling * np.float32(log_weight) * grid.log
        self._prior_curvature = self._coupling * grid.laplacian + self._log_coupling * grid.log
        self._field, self._dual = np.zeros((2, image.ndim, *grid.shape), np.float32)
        self._pull, self._log_dual = np.zeros((2, *grid.shape), np.float32)
        self.data = grid.forward(grid.extended(image))
        self.use_kernel(blur)
        self.sharp: Spectrum = self._matched * self.gain

    def use_kernel(self, blur: Pixels) -> None:
        """Go on with another kernel."""
        self.transfer = self.grid.transfer(blur)
        self.gain = 1 / (power(self.transfer) + self._prior_curvature)
        self._matched = self.transfer.conj() * self.data

    def step(self) -> None:
        """Shrink the gradients and the LoG response, then fit the image to them and the data."""
        grid = self.grid
        gradient(grid.inverse(self.sharp), self._field)
        _shrink_gradient(
            self._field.reshape(len(self._field), -1),
            self._dual.reshape(len(self._dual), -1),
            self._thresholds.ravel(),
            np.float32(1 / self._knee),
        )
        gradient_adjoint(self._field, self._pull)
        total = self._coupling * grid.forward(self._pull) + self._matched
        if self._log_coupling.any():
            response = grid.inverse(self.sharp * grid.log) + self._log_dual
            self._log_dual = np.maximum(np.minimum(response, self._thresholds), -self._thresholds)
            total += self._log_coupling * grid.forward(response - 2 * self._log_dual)
        self.sharp = total * self.gain

    def refill(self) -> None:
        """Fill the margin with the blurred estimate, and bring outliers closer to it.

        This makes the data term Huber's, so that pixels outside the model ring less.
        """
        filled = self.grid.inverse(self.sharp * self.transfer)
        observed = filled[self.grid.observed]
        observed += (self._image - observed).clip(self._least_residual, self._tolerance)
        self.data = self.grid.forward(filled)
        self._matched = self.transfer.conj() * self.data


def halo(blur: Pixels) -> int:
    """Return the distance from a cut at which `deconvolve` feels it a tenth as much as its error.

    An inverse filter never ends, so this was measured, on photographs with simulated shake.
    """
    return 2 * int(max(blur.shape)) + GROUPING.halo[0]


def despiked(plane: Pixels) -> Pixels:
    """Level the hot and dead pixels: those that stand out more than any blurred point could."""
    if plane.ndim > 2:
        return np.stack([despiked(each) for each in plane])
    padded = np.pad(plane, 1, "reflect")
    around = [padded[:-2, 1:-1], padded[2:, 1:-1], padded[1:-1, :-2], padded[1:-1, 2:]]
    around += [padded[:-2, :-2], padded[:-2, 2:], padded[2:, :-2], padded[2:, 2:]]
    lowest, highest = reduce(np.minimum, around), reduce(np.maximum, around)
    levelled = plane.clip(lowest, highest)
    spikes = abs(plane - levelled) > 3 * (highest - lowest) + 0.05
    # Spikes that are many, or that are all there is, are single photons.
    count = np.count_nonzero(spikes)
    are_faults = count < 0.004 * plane.size and count < 0.02 * np.count_nonzero(highest > lowest)
    return np.where(spikes, levelled, plane) if are_faults else plane


def deconvolve(
    image: Pixels,
    blur: Pixels,
    sigma: float | Pixels,
    log_weight: float,
    task: Task,
    clipped: NDArray[np.bool_] | None = None,
) -> Pixels:
    """Undo a known blur, with the priors of `Solver` and then with groups of similar patches.

    A volume does without the patches.

    Parameters
    ----------
    image
        The blurred plane or volume, with values of about 0 to 1, and NaN where it is missing.
    blur
        The kernel: odd-sized, centred and summing to 1.
    sigma
        The standard deviation of the noise: a number, or an image of it.
    log_weight
        The strength of the Laplacian-of-Gaussian prior; 1 suits most images.
    task
        Progress and threads.
    clipped
        The saturated pixels, if there are any.
    """
    missing = None
    if (gaps := np.isnan(image)).any():
        missing, image = gaps, bridged(image)
    level = math.sqrt(np.mean(np.square(sigma)))
    unevenness = _weight(sigma) / _weight(level) if np.ndim(sigma) else None
    has_patches = image.ndim == 2 and min(image.shape) >= GROUPING.patch[0]
    share, knee = (_SHARE_BEFORE_PATCHES, _KNEE) if has_patches else (1, math.inf)
    weight = share * float(_weight(level))
    focus = blur.max(axis=tuple(range(blur.ndim - 2)))
    if focus.max() < _BROAD * focus.sum():
        image = despiked(image)
    solver = Solver(
        image, blur, level, weight, _LOG_SHARE * log_weight, knee, unevenness, clipped, missing
    )
    rounds = 3 * _ROUNDS if np.any(clipped) or missing is not None else _ROUNDS
    for done in range(rounds):
        task.report(0.3 * done / rounds)
        solver.step()
        solver.refill()
    if not has_patches:
        return solver.grid.inverse(solver.sharp)[solver.grid.observed]
    return _with_patches(solver, np.hypot(sigma, np.float32(_MODEL_ERROR)), task.part(0.3, 1))


def _weight(sigma: float | Pixels) -> Pixels:
    return np.asarray(2.2e-4 + 0.033 * sigma + 2.2 * sigma**2, np.float32)


def _with_patches(solver: Solver, error: Pixels, task: Task) -> Pixels:
    """Alternate between a step towards the data and shrinkage in the last estimate's patches.

    The steps get shorter and the shrinkage gentler from round to round.
    """
    grid, seen = solver.grid, solver.grid.observed
    level = math.sqrt(np.mean(np.square(error)))
    couplings = np.geomspace(1.2, 150, _PATCH_ROUNDS, dtype=np.float32) * level**1.26
    variances = np.geomspace(0.54, 0.017, _PATCH_ROUNDS, dtype=np.float32)
    matched, passed = solver.transfer.conj() * solver.data, power(solver.transfer)
    sharp = grid.inverse(solver.sharp)
    groups, removed = Groups(sharp[seen].shape, GROUPING), np.zeros_like(sharp)
    for done, part in enumerate(task.split([1] * _PATCH_ROUNDS)):
        if done % _ROUNDS_PER_MATCH == 0:
            groups.match(sharp[np.newaxis, *seen], part.part(0, 0.3))
        total = matched + couplings[done] * grid.forward(sharp - removed)
        noisy = grid.inverse(total / (passed + couplings[done])) + removed
        # A little of the new detail joins the basis, or what the solver missed could not return.
        basis, sharp = 0.85 * sharp[seen] + 0.15 * noisy[seen], noisy.copy()
        variance = variances[done] * error**2 / level
        sharp[seen] = shrink(groups, noisy[seen], basis, variance, Gain(1.0), part.part(0.3, 1))
        removed = np.float32(0.3) * (noisy - sharp)
    return sharp[seen]


@kernel
def _shrink_gradient(field: Pixels, dual: Pixels, thresholds: Pixels, bend: np.float32) -> None:
    """Shrink ``field + dual``: what is removed goes to `dual`, the rest minus that to `field`."""
    one = np.float32(1)
    removed = np.empty(_RUN, np.float32)
    for start in range(0, field.shape[1], _RUN):
        removed[:] = 1e-20
        for axis in range(len(field)):
            slopes, rests = field[axis, start : start + _RUN], dual[axis, start : start + _RUN]
            for n in range(len(slopes)):
                slopes[n] += rests[n]
                removed[n] += slopes[n] * slopes[n]
        limits = thresholds[start : start + _RUN]
        for n in range(len(limits)):
            length = np.sqrt(removed[n])
            removed[n] = min(one, limits[n] / (length * (one + bend * length)))
        for axis in range(len(field)):
            slopes, rests = field[axis, start : start + _RUN], dual[axis, start : start + _RUN]
            for n in range(len(slopes)):
                rests[n] = slopes[n] * removed[n]
                slopes[n] -= rests[n] + rests[n]
