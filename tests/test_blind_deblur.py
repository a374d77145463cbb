import numpy as np
import pytest
from scipy import ndimage, optimize, signal
from skimage import data
from skimage.registration import phase_cross_correlation

import napari_restore as nr
from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.evidence import Evidence, hidden_noise
from napari_restore.algorithms.blind_deblur.marginal import fit_to_marginal
from napari_restore.algorithms.blind_deblur.phase import phase_gain
from napari_restore.algorithms.blind_deblur.trial import tried
from napari_restore.algorithms.blind_deblur.view import View
from napari_restore.contract import Task
from napari_restore.numerics import phantoms
from napari_restore.numerics.blurs import disc, gaussian, line, pupil, shake, trace
from napari_restore.numerics.deconvolution import Solver, deconvolve
from napari_restore.numerics.periodic import LOG_WIDTH, Grid, gradient, gradient_adjoint, power

SHAKE = shake(15, np.random.default_rng(3))
HOOK = trace(6 * np.exp(1j * np.linspace(0, 3, 200)).view(float).reshape(-1, 2))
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
    fitted = kernels.fitted_to_spectra(
        grid, power(spectrum), spectrum.conj() * grid.forward(blurred), start
    )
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
    evidence = Evidence(View(shaken, np.full_like(shaken, 1e-4), np.ones_like(shaken)), 0)
    assert evidence(SHAKE) > evidence(kernels.identity()) == 0 > evidence(SHAKE.T.copy())


def test_marginal_fit_thins_a_smeared_kernel():
    smeared = ndimage.gaussian_filter(np.pad(HOOK, 3), 1)
    fitted = fit_to_marginal(degrade(CAMERA, HOOK), smeared, 0.01, 1, 20, Task())
    assert kernels.likeness(fitted, HOOK) > kernels.likeness(smeared, HOOK) + 0.03


def test_phase_tells_a_kernel_from_its_mirror_image(shaken):
    view = View(shaken, np.full_like(shaken, 1e-4), np.ones_like(shaken))
    assert phase_gain(view, SHAKE) > 0.02 > 0 > phase_gain(view, SHAKE[::-1, ::-1])
    assert phase_gain(view, gaussian(1)) == pytest.approx(0, abs=1e-3)


def test_distrusted_pixels_are_flattened_and_the_rest_is_kept(shaken):
    trust = np.broadcast_to(np.linspace(8, -7, 256, dtype=np.float32).clip(0, 1), shaken.shape)
    plane = View(shaken, np.ones_like(shaken), trust).trusted_plane
    change, slopes = np.diff(plane - shaken, axis=0), np.diff(shaken, axis=0)
    assert change[:, :80].std() < 0.1 * slopes[:, :80].std()
    assert np.diff(plane, axis=0)[:, 180:].std() < 0.1 * slopes[:, 180:].std()


def test_shake_is_found_and_removed(shaken, restored):
    assert psnr(restored.image, CAMERA[CROP]) > psnr(shaken, CAMERA[CROP]) + 7
    assert estimates(restored)["blur_found"]
    assert 13 <= estimates(restored)["kernel_size"] == len(restored.kernel) <= 25
    assert restored.kernel.min() >= 0
    assert restored.kernel.sum() == pytest.approx(1)


def test_result_is_not_shifted_and_equally_bright(restored):
    shift = phase_cross_correlation(CAMERA[CROP], restored.image, upsample_factor=20)[0]
    assert abs(shift).max() < 0.4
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
    image = degrade(scene, HOOK, crop=np.s_[:, :])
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

    def solved(log_weight):
        solver = Solver(image, SHAKE, 0.01, 8e-4, log_weight)
        for _ in range(16):
            solver.step()
            solver.refill()
        return solver.grid.inverse(solver.sharp)[solver.grid.observed]

    assert psnr(solved(0.4), cells) > psnr(solved(0), cells) + 0.2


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


def test_straight_motion_is_found():
    blur = line(17, 30)
    image = degrade(CAMERA, blur)
    result = nr.run(image, nr.BlindDeblur())
    assert kernels.likeness(result.kernel, blur) > 0.95
    assert psnr(result.image, CAMERA[CROP]) > psnr(image, CAMERA[CROP]) + 5


def test_shake_with_a_long_rest():
    path = np.outer(np.linspace(-0.8, 1, 400).clip(0), (7, 12))
    image = degrade(CAMERA, trace(path + np.sin(path[:, ::-1] / 3)))
    assert psnr(nr.run(image, nr.BlindDeblur()).image, CAMERA[CROP]) > psnr(image, CAMERA[CROP]) + 5


