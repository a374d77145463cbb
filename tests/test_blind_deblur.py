import numpy as np
import pytest
from scipy import ndimage, optimize, signal
from skimage import data
from skimage.registration import phase_cross_correlation

import napari_restore as nr
from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.evidence import Evidence
from napari_restore.contract import Task
from napari_restore.numerics import phantoms
from napari_restore.numerics.blurs import disc, shake
from napari_restore.numerics.deconvolution import Solver, deconvolve
from napari_restore.numerics.periodic import LOG_WIDTH, Grid, gradient, gradient_adjoint, power

SHAKE = shake(15, np.random.default_rng(3))
CAMERA = data.camera() / np.float32(255)
CROP = np.s_[60:316, 130:386]


def psnr(image, true):
    return -10 * np.log10(np.mean((image - true) ** 2) + 1e-20)


def degrade(scene, blur, sigma=0.01, crop=CROP):
    """Blur, then crop, so that the border holds light from outside the frame."""
    blurred = ndimage.convolve(scene, blur, axes=(0, 1))[crop]
    return blurred + sigma * np.random.default_rng(0).standard_normal(blurred.shape, np.float32)


def estimates(result):
    return result.recipe["steps"][0]["estimates"][0]


@pytest.fixture(scope="module")
def shaken():
    return degrade(CAMERA, SHAKE)


@pytest.fixture(scope="module")
def restored(shaken):
    return nr.run(shaken, nr.BlindDeblur())


def test_transfer_function_is_convolution(rng):
    grid = Grid((30, 40), 0)
    plane = rng.random(grid.shape, np.float32)
    blurred = grid.inverse(grid.forward(plane) * grid.transfer(SHAKE))
    np.testing.assert_allclose(blurred, ndimage.convolve(plane, SHAKE, mode="wrap"), atol=1e-5)


def test_log_is_the_laplacian_of_a_gaussian():
    grid = Grid((64, 64), 0)
    y, x = np.indices(grid.shape) - 32
    spot = np.exp(-(y**2 + x**2) / (2 * 4.0**2)).astype(np.float32)
    # Smoothing a Gaussian spot adds the variances.
    variance = 4.0**2 + LOG_WIDTH**2
    smoothed = np.exp(-(y**2 + x**2) / (2 * variance)) * 4.0**2 / variance
    response = grid.inverse(grid.forward(spot) * grid.log)
    np.testing.assert_allclose(response, -ndimage.laplace(smoothed), atol=2e-4)


def test_gradient_and_its_adjoint(rng):
    plane, field = rng.random((9, 12), np.float32), rng.random((2, 9, 12), np.float32)
    slopes, pulled = np.empty_like(field), np.empty_like(plane)
    gradient(plane, slopes)
    gradient_adjoint(field, pulled)
    np.testing.assert_allclose(slopes, [np.roll(plane, -1, axis) - plane for axis in (0, 1)])
    assert (slopes * field).sum() == pytest.approx((plane * pulled).sum(), abs=1e-4)


def test_kernel_fit_is_non_negative_least_squares(rng):
    grid = Grid((24, 24), 0)
    sharp = rng.standard_normal(grid.shape, np.float32)
    blurred = ndimage.convolve(sharp, shake(4, rng), mode="wrap") + 0.2 * sharp[::-1]
    shifts = [np.roll(sharp, (y, x), (0, 1)).ravel() for y in range(-2, 3) for x in range(-2, 3)]
    expected = optimize.nnls(np.transpose(shifts), blurred.ravel())[0].reshape(5, 5)
    spectrum = grid.forward(sharp)
    start = np.full((5, 5), 1 / 25, np.float32)
    fitted = kernels.fitted(grid, power(spectrum), spectrum.conj() * grid.forward(blurred), start)
    np.testing.assert_allclose(fitted, expected / expected.sum(), atol=1e-4)


def test_solver_minimises_its_objective():
    blur, weight, log_weight = disc(1.2), 0.004, 0.5
    plane = degrade(CAMERA, blur, crop=np.s_[120:134, 220:234])
    solver = Solver(plane, blur, 0.01, weight, log_weight)
    grid = solver.grid
    for _ in range(600):
        solver.step()
        solver.refill()
    log = np.fft.fftshift(grid.inverse(grid.log))

    def energy(x):
        misfit = ndimage.convolve(x, blur, mode="wrap")[grid.observed] - plane
        slopes = np.hypot(*(np.roll(x, -1, axis) - x for axis in (0, 1)))
        response = signal.convolve2d(x, log, "same", boundary="wrap")
        return (misfit**2).sum() / 2 + weight * (slopes + log_weight * abs(response)).sum()

    best = grid.inverse(solver.sharp).astype(np.float64)
    for nudge in np.eye(best.size).reshape(-1, *best.shape)[::5] * 0.005:
        assert min(energy(best + nudge), energy(best - nudge)) > energy(best) - 1e-6


def test_known_kernel_is_undone_up_to_the_border(shaken):
    error = deconvolve(shaken, SHAKE, 0.01, 1, Task()) - CAMERA[CROP]
    assert psnr(error, 0) > psnr(shaken, CAMERA[CROP]) + 8
    rim = np.pad(np.zeros((240, 240), bool), 8, constant_values=True)
    assert psnr(error[rim], 0) > psnr(error[~rim], 0) - 3
    assert abs(error.mean()) < 1e-3


def test_hot_pixels_neither_ring_nor_hide_the_blur(shaken, restored):
    hot = shaken.copy()
    hot[30::50, 20::50] = 100
    result = nr.run(hot, nr.BlindDeblur())
    assert psnr(result.image, CAMERA[CROP]) > psnr(restored.image, CAMERA[CROP]) - 1


