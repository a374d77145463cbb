"""PM-Net: its structure, its shipped weights, and its table."""

import dataclasses
import json

import dask.array as da
import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import gaussian_filter
from skimage import data

import napari_restore as nr
from napari_restore.algorithms.pm_net import bands
from napari_restore.algorithms.pm_net.loading import running_network, stored_network
from napari_restore.algorithms.pm_net.network import STRIDE, Network
from napari_restore.numerics import blurs, phantoms
from napari_restore.numerics.degradations import blurred

EMPTY, SHARP, BLURRED = range(3)


@pytest.fixture(scope="module")
def half_blurred():
    scene = data.gravel()[:200, :300].astype(np.float32)
    return np.rint(np.hstack([scene[:, :150], blurred(scene, blurs.disc(4))[:, 150:]]))


@pytest.fixture(scope="module")
def nuclei():
    """A few nuclei in one corner of a dark field, in photons."""
    volume = phantoms.nuclei((9, 160, 160), (0.5, 0.2, 0.2), np.random.default_rng(0))
    return np.pad(800 * volume[4], (20, 140)).astype(np.float32) + 20


def recorded(light, defocus, rng):
    return rng.poisson(blurred(light, blurs.pupil(2, defocus))).astype(np.uint16)


@pytest.mark.parametrize("subnets", [1, 2, 3, 4])
def test_each_subnet_gives_four_maps_at_halving_scales(subnets):
    fused, sides = Network([8] * subnets).eval()(torch.rand(1, 3, 256, 251))
    assert fused.shape == (1, 1, 64, 63)
    heights = [[side.shape[2] for side in stages] for stages in sides]
    assert heights == [[64 >> (scale + stage) for stage in range(4)] for scale in range(subnets)]


