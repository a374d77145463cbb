"""Deconvolution with a known PSF, and what is done to the PSF first."""

import dataclasses

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage
from scipy.signal import fftconvolve
from skimage import data

import napari_restore as nr
from napari_restore.contract import Task
from napari_restore.numerics import blurs, convolver, devices, phantoms, richardson_lucy
from napari_restore.numerics.levels import Levels
from napari_restore.numerics.metrics import psnr
from napari_restore.numerics.psf.repair import repaired
from napari_restore.numerics.scene_prior import ScenePrior
from napari_restore.preview import Previewer

SOLVERS = ["richardson-lucy", "regularised", "wiener"]
CPU = torch.device("cpu")


def gaussian(sigmas, reach):
    psf = ndimage.gaussian_filter(np.pad(np.ones((1,) * len(sigmas)), reach), sigmas)
    return psf / psf.sum()


PSF = gaussian((2.0, 1.4, 1.4), 8)


@pytest.fixture(scope="module")
def scene():
    """A crop of a larger volume of beads on a background of 20 photons: noisy, then true."""
    rng = np.random.default_rng(0)
    points = np.zeros((40, 80, 80))
    points[*rng.integers(0, points.shape, (150, 3)).T] = rng.uniform(2e4, 6e4, 150)
    truth, crop = ndimage.gaussian_filter(points, 1.1) + 20, np.s_[8:-8, 8:-8, 8:-8]
    return rng.poisson(fftconvolve(truth, PSF, "same")[crop]).astype(float), truth[crop]


def restored(image, psf=PSF, axes="ZYX", spacing=None, **parameters):
    return nr.run(image, nr.Deconvolve(psf=psf, **parameters), axes=axes, spacing=spacing)


def found(result):
    return result.recipe["steps"][0]["estimates"][0]


def gain(image, scene):
    return psnr(image, scene[1], 1) - psnr(*scene, 1)


@pytest.mark.parametrize(("solver", "least"), [("auto", 8), ("regularised", 2), ("wiener", 1.5)])
def test_a_crop_is_restored_and_keeps_its_light(scene, solver, least):
    image = restored(scene[0], solver=solver).image
    assert gain(image, scene) > least
    assert (image - 20).sum() == pytest.approx((scene[1] - 20).sum(), rel=0.03)


