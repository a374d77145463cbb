"""A change of intensity after which noise has unit variance everywhere, and its inverse."""

from dataclasses import dataclass
from functools import partial

import numpy as np

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.noise.blocks import Floats
from napari_restore.numerics.noise.curve import Curve
from napari_restore.numerics.planes import local_mean

_CELLS = 2048
_BATCH = 1024
_RESIDUAL_WINDOW = 15
_around = partial(local_mean, side=_RESIDUAL_WINDOW)
# Distances of the knots beyond the measured curve, in standard deviations.
_OUTWARDS = np.concatenate([1.25 ** np.arange(-10.0, 20), 100 * 2.0 ** np.arange(40)])


@dataclass(frozen=True)
class Stabiliser:
    """A piecewise linear transform that takes each of `levels` to its entry in `stabilised`."""

    levels: Floats
    stabilised: Floats

    @classmethod
    def of(cls, curve: Curve) -> "Stabiliser":
        """Return the transform for a curve: for a line, the generalised Anscombe transform."""
        if np.ptp(curve.variances) == 0:
            ends = np.array([0.0, 1.0])
            return cls(ends, ends / np.sqrt(curve.variances[0]))
        levels = _knots(curve)
        deviations = np.sqrt(_variances(curve, levels))
        steps = 2 * np.diff(levels) / (deviations[1:] + deviations[:-1])
        # Summed outwards from the data, since the far ends would swamp the precision.
        below, above = np.split(steps, [np.searchsorted(levels, curve.levels[0])])
        return cls(levels, np.concatenate([-np.cumsum(below[::-1])[::-1], [0], np.cumsum(above)]))

    def forward(self, pixels: Pixels) -> Pixels:
        """Return the pixels with noise of unit variance."""
        if len(self.levels) == 2:
            return pixels * np.float32(self.stabilised[1])
        return _mapped(pixels, self.levels, self.stabilised)[1]

    def inverse(self, denoised: Pixels, noisy: Pixels, stabilised: Pixels, task: Task) -> Pixels:
        """Return the expected intensity, given its stabilised estimate and the image it is from.

        The inverse transform is curved, which shifts the mean in two ways. Noise about an estimate
        adds to it: a quarter of a photon, for photons. And what a filter moves from a peak to its
        surroundings is worth less there. Both are averaged over the residuals nearby, as in Duan's
        smearing estimate, so that no distribution has to be assumed. Under a straight transform
        both vanish: a bias of the filter itself is not hidden.
        """
        if len(self.levels) == 2:
            return denoised / np.float32(self.stabilised[1])
        above, below = (
            np.interp(self.stabilised + n, self.stabilised, self.levels) for n in (1, -1)
        )
        bends = np.maximum(above + below - 2 * self.levels, 0.01 * (above - below))
        slopes, values, curvatures = _mapped(denoised, self.stabilised, self.levels, bends)
        residuals = stabilised - denoised

        def of_noise() -> Pixels:
            return _shared(_around(noisy - values - slopes * residuals), curvatures)

        def of_peaks() -> Pixels:
            mean_slopes = _around(slopes)
            shift = _around(slopes * residuals) - mean_slopes * _around(residuals)
            return _shared(shift, np.maximum(slopes - mean_slopes, 0) + 0.01 * slopes)

        for shift in list(task.map(lambda work, _: work(), (of_noise, of_peaks))):
            values += shift
        return values


def _shared(means: Pixels, shares: Pixels) -> Pixels:
    """Spread local means over their windows in proportion to positive shares."""
    totals = np.maximum(_around(shares), shares / _RESIDUAL_WINDOW**2 + 1e-30)
    return np.asarray(means * (shares / totals), np.float32)


def _knots(curve: Curve) -> Floats:
    """Return intensities that cover any data: close together where the curve was measured."""
    count = len(curve.levels)
    between = np.interp(np.arange(4 * count - 3) / 4, range(count), curve.levels)
    below, above = np.sqrt(curve.variances[[0, -1]])
    beyond = between[0] - _OUTWARDS * below, between[-1] + _OUTWARDS * above
    return np.unique(np.concatenate([between, *beyond]))


def _variances(curve: Curve, levels: Floats) -> Floats:
    """Return the variance to divide out at each intensity, with the curve continued straight."""
    lowest, photon = curve.variances[0], curve.gain**2
    variances: Floats = np.interp(levels, curve.levels, curve.variances)
    variances += curve.gain * (levels - np.clip(levels, *curve.levels[[0, -1]]))
    # Anscombe's 3/8 of a photon keeps single photons from being stretched apart.
    few = np.clip(1 - variances / (4 * photon + 1e-30), 0, 1)
    return np.asarray(np.maximum(variances, lowest / 4) + min(3 / 8 * photon, 2 * lowest) * few)


def _mapped(pixels: Pixels, knots: Floats, *functions: Floats) -> list[Pixels]:
    """Return the first piecewise linear function's slope at each pixel, then each one's value."""
    out = np.empty((len(functions) + 1, pixels.size), np.float32)
    _interpolate(pixels.ravel(), knots, np.array(functions), out)
    return list(out.reshape(-1, *pixels.shape))


@kernel
def _interpolate(points: Pixels, knots: Floats, values: Floats, out: Pixels) -> None:
    """Do as `numpy.interp`, which is several times slower on points in no order."""
    last = len(knots) - 2
    rates = np.empty((len(values), last + 1))
    for function in range(len(values)):
        for piece in range(last + 1):
            rise = values[function, piece + 1] - values[function, piece]
            rates[function, piece] = rise / (knots[piece + 1] - knots[piece])
    # A table over the middle knots, where nearly all points lie, starts each search at its goal.
    low, high = knots[len(knots) // 4], knots[-len(knots) // 4]
    starts, cells_per_unit, piece = np.zeros(_CELLS + 1, np.uint32), _CELLS / (high - low), 0
    for cell in range(1, _CELLS + 1):
        while piece < last and knots[piece + 1] <= low + (cell - 1) / cells_per_unit:
            piece += 1
        starts[cell] = piece
    ends, one = knots[1:].copy(), np.uint32(1)
    ends[last] = np.nan  # which no point reaches
    pieces = np.empty(_BATCH, np.uint32)
    for first in range(0, len(points), _BATCH):
        batch = points[first : first + _BATCH]
        for n in range(len(batch)):
            place = (batch[n] - low) * cells_per_unit + 1
            pieces[n] = min(place, _CELLS) if place > 0 else 0
        for n in range(len(batch)):
            found = starts[pieces[n]]
            found = np.uint32(found + np.uint32(ends[found] <= batch[n]))  # without a branch
            while ends[found] <= batch[n]:
                found = np.uint32(found + one)
            pieces[n] = found
        slopes = out[0, first:]
        for n in range(len(batch)):
            slopes[n] = rates[0, pieces[n]]
        for function in range(len(values)):
            results, start, rate = out[function + 1, first:], values[function], rates[function]
            for n in range(len(batch)):
                results[n] = start[pieces[n]] + rate[pieces[n]] * (batch[n] - knots[pieces[n]])