@pytest.fixture(scope="module")
def fibres():
    volume = phantoms.filaments((9, 256, 256), (0.3, 0.08, 0.08), np.random.default_rng(5))
    scene = ndimage.gaussian_filter(volume.sum(axis=0), 0.9)
    return 0.01 + scene / scene.max()


def photographed(scene, blur):
    return np.random.default_rng(0).poisson(2000 * ndimage.convolve(scene, blur)) / 2000


@pytest.mark.parametrize(("blur", "gain"), [(disc(5), 3), (gaussian(2.5), 1), (pupil(3, 6), 0.5)])
def test_defocus_of_sparse_fluorescence(fibres, blur, gain):
    image = photographed(fibres, blur)
    result = nr.run(image, nr.BlindDeblur())
    assert psnr(result.image, fibres) > psnr(image, fibres) + gain
    assert result.image.sum() == pytest.approx(image.sum(), rel=0.01)


def test_a_defocused_pupil_keeps_its_tails(fibres):
    result = nr.run(photographed(fibres, pupil(3, 6)), nr.BlindDeblur())
    assert result.kernel[result.kernel < 0.02 * result.kernel.max()].sum() > 0.005


def test_fluorescence_in_focus_comes_back(fibres):
    image = photographed(fibres, pupil(2.5))
    assert not estimates(nr.run(image, nr.BlindDeblur()))["blur_found"]


def test_uneven_noise_is_smoothed_where_it_is(rng):
    sigma = np.where(np.arange(256) < 128, 0.004, 0.04).astype(np.float32) * np.ones((256, 1), "f4")
    image = degrade(CAMERA, SHAKE, 0) + sigma * rng.standard_normal(sigma.shape, np.float32)
    even, uneven = (deconvolve(image, SHAKE, each, 1, Task()) for each in (0.028, sigma))
    for half in np.s_[:, :120], np.s_[:, 136:]:
        assert psnr(uneven[half], CAMERA[CROP][half]) > psnr(even[half], CAMERA[CROP][half]) + 0.3


def test_saturated_lights_are_reported_and_do_not_ring(restored):
    scene = CAMERA.copy()
    for y, x in [(100, 170), (200, 340), (280, 200)]:
        scene[y : y + 6, x : x + 6] = 12
    image = degrade(scene, HOOK).clip(max=1)
    result = nr.run(image, nr.BlindDeblur())
    assert estimates(result)["saturated_percent"] == pytest.approx(100 * (image == 1).mean(), 0.2)
    assert "saturated_percent" not in estimates(restored)
    assert kernels.likeness(result.kernel, HOOK) > 0.9
    dark = ~ndimage.maximum_filter(scene[CROP] > 1, 9)
    masked, plain = (deconvolve(image, HOOK, 0.01, 1, Task(), each) for each in (image == 1, None))
    assert psnr(masked[dark], scene[CROP][dark]) > psnr(plain[dark], scene[CROP][dark]) + 1


@pytest.fixture(scope="module")
def two_blurs():
    return degrade(CAMERA, HOOK), degrade(CAMERA, HOOK.T)


@pytest.mark.parametrize("inside", [0, 1])
def test_region_decides_the_kernel(two_blurs, inside):
    y, x = np.indices((256, 512))
    labels = 1 + (np.hypot(y - 128, x - 128 - 256 * inside) < 125)
    result = nr.run(np.hstack(two_blurs), nr.BlindDeblur(region=labels))
    assert kernels.likeness(result.kernel, (HOOK, HOOK.T)[inside]) > 0.85
    assert not np.array_equal(result.image[labels == 1], np.hstack(two_blurs)[labels == 1])


def test_region_of_another_shape(shaken):
    with pytest.raises(nr.RestoreError, match="draw it on this image"):
        nr.run(shaken, nr.BlindDeblur(region=np.ones((100, 256), bool)))


def test_each_frame_has_its_own_kernel_and_region(two_blurs):
    region = np.ones((3, 256, 256), bool)
    region[2] = False
    series = np.stack([*two_blurs, two_blurs[0]])
    result = nr.run(series, nr.BlindDeblur(region=region), axes="TYX")
    assert kernels.likeness(result.kernel[0], HOOK) > 0.9
    assert kernels.likeness(result.kernel[1], HOOK.T) > 0.9
    np.testing.assert_array_equal(result.image[2], series[2])


