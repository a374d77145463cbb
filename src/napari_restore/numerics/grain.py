"""How much of an image no blur can explain: its noise, and what compression has added."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_restore.contract import Pixels, Sample
from napari_restore.numerics.deconvolution import despiked
from napari_restore.numerics.gaps import bridged
from napari_restore.numerics.noise.curve import Curve
from napari_restore.numerics.noise.estimate import noise_model
from napari_restore.numerics.noise.padding import Padding
from napari_restore.numerics.planes import local_mean

_PATCH = 5
_MOST_PATCHES = 16384


@dataclass(frozen=True)
class Grain:
    """The white noise that deconvolution would amplify as much as an image's own.

    Attributes
    ----------
    sigma
        Its root mean square over the image.
    curves
        For each colour, how its variance follows the intensity. Empty if it does not.
    """

    sigma: float
    curves: tuple[Curve, ...] = ()

    @classmethod
    def of(cls, sample: Sample) -> "Grain":
        """Estimate it."""
        model = noise_model(sample, planar=True)
        sigma = model.white_sigma
        is_uneven = sigma > 0 and any(curve.gain for curve in model.curves)
        return cls(sigma, model.curves if is_uneven else ())

    def at(self, colours: Pixels) -> Pixels:
        """Return the standard deviation at each pixel of a plane."""
        if not self.curves:
            return np.full(colours.shape[1:], self.sigma, np.float32)
        around = (local_mean(bridged(each), 5) for each in colours)
        variances = sum(
            np.interp(means, curve.levels, curve.variances)
            + curve.gain * np.maximum(means - curve.levels[-1], 0)
            for curve, means in zip(self.curves, around, strict=True)
        )
        typical = sum(curve.mean_variance for curve in self.curves)
        return np.asarray(self.sigma * np.sqrt(np.maximum(variances / typical, 0.01)), np.float32)


def artefact_level(sample: Sample, padding: Padding | None) -> float:
    """Return the level of what demosaicing and compression leave, which the noise model skips.

    It is whiter between every second grey pixel, where some of the scene is mistaken for it too.
    """
    crops = padding.hidden(sample.crops()) if padding else sample.crops()
    sparse = [despiked(crop.mean(axis=0))[::2, ::2] for crop in crops]
    return 0.6 * math.sqrt(sample.shape[0]) * unexplained(sparse)


def unexplained(planes: list[Pixels]) -> float:
    """Return the standard deviation in the trailing principal components of small patches."""
    planes = [plane for plane in planes if min(plane.shape) >= _PATCH]
    if not planes:
        return 0.0
    stride = int(np.sqrt(sum(plane.size for plane in planes) / _MOST_PATCHES)) or 1
    windows = (sliding_window_view(plane, (_PATCH, _PATCH)) for plane in planes)
    patches = np.concatenate([w[::stride, ::stride].reshape(-1, _PATCH**2) for w in windows])
    repeats = (patches[:, 1:] == patches[:, :-1]).mean(axis=1)
    usable = np.isfinite(patches).all(axis=1) & (repeats < 0.9)
    patches = patches[usable].astype(np.float64)
    if len(patches) < 2 * _PATCH**2:
        return 0.0
    variances = np.linalg.eigvalsh(np.cov(patches, rowvar=False))
    # Noise alone spreads evenly about its mean; structure adds a tail.
    while variances.size > 2 and variances.mean() > np.median(variances):
        variances = variances[:-1]
    return float(np.sqrt(max(variances.mean(), 0)))
