"""How well a kernel explains an image's power spectrum: a judge that needs no truth."""

import math

import numpy as np

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.scene import LOWEST, Spectra, angular_terms, misfit_of
from napari_restore.algorithms.blind_deblur.view import View
from napari_restore.contract import Pixels
from napari_restore.numerics.periodic import Grid, power
from napari_restore.numerics.planes import local_mean

# Squared angular frequency. Above it, compression and correlated noise rule.
HIGHEST = 3.6
# The scene's spectrum may vary this finely with direction, so that parallel lines in the scene
# are not taken for a streak of blur.
_HARMONICS = 8
_ANISOTROPY = 0.3
_ASTIGMATISM = 0.5
# Heavy tails keep a few peaks, such as those of stripes, from deciding.
_TAIL = 4.0
# No estimated kernel is exact, so its dips are filled by this share of their surroundings.
# The wider a blur is, the more it varies across the image.
_FILL = 0.03
_FILL_PER_TAP = 0.0012
_FILL_LAGS = 15
_HIDDEN_NOISE = 0.007
_MOST_HIDDEN = 0.8  # of the power
_EVENING = 0.3
_NOISE_STEP, _MOST_NOISE = 1.4, 5.0  # factors
_NOISE_BAND = 2.0  # squared angular frequency; deconvolution amplifies what lies below


