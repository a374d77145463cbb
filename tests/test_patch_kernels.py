"""The compiled patch kernels against slow, literal versions."""

import numba
import numpy as np
import pytest
from numpy.lib.stride_tricks import sliding_window_view
from numpy.testing import assert_allclose

from napari_restore.algorithms.csr.coding import two_term_shrink
from napari_restore.algorithms.csr.dictionaries import learn
from napari_restore.contract import Task
from napari_restore.numerics import matrices
from napari_restore.numerics.grouping import Grouping
from napari_restore.numerics.groups import Groups
from napari_restore.numerics.shrinkage import Gain, shrink
from napari_restore.numerics.simd import load, store


def corners(groups, shape):
    """Return each member's first pixel, as indices into the image."""
    numbers = groups.flat(np.arange(np.prod(shape), dtype=np.float32).reshape(shape))
    return np.stack(np.unravel_index(numbers[groups.members].astype(int), shape), axis=-1)


@pytest.mark.parametrize(("rows", "inner", "columns"), [(16, 16, 16), (32, 48, 80), (48, 16, 32)])
def test_products_and_transposes(rng, rows, inner, columns):
    a, b = rng.random((rows, inner), np.float32), rng.random((inner, columns), np.float32)
    out = np.empty(rows * columns, np.float32)
    matrices.multiply(a.ravel(), b.ravel(), rows, inner, columns, out)
    assert_allclose(out, (a @ b).ravel(), rtol=1e-5)
    out = np.empty(a.size, np.float32)
    matrices.transpose(a.ravel(), rows, inner, out)
    assert (out == a.T.ravel()).all()


@pytest.mark.parametrize("size", [16, 48, 64])
def test_inverse_is_accurate_when_ill_conditioned(rng, size):
    tall = rng.normal(0, 30, (size, 3))
    matrix = np.float32(tall @ tall.T + np.eye(size))
    inverse = matrix.ravel().copy()
    matrices.invert(inverse, size, np.empty(4 * size, np.float32))
    assert_allclose(inverse.reshape(size, size), np.linalg.inv(matrix.astype(float)), atol=2e-3)


@pytest.mark.parametrize(
    ("shape", "grouping"),
    [
        ((30, 41), Grouping((5, 6), (4, 4), (9, 16), 32)),
        ((5, 20, 23), Grouping((2, 4, 4), (2, 5, 5), (1, 3, 8), 16)),
    ],
)
def test_groups_hold_the_nearest_patches(rng, shape, grouping):
    image = rng.random(shape, np.float32)
    groups = Groups(shape, grouping)
    groups.match(image[None], Task())
    patches = sliding_window_view(image, grouping.patch)
    places = np.moveaxis(np.indices(patches.shape[: len(shape)]), 0, -1)
    for members in corners(groups, shape):
        offsets = members - members[0]
        assert len(np.unique(members, axis=0)) == grouping.size
        assert (np.abs(offsets) <= grouping.reach).all()
        squares = np.square(patches - patches[tuple(members[0])])
        distances = squares.reshape(*places.shape[:-1], -1).sum(axis=-1)
        # The search may skip the window's outermost rows.
        inner = (np.abs(places - members[0]) < grouping.reach).all(axis=-1)
        inner[tuple(members.T)] = False
        assert distances[tuple(members.T)].max() <= distances[inner].min(initial=np.inf) + 1e-5


@pytest.mark.parametrize("gain", [Gain(0.7), Gain(3.1, cuts=5)])
def test_shrinkage_equals_an_eigendecomposition(photograph, rng, gain):
    clean = np.float32(photograph[100:140, 100:144] / 10)
    noisy = clean + rng.standard_normal(clean.shape, np.float32)
    basis, side, count = noisy if gain.cuts else clean, 6, 32
    groups = Groups(noisy.shape, Grouping((side, side), (4, 4), (8, 8), count))
    groups.match(basis[None], Task())

    window = np.outer(np.kaiser(side, 2), np.kaiser(side, 2))
    sums, masses = np.zeros((2, *noisy.shape))
    for members in corners(groups, noisy.shape):
        y, x = (
            sliding_window_view(image, (side, side))[tuple(members.T)].reshape(count, -1)
            for image in (noisy, basis)
        )
        components, lengths, _ = np.linalg.svd((x - x.mean(axis=0)).astype(float))
        variances = lengths**2 / side**2
        gains = variances / (variances + gain.knee)
        for _ in range(gain.cuts):
            gains = 3 * gains**2 - 2 * gains**3
        if gain.cuts:
            gains *= 1 - 1 / (variances + gain.knee)
        mixing = components * gains @ components.T + 1 / count
        for (row, column), weights in zip(members, mixing, strict=True):
            weight = window * (1 if gain.cuts else (weights @ weights) ** -2)
            place = np.s_[row : row + side, column : column + side]
            sums[place] += weight * (weights @ y).reshape(side, side)
            masses[place] += weight
    assert_allclose(shrink(groups, noisy, basis, 1.0, gain, Task()), sums / masses, atol=2e-3)


def test_two_term_shrinkage_minimises_its_objective(rng):
    @numba.njit
    def apply(value, to_zero, to_centroid, centroid, out):
        for i in range(0, len(out), 16):
            thresholds = load(to_zero, i), load(to_centroid, i)
            store(out, i, two_term_shrink(load(value, i), *thresholds, load(centroid, i)))

    value, centroid = rng.uniform(-4, 4, (2, 320)).astype(np.float32)
    to_zero, to_centroid = rng.uniform(0, 2, (2, 320)).astype(np.float32)
    centroid[:16] = 0
    out = np.empty_like(value)
    apply(value, to_zero, to_centroid, centroid, out)
    a = np.linspace(-4, 4, 8001)[:, None]
    objective = (a - value) ** 2 / 2 + to_zero * abs(a) + to_centroid * abs(a - centroid)
    assert_allclose(out, a[objective.argmin(axis=0), 0], atol=3e-3)


def test_dictionaries_are_orthonormal_and_fit_their_clusters(rng):
    stripes = np.tile(np.sin(np.arange(64) * 0.9), (64, 1))
    image = np.float32(np.hstack([stripes, stripes.T]) * 10 + rng.normal(0, 0.1, (64, 128)))
    dictionaries = learn(image, (4, 4), np.eye(16))
    atoms = dictionaries.analysis.reshape(-1, 16, 16)
    assert_allclose(atoms.transpose(0, 2, 1) @ atoms, [np.eye(16)] * len(atoms), atol=1e-5)
    assert_allclose(np.abs(atoms[:, :, -1]), 0.25, atol=1e-4)
    assert_allclose(dictionaries.noise, 1, atol=1e-5)
    centres = dictionaries.centres.reshape(16, -1)
    for patch in (image[9:13, 20:24].ravel(), image[30:34, 90:94].ravel()):
        code = patch @ atoms[np.argmin(dictionaries.half_energies - patch @ centres)]
        assert np.square(code[-3:]).sum() > 0.98 * np.square(code).sum()
