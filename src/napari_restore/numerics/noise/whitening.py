"""Filters that turn correlated noise white."""

from functools import cache

import numpy as np

from napari_restore.contract import Pixels
from napari_restore.numerics.noise.blocks import Floats

_REACH = 3
_FLOOR = 0.1  # of the strongest frequency's power


def whitening_filter(covariance: Floats) -> Pixels:
    """Return a small filter after which the noise in a plane is about white, with unit power."""
    if covariance.size == 1:
        return np.asarray(covariance**-0.5, np.float32)
    response = _flattening(_power(covariance))
    central = _waves(_REACH) / len(response)
    return np.asarray(central.T @ response @ central, np.float32)


def whitened_power(covariance: Floats) -> float:
    """Return the variance of whitened noise: below 1 if some frequencies hold almost none."""
    if covariance.size == 1:
        return 1.0
    power = _power(covariance)
    return float(np.mean(np.maximum(power, 0) * _flattening(power) ** 2))


def slice_whitening_filter(correlation: float) -> Floats:
    """Return three taps that whiten noise with a Gaussian autocorrelation along one axis."""
    waves = _waves(6)
    response = _flattening(waves @ correlation ** np.arange(-6.0, 7) ** 2)
    return response @ _waves(1) / len(waves)


def _power(covariance: Floats) -> Floats:
    waves = _waves(len(covariance) - 1)
    lags = np.abs(np.arange(1 - len(covariance), len(covariance)))
    return np.asarray(waves @ covariance[np.ix_(lags, lags)] @ waves.T)


@cache
def _waves(reach: int) -> Floats:
    """Return the cosines that take taps from ``-reach`` to `reach` to a frequency response."""
    return np.cos(np.outer(np.arange(32) + 0.5, np.arange(-reach, reach + 1)) * np.pi / 32)


def _flattening(power: Floats) -> Floats:
    # Frequencies with almost no noise are not raised all the way, or errors would take over.
    return np.asarray(np.maximum(power, _FLOOR * power.max()) ** -0.5)
