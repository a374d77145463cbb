"""The intensities that Richardson-Lucy's model of an image needs."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels, Sample
from napari_restore.numerics.noise.estimate import outside
from napari_restore.numerics.noise.model import NoiseModel
from napari_restore.numerics.noise.padding import Padding
from napari_restore.numerics.saturation import Saturation

_BLOCK = 4


@dataclass(frozen=True)
class Levels:
    """Intensities that the model needs, in the units of the tiles.

    Attributes
    ----------
    background
        What a pixel reads without any specimen. The scene is the light above it.
    zero
        What a pixel reads without any light. Noise grows from here.
    sigma
        The typical standard deviation of the noise.
    photon
        What one photon would add to a pixel, if photons made all the noise.
    padding
        The pixels outside the field of view, as deskewing and stitching leave them.
    ceiling
        The level from which pixels are saturated.
    """

    background: float
    zero: float
    sigma: float
    photon: float = 0.0
    padding: Padding | None = None
    ceiling: float = math.inf

    def unseen(self, image: Pixels) -> NDArray[np.bool_]:
        """Return which pixels hold no measurement."""
        is_padding = self.padding is not None and self.padding.mask(image)
        return np.asarray(is_padding | ~(image < self.ceiling))

    @classmethod
    def of(cls, sample: Sample, noise: NoiseModel, background: float | None) -> "Levels":
        """Measure the levels. A `background` in the user's units is taken as it is."""
        crops, padding = sample.crops(), outside(sample)
        if padding is not None:
            crops = padding.hidden(crops)
        darkest = min((float(c.variances[0]) ** 0.5 for c in noise.curves), default=0.0)
        lowest = float(np.fmin.reduce([np.fmin.reduce(crop, None) for crop in crops] or [0]))
        means = np.concatenate([[], *(_block_means(crop).ravel() for crop in crops)])
        means = means[~np.isnan(means)]
        if background is not None:
            level = (background - sample.offset) / sample.scale
        else:
            level = _background(means, darkest, lowest)
            for curve in noise.curves:
                if curve.gain > 0:  # photon noise ends where there is no light
                    unlit = curve.levels[0] - curve.variances[0] / curve.gain
                    level = max(level, min(float(unlit), lowest))
            if sample.offset + sample.scale * lowest > -1e-6 * sample.scale:
                level = max(level, -sample.offset / sample.scale)
        zero = max(min(lowest, level - darkest), level - 5 * darkest) - 1e-4
        light = max(float(means.mean()) if means.size else level, level) - zero
        ceiling = min(Saturation.of(sample).levels)
        return cls(level, zero, noise.sigma, noise.sigma**2 / light, padding, ceiling)


def _background(means: Pixels, sigma: float, lowest: float) -> float:
    """Return the level of a dark plateau, or one well below the darkest part if that is a slope.

    Dark objects and haze are slopes, and sharpening takes them lower than any pixel.
    """
    if means.size < 16:
        return lowest - 1
    low, common = np.quantile(means, (0.001, 0.15))
    noise = sigma / _BLOCK
    return float(min(low + 3 * noise, common + noise) - 2 * max(common - low - 2.5 * noise, 0))


def _block_means(crop: Pixels) -> Pixels:
    height, width = (n - n % _BLOCK for n in crop.shape[1:])
    rows = sum(crop[:, n:height:_BLOCK, :width] for n in range(_BLOCK))
    return np.asarray(sum(np.asarray(rows)[..., n::_BLOCK] for n in range(_BLOCK)) / _BLOCK**2)
