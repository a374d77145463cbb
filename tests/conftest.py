import numpy as np
import pytest
from skimage import data

from napari_restore.algorithms import METHODS
from napari_restore.contract import Filter, Map

RESTORERS = [each for each in METHODS if issubclass(each, Filter) and not issubclass(each, Map)]


@pytest.fixture(params=RESTORERS, ids=lambda method: method.name)
def method(request):
    """Each method that restores an image, with default settings."""
    return request.param()


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def photograph():
    pixels = data.camera()[60:316, 130:386].astype(np.float64)
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def degraded():
    """A shaken, noisy image with whole values in 0..127, on which every method has work to do."""
    from scipy.signal import fftconvolve

    streak = np.eye(7) / 7
    blurred = fftconvolve(data.camera()[70:236, 150:322] * 0.42 + 10, streak, "valid")
    pixels = np.round(blurred + np.random.default_rng(1).normal(0, 1, blurred.shape))
    pixels.flags.writeable = False
    return pixels