@pytest.mark.parametrize("subnets", [1, 2])
def test_no_input_beyond_the_reach_matters(subnets):
    network = Network([8] * subnets).eval()
    for parameter in network.parameters():  # all positive, so that no ReLU cuts a path
        torch.nn.init.constant_(parameter, 1 / parameter[0].numel())
    middle = network.reach + network.grid
    for place in range(middle, middle + network.grid, 7):
        image = (1 + torch.rand(1, 1, 8, 2 * middle + network.grid)).requires_grad_()
        network(image)[0][0, 0, 0, place // STRIDE].backward()
        distances = image.grad[0, 0].abs().sum(0).nonzero() - place
        assert network.reach / 2 < distances.abs().max() <= network.reach - 2 * STRIDE


def test_the_shipped_network_heeds_its_band_pass_filters():
    scene = np.float32(data.gravel()[:256, :256] / 255)
    pair = torch.from_numpy(np.array([[scene], [blurred(scene, blurs.line(9, 30))]]))
    network = stored_network(None).eval()
    with torch.no_grad():
        with_own_bands = network(pair)[0][1].mean()
        network.subnets[0].detail.register_forward_hook(lambda _, given, maps: maps.flip(0))
        assert network(pair)[0][1].mean() < with_own_bands - 1


def test_folding_the_norms_keeps_the_result():
    image = torch.rand(1, 3, 70, 90)
    with torch.no_grad():
        plain = stored_network(None).eval()(image)[0]
        assert_allclose(running_network(None, torch.device("cpu"))(image)[0], plain, atol=2e-3)


@pytest.mark.parametrize("kernel", [blurs.disc(4), blurs.line(15, 30)], ids=["defocus", "motion"])
@pytest.mark.parametrize("sigma", [0, 8])
def test_the_blurred_half_is_found_with_and_without_noise(kernel, sigma, rng):
    scene = data.gravel()[:256, :384].astype(np.float32)
    mask = np.indices(scene.shape)[1] >= 192
    image = np.where(mask, blurred(scene, kernel), scene) + rng.normal(0, sigma, scene.shape)
    result = nr.run(image, nr.PMNet())
    assert (result.image.dtype, result.labels.dtype) == (np.float32, np.uint8)
    assert np.abs(result.image - mask).mean() < 0.06
    assert result.table.sharp_fraction[0] == pytest.approx(0.5, abs=0.1)


def test_threshold_moves_the_labels_and_not_the_map(half_blurred):
    usual, strict = (nr.run(half_blurred, nr.PMNet(threshold=t)) for t in (0.5, 0.01))
    assert_array_equal(strict.image, usual.image)
    assert (strict.labels == BLURRED).sum() > (usual.labels == BLURRED).sum()
    judged = strict.labels != EMPTY
    assert_array_equal((strict.labels == BLURRED)[judged], strict.image[judged] > 0.01)


def test_empty_background_does_not_count_against_a_focused_field(nuclei, rng):
    result = nr.run(recorded(nuclei, 0, rng), nr.PMNet())
    assert (result.labels[240:] == EMPTY).mean() > 0.99
    assert (result.labels[nuclei > 200] == SHARP).mean() > 0.95
    assert result.table.sharp_fraction[0] > 0.8


@pytest.mark.parametrize("sigma", [0, 5])
def test_constants_and_noise_are_empty(sigma, rng):
    result = nr.run(rng.normal(100, sigma, (200, 200)), nr.PMNet())
    assert (result.labels == EMPTY).mean() > 0.999
    assert result.image.mean() > 0.5
    assert result.rows[0]["bad_frame"]


def test_table_names_the_best_plane_and_the_bad_ones_of_each_stack(nuclei, rng):
    stack = np.array([recorded(nuclei[:192, :192], r, rng) for r in (12, 2.5, 0, 2, 10)])
    table = nr.run(np.array([stack, np.roll(stack, 1, 0)]), nr.PMNet(), axes="TZYX").table
    assert table[table.best_focus][["T", "Z"]].to_numpy().tolist() == [[0, 2], [1, 3]]
    assert table.bad_frame[:5].tolist() == [True, False, False, False, True]


@pytest.mark.parametrize("grain", ["bands", "shared"])
def test_a_faint_grain_in_the_background_does_not_pass_for_sharpness(grain, nuclei, rng):
    series = np.array(
        [recorded(nuclei / 8, r, rng) + rng.normal(0, 2, nuclei.shape) for r in (0, 8)]
    )
    if grain == "bands":
        series += rng.normal(0, 2, nuclei.shape[1])
    else:
        series = gaussian_filter(series, 1, axes=(1, 2))
    table = nr.run(series, nr.PMNet(), axes="TYX").table
    assert table.bad_frame.tolist() == [False, True]
    assert table.empty_fraction.min() > 0.6


def test_frames_taken_with_a_closed_shutter_are_bad_and_never_the_best(nuclei, rng):
    lit = recorded(nuclei[:192, :192], 0, rng)
    dark = rng.normal(0, 2, lit.shape)
    series = [lit, dark + rng.normal(0, 2, 192), rng.poisson(0.01, lit.shape), lit / 3, lit]
    table = nr.run(np.array(series), nr.PMNet(), axes="TYX").table
    assert table.bad_frame.tolist() == [False, True, True, False, False]
    assert not table.best_focus[1:3].any()


def test_a_field_with_few_objects_is_not_blank(rng):
    fields = np.zeros((4, 256, 256))
    for field, count in zip(fields, (600, 600, 600, 3), strict=True):
        field.flat[rng.choice(field.size, count)] = 20000
    series = rng.poisson(gaussian_filter(fields, 1.2, axes=(1, 2)) + 20)
    assert not nr.run(series, nr.PMNet(), axes="TYX").table.bad_frame.any()


def test_planes_in_a_batch_equal_planes_alone(half_blurred):
    series = np.array([half_blurred[:90, n : n + 70] * (1 + n) for n in range(0, 230, 5)])
    together = nr.run(series, nr.PMNet(), axes="TYX")
    for n in (0, 22, 23, 45):
        alone = nr.run(series[n], nr.PMNet())
        assert_allclose(together.image[n], alone.image, atol=1e-4)
        assert together.rows[n]["fine_detail"] == pytest.approx(alone.rows[0]["fine_detail"], 1e-2)


@pytest.mark.parametrize("height", [145, 149, 160, 199])
def test_bands_of_rows_have_no_seams(height, half_blurred, monkeypatch):
    whole = nr.run(half_blurred[:height], nr.PMNet())
    monkeypatch.setattr(bands, "_BAND_PIXELS", 0)
    monkeypatch.setattr(bands, "_LEAST_ROWS", 48)
    assert_allclose(nr.run(half_blurred[:height], nr.PMNet()).image, whole.image, atol=1e-4)


def test_units_colours_laziness_and_threads_do_not_matter(half_blurred):
    expected = nr.run(half_blurred, nr.PMNet(), threads=1).image
    for image in (
        (half_blurred * 200 + 1000).astype(">u2"),
        half_blurred * 1e-9,
        np.dstack([half_blurred] * 3 + [np.zeros_like(half_blurred)]),
        da.from_array(half_blurred, chunks=64),
    ):
        found = nr.run(image, nr.PMNet(), axes="YXS"[: image.ndim], threads=2).image
        assert_allclose(found, expected, atol=0.05)


def test_tiles_have_no_seams(half_blurred, monkeypatch):
    image = np.tile(half_blurred[:70], 6)[:, :1777]
    whole = nr.run(image, nr.PMNet())
    footprint = nr.PMNet.footprint
    monkeypatch.setattr(
        nr.PMNet, "footprint", lambda *a: dataclasses.replace(footprint(*a), tile=(50, 500))
    )
    tiled = nr.run(image, nr.PMNet())
    assert_allclose(tiled.image, whole.image, atol=1e-4)
    assert (tiled.labels != whole.labels).mean() < 1e-4
    assert tiled.rows[0] == pytest.approx(whole.rows[0], abs=1e-3)


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (5, 7), (67, 3), (129, 65)])
def test_any_size_works(shape, rng):
    result = nr.run(rng.random(shape), nr.PMNet())
    assert result.image.shape == result.labels.shape == shape
    assert 0 <= result.image.min() <= result.image.max() <= 1


def test_missing_and_hot_pixels_do_not_spread(half_blurred):
    image = half_blurred.copy()
    image[20:30, 40:50], image[100, 250] = np.nan, 1e30
    result = nr.run(image, nr.PMNet())
    assert_array_equal(np.isnan(result.image), np.isnan(image))
    assert not result.labels[20:30, 40:50].any()
    assert np.nanmean(np.abs(result.image - nr.run(half_blurred, nr.PMNet()).image)) < 0.02


def test_recipe_is_json_and_rebuilds_the_method(half_blurred):
    method = nr.PMNet(threshold=0.3)
    recipe = json.loads(json.dumps(nr.run(half_blurred, method).recipe, allow_nan=False))
    assert nr.PMNet(**recipe["steps"][0]["parameters"]) == method
