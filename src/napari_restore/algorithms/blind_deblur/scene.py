"""The power spectrum of a sharp scene, as a smooth function of frequency and direction."""

import itertools
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_restore.algorithms.blind_deblur.view import View
from napari_restore.contract import Pixels
from napari_restore.numerics.periodic import Grid

# Squared angular frequency. Below it, shading rules and follows no law.
LOWEST = 0.004

_SLOPE = (-2.3, 0.8)  # mean and standard deviation
_BUMP_SPACING = 0.4
_BUMP_HEIGHT = 0.35
_ROUNDS = 6
# Mean and standard deviation of the squared width, in pixels, of the Gaussian blur that counts as
# in focus. A microscope spreads a point over several pixels; a camera hardly does.
_CAMERA_SOFTNESS = (0.15, 0.25)
_MICROSCOPE_SOFTNESS = (0.8, 0.7)
_SPOT_WIDTH = 2.5
_LUMINOUS_SKEW = (0.11, 0.19)
_FEW_PHOTONS = 0.02  # the noise, of the image's range


def radial_terms(squared: Pixels) -> list[Pixels]:
    """Return a constant, a power law and its bend, given the squared angular frequencies."""
    scale = np.log(squared + np.float32(LOWEST)) / 2 + 1
    return [np.ones_like(scale), scale, scale**2 / 2]


def angular_terms(grid: Grid, count: int) -> list[Pixels]:
    """Return the cosine and sine of the first `count` harmonics of a frequency's direction."""
    turn = np.exp(2j * np.arctan2(*grid.cycles)).astype(np.complex64)
    waves = itertools.accumulate([turn] * count, np.multiply)
    return [part for wave in waves for part in (wave.real, wave.imag)]


def luminosity(view: View) -> float:
    """Return how much the image is one of bright objects on a dark ground, from 0 to 1.

    The Laplacian of Gaussian answers an edge evenly both ways, and a spot or fibre one way. Where
    noise hides that, the noise itself tells: it is then that of counted photons.
    """
    plane = view.trusted_plane
    response = -ndimage.gaussian_laplace(plane - plane.mean(), _SPOT_WIDTH, truncate=5)
    skew = np.mean(response * abs(response)) / (np.mean(response**2) + 1e-30)
    counts_photons = (
        view.variance.max() > view.variance.min() and view.variance.mean() > _FEW_PHOTONS**2
    )
    return 1.0 if counts_photons else float(np.interp(skew, _LUMINOUS_SKEW, (0, 1)))


def misfit_of(ratio: Pixels, tail: float) -> Pixels:
    """Return the likelihood's pull on the expected power, given the measured one's ratio to it."""
    return np.asarray((tail + 1) * ratio / (tail + ratio) - 1, np.float32)


@dataclass(frozen=True)
class Spectra:
    """A Gaussian prior on the logarithm of the scene's power at some frequencies.

    Attributes
    ----------
    mean
        The expected logarithm, up to a constant.
    terms
        A row for each way in which scenes differ, at one standard deviation.
    """

    mean: Pixels
    terms: Pixels

    @classmethod
    def at(cls, squared: Pixels, luminous: float, others: list[Pixels]) -> "Spectra":
        """Return the prior at squared angular frequencies, with `others` as further terms."""
        softness, spread = np.multiply(_MICROSCOPE_SOFTNESS, luminous) + np.multiply(
            _CAMERA_SOFTNESS, 1 - luminous
        )
        constant, scale, _ = radial_terms(squared)
        # Objects of one size leave bumps, which must not pass for the rings of defocus.
        places = np.arange(scale.min(), scale.max(), _BUMP_SPACING, dtype=np.float32)
        bumps = np.exp(-0.5 * (np.subtract.outer(places, scale) / _BUMP_SPACING) ** 2)
        terms = [
            10 * constant,
            _SLOPE[1] * scale,
            float(spread) * squared,
            *_BUMP_HEIGHT * bumps,
            *others,
        ]
        return cls(_SLOPE[0] * scale - float(softness) * squared, np.stack(terms))

    def evidence(
        self, power: Pixels, passed: Pixels, noise: Pixels, counts: Pixels | float, tail: float
    ) -> tuple[NDArray[np.float64], Pixels]:
        """Return the log-likelihood of `power` for each row of `passed`, and the expected power.

        Parameters
        ----------
        power, counts
            The measured power at each frequency, and how many independent values each is worth.
        passed
            For each kernel, the share of the scene's power that it passes.
        noise
            The variance of the noise at each frequency.
        tail
            The degrees of freedom of the measurements: the fewer, the less a peak matters.
        """
        terms, unit = self.terms, np.eye(len(self.terms), dtype=np.float32)
        expected = np.exp(self.mean) * passed + np.float32(1e-30)
        level = np.log(power @ (expected**0.5).T / (expected**1.5).sum(axis=1))
        amounts = np.outer(level / terms[0, 0], unit[0])
        for done in range(_ROUNDS + 1):
            signal = np.exp((amounts @ terms).clip(max=40)) * expected
            variance = signal + noise
            ratio, share = power / variance, signal / variance
            # Fisher scoring. From far away it would creep or overshoot, or lose a signal that it
            # expects under the noise, so the first rounds fit logarithms, and all that stands out.
            if is_far := done < _ROUNDS // 2:
                share = np.maximum(share, power > 8 * noise)
            weighted = terms * (share * counts**0.5)[:, None]
            information = weighted @ weighted.swapaxes(1, 2) + unit
            if done < _ROUNDS:
                misfit = np.log(ratio) + 2 / tail if is_far else misfit_of(ratio, tail).clip(max=4)
                slope = (counts * share * misfit) @ terms.T - amounts
                step = np.linalg.solve(information, slope[..., None])[..., 0]
                change = abs((step @ terms) * share).max(axis=1, keepdims=True)
                amounts += step / np.maximum(change / (6 if is_far else 2), 1)
        surprise = counts * (np.log(variance) + (tail + 1) * np.log1p(ratio / tail))
        occam = np.linalg.slogdet(information)[1] + (amounts**2).sum(axis=1)
        return -surprise.sum(axis=1, dtype=np.float64) - occam / 2, variance
