"""How well a kernel explains an image's power spectrum: a judge that needs no truth."""

import numpy as np

from napari_restore.contract import Pixels
from napari_restore.numerics.periodic import Grid, power

_LOWEST = 0.004
_ROUNDS = 6
_TAIL = 4.0
_FILL = 0.1
_TAP_COST = 0.5


class Evidence:
    """The likelihood of an image under each kernel, with the sharp scene integrated out.

    The scene is taken as Gaussian, with a smooth power spectrum that is fitted anew for each
    kernel. A kernel therefore gains by dips that the image's spectrum shares, and loses heavily
    by dips that it does not, which are the frequencies at which deconvolution would ring.

    Parameters
    ----------
    plane, sigma
        The blurred image and the standard deviation of its noise.
    """

    def __init__(self, plane: Pixels, sigma: float) -> None:
        self._grid = grid = Grid(plane.shape, 0)
        # Differences and a taper keep strong, coarse structure from leaking into the dips.
        taper = np.outer(*(_taper(length - 1) for length in plane.shape))
        slopes = np.zeros((2, *grid.shape), np.float32)
        for axis in (0, 1):
            slope = np.diff(plane, axis=axis)[: len(taper), : taper.shape[1]]
            slopes[axis, : len(taper), : taper.shape[1]] = slope * taper
        self._used = grid.laplacian > _LOWEST
        laplacian = grid.laplacian[self._used]
        periodogram = power(grid.forward(slopes)).sum(axis=0)[self._used]
        self._power = periodogram / (laplacian * (taper**2).sum()) + np.float32(1e-12)
        self._noise = np.float32(sigma**2 + 1e-7)

        down, across = (np.angle(1 + difference) for difference in grid.differences)
        angle = 2 * np.arctan2(down, across)[self._used]
        scale = np.log(laplacian) / 2
        harmonics = [wave(n * angle) for n in (1, 2) for wave in (np.cos, np.sin)]
        self._basis = np.stack([np.ones_like(scale), scale, scale**2, *harmonics])

    def __call__(self, blur: Pixels) -> float:
        """Return the log-likelihood of `blur`, less a price for each of its taps."""
        grid, basis = self._grid, self._basis
        # No estimated kernel is exact, so its dips are partly filled.
        smoothing = np.exp(
            -2
            * sum(
                np.minimum(i, n - i) ** 2 / 16
                for i, n in zip(
                    np.indices(grid.shape, np.float32, sparse=True), grid.shape, strict=True
                )
            )
        )
        lags = grid.inverse(power(grid.transfer(blur))) * (1 - _FILL + _FILL * smoothing)
        passed = np.maximum(grid.forward(lags).real[self._used], 0)
        terms = np.zeros(len(basis), np.float32)
        terms[:2] = np.log(np.mean(self._power * np.exp(2 * basis[1]))), -2
        for _ in range(_ROUNDS):  # Fisher scoring
            signal = np.exp(terms @ basis) * passed
            ratio = self._power / (signal + self._noise)
            slopes = basis * (signal / (signal + self._noise))
            misfit = (_TAIL + 1) * ratio / (_TAIL + ratio) - 1
            information = slopes @ slopes.T + np.eye(len(basis), dtype=np.float32)
            terms += np.linalg.solve(information, slopes @ misfit).clip(-1.5, 1.5)
        variance = np.exp(terms @ basis) * passed + self._noise
        # Heavy tails keep a few peaks, such as those of stripes, from deciding.
        surprise = np.log(variance) + (_TAIL + 1) * np.log1p(self._power / (_TAIL * variance))
        return -float(surprise.sum(dtype=np.float64)) - _TAP_COST * np.count_nonzero(blur)


def _taper(length: int) -> Pixels:
    from_end = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    ramp: Pixels = np.sin(np.pi / 2 * np.minimum(from_end / (0.15 * length), 1), dtype=np.float32)
    return ramp**2
