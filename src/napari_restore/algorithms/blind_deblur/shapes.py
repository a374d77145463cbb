"""Kernels with one or two parameters. They are exact where they apply, and keep their tails."""

import math
from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy import special

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.evidence import (
    HIGHEST,
    Evidence,
    passed_power,
    squared_frequencies,
)
from napari_restore.algorithms.blind_deblur.scene import Spectra
from napari_restore.contract import Pixels
from napari_restore.numerics import blurs
from napari_restore.numerics.periodic import Grid

_RING_WIDTH = 0.05  # in angular frequency
_RINGS = math.ceil(math.sqrt(HIGHEST) / _RING_WIDTH)
# However many frequencies a ring holds, its mean strays from a smooth curve as that of this many.
_MOST_PER_RING = 150
_SHARES = (0.5, 0.35, 0.15)  # the prior odds of discs, Gaussians and pupils
_UNLIKELY = 4.0  # in log-likelihood
_CUTOFFS = np.geomspace(0.1, HIGHEST, 40)  # squared angular frequencies
_WALL_STEEPNESS = 20
_LEAKS = (0.0, 0.02)  # the power that passes a wall
_WALL_MARGIN, _DIPS_MARGIN = 40.0, 10.0  # in log-likelihood
_SHORTEST_LINE = 4
_HOPELESS = -50.0  # in log-likelihood
_LINE_STEPS = (0.6, 0.3)  # pixels


class Rings:
    """An image's power spectrum, averaged over all directions.

    Attributes
    ----------
    has_dips
        Whether a round kernel explains it clearly better than any cutoff.
    is_cut_off
        Whether it ends more abruptly than by any blur. Zero filling, holography and Fourier
        filters do that, and the end would pass for a disc's first dip.
    """

    def __init__(self, evidence: Evidence) -> None:
        rings = _ring_of(evidence.squared)
        counts = np.bincount(rings, minlength=_RINGS)
        held = counts > 0
        squared, power, noise = (
            _ring_means(rings, each)[held]
            for each in (evidence.squared, evidence.power, evidence.noise)
        )
        worth = (1 / (1 / (evidence.worth * counts[held]) + 1 / _MOST_PER_RING)).astype(np.float32)
        _, passed, priors = _round_shapes()
        walls = 1 / (1 + (squared / _CUTOFFS[:, np.newaxis]) ** _WALL_STEEPNESS)
        rivals = np.concatenate(
            [passed[:, held], *(walls + leak for leak in _LEAKS)], dtype=np.float32
        )
        scenes = Spectra.at(squared, evidence.luminous, [])
        scores = scenes.evidence(power, rivals, noise, worth, tail=50)[0]
        self._scores = scores[: len(priors)] + priors
        advantage = self._scores.max() - scores[len(priors) :].max()
        self.has_dips = bool(advantage > _DIPS_MARGIN)
        self.is_cut_off = bool(advantage < -_WALL_MARGIN)

    def round_kernel(self, size: int) -> Pixels:
        """Return the mean of the discs, Gaussians and defocused pupils, weighted by their evidence.

        Where the noise hides their differences, the mean does less harm than a wrong choice.
        """
        shapes, scores = _round_shapes()[0], self._scores
        likely = np.flatnonzero(scores > scores.max() - _UNLIKELY)
        mean = kernels.mean([shapes[n] for n in likely], special.softmax(scores[likely]))
        return kernels.centred(mean, min(len(mean), size))


def line_kernel(evidence: Evidence, size: int) -> Pixels:
    """Return the straight, steady motion that best explains the spectrum.

    Such motion leaves evenly spaced dips, so the cepstrum has a trough at its length and direction.
    """
    cepstrum = evidence.grid.lags(evidence.ripples, 2 * size - 5)
    offsets = np.indices(cepstrum.shape).reshape(2, -1).T - len(cepstrum) // 2
    is_long = np.hypot(*offsets.T) >= min(_SHORTEST_LINE, size - 3)
    travel = offsets[is_long][cepstrum.ravel()[is_long].argmin()].astype(float)

    def line(travel: NDArray[np.float64]) -> Pixels:
        return blurs.line(math.hypot(*travel), math.degrees(math.atan2(-travel[0], travel[1])))

    best = evidence(line(travel))
    for step in _LINE_STEPS if best > _HOPELESS else ():
        for move in step * np.eye(2):
            for moved in (travel + move, travel - move):
                if (score := evidence(line(moved))) > best:
                    best, travel = score, moved
                    break
    return kernels.trimmed(line(travel), size)


@cache
def _round_shapes() -> tuple[list[Pixels], Pixels, NDArray[np.float64]]:
    """Return the kernels, the power that each passes in each ring, and their log-priors."""
    families = [
        [blurs.disc(radius) for radius in np.geomspace(1.5, 20, 80)],
        # No dips confirm a Gaussian, and a wider one would fit any smooth specimen.
        [blurs.gaussian(sigma) for sigma in np.geomspace(0.8, 3.6, 19)],
        [
            blurs.pupil(airy, defocus)
            for airy in (2.5, 3.5, 5, 7)
            for defocus in (0, *np.geomspace(airy, 16, round(10 * math.log(16 / airy))))
        ],
    ]
    shapes = [shape for family in families for shape in family]
    priors = [
        math.log(share / len(f)) for share, f in zip(_SHARES, families, strict=True) for _ in f
    ]
    grid = Grid((128, 128), 0)
    squared = squared_frequencies(grid)
    used = squared < HIGHEST
    rings = _ring_of(squared[used])
    passed = [_ring_means(rings, passed_power(grid, shape)[used]) for shape in shapes]
    return shapes, np.stack(passed), np.array(priors)


def _ring_of(squared: Pixels) -> NDArray[np.intp]:
    return (np.sqrt(squared) / _RING_WIDTH).astype(np.intp)


def _ring_means(rings: NDArray[np.intp], values: Pixels) -> Pixels:
    counts = np.maximum(np.bincount(rings, minlength=_RINGS), 1)
    return (np.bincount(rings, values, _RINGS) / counts).astype(np.float32)
