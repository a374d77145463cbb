"""Deconvolution with a known kernel and an unknown boundary."""

import math
from functools import reduce

import numpy as np

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.grouping import Grouping
from napari_restore.numerics.groups import Groups
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.periodic import Grid, Spectrum, gradient, gradient_adjoint, power
from napari_restore.numerics.shrinkage import Gain, shrink

_ROUNDS = 16
_PATCH_ROUNDS = 2
GROUPING = Grouping(patch=(8, 8), stride=(6, 6), reach=(8, 8), size=32)
# Both shrinkages use this threshold, which sets how fast the solver converges.
_THRESHOLD = 0.04
# No kernel is exact, so even an image without noise misses the model by this much.
_MODEL_ERROR = 0.006
_PATCH_VARIANCE = 0.08
_LOG_SHARE = 0.4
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
    ) -> None:
        self.grid = grid = Grid(image.shape, [n * 3 // 2 for n in blur.shape])
        self._image, self._knee = image, knee
        self._tolerance = 0.05 + 4 * sigma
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
            np.float32(_THRESHOLD),
            np.float32(1 / self._knee),
        )
        gradient_adjoint(self._field, self._pull)
        total = self._coupling * grid.forward(self._pull) + self._matched
        if self._log_coupling.any():
            response = grid.inverse(self.sharp * grid.log) + self._log_dual
            self._log_dual = response.clip(-_THRESHOLD, _THRESHOLD)
            total += self._log_coupling * grid.forward(response - 2 * self._log_dual)
        self.sharp = total * self.gain

    def refill(self) -> None:
        """Fill the margin with the blurred estimate, and bring outliers closer to it.

        This makes the data term Huber's, so that pixels outside the model, such as saturated
        ones, ring less.
        """
        filled = self.grid.inverse(self.sharp * self.transfer)
        observed = filled[self.grid.observed]
        observed += (self._image - observed).clip(-self._tolerance, self._tolerance)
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


def deconvolve(image: Pixels, blur: Pixels, sigma: float, log_weight: float, task: Task) -> Pixels:
    """Undo a known blur, with the priors of `Solver` and then with groups of similar patches.

    A volume does without the patches.

    Parameters
    ----------
    image
        The blurred plane or volume, with values of about 0 to 1.
    blur
        The kernel: odd-sized, centred and summing to 1.
    sigma
        The standard deviation of the noise.
    log_weight
        The strength of the Laplacian-of-Gaussian prior; 1 suits most images.
    task
        Progress and threads.
    """
    weight = 2.2e-4 + 0.033 * sigma + 2.2 * sigma**2
    solver = Solver(despiked(image), blur, sigma, weight, _LOG_SHARE * log_weight)
    for done in range(_ROUNDS):
        task.report(0.6 * done / _ROUNDS)
        solver.step()
        solver.refill()

    # Each round moves towards the data, then shrinks in the patches of the last estimate.
    grid, error = solver.grid, math.hypot(sigma, _MODEL_ERROR)
    coupling = np.float32(4 * error)
    sharp = grid.inverse(solver.sharp)
    if image.ndim > 2 or min(image.shape) < GROUPING.patch[0]:
        return sharp[grid.observed]
    groups = Groups(image.shape, GROUPING)
    groups.match(sharp[np.newaxis, *grid.observed], task.part(0.6, 0.7))
    for done in range(_PATCH_ROUNDS):
        total = solver.transfer.conj() * solver.data + coupling * grid.forward(sharp)
        basis, sharp = sharp, grid.inverse(total / (power(solver.transfer) + coupling))
        part = task.part(0.7, 1).part(done / _PATCH_ROUNDS, (done + 1) / _PATCH_ROUNDS)
        sharp[grid.observed] = shrink(
            groups,
            sharp[grid.observed],
            basis[grid.observed],
            _PATCH_VARIANCE * error,
            Gain(1.0),
            part,
        )
    return sharp[grid.observed]


@kernel
def _shrink_gradient(field: Pixels, dual: Pixels, threshold: np.float32, bend: np.float32) -> None:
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
        for n in range(_RUN):
            length = np.sqrt(removed[n])
            removed[n] = min(one, threshold / (length * (one + bend * length)))
        for axis in range(len(field)):
            slopes, rests = field[axis, start : start + _RUN], dual[axis, start : start + _RUN]
            for n in range(len(slopes)):
                rests[n] = slopes[n] * removed[n]
                slopes[n] -= rests[n] + rests[n]