def test_the_estimates_reproduce_the_result_and_are_near_the_best(scene):
    result = restored(scene[0])
    rounds, background = found(result)["iterations"], found(result)["background"]
    assert background == pytest.approx(20, abs=1.5)
    assert_allclose(restored(scene[0], iterations=rounds).image, result.image, atol=0.01)
    others = [
        gain(restored(scene[0], iterations=n).image, scene) for n in (rounds // 3, 3 * rounds)
    ]
    assert gain(result.image, scene) > max(others) - 0.5


@pytest.mark.parametrize(("sigmas", "seed"), [((1.8, 0.6, 0.6), 4), ((0.8, 0.45, 0.45), 1)])
def test_bright_points_under_a_narrow_psf_do_not_stop_the_rounds_early(sigmas, seed):
    rng, psf, points = np.random.default_rng(seed), gaussian(sigmas, 7), np.zeros((16, 48, 48))
    points[*rng.integers(0, points.shape, (60, 3)).T] = rng.uniform(5e4, 2e5, 60)
    truth = ndimage.gaussian_filter(points, 0.4)
    image = rng.poisson(fftconvolve(truth, psf, "same") + 30).astype(float)
    assert gain(restored(image, psf).image, (image, truth + 30)) > 18


def test_without_boost_and_noise_a_round_is_richardson_and_lucys_update(rng, monkeypatch):
    monkeypatch.setattr(richardson_lucy, "_BOOST", 0)
    image, psf = rng.uniform(1, 2, (9, 12)).astype("f4"), blurs.shake(4, rng)
    solver = richardson_lucy.Solver(image, psf, Levels(0.5, 0, 0), image < 0, CPU)
    before = solver.scene.numpy().copy()
    seen, counts = np.zeros((2, *before.shape))
    seen[solver.inside], counts[solver.inside] = 1, image
    expected = ndimage.convolve(before, psf, mode="wrap") + 0.5
    ratio = ndimage.correlate(counts / expected, psf, mode="wrap")
    update = before * ratio / np.maximum(ndimage.correlate(seen, psf, mode="wrap"), 1e-9)
    solver.step()
    assert_allclose(solver.scene[solver.inside], update[solver.inside], rtol=1e-4)


@pytest.mark.parametrize("shape", [(21, 30), (7, 21, 30)])
def test_convolution_in_slabs_is_that_of_the_whole(rng, monkeypatch, shape):
    monkeypatch.setattr(convolver, "_SLAB_VOXELS", 3000)
    psf = rng.random((3, 5, 7)[-len(shape) :], "f4")
    blur = convolver.Convolver(shape, psf, psf.shape, CPU)
    scene, inside = rng.random(blur.grid.shape, "f4"), blur.grid.observed
    seen = blur.filtered(blur.tensor(scene), blur.transfer, torch.empty(shape))
    assert_allclose(seen, ndimage.convolve(scene, psf, mode="wrap")[inside], atol=1e-4)
    scene[:], scene[inside] = 0, seen
    back = blur.filtered(seen, blur.transfer.conj(), torch.empty(scene.shape))
    assert_allclose(back, ndimage.correlate(scene, psf, mode="wrap"), atol=1e-2)


@pytest.fixture(scope="module")
def hazy():
    psf = nr.Optics(na=1.0, immersion_index=1.33).psf((0.25, 0.13, 0.13)).values
    psf = psf[*(slice(n // 2 - 11, n // 2 + 12) for n in psf.shape)]
    return psf / psf.sum()


def photographed(truth, psf, crop, rng):
    """Return a crop with 1000 photons at the brightest on a background of 10: noisy, then true."""
    light = fftconvolve(truth, psf, "same")[crop].clip(0)
    photons = 1000 / light.max()
    return rng.poisson(photons * light + 10).astype(float), photons * truth[crop] + 10


def test_haze_from_above_the_stack_stays_outside(hazy, rng):
    points = np.zeros((44, 80, 80))
    points[*rng.integers((16, 0, 0), points.shape, (200, 3)).T] = rng.uniform(0.3, 1, 200)
    pair = photographed(ndimage.gaussian_filter(points, 1), hazy, np.s_[8:32, 12:-12, 12:-12], rng)
    image = restored(pair[0], hazy).image
    assert gain(image, pair) > 11
    assert (image - 10).sum() == pytest.approx((pair[1] - 10).sum(), rel=0.02)
    assert gain(restored(pair[0], hazy, iterations=3).image, pair) > 4


def test_solid_objects_are_smoothed_and_points_are_spared(scene, rng, monkeypatch):
    nuclei = phantoms.nuclei((32, 80, 80), (0.2, 0.13, 0.13), rng)
    pairs = photographed(nuclei, PSF, np.s_[4:-4, 8:-8, 8:-8], rng), scene

    def gains():
        return np.array([gain(restored(pair[0], iterations=35).image, pair) for pair in pairs])

    smoothed = gains()
    monkeypatch.setattr(ScenePrior, "flatten", lambda *arguments: None)
    assert all(smoothed - gains() > (1, -0.2))


@pytest.mark.parametrize("kernel", [blurs.disc(3), blurs.line(9, 45), blurs.gaussian(0.5)])
def test_many_rounds_on_a_wide_range_of_brightness_stay_stable(rng, kernel):
    truth = np.full((64, 64), 5.0)
    truth[10::20, 10::20] = [1e3, 3e4, 1e6]
    image = rng.poisson(ndimage.convolve(truth, kernel)).astype(float)
    result = restored(image, kernel, "YX", iterations=300).image
    assert_allclose(result[10::20, 10::20], truth[10::20, 10::20], rtol=0.3)


@pytest.mark.parametrize("solver", SOLVERS)
def test_signed_data_and_dark_detail_are_restored_up_to_the_border(photograph, rng, solver):
    psf, truth = blurs.disc(3), 8 * photograph - 1000
    blurred = fftconvolve(truth, psf, "valid") + rng.normal(0, 8, (248, 248))
    truth = truth[4:-4, 4:-4]
    image = restored(blurred, psf, "YX", solver=solver).image
    assert gain(image, (blurred, truth)) > 2.5
    rim = np.pad(np.zeros((240, 240), bool), 4, constant_values=True)
    assert gain(image[rim], (blurred[rim], truth[rim])) > 0
    assert image.mean() == pytest.approx(truth.mean(), abs=3)


def test_photons_do_not_ring_below_zero_and_signed_data_may(rng):
    truth = np.full((96, 96), 15.0)
    truth[*rng.integers(12, 84, (2, 40))] = 2e4
    image = rng.poisson(ndimage.gaussian_filter(truth, 1.1)).astype(float)
    photons, signed = (restored(image - n, blurs.gaussian(1.5), "YX").image + n for n in (0, 1000))
    assert signed.min() < -100
    assert photons.min() > -1
    assert photons.sum() == pytest.approx(signed.sum(), rel=1e-3)


def test_tiles_leave_no_seam(scene, monkeypatch):
    whole, footprint = restored(scene[0], iterations=20).image, nr.Deconvolve.footprint
    monkeypatch.setattr(
        nr.Deconvolve, "footprint", lambda *a: dataclasses.replace(footprint(*a), tile=(12, 32, 32))
    )
    assert np.abs(restored(scene[0], iterations=20).image - whole).max() < 0.01 * whole.max()


def noisy(psf):
    return np.random.default_rng(1).poisson(3e3 * np.pad(psf, 8) / psf.max() + 100)


@pytest.mark.parametrize(
    ("psf", "told"),
    [
        (np.pad(PSF, ((6, 0), (0, 10), (2, 0))), "moved it to the centre by -3.0 × +5.0 × -1.0"),
        (np.pad(PSF, (1, 0)), "made its size odd"),
        (5000 * PSF, "scaled it"),
        (5000 * PSF + 100, "subtracted a background of 100"),
        (noisy(PSF), "cleared the noise"),
        (np.fft.ifftshift(PSF), "moved it from the corners"),
        (np.pad(PSF, 50), ""),
        (nr.PSF(gaussian((4, 2.8, 2.8), 16), "ZYX", (0.1, 0.05, 0.05)), "resampled it from 0.1 × "),
    ],
)
def test_a_psf_is_put_right_and_the_user_is_told(scene, psf, told):
    result = restored(scene[0], psf, spacing=(0.2, 0.1, 0.1), iterations=10)
    clean = restored(scene[0], iterations=10).image
    assert np.std(result.image - clean) < 0.08 * np.std(clean - scene[0])
    assert told in found(result).get("psf_repairs", "")


def test_a_psf_centred_between_voxels_shifts_nothing():
    places = np.arange(16) - 7.5
    kernel, _ = repaired(np.exp(-(np.hypot.outer(places, places) ** 2) / 8), {}, (64, 64), {})
    assert_allclose(ndimage.center_of_mass(kernel), np.floor_divide(kernel.shape, 2), atol=0.01)


@pytest.mark.parametrize(
    "kernel",
    [np.ones((7, 7)) / 49, np.eye(9) / 9, blurs.disc(4), blurs.gaussian(2), blurs.pupil(3)],
)
def test_a_clean_kernel_is_left_alone(kernel):
    same, repairs = repaired(kernel, {}, (64, 64), {})
    assert repairs == []
    assert_allclose(np.pad(same, (len(kernel) - len(same)) // 2), kernel, atol=2e-4)


def test_a_psf_far_deeper_than_the_stack_is_cut(scene):
    result = restored(scene[0][10:13], gaussian((5, 1.4, 1.4), 20), iterations=5)
    assert "cut it down" in found(result)["psf_repairs"]
    assert gain(result.image, (scene[0][10:13], scene[1][10:13])) > 0


@pytest.mark.parametrize("depth", [2, 4])
def test_a_few_slices_of_a_thick_specimen_are_sharpened_and_keep_their_light(hazy, rng, depth):
    points = np.zeros((30, 110, 110))
    points[*rng.integers(0, points.shape, (600, 3)).T] = rng.uniform(0.3, 1, 600)
    crop = np.s_[13 : 13 + depth, 12:-12, 12:-12]
    pair = photographed(ndimage.gaussian_filter(points, 1), hazy, crop, rng)
    image = restored(pair[0], hazy).image
    assert gain(image, pair) > 6
    assert (image - 10).sum() == pytest.approx((pair[1] - 10).sum(), rel=0.12)


def test_a_faint_specimen_in_a_small_stack_keeps_its_light(rng):
    truth = np.zeros((12, 32, 32))
    truth[6, 10::12, 10::12] = 2000
    light = fftconvolve(ndimage.gaussian_filter(truth, 1), PSF, "same")
    noise = rng.normal(0, 10, (3, *light.shape))
    # With both signs, the noise's own total cancels.
    totals = [(restored(100 + light + each).image - 100).sum() for each in (*noise, *-noise)]
    assert np.mean(totals) == pytest.approx(truth.sum(), rel=0.08)


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("gap", [np.s_[12], np.s_[8:16, 20:44, 20:44]])
def test_missing_voxels_have_no_weight(scene, solver, gap):
    holed = scene[0].copy()
    holed[gap] = np.nan
    kept = ~np.isnan(holed)
    rest = scene[0][kept], scene[1][kept]
    image, whole = (restored(each, solver=solver).image for each in (holed, scene[0]))
    assert_array_equal(np.isnan(image), ~kept)
    assert gain(image[kept], rest) > gain(whole[kept], rest) - 0.5


@pytest.mark.parametrize("solver", SOLVERS)
@pytest.mark.parametrize("axes", ["YX", "YXS"])
def test_a_hole_in_a_plane_does_not_ring(photograph, rng, solver, axes):
    truth, psf = photograph[40:168, 60:188], blurs.line(11, 30)
    blurred = ndimage.convolve(truth, psf) + rng.normal(0, 1, truth.shape)
    kept = np.pad(np.zeros((48, 48), bool), 40, constant_values=True)
    if axes == "YXS":
        truth, blurred, kept = (np.dstack([each] * 3) for each in (truth, blurred, kept))
    image, whole = (
        restored(each, psf, axes, solver=solver).image[kept]
        for each in (np.where(kept, blurred, np.nan), blurred)
    )
    # Like the border, the rim of the hole has lost some of its information.
    assert psnr(image, truth[kept], 1) > psnr(whole, truth[kept], 1) - 1.6


def test_tiles_and_previews_leave_out_missing_voxels(scene, monkeypatch):
    holed, method = scene[0].copy(), nr.Deconvolve(psf=PSF, iterations=20)
    holed[12] = holed[:, :, 25:38] = np.nan
    whole, footprint = nr.run(holed, method, axes="ZYX").image, nr.Deconvolve.footprint
    window, tolerance = np.s_[11:12, :30, :30], 0.01 * np.nanmax(whole)
    assert_allclose(Previewer(holed, "ZYX").window(method, window), whole[window], atol=tolerance)
    monkeypatch.setattr(
        nr.Deconvolve, "footprint", lambda *a: dataclasses.replace(footprint(*a), tile=(12, 32, 32))
    )
    assert_allclose(nr.run(holed, method, axes="ZYX").image, whole, atol=tolerance)


@pytest.mark.parametrize("solver", SOLVERS)
def test_a_preview_far_from_any_measurement_stays_missing(degraded, solver):
    holed = np.pad(degraded, (0, 150), constant_values=np.nan)
    method = nr.Deconvolve(psf=blurs.disc(2), solver=solver)
    assert np.isnan(Previewer(holed, "YX").window(method, np.s_[-20:, -20:])).all()


def test_each_channel_gets_its_own_psf(scene):
    narrow, stack = gaussian((1, 1, 1), 4), np.stack([scene[0]] * 2, axis=1)
    both = restored(stack, [PSF, narrow], "ZCYX", iterations=3).image
    for channel, psf in enumerate([PSF, narrow]):
        assert_allclose(both[:, channel], restored(scene[0], psf, iterations=3).image, atol=0.01)
    with pytest.raises(nr.RestoreError, match="has 3 channels, but the image has 2"):
        restored(stack, [PSF] * 3, "ZCYX")


def test_the_meaning_of_a_plain_array_follows_the_image(scene):
    volume = restored(scene[0], iterations=2).image
    unnamed = restored(scene[0], axes="QYX", iterations=2)
    assert_array_equal(unnamed.image, volume)
    assert unnamed.recipe["steps"][0]["assumed_axes"] == "ZYX"

    frames = restored(scene[0][:2], axes="TYX", iterations=2)
    assert "focal plane" in found(frames)["psf_repairs"]
    assert_allclose(
        frames.image[1], restored(scene[0][1], PSF[8], "YX", iterations=2).image, atol=0.01
    )

    kernels = np.array([blurs.disc(2), blurs.disc(2.9)])
    planes = restored(scene[0][:2], kernels, "QYX").image
    assert_array_equal(planes[1], restored(scene[0][1], kernels[1], "YX").image)


@pytest.mark.parametrize(
    ("psf", "message"),
    [
        (np.zeros((9, 9)), "no light"),
        (np.full((9, 9), np.nan), "NaN"),
        (np.ones(5), "at least two dimensions"),
        ("psf.tif", "read the file"),
        (nr.PSF(blurs.disc(2), spacing=(100, 100)), "check their units"),
    ],
)
def test_a_bad_psf_is_refused(degraded, psf, message):
    with pytest.raises(nr.RestoreError, match=message):
        restored(degraded, psf, "YX", spacing=(0.1, 0.1))


def test_a_gpu_without_memory_hands_over_to_the_cpu(monkeypatch):
    def work(device):
        if device.type == "cuda":
            raise torch.OutOfMemoryError("CUDA out of memory.")
        return device.type

    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    device = devices.Device("auto")
    assert device.run(work, Task()) == "cpu"
    assert str(device) == "cuda, then the CPU, as its memory ran out"
    monkeypatch.setattr(torch.cuda, "is_available", lambda: False)
    with pytest.raises(nr.RestoreError, match="no cuda device"):
        devices.Device("cuda")


@pytest.mark.skipif(not torch.cuda.is_available(), reason="needs a CUDA device")
@pytest.mark.parametrize("solver", ["richardson-lucy", "wiener"])
def test_a_gpu_agrees_with_the_cpu(scene, solver):
    cpu, gpu = (
        restored(scene[0], solver=solver, iterations=20, device=d).image for d in ("cpu", "cuda")
    )
    assert_allclose(gpu, cpu, atol=1e-3 * cpu.max())


def test_a_widefield_psf_that_is_off_centre_in_depth_is_centred():
    psf = nr.Optics(na=0.8, immersion_index=1).psf((0.5, 0.2, 0.2)).values
    focus = len(psf) // 2
    kernel, _ = repaired(psf[focus - 3 : focus + 10], {}, (30, 99, 99), {})
    assert kernel.argmax() == kernel.size // 2


@pytest.mark.parametrize("offset", [0, 10])
def test_a_faint_background_goes_and_a_computed_haze_stays(offset):
    psf = nr.Optics().psf((0.2, 0.08, 0.08)).values
    kernel, _ = repaired(4e4 * psf / psf.max() + offset, {}, (40, 200, 200), {})
    assert kernel.max() == pytest.approx(psf.max(), rel=0.2 if offset else 0.001)


def test_planar_kernels_of_a_stack_are_not_a_volume(scene):
    spoilt = nr.run(scene[1][:3], nr.Simulate(blur="defocus", noise=1), axes="ZYX")
    alone = restored(spoilt.image[1], spoilt.kernel[1], "YX").image
    for psf in (spoilt.kernel, nr.PSF(spoilt.kernel, "ZYX")):
        assert_array_equal(restored(spoilt.image, psf).image[1], alone)


def test_channels_psfs_may_be_unnamed_or_of_two_sizes_on_a_background(scene):
    planes, small, large = scene[0][10:12], gaussian((1, 1), 7), gaussian((1.5, 1.5), 10)
    clean = restored(planes, [small, large], "CYX", iterations=3).image
    unnamed = nr.PSF(9 * np.array([np.pad(small, 3), large]), "QYX")
    for psf in (unnamed, [9e3 * small + 100, 9e3 * large + 100]):
        assert_allclose(
            restored(planes, psf, "CYX", iterations=3).image, clean, atol=0.01 * clean.max()
        )


def test_a_border_of_zeros_is_not_taken_for_the_background(scene):
    padded = np.where(np.arange(64) < 12, 0, scene[0] + 100)
    result = restored(padded, iterations=30)
    assert found(result)["background"] == pytest.approx(120, abs=2)
    assert not result.image[..., :12].any()
    inner = np.s_[..., 12:]
    assert gain(result.image[inner] - 100, (scene[0][inner], scene[1][inner])) > 6


def test_an_unknown_step_along_z_leaves_the_others_in_use(scene):
    psf = nr.PSF(gaussian((2, 2.8, 2.8), 12), "ZYX", (0.2, 0.05, 0.05))
    told = found(restored(scene[0], psf, spacing=(None, 0.1, 0.1), iterations=1))["psf_repairs"]
    assert "resampled it from 0.05 × 0.05 to 0.1 × 0.1 µm; took the steps along Z" in told


def test_saturated_beads_regain_much_of_their_light(scene):
    level = np.quantile(scene[0], 0.99)
    result = restored(scene[0].clip(max=level), iterations=30).image
    lost = (scene[0] - level).clip(0).sum()
    assert abs(result.sum() - scene[1].sum()) < 0.6 * lost


def test_points_under_a_narrow_psf_are_not_taken_for_hot_pixels(rng):
    truth, psf = np.zeros((128, 128)), blurs.gaussian(0.5)
    truth[20::30, 20::30] = 1000
    image = restored(ndimage.convolve(truth, psf) + rng.normal(0, 2, truth.shape), psf, "YX").image
    assert image[20::30, 20::30].min() > 800


@pytest.mark.parametrize("per_frame", [True, False])
def test_blind_deblurring_fits_the_psf_of_a_stack(scene, per_frame):
    method = nr.BlindDeblur(per_frame=per_frame)
    result = nr.run(np.array([scene[0]] * 2), method, axes="TZYX", spacing=(0.2, 0.1, 0.1))
    assert result.kernel_axes == "T" * per_frame + "ZYX"
    assert found(result)["axial_fwhm_um"] == pytest.approx(2.355 * 2 * 0.2, rel=0.2)
    assert found(result)["lateral_fwhm_um"] == pytest.approx(2.355 * 1.4 * 0.1, rel=0.2)
    assert gain(result.image[1], scene) > 3


def test_blind_deblurring_leaves_a_sharp_stack_and_finds_a_planar_blur(photograph, rng):
    sharp = phantoms.flat_shapes((16, 96, 96), rng) + rng.normal(0, 2, (16, 96, 96))
    assert_array_equal(nr.run(sharp, nr.BlindDeblur(), axes="ZYX").image, np.float32(sharp))
    truth = np.array([np.roll(photograph[:160, :160], 17 * n, (0, 1)) for n in range(8)])
    shaken = ndimage.convolve(truth, blurs.line(11, 30)[None]) + rng.normal(0, 1, truth.shape)
    result = nr.run(shaken, nr.BlindDeblur(), axes="ZYX")
    assert len(result.kernel) == 1
    assert gain(result.image, (shaken, truth)) > 3


def test_the_padding_around_a_ct_slice_does_not_ring(photograph, rng):
    inside = np.hypot(*np.ogrid[-128:128, -128:128]) < 120
    blurred = ndimage.convolve(photograph, blurs.disc(2)) + rng.normal(0, 2, inside.shape)
    image = restored(np.where(inside, blurred, -2000), blurs.disc(2), "YX").image
    assert (image[~inside] == -2000).all()
    assert gain(image[inside], (blurred[inside], photograph[inside])) > 1


def test_sparse_photons_are_not_taken_for_padding(rng):
    light = np.zeros((16, 96, 96))
    light[8, 20::28, 20::28] = 150
    counts = rng.poisson(fftconvolve(light, PSF, "same").clip(0))
    result = restored(counts, iterations=20).image
    assert result.sum() == pytest.approx(counts.sum(), rel=0.05)
    assert result.max() > 4 * counts.max()


def test_a_few_pixels_among_missing_ones_are_enough(rng):
    image = np.full((9, 700, 700), np.nan, np.float32)
    image[:, 200:220, 200:220] = rng.poisson(50, (9, 20, 20))
    psf = np.ones((3, 3, 3))
    result = nr.run(image, nr.Deconvolve(psf=psf), axes="ZYX").image
    assert np.array_equal(np.isnan(result), np.isnan(image))
    assert np.nanmean(result) == pytest.approx(50, rel=0.05)


def test_missing_lines_do_not_hide_photon_noise(rng):
    truth, psf = np.float32(data.camera()[100:228, 180:308]), blurs.disc(3)
    image = np.float32(rng.poisson(ndimage.convolve(truth, psf)))
    image[::5] = np.nan
    result = nr.run(image, nr.Deconvolve(psf=psf)).image
    assert np.nanstd(result - truth) < 0.9 * np.nanstd(image - truth)
