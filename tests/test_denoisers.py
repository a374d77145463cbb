"""Quality floors of the patch denoisers, on known truth."""

import dataclasses

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from skimage import data

import napari_restore as nr
from napari_restore.numerics import phantoms
from napari_restore.numerics.metrics import psnr


@pytest.fixture(params=[nr.LPGPCA, nr.CSR])
def denoiser(request):
    return request.param


def gain_db(restored, noisy, truth):
    return psnr(restored, truth, 1) - psnr(noisy, truth, 1)


def test_each_step_improves_on_the_last(photograph, rng):
    noisy = photograph + rng.normal(0, 20, photograph.shape)
    methods = [nr.LPGPCA(stages=1), nr.LPGPCA(), nr.CSR(refine=False), nr.CSR()]
    first, second, coded, refined = (
        psnr(nr.run(noisy, dataclasses.replace(m, sigma=20)).image, photograph, 255)
        for m in methods
    )
    assert 30.2 < first < second - 0.2
    assert 30.5 < coded < refined - 0.2
    assert refined > second + 0.1


def test_estimating_sigma_is_as_good_as_knowing_it(denoiser, photograph, rng):
    noisy = photograph + rng.normal(0, 15, photograph.shape)
    known, found = (nr.run(noisy, denoiser(sigma=s)).image for s in (15, None))
    assert psnr(found, photograph, 255) > psnr(known, photograph, 255) - 0.15


def test_strength_scales_the_noise_level(denoiser, degraded):
    none, weak, usual = (nr.run(degraded, denoiser(strength=s)).image for s in (0, 0.5, 1))
    assert_allclose(none, degraded, atol=1e-4)
    assert 0.05 < np.std(weak - degraded) < 0.8 * np.std(usual - degraded)


@pytest.mark.parametrize("name", ["camera", "coins", "grass", "shepp_logan_phantom"])
def test_clean_image_comes_back(denoiser, name):
    image = getattr(data, name)()[:300, :300]
    assert psnr(nr.run(image, denoiser()).image, image, np.ptp(image)) > 42


@pytest.mark.parametrize(
    ("photons", "tolerance"), [(0.5, 0.03), (2, 0.01), (20, 0.003), (200, 0.002)]
)
def test_photon_counts_keep_their_mean(denoiser, rng, photons, tolerance):
    scene = np.kron([[photons, 4 * photons], [12 * photons, 2 * photons]], np.ones((128, 128)))
    counts = rng.poisson(scene)
    restored = (nr.run(100 + 3 * counts, denoiser()).image - 100) / 3
    flat = np.s_[:112, :112]
    assert restored[flat].mean() == pytest.approx(counts[flat].mean(), rel=tolerance)
    assert restored[flat].std() < 0.2 * counts[flat].std()


def test_speckle_keeps_its_mean(denoiser, rng):
    scene = np.kron([[10, 40], [150, 80]], np.ones((128, 128)))
    speckled = scene * rng.gamma(2, 0.5, scene.shape)
    restored = nr.run(speckled, denoiser()).image
    for flat in (np.s_[:112, :112], np.s_[144:, :112]):
        assert restored[flat].mean() == pytest.approx(speckled[flat].mean(), rel=0.025)
    assert gain_db(restored, speckled, scene) > 13


def test_ct_noise_is_removed_and_padding_left(denoiser, rng):
    noisy, truth = phantoms.ct_scan(phantoms.abdomen(192, rng), 1.8, 2e4, rng)
    y, x = np.ogrid[-96:96, -96:96]
    seen = np.hypot(y, x) < 94
    padded = np.where(seen, noisy, -2000).round().astype(np.int16)
    found, white = (nr.run(padded, denoiser(sigma=s)).image for s in (None, np.std(noisy - truth)))
    assert gain_db(found[seen], noisy[seen], truth[seen]) > 6
    assert gain_db(found[seen], white[seen], truth[seen]) > 2
    assert_array_equal(found[~seen], -2000)


def test_bright_beads_on_a_quiet_background_keep_their_height(denoiser, rng):
    points = np.zeros((200, 200))
    points[tuple(rng.integers(0, 200, (2, 40)))] = rng.uniform(1e3, 4e5, 40)
    truth = gaussian_filter(points, 1.1) + 100
    noisy = truth + rng.normal(0, 2, truth.shape)
    restored = nr.run(noisy, denoiser(sigma=2)).image
    assert np.abs(restored - truth).max() < 12
    assert gain_db(restored, noisy, truth) > 5


def test_neighbouring_slices_help(denoiser, rng):
    spacing = (0.2, 0.1, 0.1)
    truth = 200 * gaussian_filter(phantoms.nuclei((16, 64, 64), spacing, rng), 1)
    noisy = truth + rng.normal(0, 20, truth.shape)
    volume = nr.run(noisy, denoiser(), axes="ZYX", spacing=spacing).image
    assert gain_db(volume, nr.run(noisy, denoiser(), axes="QYX").image, truth) > 1


