"""Noise variance as a function of intensity."""

from dataclasses import dataclass

import numpy as np

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.noise.bins import Bins, flat_means, quiet_levels
from napari_restore.numerics.noise.blocks import Blocks, Floats, radii, settled
from napari_restore.numerics.noise.spectrum import coefficient_variances

SIDE = 8

_PENALTIES = (0.0, 2.5, 4.0)  # of a constant, a line and a square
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


def measure_curve(blocks: Blocks, bins: Bins, correlation: Floats, hidden: bool) -> Curve:
    """Measure the variance of noise at each intensity.

    Parameters
    ----------
    blocks, bins
        Blocks of side `SIDE`, at least one, and their bins.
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
    power = (bands / (bands @ expected)[:, None]).astype(np.float32) @ blocks.power.T
    freedom = (bands[2] @ expected) ** 2 / (bands[2] @ expected**2) * blocks.independence

    low, middle, high, lowest, levels, counts = flat_means(blocks.means, power, bins)
    # Structure decays geometrically from band to band, noise does not: extrapolate to the limit.
    excess = np.maximum(middle - high, 0)
    leak = excess**2 / np.maximum(low - middle - excess, excess + 1e-30)
    measured = np.maximum(high - leak, (0.1 if hidden else 0.65) * high) + 1e-30
    chance = 2 / (freedom * counts)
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
    shares = np.diff(bins.starts) / len(blocks.means)
    return Curve(levels, measured, settled(variances), float(settled(gain)), shares)


def rough_variance(blocks: Blocks, bins: Bins, levels: Pixels) -> Pixels:
    """Return a first guess of the noise variance at `levels`, up to a common factor."""
    power = blocks.power @ (radii(SIDE) > 2.5).astype(np.float32)
    means, quiet = quiet_levels(blocks.means, power, bins)
    law = _trend(means, quiet, np.full(len(means), 0.2), np.ones(len(means)))
    return np.interp(levels, means, law).astype(np.float32)


@kernel
def _trend(levels: Floats, measured: Floats, errors: Floats, evidence: Floats) -> Floats:
    """Return the simplest law that most bins follow.

    The laws are a constant (camera), a line (photons) and a square (speckle), each through two
    bins. Texture can only raise a bin, so a bin above a law costs at most its `evidence`, and one
    below it up to 3.
    """
    count, least = len(levels), np.inf
    best, law, roots = np.empty(count), np.empty(count), np.empty(count)
    for power in range(3):
        floor = np.inf
        for n in range(count):
            roots[n] = np.sqrt(measured[n]) if power == 2 else measured[n]
            floor = min(floor, roots[n] / 4)
        for one in range(count):
            for other in range(one + 1, count) if power else range(one, one + 1):
                slope = (roots[other] - roots[one]) / max(levels[other] - levels[one], 1e-30)
                if power and roots[other] <= roots[one]:
                    continue
                cost = _PENALTIES[power]
                for n in range(count):
                    root = max(roots[one] + slope * (levels[n] - levels[one]), floor)
                    law[n] = root * root if power == 2 else root
                    miss = np.log(measured[n] / law[n]) / errors[n]
                    worst = evidence[n] + 1e-9 if miss > 0 else 3.0
                    cost += worst * miss**2 / (miss**2 + 4 * worst)
                if cost < least:
                    least, best, law = cost, law, best
    return best
