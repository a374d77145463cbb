"""The noise model, on simulated detectors."""

import numpy as np
import pytest
from scipy.ndimage import gaussian_filter, shift, zoom
from scipy.stats import rice
from skimage import data

from napari_restore.numerics.noise.estimate import noise_model
from napari_restore.pipeline.axes import Layout
from napari_restore.pipeline.source import Source


def estimates(image, axes="YX"):
    sample = Source(image, Layout(axes, image.shape, "Z"), (), {})
    return noise_model(sample).estimates(sample)


def variance_at(found, intensity):
    (curve,) = found["variance_curves"]
    return np.interp(intensity, curve["intensity"], curve["model"])


@pytest.fixture
def scene(photograph):
    """Values from 0 to 1, as soft as a microscope's."""
    return gaussian_filter(zoom(photograph, 1.5), 1.5).clip(0) / 255


@pytest.mark.parametrize("sigma", [4, 20, 60])
def test_white_noise_is_found_plain(photograph, rng, sigma):
    found = estimates(photograph + rng.normal(0, sigma, photograph.shape))
    assert found["sigma"] == pytest.approx(sigma, rel=0.08)
    assert "noise_gain" not in found
    assert abs(found.get("correlation_x", 0)) < 0.1


@pytest.mark.parametrize(
    ("photons", "gain", "offset", "read"), [(1, 1, 0, 0), (30, 2.2, 100, 3), (3000, 12, 2000, 40)]
)
def test_gain_of_a_camera(scene, rng, photons, gain, offset, read):
    counts = offset + gain * rng.poisson(photons * scene) + rng.normal(0, read, scene.shape)
    found = estimates(counts.round().astype(np.uint16))
    assert found["noise_gain"] == pytest.approx(gain, rel=0.12)
    expected = gain**2 * photons / 2 + read**2
    assert variance_at(found, offset + gain * photons / 2) == pytest.approx(expected, rel=0.12)


def test_speckle_grows_with_the_square(scene, rng):
    found = estimates((20 + 200 * scene) * rng.gamma(8, 1 / 8, scene.shape))
    assert variance_at(found, [50, 170]) == pytest.approx([50**2 / 8, 170**2 / 8], rel=0.2)


def test_rician_noise_is_smaller_in_the_background(scene, rng):
    signal = 150 * scene * (np.arange(scene.shape[1]) > 150)
    found = estimates(np.hypot(rng.normal(signal, 10), rng.normal(0, 10, scene.shape)))
    assert variance_at(found, [12.5, 100]) == pytest.approx([100 * rice.var(0), 100], rel=0.2)


@pytest.mark.parametrize("widths", [(0.6, 0.6), (0.9, 0.9), (0, 0.7)])
def test_correlation_along_each_axis(scene, rng, widths):
    noise = gaussian_filter(rng.normal(size=scene.shape), widths)
    noise /= noise.std()
    found = estimates(200 * scene + 10 * noise)
    assert found["sigma"] == pytest.approx(10, rel=0.12)
    assert found["correlation_y"] == pytest.approx(np.mean(noise[1:] * noise[:-1]), abs=0.08)
    assert found["correlation_x"] == pytest.approx(np.mean(noise[:, 1:] * noise[:, :-1]), abs=0.08)


@pytest.mark.parametrize(("width", "correlation"), [(0, 0), (0.65, 0.52)])
def test_correlation_between_slices(scene, rng, width, correlation):
    noise = gaussian_filter(rng.normal(0, 10, (8, *scene.shape)), (width, 0, 0))
    found = estimates(200 * scene + noise, "ZYX")
    assert found.get("correlation_z", 0) == pytest.approx(correlation, abs=0.08)


@pytest.mark.parametrize(
    "flaw", ["padding", "zeros", "saturation", "hot pixels", "many hot pixels", "holes"]
)
def test_flaws_do_not_fool_it(scene, rng, flaw):
    image = 1000 + 500 * scene + rng.normal(0, 10, scene.shape)
    if flaw in ("padding", "zeros", "holes"):
        y, x = np.indices(image.shape) - 190
        image[np.hypot(y, x) > 130] = {"padding": -2000, "zeros": 0, "holes": np.nan}[flaw]
    elif flaw == "saturation":
        image = np.minimum(image, np.quantile(image, 0.6))
    else:
        image[rng.random(image.shape) < (0.02 if "many" in flaw else 0.002)] = 60000
    assert estimates(image)["sigma"] == pytest.approx(10, rel=0.12)