def test_spacing_shapes_the_patches(denoiser, rng):
    noisy = rng.normal(size=(6, 40, 40))
    near, far, again = (
        nr.run(noisy, denoiser(), axes="ZYX", spacing=s).image
        for s in ((1, 1, 1), (9, 1, 1), (18, 2, 2))
    )
    assert not np.allclose(near, far)
    assert_array_equal(far, again)


@pytest.mark.parametrize("axes", ["TYX", "TZYX"])
def test_frames_help_on_request(denoiser, photograph, rng, axes):
    truth = photograph[90:154, 90:154]
    truth = np.broadcast_to(truth, (6, 2, 64, 64) if "Z" in axes else (6, 64, 64))
    noisy = truth + rng.normal(0, 25, truth.shape)
    alone, together = (
        nr.run(noisy, denoiser(use_frames=f), axes=axes).image for f in (False, True)
    )
    assert gain_db(together, alone, truth) > 1.5


def test_colours_are_denoised_jointly(denoiser, rng):
    truth = data.astronaut()[60:220, 140:300].astype(float)
    noisy = truth + rng.normal(0, 20, truth.shape)
    joint, apart = (nr.run(noisy, denoiser(), axes=axes).image for axes in ("YXS", "YXC"))
    assert gain_db(joint, apart, truth) > 0.8


def test_lpg_pca_tiles_are_exact(photograph, rng, monkeypatch):
    noisy = rng.poisson(np.tile(photograph, (1, 3)))
    whole = nr.run(noisy, nr.LPGPCA()).image
    footprint = nr.LPGPCA.footprint
    monkeypatch.setattr(
        nr.LPGPCA, "footprint", lambda *a: dataclasses.replace(footprint(*a), tile=(256, 200))
    )
    # Rounding can swap the last member of a group, and so move a few pixels slightly.
    assert np.quantile(np.abs(nr.run(noisy, nr.LPGPCA()).image - whole), 0.98) < 1e-3


@pytest.mark.parametrize(
    ("density", "width", "height"), [(0.01, 1, 200), (0.03, 1.6, 200), (0.1, 1.2, 5000)]
)
def test_dense_spots_are_not_taken_for_noise(denoiser, rng, density, width, height):
    points = rng.random((200, 200)) < density
    truth = 10 + gaussian_filter(points * 2 * np.pi * width**2 * height, width)
    noisy = rng.poisson(truth)
    restored = nr.run(noisy, denoiser()).image
    assert gain_db(restored, noisy, truth) > 0
    assert restored.mean() == pytest.approx(noisy.mean(), rel=0.003)


def test_a_hot_pixel_keeps_its_value(denoiser, photograph, rng):
    counts = rng.poisson(photograph / 2) // 5
    counts[100, 100] = 60000
    assert nr.run(counts, denoiser()).image[100, 100] == pytest.approx(60000, rel=0.01)


def test_scattered_holes_do_not_stop_it(denoiser, rng):
    image = np.where(rng.random((128, 128)) < 0.1, np.nan, rng.normal(100, 5, (128, 128)))
    assert np.nanstd(nr.run(image, denoiser()).image) < 1.5


def test_it_says_when_it_finds_no_noise(denoiser):
    (found,) = nr.run(np.eye(40), denoiser()).recipe["steps"][0]["estimates"]
    assert "set sigma" in found["note"]


@pytest.mark.parametrize("lines", [250, 400])
def test_dense_filaments_are_not_taken_for_noise(denoiser, rng, lines):
    y, x = np.indices((256, 256))
    truth = np.full(y.shape, 100.0)
    for row, column, angle in rng.uniform(0, (256, 256, np.pi), (lines, 3)):
        along = (y - row) * np.sin(angle) + (x - column) * np.cos(angle)
        across = (y - row) * np.cos(angle) - (x - column) * np.sin(angle)
        truth += 500 * np.exp(-np.minimum(across**2 / 2, 50)) * (abs(along) < 60)
    noisy = rng.poisson(truth)
    assert gain_db(nr.run(noisy, denoiser()).image, noisy, truth) > -0.1


@pytest.mark.parametrize("kind", [nr.LPGPCA, nr.CSR, nr.MQDP])
def test_spots_on_a_dark_background_keep_their_light(kind, rng):
    points = np.zeros((256, 256))
    points[12::24, 12::24] = 200
    counts = rng.poisson(gaussian_filter(points, 1.3) + 0.05)
    restored = nr.run(counts, kind()).image
    near = gaussian_filter(points, 1, radius=3) > 0
    assert restored[near].sum() == pytest.approx(counts[near].sum(), rel=0.07)
    assert restored.mean() == pytest.approx(counts.mean(), rel=0.03)