@pytest.mark.parametrize("axes", ["TYX", "QYX"])
def test_one_kernel_for_a_series(two_blurs, axes):
    series = np.stack([two_blurs[0] / 4, two_blurs[0]])
    result = nr.run(series, nr.BlindDeblur(per_frame=False), axes=axes)
    assert len(result.recipe["steps"][0]["estimates"]) == 1
    assert kernels.likeness(result.kernel.squeeze(), HOOK) > 0.9
    for frame, before, share in zip(result.image, series, (0.25, 1), strict=True):
        assert psnr(frame, share * CAMERA[CROP]) > psnr(before, share * CAMERA[CROP]) + 4


def test_a_kernel_that_would_ring_is_told_from_a_true_one(photograph):
    stripes = 0.25 * np.sin(np.add.outer(np.arange(256), np.arange(256)) * 2 * np.pi / 8)
    sharp, blur = np.float32(photograph / 512 + stripes), line(11.3, -45)
    views = [
        View(p, np.full_like(p, 1e-5), np.ones_like(p))
        for p in (sharp, ndimage.convolve(np.float32(photograph / 255), blur))
    ]
    assert tried(views[0], line(5.2, -45)).ringing > 0.1
    assert tried(views[1], blur).ringing < 0.01


@pytest.mark.parametrize("size", [9, 45])
@pytest.mark.parametrize("shape", [(48, 50), (50, 45)])
def test_lags_undo_the_transfer_function(size, shape, rng):
    grid, blur = Grid(shape, 0), rng.random((size, size), np.float32)
    np.testing.assert_allclose(grid.transfer(blur), np.fft.rfft2(grid.wrapped(blur)), atol=2e-3)
    np.testing.assert_allclose(grid.lags(grid.transfer(blur), size), blur, atol=1e-5)


@pytest.mark.parametrize("cutoff", [0.12, 0.25])
def test_an_image_with_a_cut_spectrum_is_not_taken_for_defocused(cutoff):
    grid = Grid(CAMERA.shape, 0)
    filtered = grid.inverse(grid.forward(CAMERA) * (np.hypot(*grid.cycles) < cutoff))
    image = degrade(filtered, kernels.identity(), 0.002)
    assert not estimates(nr.run(image, nr.BlindDeblur()))["blur_found"]


def test_a_phase_image_of_one_cell_comes_back():
    image = data.cell()[250:506, 290:546]
    assert np.array_equal(nr.run(image, nr.BlindDeblur()).image, image)


def test_a_small_piece_of_a_specimen_in_focus_comes_back():
    image = degrade(data.gravel() / np.float32(255), disc(2), crop=np.s_[100:164, 100:164])
    assert np.array_equal(nr.run(image, nr.BlindDeblur()).image, image)


def test_steepness_tells_steps_from_ramps_in_spite_of_noise():
    scene = np.float32(np.hypot(*(np.indices(CAMERA.shape) - 200)) < 60)
    planes = [degrade(scene, blur, 0.03) for blur in (kernels.identity(), line(11, 0), disc(4))]
    step, *ramps = (View(p, np.full_like(p, 0.03**2), np.ones_like(p)).steepness for p in planes)
    assert step == pytest.approx(0.71, abs=0.03)
    assert max(ramps) < 0.4