def test_padding_as_dark_as_the_scene_does_not_fool_it(rng):
    image = gaussian_filter(np.float32(data.camera()[80:280, 150:350]), 2) - 10
    inside = np.hypot(*np.indices(image.shape) - 100) < 96
    image = inside * (image + rng.normal(0, 1, image.shape))
    assert estimates(image)["sigma"] == pytest.approx(1, rel=0.15)


@pytest.mark.parametrize("fill", [-2000, np.nan])
def test_rounded_correlated_noise_is_found_inside_a_round_field(fill, rng):
    y, x = np.indices((300, 300)) - 150
    grain = gaussian_filter(rng.normal(0, 8, y.shape), 1.2)
    image = np.rint(1000.0 * (np.hypot(y, x) < 60) + grain)
    image = np.where(np.hypot(y, x) < 148, image, fill)
    assert estimates(image)["sigma"] == pytest.approx(grain.std(), rel=0.2)


def test_quantisation_adds_to_faint_noise(scene, rng):
    image = np.uint8(np.round(20 + 30 * scene + rng.normal(0, 0.5, scene.shape)))
    assert estimates(image)["sigma"] == pytest.approx(np.sqrt(0.25 + 1 / 12), rel=0.12)


def test_a_strong_floor_under_smooth_texture_is_the_noise(rng):
    texture = 600 * gaussian_filter(rng.normal(size=(256, 256)), 1.5)
    assert estimates(rng.normal(texture, 20))["sigma"] == pytest.approx(20, rel=0.15)


def test_a_white_floor_does_not_hide_correlated_noise(scene, rng):
    # Scanners round more than once, which leaves a floor under the noise of the reconstruction.
    noise = gaussian_filter(rng.normal(size=scene.shape), 1)
    image = np.round(1000 + 20 * scene + 4 * noise / noise.std() + rng.normal(0, 0.6, scene.shape))
    assert estimates(image)["sigma"] == pytest.approx(4, rel=0.15)


def test_enlarged_photon_noise_is_found(scene, rng):
    truth = 2 + 40 * scene[::2, ::2]
    noisy = zoom(rng.poisson(truth).astype(float), 2)
    found = estimates(noisy)
    assert found["sigma"] == pytest.approx(np.std(noisy - zoom(truth, 2)), rel=0.15)
    assert found["correlation_x"] > 0.55


@pytest.mark.parametrize("side", [64, 96])
@pytest.mark.parametrize("width", [0.7, 1])
def test_correlated_noise_is_found_in_small_frames(scene, rng, side, width):
    noise = gaussian_filter(rng.normal(size=scene.shape), width)
    image = 200 * scene + 10 * noise / noise.std()
    sigmas = [estimates(image[n : n + side, n : n + side])["sigma"] for n in range(0, 280, 40)]
    assert np.median(sigmas) == pytest.approx(10, rel=0.15)


@pytest.mark.parametrize("photons", [1, 4, 20])
def test_photons_are_still_noise_after_registration(scene, rng, photons):
    truth = photons * (scene**3 + 0.05)
    noisy, truth = (
        shift(x, 0.4, order=1, mode="reflect") for x in (rng.poisson(truth) * 1.0, truth)
    )
    assert estimates(noisy)["sigma"] == pytest.approx(np.std(noisy - truth), rel=0.15)


def test_photons_smeared_along_the_scan_are_noise(scene, rng):
    truth = 8 * scene**3 + 0.05
    noisy, truth = (gaussian_filter(x, (0, 1.5)) for x in (rng.poisson(truth) * 1.0, truth))
    assert estimates(noisy)["sigma"] == pytest.approx(np.std(noisy - truth), rel=0.25)


@pytest.mark.parametrize(("widths", "density"), [((0.6, 0.6), 0.05), ((2, 0.5), 0.02)])
def test_fine_spots_and_rods_are_not_taken_for_photons(rng, widths, density):
    light = 2000 * np.pi * np.prod(widths) * (rng.random((256, 256)) < density)
    assert estimates(rng.normal(gaussian_filter(light, widths), 10))["sigma"] < 20


def test_small_crops_of_texture_are_not_taken_for_noise(rng):
    for crop in (data.page()[82:130, 69:117], data.grass()[198:278, 407:487]):
        assert estimates(rng.normal(crop, 3))["sigma"] < 6


@pytest.mark.parametrize("value", [1e25, -1e30])
def test_absurd_values_are_left_out(rng, value):
    image = np.float32(rng.normal(100, 5, (12, 3000)))
    image[6, 50::150] = value
    assert estimates(image)["sigma"] == pytest.approx(5, rel=0.1)
