"""A change of intensity after which noise has unit variance everywhere, and its inverse."""

from dataclasses import dataclass, replace

import numpy as np

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.noise.blocks import Blocks, Floats
from napari_restore.numerics.noise.curve import Curve

_FAR = 1e12
_CELLS = 1024
_CALIBRATION_BLOCKS = 256


@dataclass(frozen=True)
class Stabiliser:
    """A piecewise linear transform.

    Attributes
    ----------
    levels, stabilised
        The knots of the transform.
    unbiased
        The mean intensity of a flat region whose stabilised mean is at each knot.
    """

    levels: Floats
    stabilised: Floats
    unbiased: Floats

    @classmethod
    def uniform(cls, sigma: float) -> "Stabiliser":
        """Return the transform for noise that does not depend on intensity."""
        ends = np.array([0.0, 1.0])
        return cls(ends, ends / sigma, ends)

    @classmethod
    def measured(cls, curve: Curve, blocks: Blocks) -> "Stabiliser":
        """Return the transform for a curve, with an inverse calibrated on the blocks.

        On a straight curve this is the generalised Anscombe transform. Averaging after any
        curved transform shifts the mean, by an amount that depends on the noise's distribution.
        Flat blocks show that shift directly, so no distribution has to be assumed.
        """
        if np.ptp(curve.variances) == 0:
            return cls.uniform(float(np.sqrt(curve.variances[0])))
        extremes = np.array([blocks.pixels.min(), blocks.pixels.max()], np.float64)
        levels = np.union1d(_knots(curve), extremes)
        deviations = np.sqrt(_variances(curve, levels))
        steps = 2 * np.diff(levels) / (deviations[1:] + deviations[:-1])
        # Summed outwards from the data, since the far ends would swamp the precision.
        below, above = np.split(steps, [np.searchsorted(levels, curve.levels[0])])
        stabilised = np.concatenate([-np.cumsum(below[::-1])[::-1], [0], np.cumsum(above)])

        # A region at the very end of the range cannot be an average of other values.
        shifts = dict.fromkeys(np.interp(extremes, levels, stabilised), 0.0)
        for members, variance in zip(curve.members, curve.variances, strict=True):
            pixels = blocks.pixels[members[:: len(members) // _CALIBRATION_BLOCKS + 1]]
            means = _mapped(pixels, levels, stabilised).mean(axis=1, dtype=np.float64)
            shift = np.mean(pixels.mean(axis=1) - np.interp(means, stabilised, levels))
            # Structure in a block adds to its shift as it adds to its variance.
            shifts[means.mean()] = shift * min(variance / pixels.var(axis=1, ddof=1).mean(), 1)
        places, amounts = np.transpose(sorted(shifts.items()))
        return cls(levels, stabilised, levels + np.interp(stabilised, places, amounts))

    def partial(self, share: float) -> "Stabiliser":
        """Return the transform for a denoiser that removes only `share` of the noise variance."""
        return replace(self, unbiased=self.levels + share * (self.unbiased - self.levels))

    def forward(self, pixels: Pixels) -> Pixels:
        """Return the pixels with noise of unit variance."""
        if len(self.levels) == 2:
            return pixels * np.float32(self.stabilised[1])
        return _mapped(pixels, self.levels, self.stabilised)

    def inverse(self, denoised: Pixels) -> Pixels:
        """Return the intensities that denoised, stabilised pixels stand for."""
        if len(self.levels) == 2:
            return denoised / np.float32(self.stabilised[1])
        return _mapped(denoised, self.stabilised, self.unbiased)


def _mapped(pixels: Pixels, knots: Floats, values: Floats) -> Pixels:
    return _interpolate(pixels.ravel(), knots, values).reshape(pixels.shape)


@kernel
def _interpolate(points: Pixels, knots: Floats, values: Floats) -> Pixels:
    """Do as `numpy.interp`, which is several times slower on points in no order."""
    slopes = np.diff(values) / np.diff(knots)
    # A table over the middle knots, where nearly all points lie, starts each search at its goal.
    low, high = knots[len(knots) // 5], knots[-len(knots) // 5]
    starts, cells_per_unit = np.zeros(_CELLS, np.intp), _CELLS / (high - low)
    for cell in range(1, _CELLS):
        starts[cell] = _piece(knots, starts[cell - 1], low + cell / cells_per_unit)
    out = np.empty_like(points)
    for n, point in enumerate(points):
        place = (point - low) * cells_per_unit
        piece = _piece(knots, starts[int(min(place, _CELLS - 1))] if place > 0 else 0, point)
        # The outermost knots are too far away to count from.
        near = max(piece, 1)
        out[n] = values[near] + slopes[piece] * (point - knots[near])
    return out


@kernel
def _piece(knots: Floats, piece: int, point: float) -> int:
    while piece < len(knots) - 2 and knots[piece + 1] <= point:
        piece += 1
    return piece


def _knots(curve: Curve) -> Floats:
    """Return intensities that cover any data: close together where the curve was measured."""
    count = len(curve.levels)
    between = np.interp(np.arange(4 * count - 3) / 4, range(count), curve.levels)
    outwards = np.append(1.25 ** np.arange(-10.0, 40), _FAR)
    below, above = np.sqrt(curve.variances[[0, -1]])
    return np.concatenate([between[0] - outwards * below, between, between[-1] + outwards * above])


def _variances(curve: Curve, levels: Floats) -> Floats:
    """Return the variance to divide out at each intensity, with the curve continued straight."""
    lowest, photon = curve.variances[0], curve.gain**2
    variances: Floats = np.interp(levels, curve.levels, curve.variances)
    variances += curve.gain * (levels - np.clip(levels, *curve.levels[[0, -1]]))
    # Anscombe's 3/8 of a photon keeps single photons from being stretched apart.
    few = np.clip(1 - variances / (4 * photon + 1e-30), 0, 1)
    return np.asarray(np.maximum(variances, lowest / 4) + min(3 / 8 * photon, 2 * lowest) * few)