def test_a_rounded_kernel_keeps_its_width_and_loses_its_direction():
    def spread(blur):
        return np.sum(blur * np.square(np.indices(blur.shape) - len(blur) // 2).sum(axis=0))

    blur = np.pad(line(9, 20), 1)
    rounded = kernels.rounded(blur)
    np.testing.assert_allclose(rounded, np.rot90(rounded))
    assert spread(rounded) == pytest.approx(spread(blur), rel=0.05)


@pytest.mark.parametrize("depth", [10, 32])
def test_slices_that_are_alike_are_not_taken_for_axial_blur(depth, rng):
    stack = CAMERA[100:196, 200:296] + 0.01 * rng.standard_normal((depth, 96, 96), np.float32)
    assert np.array_equal(nr.run(stack, nr.BlindDeblur(), axes="ZYX").image, stack)


def test_a_shake_that_all_slices_share_is_removed(shaken, rng):
    stack = shaken + 0.002 * rng.standard_normal((8, *shaken.shape), np.float32)
    assert kernels.likeness(nr.run(stack, nr.BlindDeblur(), axes="ZYX").kernel[0], SHAKE) > 0.85


@pytest.mark.parametrize(("count", "radius", "contrast"), [(1, 15, 1), (25, 4, 1), (25, 6, -1)])
def test_beads_of_one_size_are_not_taken_for_defocused_points(count, radius, contrast, rng):
    centres = np.ones((200, 200), bool)
    centres[*rng.integers(20, 180, (2, count))] = False
    beads = ndimage.gaussian_filter(1.0 * (ndimage.distance_transform_edt(centres) < radius), 0.9)
    counts = rng.poisson(550 + 1000 * contrast * (beads - 0.5))
    assert np.array_equal(nr.run(counts, nr.BlindDeblur()).image, counts)


def test_layers_that_run_one_way_come_back(rng):
    y, x = np.indices((200, 256))
    depth = y - 6 * np.sin(x / 50)
    layers = sum(np.exp(-(((depth - place) / 4) ** 2)) for place in (60, 85, 97, 109))
    image = np.float32(layers * (1 + 0.1 * np.sin(x / 9)) + rng.normal(0, 0.02, y.shape))
    assert np.array_equal(nr.run(image, nr.BlindDeblur()).image, image)


def test_shake_on_a_dark_ground_needs_no_more_proof(fibres):
    path = np.outer(np.linspace(-0.5, 1, 400).clip(0), (4, 9))
    image = photographed(fibres, trace(path))
    assert psnr(nr.run(image, nr.BlindDeblur()).image, fibres) > psnr(image, fibres) + 3


def test_smoothed_noise_is_found_in_the_kernels_dips(shaken, rng):
    grain = ndimage.gaussian_filter(rng.standard_normal(shaken.shape, np.float32), 1)
    grainy = degrade(CAMERA, SHAKE, 0) + 0.015 * grain / grain.std()
    white, smoothed = (
        hidden_noise(View(p, np.full_like(p, sigma**2), np.ones_like(p)), SHAKE, 0.004)
        for p, sigma in ((shaken, 0.01), (grainy, 0.005))
    )
    assert white == 0
    assert 0.012 < smoothed < 0.04


@pytest.mark.parametrize("is_round", [False, True])
@pytest.mark.parametrize("lift", [0.3, -0.05], ids=["apart", "as dark as the scene"])
def test_the_sharp_edge_of_padding_does_not_hide_the_blur(shaken, is_round, lift):
    y, x = np.indices(shaken.shape)
    inside = np.hypot(y - 128, x - 128) < 125 if is_round else np.minimum(y, x) > 15
    image, true = inside * (shaken + lift), inside * (CAMERA[CROP] + lift)
    result = nr.run(image, nr.BlindDeblur()).image
    assert psnr(result, true) > psnr(image, true) + 4
    assert not result[~inside].any()


def test_an_image_of_repeated_pixels_comes_back():
    image = np.kron(data.text()[60:140, 60:140], np.ones((4, 4), np.uint8))
    assert np.array_equal(nr.run(image, nr.BlindDeblur()).image, image)


def test_a_stack_whose_region_is_empty_comes_back(rng):
    points = 5e4 * (rng.random((16, 64, 64)) < 0.003)
    series = rng.poisson([10 + ndimage.gaussian_filter(points, (2, 1.6, 1.6))] * 2)
    region = np.indices(series.shape)[0] == 0
    result = nr.run(series, nr.BlindDeblur(region=region), axes="TZYX").image
    assert result[0].max() > 1.5 * series[0].max()
    assert np.array_equal(result[1], series[1])


def test_an_empty_field_with_a_cell_cut_by_its_border_comes_back(rng):
    y, x = np.indices((150, 150))
    beyond_rim = np.hypot(y + 16, x - 75) - 20
    cell = 1 / (1 + np.exp(beyond_rim / 2)) + 0.1 * np.exp(-beyond_rim.clip(0) / 8)
    image = np.float32(cell + rng.normal(0, 0.004, cell.shape))
    assert np.array_equal(nr.run(image, nr.BlindDeblur()).image, image)


def test_a_kernel_that_digs_below_a_dark_ground_is_dropped():
    rng, points = np.random.default_rng(5), np.zeros((150, 150))
    points[*rng.integers(12, 138, (2, 25))] = 1
    pairs = ndimage.gaussian_filter(points + np.roll(points, (3, 5), (0, 1)), 0.7)
    counts = rng.poisson(20 + 1e4 * pairs)
    assert np.array_equal(nr.run(counts, nr.BlindDeblur()).image, counts)