def test_bright_spots_keep_their_flux():
    spots = np.zeros((96, 96), np.float32)
    spots[20::25, 20::25] = 500
    result = deconvolve(degrade(spots, SHAKE, crop=np.s_[:, :]), SHAKE, 0.01, 1, Task())
    assert result.sum() == pytest.approx(spots.sum(), rel=0.01)
    assert result[spots > 0].min() > 200


def test_evidence_prefers_the_true_kernel(shaken):
    evidence = Evidence(shaken, 0.01)
    assert evidence(SHAKE) > evidence(kernels.identity()) > evidence(SHAKE.T.copy())


def test_shake_is_found_and_removed(shaken, restored):
    assert psnr(restored.image, CAMERA[CROP]) > psnr(shaken, CAMERA[CROP]) + 7
    assert estimates(restored)["blur_found"]
    assert 13 <= estimates(restored)["kernel_size"] == len(restored.kernel) <= 25
    assert restored.kernel.min() >= 0
    assert restored.kernel.sum() == pytest.approx(1)


def test_result_is_not_shifted_and_equally_bright(restored):
    shift = phase_cross_correlation(CAMERA[CROP], restored.image, upsample_factor=20)[0]
    assert abs(shift).max() < 0.3
    assert abs(kernels.centroid(restored.kernel)).max() < 0.02
    assert restored.image.mean() == pytest.approx(CAMERA[CROP].mean(), rel=2e-3)


@pytest.mark.parametrize(("blur", "sigma", "gain"), [(disc(4), 0.01, 3), (SHAKE, 0.04, 4)])
def test_defocus_and_noisy_shake(blur, sigma, gain):
    image = degrade(CAMERA, blur, sigma)
    result = nr.run(image, nr.BlindDeblur())
    assert psnr(result.image, CAMERA[CROP]) > psnr(image, CAMERA[CROP]) + gain


def test_colours_share_one_kernel():
    scene = data.astronaut() / np.float32(255)
    image = degrade(scene, SHAKE)
    result = nr.run(image, nr.BlindDeblur(), axes="YXS")
    assert result.kernel.ndim == 2
    assert psnr(result.image, scene[CROP]) > psnr(image, scene[CROP]) + 5


def test_large_image_is_estimated_where_its_edges_are():
    scene = np.pad(CAMERA[CROP], ((0, 60), (1000, 0)), "linear_ramp", end_values=0.5)
    image = degrade(scene, SHAKE, crop=np.s_[:, :])
    assert psnr(nr.run(image, nr.BlindDeblur()).image, scene) > psnr(image, scene) + 5


@pytest.mark.parametrize("name", ["camera", "coins", "brick", "text"])
@pytest.mark.parametrize("sigma", [0, 10])
def test_sharp_image_comes_back(name, sigma, rng):
    image = getattr(data, name)()[:256, 100:356]
    image = image + rng.normal(0, sigma, image.shape)
    assert psnr(nr.run(image, nr.BlindDeblur()).image / 255, image / 255) > 35


def test_no_blur_is_reported_with_an_identity_kernel():
    result = nr.run(CAMERA[CROP], nr.BlindDeblur(kernel_size=15))
    assert not estimates(result)["blur_found"]
    np.testing.assert_array_equal(result.kernel, np.pad([[1]], 7))


def test_log_helps_on_smooth_objects(rng):
    cells = phantoms.nuclei((9, 256, 256), (0.5, 0.1, 0.1), rng).mean(axis=0)
    cells = ndimage.gaussian_filter(cells, 1.5).astype(np.float32)
    image = degrade(cells, SHAKE, crop=np.s_[:, :])
    without, default = (psnr(deconvolve(image, SHAKE, 0.01, w, Task()), cells) for w in (0, 1))
    assert default > without + 0.2


def test_log_takes_part_in_the_kernel(shaken, restored):
    kernel = nr.run(shaken, nr.BlindDeblur(kernel_size=31, log_weight=0)).kernel
    assert abs(kernel - kernels.centred(restored.kernel, 31)).sum() > 0.02


@pytest.mark.parametrize(("side", "size"), [(6, 3), (16, 7), (44, None), (62, 31)])
def test_largest_kernel_that_fits(shaken, side, size):
    result = nr.run(shaken[40 : 40 + side, 60:160], nr.BlindDeblur(kernel_size=size))
    assert np.isfinite(result.image).all()


def test_kernel_too_large_for_the_image(shaken):
    with pytest.raises(nr.RestoreError, match="choose a smaller one"):
        nr.run(shaken[:50], nr.BlindDeblur(kernel_size=31))


@pytest.mark.parametrize("photons", [0.01, 0.05])
def test_single_photons_are_not_deblurred(photons):
    counts = np.random.default_rng(0).poisson(photons, (200, 200))
    assert np.array_equal(nr.run(counts, nr.BlindDeblur()).image, counts)


def test_a_cropped_kernel_stays_centred():
    blur = np.zeros((31, 31), np.float32)
    blur[24, 12], blur[0, 3] = 0.8, 0.2
    cropped = kernels.centred(kernels.within(blur, 31), 31)
    assert np.abs(kernels.centroid(cropped)).max() < 1e-5


def test_a_single_fibre_is_not_taken_for_a_streak():
    y, x = np.indices((300, 300))
    fibre = np.exp(-(((x - 0.6 * y - 60) / 9) ** 2)) * (1 + 0.1 * np.sin(y / 3))
    counts = np.random.default_rng(0).poisson(200 + 5000 * fibre)
    assert np.array_equal(nr.run(counts, nr.BlindDeblur()).image, counts)
