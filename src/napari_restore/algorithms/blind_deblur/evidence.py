"""How well a kernel explains an image's power spectrum: a judge that needs no truth."""

import numpy as np
from scipy import ndimage

from napari_restore.contract import Pixels
from napari_restore.numerics.periodic import Grid, power

# Squared angular frequencies. Shading rules below this band; above it, compression and
# correlated noise do.
_BAND = (0.004, 1.4)
# The scene's spectrum may vary this finely with direction, so that parallel lines in the scene
# are not taken for a streak of blur.
_HARMONICS = range(2, 17, 2)
_ROUNDS = 7
# Heavy tails keep a few peaks, such as those of stripes, from deciding.
_TAIL = 4.0
# No estimated kernel is exact, so its dips are filled by this share of their surroundings.
_FILL = 0.12
_TAP_PRICE = 0.2
_FAINT = 0.04  # of the peak; fainter taps are free


class Evidence:
    """The likelihood of an image under each kernel, with the sharp scene integrated out.

    The scene is taken to have a smooth power spectrum, which is fitted anew for each kernel.
    A kernel therefore gains by dips that the image's spectrum shares, and loses heavily by dips
    that it does not, which are the frequencies at which deconvolution would ring.

    Parameters
    ----------
    plane, sigma
        The blurred image and the standard deviation of its noise.
    """

    def __init__(self, plane: Pixels, sigma: float) -> None:
        self._grid = grid = Grid(plane.shape, 0)
        self._used = (grid.laplacian > _BAND[0]) & (grid.laplacian < _BAND[1])
        laplacian = grid.laplacian[self._used]
        # Differences and a taper keep strong, coarse structure from leaking into the dips.
        slopes = np.stack([np.diff(plane, axis=0)[:, :-1], np.diff(plane, axis=1)[:-1]])
        taper = np.outer(*map(_taper, slopes.shape[1:]))
        periodogram = power(grid.forward(slopes * taper)).sum(axis=0)[self._used]
        self._power = periodogram / (laplacian * (taper**2).sum()) + np.float32(1e-12)
        self._noise = np.float32(sigma**2 + 1e-7)
        self._coverage = _coverage(slopes)

        down, across = (np.angle(1 + difference) for difference in grid.differences)
        angle, scale = np.arctan2(down, across)[self._used], np.log(laplacian) / 2
        harmonics = [wave(n * angle) for n in _HARMONICS for wave in (np.cos, np.sin)]
        self._basis = np.stack([np.ones_like(scale), scale, scale**2, *harmonics])
        self._inverse_square_law = np.zeros(len(self._basis), np.float32)
        self._inverse_square_law[:2] = np.log(np.mean(self._power * laplacian)), -2

    def __call__(self, blur: Pixels) -> float:
        """Return the log-likelihood of `blur`, less a price for each of its taps."""
        passed = self._passed(blur)
        variance = self._scene(passed) * passed + self._noise
        surprise = np.log(variance) + (_TAIL + 1) * np.log1p(self._power / (_TAIL * variance))
        likelihood = -self._coverage * surprise.sum(dtype=np.float64)
        return float(likelihood - _TAP_PRICE * np.count_nonzero(blur > _FAINT * blur.max()))

    def _passed(self, blur: Pixels) -> Pixels:
        """Return the share of the scene's power that the kernel passes at each frequency."""
        grid, size = self._grid, 2 * len(blur) - 1
        near = np.exp(-((np.arange(size, dtype=np.float32) - size // 2) ** 2) / 8)
        lags = grid.lags(power(grid.transfer(blur)), size)
        lags *= 1 - _FILL + _FILL * np.outer(near, near)
        passed: Pixels = np.maximum(grid.transfer(lags).real[self._used], 0)
        return passed

    def _scene(self, passed: Pixels) -> Pixels:
        """Fit the logarithm of the scene's power spectrum by Fisher scoring."""
        terms = self._inverse_square_law.copy()
        for _ in range(_ROUNDS):
            signal = np.exp(terms @ self._basis) * passed
            ratio = self._power / (signal + self._noise)
            slopes = self._basis * (signal / (signal + self._noise))
            misfit = (_TAIL + 1) * ratio / (_TAIL + ratio) - 1
            information = slopes @ slopes.T + np.eye(len(terms))
            terms += np.linalg.solve(information, slopes @ misfit).clip(-1.5, 1.5)
        scene: Pixels = np.exp(terms @ self._basis)
        return scene


def _coverage(slopes: Pixels) -> float:
    """Return the share of the image that holds detail. The rest says nothing about the blur."""
    detail = np.square(ndimage.uniform_filter(slopes, 3, axes=(1, 2))).sum(axis=0)
    local = ndimage.uniform_filter(detail, 16)[::8, ::8].astype(np.float64) + 1e-12
    return float(local.mean() ** 2 / np.mean(local**2))


def _taper(length: int) -> Pixels:
    from_end = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    ramp: Pixels = np.sin(np.pi / 2 * np.minimum(from_end / (0.15 * length), 1), dtype=np.float32)
    return ramp**2
