"""The compiled filters, against SciPy's."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage

from napari_restore.numerics.planes import along, correlated, gaussian, local_mean

SHAPES = [(1, 1), (3, 40), (40, 3), (16, 16), (2, 37, 53)]


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("side", [1, 4, 15])
def test_local_mean(rng, shape, side):
    planes = rng.normal(size=shape)
    expected = ndimage.uniform_filter(planes, side, axes=(-2, -1))
    assert_allclose(local_mean(planes, side), expected, atol=1e-5)


@pytest.mark.parametrize("shape", SHAPES)
def test_gaussian_and_matrix(rng, shape):
    planes, taps = np.float32(rng.normal(size=shape)), np.float32(rng.normal(size=(3, 5)))
    expected = ndimage.gaussian_filter(planes, 1.2, mode="nearest", radius=3, axes=(-2, -1))
    assert_allclose(gaussian(planes, 1.2, 3, "edge"), expected, atol=1e-5)
    expected = ndimage.correlate(planes, taps, axes=(-2, -1))
    assert_allclose(correlated(planes, taps), expected, atol=1e-5)


@pytest.mark.parametrize("axis", [0, 1, -2, -1])
def test_along_any_axis(rng, axis):
    array, taps = np.float32(rng.normal(size=(3, 5, 7, 19))), [0.2, 1, -3, 0, 0.5]
    expected = ndimage.correlate1d(array, taps, axis, mode="wrap")
    assert_allclose(along(array, taps, axis, "wrap"), expected, atol=1e-5)
