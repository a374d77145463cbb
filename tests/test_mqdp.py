import itertools

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.linalg import solve_banded
from scipy.ndimage import binary_dilation, binary_erosion
from skimage.restoration import denoise_tv_chambolle

import napari_restore as nr
from napari_restore.algorithms.mqdp import bellman, sweeps
from napari_restore.algorithms.mqdp.potential import Potential
from napari_restore.contract import Task
from napari_restore.numerics.metrics import psnr
from napari_restore.numerics.phantoms import flat_shapes

POTENTIALS = {
    "blake-zisserman": Potential.of("blake-zisserman", (1.2,), (3,)),
    "multi-range": Potential.of("multi-range", (0.6, 2), (4, 0.6, 0.04)),
}


def branches_of(potential, trust=0):
    weights = np.maximum(potential.weights, 1e-15)
    return np.stack([1 / weights, potential.constants, trust * weights], axis=1)


def solve_chain(values, potential, most):
    nodes = np.full((len(values), most, 3), np.inf)
    nodes[:, 0] = np.stack([values, np.ones_like(values), np.zeros_like(values)], axis=1)
    span = values.min(), values.max()
    return bellman.chain_marginals(nodes, 0 * values, branches_of(potential), span)[:, 0, 0]


def tridiagonal(values, weights):
    ties = np.pad(weights, 1)
    return solve_banded((1, 1), [-ties[:-1], 1 + ties[:-1] + ties[1:], -ties[1:]], values)


def evaluated(quadratics, x):
    means, variances, constants = quadratics.T[:, :, None]
    return (x - means) ** 2 / variances + constants


def random_quadratics(rng, count):
    return rng.uniform((-5, 0.2, 0), (5, 8, 6), (count, 3))


@pytest.mark.parametrize("potential", POTENTIALS.values(), ids=POTENTIALS)
def test_unreduced_chain_equals_enumeration(rng, potential):
    def energy(x, values):
        return np.sum((x - values) ** 2) + potential(np.diff(x)).sum()

    for length in (2, 3, 5, 6, 6, 7, 7):
        values = rng.normal(size=length) + rng.choice([0, 3], length)
        choices = itertools.product(potential.weights, repeat=length - 1)
        solutions = [tridiagonal(values, np.array(weights)) for weights in choices]
        best = solutions[np.argmin([energy(x, values) for x in solutions])]
        assert_allclose(solve_chain(values, potential, most=60), best, atol=1e-8)


def test_quadratic_case_equals_a_tridiagonal_solve(rng):
    potential, lines = Potential.of("quadratic", None, (2.5,)), rng.normal(size=(40, 21))
    expected = tridiagonal(lines, np.full(39, 2.5))
    assert_allclose(solve_chain(lines[:, 0], potential, most=3), expected[:, 0], atol=1e-10)
    nodes = np.float32([[lines], [np.ones_like(lines)]])
    sweeps.marginals(nodes, nodes[0].copy(), 0, np.float32(branches_of(potential)).ravel())
    assert_allclose(nodes[0, 0], expected, atol=1e-5)


@pytest.mark.parametrize("shift", [-1, 0, 1])
def test_fast_sweep_is_the_general_method_with_one_quadratic(rng, shift):
    means, guide = rng.normal(0, 2, (2, 2, 19, 37)).astype(np.float32)
    general = np.float32([means, rng.uniform(0.2, 1, means.shape), 0 * means])
    fast, branches = general[:2].copy(), np.float32(branches_of(POTENTIALS["multi-range"], 0.1))
    sweeps.marginals(fast, guide, shift, branches.ravel())
    bellman.marginals(general, guide, shift, branches.ravel(), Task())
    assert_allclose(fast, general[:2], atol=1e-4)


