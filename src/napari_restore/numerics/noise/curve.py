"""Noise variance as a function of intensity."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels
from napari_restore.numerics.noise.blocks import Blocks, Floats, quantile, radii, settled
from napari_restore.numerics.noise.spectrum import coefficient_variances

SIDE = 8

_MOST_BINS = 14
_FEWEST_BLOCKS = 12
# The low, middle and high band, as shares of the highest frequency that holds noise. Their
# centres form a geometric series.
_BANDS = ((0.19, 0.33), (0.35, 0.58), (0.65, 1.01))


@dataclass(frozen=True)
class Curve:
    """The noise variance in bins of intensity.

    Attributes
    ----------
    levels
        The mean intensity of each bin, ascending.
    measured, variances
        The variance as measured in each bin, and as the model takes it.
    gain
        The mean slope of the curve; 0 if variance does not grow with intensity.
    shares
        The part of the image in each bin.
    """

    levels: Floats
    measured: Floats
    variances: Floats
    gain: float
    shares: Floats

    @classmethod
    def uniform(cls, variance: float) -> "Curve":
        """Return the curve of noise that is known, and the same at every intensity."""
        return cls(np.zeros(1), np.full(1, variance), np.full(1, variance), 0.0, np.ones(1))

    @property
    def mean_variance(self) -> float:
        """The variance, averaged over the image."""
        return float(self.shares @ self.variances)


def measure_curve(blocks: Blocks, correlation: Floats, hidden: bool) -> Curve:
    """Measure the variance of noise at each intensity.

    Parameters
    ----------
    blocks
        Blocks of side `SIDE`; at least one.
    correlation
        The noise's autocorrelation.
    hidden
        Whether structure outweighs the noise at every frequency, as in a clean image.
    """
    expected = coefficient_variances(correlation, SIDE)
    radius = radii(SIDE)
    useful = expected > 0.05 * expected.max()
    frequency = radius / max(radius[useful].max(), 3.1)
    bands = np.array([(low < frequency) & (frequency <= high) for low, high in _BANDS])
    bands = np.vstack([bands, (radius > 0) & (frequency <= 0.34)])
    expected = np.maximum(expected, 0.02 * expected.max())
    power = blocks.power @ (bands.T / (bands @ expected)).astype(np.float32)
    freedom = (bands[2] @ expected) ** 2 / (bands[2] @ expected**2) * blocks.independence

    bins = _bins(blocks)
    members = [_flat_members(members, power[:, 3], power[:, 2]) for members in bins]
    levels = np.array([blocks.means[m].mean(dtype=np.float64) for m in members])
    low, middle, high, lowest = np.array(
        [power[m].mean(axis=0, dtype=np.float64) for m in members]
    ).T
    # Structure decays geometrically from band to band, noise does not: extrapolate to the limit.
    excess = np.maximum(middle - high, 0)
    leak = excess**2 / np.maximum(low - middle - excess, excess + 1e-30)
    measured = np.maximum(high - leak, (0.1 if hidden else 0.65) * high) + 1e-30
    chance = 2 / (freedom * np.array([len(m) for m in members]))
    errors = np.sqrt(chance + np.minimum(0.25 * excess / (high + 1e-30), 0.3) ** 2 + 0.04**2)
    purity = np.clip((2.2 - np.maximum(lowest, middle) / (high + 1e-30)) / 0.8, 0, 1)
    if (purity > 0.8).any():  # extrapolation cannot go below what plain noise shows elsewhere
        measured = np.maximum(measured, np.minimum(high, measured[purity > 0.8].min()))
    # Where structure could explain all of the high band, a bin is only an upper bound.
    evidence = np.clip(2 - 2 * leak / (high + 1e-30), 0, 1) + 2 * purity
    trend = _trend(levels, measured, errors, evidence)
    gain = float((trend[-1] - trend[0]) / (levels[-1] - levels[0] + 1e-30))
    # A bin departs from the law where the difference is beyond doubt.
    departure = np.log(measured / trend)
    certainty = np.clip((np.abs(departure) - 0.1) / errors / 2 - 1, 0, 1) * np.where(
        departure > 0, purity, 1
    )
    variances = trend * np.exp(departure * certainty)
    shares = np.array([len(members) for members in bins]) / len(blocks.means)
    return Curve(levels, measured, settled(variances), float(settled(gain)), shares)


def rough_variance(blocks: Blocks, levels: Pixels) -> Pixels:
    """Return a first guess of the noise variance at `levels`, up to a common factor."""
    power = blocks.power @ (radii(SIDE) > 2.5).astype(np.float32)
    bins = _bins(blocks)
    means = np.array([blocks.means[members[len(members) // 2]] for members in bins], np.float64)
    quiet = np.array([quantile(power[members], 0.2) + 1e-30 for members in bins])
    law = _trend(means, quiet, np.full(len(bins), 0.2), np.ones(len(bins)))
    return np.interp(levels, means, law).astype(np.float32)


def _bins(blocks: Blocks) -> list[NDArray[np.intp]]:
    """Split the blocks by intensity, half by count and half by range, so rare levels get bins."""
    order = np.argsort(blocks.means)
    means, fewest = blocks.means[order], int(_FEWEST_BLOCKS / blocks.independence**0.5)
    if len(order) < 4 * fewest:
        return [order]
    low, high = means[fewest], means[-fewest]
    places = np.linspace(0, 1, len(order)) + np.clip((means - low) / (high - low + 1e-30), 0, 1)
    count = min(_MOST_BINS, len(order) // (2 * fewest))
    cuts = [0]
    wanted = np.searchsorted(places, np.arange(1, count) * 2 / count).clip(max=len(order) - 1)
    for cut in np.searchsorted(means, means[wanted]):  # equal blocks stay together
        if cuts[-1] + fewest <= cut <= len(order) - fewest:
            cuts.append(int(cut))
    return np.split(order, cuts[1:])


def _flat_members(members: NDArray[np.intp], structure: Pixels, noise: Pixels) -> NDArray[np.intp]:
    """Drop blocks with structure, judged at low frequencies, and those with hot pixels."""
    low = structure[members]
    members = members[low <= 2.5 * quantile(low, 1 / 6)]
    high = noise[members]
    return np.asarray(members[high <= 3 * quantile(high, 0.75)])


def _trend(levels: Floats, measured: Floats, errors: Floats, evidence: Floats) -> Floats:
    """Return the simplest law that most bins follow.

    The laws are a constant (camera), a line (photons) and a square (speckle). Texture can only
    raise a bin, so a bin above a law costs at most its `evidence`, and one below it up to 3.
    """
    one, other = np.triu_indices(len(levels), 1)
    along = (levels - levels[one, None]) / (levels[other] - levels[one] + 1e-30)[:, None]
    laws, penalties = [np.outer(measured, np.ones(len(levels)))], [np.zeros(len(levels))]
    for power, penalty in ((1, 2.5), (2, 4.0)):
        roots = measured ** (1 / power)
        rise = roots[other] - roots[one]
        lines = (roots[one, None] + rise[:, None] * along)[rise > 0]
        laws.append(np.maximum(lines, roots.min() / 4) ** power)
        penalties.append(np.full(len(lines), penalty))
    candidates = np.concatenate(laws)
    misses = np.log(measured / candidates) / errors
    worst = np.where(misses > 0, evidence + 1e-9, 3)
    costs = (worst * misses**2 / (misses**2 + 4 * worst)).sum(axis=1) + np.concatenate(penalties)
    return np.asarray(candidates[np.argmin(costs)])
