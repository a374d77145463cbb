"""Noise estimation."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from napari_restore.contract import Pixels

_PATCH = 5
_MOST_PATCHES = 16384


def white_sigma(crops: list[Pixels]) -> float:
    """Estimate the standard deviation of white noise.

    Image structure fills only the leading principal components of small patches, so the
    trailing ones measure the noise. Patches with missing or flat (clipped, padded) parts are
    left out.

    Parameters
    ----------
    crops
        Arrays of shape ``(colours, y, x)``, with NaN where pixels are missing.

    Returns
    -------
    float
        The estimate, or 0 if the crops are too small or hold no noise.
    """
    crops = [crop for crop in crops if min(crop.shape[1:]) >= _PATCH]
    if not crops:
        return 0.0
    stride = int(np.sqrt(sum(crop.size for crop in crops) / _MOST_PATCHES)) or 1
    windows = (sliding_window_view(crop, (_PATCH, _PATCH), axis=(1, 2)) for crop in crops)
    patches = np.concatenate([w[:, ::stride, ::stride].reshape(-1, _PATCH**2) for w in windows])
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