class Evidence:
    """The likelihood of an image under each kernel, with the sharp scene integrated out.

    The scene is taken to have a smooth power spectrum, which is fitted anew for each kernel.
    A kernel therefore gains by dips that the image's spectrum shares, and loses heavily by dips
    that it does not, which are the frequencies at which deconvolution would ring. It gains a
    little by explaining a softness that sharp scenes do not have.

    Parameters
    ----------
    view
        The blurred image.
    luminous
        The image's `luminosity`.
    highest
        The squared angular frequency from which nothing counts.

    Attributes
    ----------
    grid, used
        The grid of frequencies, and those that count.
    squared, power
        The squared angular frequency and the image's power at each that counts.
    seen
        The share of the image's detail that the taper at its border leaves.
    worth
        How many independent measurements each of them amounts to, at most 1.
    noise
        The variance of the noise at each of them.
    luminous
        The parameter.
    """

    def __init__(self, view: View, luminous: float, highest: float = HIGHEST) -> None:
        plane, trust = view.plane, view.trust[:-1, :-1]
        self.grid = grid = Grid(plane.shape, 0)
        squared = squared_frequencies(grid)
        self.used = (squared > LOWEST) & (squared < highest)
        self.squared, self.luminous = squared[self.used], luminous
        # Differences and a taper keep strong, coarse structure from leaking into the dips.
        slopes = np.stack([np.diff(plane, axis=0)[:, :-1], np.diff(plane, axis=1)[:-1]])
        detail = np.square(local_mean(slopes, 3)).sum(axis=0) * trust**2 + np.float32(1e-12)
        # A few strong edges would outweigh the rest of the image.
        side = max(min(plane.shape) // 12, 5)
        around = local_mean(local_mean(detail / detail.mean(), side), side)
        evening = 1 / np.sqrt(abs(around) + np.float32(_EVENING))
        frame = np.outer(*map(_taper, detail.shape))
        self.seen = float(np.average(frame**2, weights=detail))
        taper = frame * evening * trust
        periodogram = power(grid.forward(slopes * taper)).sum(axis=0)[self.used]
        self.power = periodogram / (grid.laplacian[self.used] * (taper**2).sum()) + np.float32(
            1e-12
        )
        self.worth = _coverage(detail * evening**2)
        white = np.average(view.variance[:-1, :-1], weights=taper**2) + 1e-7
        self.noise = np.full_like(self.power, white)
        directions = [_ANISOTROPY * term[self.used] for term in angular_terms(grid, _HARMONICS)]
        directions += [_ASTIGMATISM * self.squared * term for term in directions[:2]]
        self._scenes = Spectra.at(self.squared, luminous, directions)
        # A camera's processing adds faint, smooth noise that fills the dips and is not measured.
        smooth = self._fit(kernels.identity())[1]
        self.noise = np.maximum(self.noise, np.minimum(_MOST_HIDDEN * smooth, _HIDDEN_NOISE**2))
        self._sharp_score, self._smooth = self._fit(kernels.identity())

    def __call__(self, blur: Pixels) -> float:
        """Return the log-likelihood of `blur`, less that of no blur."""
        return self._fit(blur)[0] - self._sharp_score

    @property
    def freedom(self) -> float:
        """The number of independent measurements that stand above the noise."""
        return self.worth * float(np.square(1 - self.noise / self._smooth).sum())

    @property
    def ripples(self) -> Pixels:
        """On the grid: how far the power lies above a smooth spectrum, from -1 to a few."""
        ripples = np.zeros(self.used.shape, np.float32)
        ripples[self.used] = misfit_of(self.power / self._smooth, _TAIL)
        return ripples

    def noise_level(self, blur: Pixels, least: float) -> float:
        """Return the standard deviation, from `least` up, that best fills a kernel's dips.

        A camera's processing smooths its noise, which hides most of it from other estimates.
        """
        passed = passed_power(self.grid, blur)[np.newaxis, self.used]

        def score(level: float) -> float:
            noise = np.full_like(self.power, level**2)
            return float(self._scenes.evidence(self.power, passed, noise, self.worth, _TAIL)[0][0])

        level, best = least, score(least)
        while level < _MOST_NOISE * least and (higher := score(_NOISE_STEP * level)) > best:
            level, best = _NOISE_STEP * level, higher
        return level

    def _fit(self, blur: Pixels) -> tuple[float, Pixels]:
        passed = passed_power(self.grid, blur)[np.newaxis, self.used]
        scores, variances = self._scenes.evidence(self.power, passed, self.noise, self.worth, _TAIL)
        return float(scores[0]), variances[0]


def hidden_noise(view: View, blur: Pixels, error: float) -> float:
    """Return the noise in a kernel's dips beyond the view's own, or 0 if `error` covers it."""
    least = math.hypot(view.sigma_at_edges, error)
    level = Evidence(view, 0, _NOISE_BAND).noise_level(blur, least)
    # The best level is only known to a step, and too high a one costs detail.
    level /= math.sqrt(_NOISE_STEP)
    return math.sqrt(level**2 - view.sigma_at_edges**2) if level > least else 0.0


def squared_frequencies(grid: Grid) -> Pixels:
    """Return the square of each angular frequency."""
    return np.square(2 * np.pi * np.hypot(*grid.cycles), dtype=np.float32)


def passed_power(grid: Grid, blur: Pixels) -> Pixels:
    """Return the share of the scene's power that a kernel passes at each frequency."""
    size = min(2 * len(blur) - 1, _FILL_LAGS)
    near = np.exp(-((np.arange(size, dtype=np.float32) - size // 2) ** 2) / 8)
    sharp = power(grid.transfer(blur))
    filled = grid.transfer(grid.lags(sharp, size) * np.outer(near, near)).real
    passed: Pixels = np.maximum(sharp + (_FILL + _FILL_PER_TAP * len(blur)) * (filled - sharp), 0)
    return passed


def _coverage(detail: Pixels) -> float:
    """Return the share of the image that holds detail. The rest says nothing about the blur."""
    local = local_mean(detail, 16)[::8, ::8].astype(np.float64) + 1e-12
    return float(local.mean() ** 2 / np.mean(local**2))


def _taper(length: int) -> Pixels:
    from_end = np.minimum(np.arange(length), np.arange(length)[::-1]) + 0.5
    ramp: Pixels = np.sin(np.pi / 2 * np.minimum(from_end / (0.15 * length), 1), dtype=np.float32)
    return ramp**2