def test_pruning_keeps_exactly_the_lower_envelope(rng):
    x = np.linspace(-6, 6, 200_001)
    for count in (1, 2, 5, 20, 20, 40):
        quadratics = random_quadratics(rng, count)
        quadratics[: count // 2, 1] = 2  # equal curvatures cross only once
        lowest = {tuple(q) for q in quadratics[np.unique(evaluated(quadratics, x).argmin(axis=0))]}
        kept = bellman.prune(quadratics, count, (-6.0, 6.0), np.empty((count, 4)))
        assert {tuple(q) for q in quadratics[:kept]} == lowest


def test_k_means_keeps_the_lowest_of_each_group(rng):
    centres = np.array([[-8, 1, 0], [0, 1, 0], [8, 1, 0]])
    quadratics = np.repeat(centres, 4, axis=0) + rng.uniform(0, (0.2, 0.02, 3), (12, 3))
    expected = {tuple(group[group[:, 2].argmin()]) for group in np.split(quadratics, 3)}
    rng.shuffle(quadratics)
    kept = bellman.cluster(quadratics, 12, 3, (-10.0, 10.0), np.empty((15, 4)))
    assert {tuple(q) for q in quadratics[:kept]} == expected


def test_more_quadratics_come_closer_to_the_optimum(rng):
    potential, values = (
        POTENTIALS["multi-range"],
        rng.normal(size=400) + 3 * (np.arange(400) // 9 % 2),
    )
    exact = solve_chain(values, potential, most=40)
    errors = [np.mean((solve_chain(values, potential, most) - exact) ** 2) for most in (1, 2, 4)]
    assert errors[0] > errors[1] > errors[2]


def test_potential_changes_branch_at_its_ranges():
    potential = POTENTIALS["multi-range"]
    assert_allclose(potential([0, 0.6, -0.6, 2, 3]), [0, 1.44, 1.44, 3.624, 3.824])
    assert len(nr.MQDP(ranges=[0.5, 1, 2, 4]).pair_potential().weights) == 5


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"ranges": (2, 1)}, "must rise"),
        ({"ranges": (1,), "weights": (1, 2)}, "must fall"),
        ({"ranges": ()}, "at least one"),
        ({"weights": (1, 2)}, "takes 4 weight"),
        ({"potential": "quadratic", "ranges": 1}, "takes 0 range"),
        ({"potential": "huber"}, "one of multi-range"),
        ({"ranges": "1, 2"}, "a list"),
    ],
)
def test_bad_potentials_are_named(values, message):
    with pytest.raises(nr.RestoreError, match=message):
        nr.MQDP(**values)


@pytest.mark.parametrize("shape", [(200, 200), (40, 64, 64)])
def test_flat_regions_beat_total_variation_and_keep_their_steps(rng, shape):
    scene = flat_shapes(shape, rng)
    noisy = scene + rng.normal(0, 15, shape)
    smooth = nr.run(noisy, nr.MQDP(), axes="ZYX"[-len(shape) :]).image
    peer = max(psnr(denoise_tv_chambolle(noisy, w), scene, 255) for w in (8, 12, 16, 22, 30))
    assert psnr(smooth, scene, 255) > peer + 2
    step = smooth[scene == 220].mean() - smooth[scene == 60].mean()
    assert step == pytest.approx(160, rel=0.02)


@pytest.mark.parametrize(
    ("settings", "least"),
    [
        ({}, 29.3),
        ({"quadratics": 2}, 28.5),
        ({"potential": "blake-zisserman"}, 28.5),
        ({"potential": "quadratic"}, 25),
        ({"guidance": 0, "ranges": (0.66, 2.8), "weights": (4, 0.5, 0.05)}, 28),
    ],
)
def test_photograph_improves(photograph, rng, settings, least):
    truth = photograph[64:192, 64:192] if "quadratics" in settings else photograph
    noisy = truth + rng.normal(0, 20, truth.shape)
    assert psnr(nr.run(noisy, nr.MQDP(sigma=20, **settings)).image, truth, 255) > least


@pytest.mark.parametrize("sigma", [20, None])
def test_transposing_the_input_transposes_the_result(photograph, rng, sigma):
    noisy = rng.poisson(photograph[:200] + 50)
    upright, turned = (nr.run(image, nr.MQDP(sigma=sigma)).image for image in (noisy, noisy.T))
    assert_allclose(turned.T, upright, atol=1e-3)


def test_edges_outline_the_shapes(rng):
    y, x = np.ogrid[-50:50, -60:60]
    disc = np.hypot(y, x) < 30
    noisy = 100 * disc + rng.normal(0, 10, (2, 3, *disc.shape))
    noisy[0, 0, 50, 89] = np.nan
    assert nr.run(noisy, nr.MQDP(), axes="TSYX").labels is None
    labels = nr.run(noisy, nr.MQDP(edges=True), axes="TSYX").labels
    outline = disc & ~binary_erosion(disc)
    assert labels.shape == (2, *disc.shape)
    assert labels[0, 50, 89] == 0
    assert labels[1][outline].mean() > 0.95
    assert labels[1][~binary_dilation(outline)].mean() < 0.001


def test_transposing_holds_for_colour_and_uneven_spacing(rng):
    shapes = flat_shapes((90, 110), rng)
    noisy = np.dstack([shapes, 250 - shapes, 0 * shapes]) + rng.normal(0, 5, (90, 110, 3))
    even, upright, turned = (
        nr.run(image, nr.MQDP(sigma=5), axes="YXS", spacing=spacing).image
        for image, spacing in ((noisy, (1, 1)), (noisy, (4, 1)), (noisy.swapaxes(0, 1), (1, 4)))
    )
    assert_allclose(turned.swapaxes(0, 1), upright, atol=0.01)
    assert not np.allclose(even, upright, atol=0.1)


def test_a_clean_image_gets_thin_edges(photograph):
    assert 0.02 < nr.run(photograph, nr.MQDP(edges=True)).labels.mean() < 0.2
