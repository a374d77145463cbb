"""The blur classifier: the paper's features, and the shipped weights."""

import json
import subprocess
import sys

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose, assert_array_equal
from scipy.signal import fftconvolve
from skimage import data

import napari_restore as nr
from napari_restore.algorithms.blur_classifier import network
from napari_restore.algorithms.blur_classifier.features import BAND_NAMES, features, paper_features
from napari_restore.algorithms.blur_classifier.spectra import spectrum_of
from napari_restore.algorithms.blur_classifier.verdicts import stored_arrays
from napari_restore.numerics import blurs
from napari_restore.numerics.degradations import blurred

KERNELS = {
    "sharp": np.ones((1, 1), np.float32),
    "motion": blurs.line(15, 30),
    "defocus": blurs.disc(4),
    "joint": fftconvolve(blurs.line(15, 30), blurs.disc(4)),
}


def shot(kernel, scene=None):
    seen = blurred(np.float32(data.camera() if scene is None else scene), kernel)
    return np.rint(seen + np.random.default_rng(0).normal(0, 1, seen.shape))


def row_of(image, **options):
    return nr.run(image, nr.BlurClassifier(**options), axes="YXS"[: image.ndim]).rows[0]


def test_paper_features_equal_the_literal_recipe(photograph):
    taper = np.hanning(258)[1:-1]
    windowed = photograph * np.outer(taper, taper)
    low = np.log(np.abs(np.fft.fftshift(np.fft.fft2(windowed))))[64:192, 64:192]
    bands = []
    for _ in range(3):
        a, b, c, d = low[::2, ::2], low[::2, 1::2], low[1::2, ::2], low[1::2, 1::2]
        bands = [(a + b - c - d) / 2, (a - b + c - d) / 2, (a - b - c + d) / 2, *bands]
        low = (a + b + c + d) / 2
    expected = [np.abs(band).mean() for band in bands] + [np.abs(band).std() for band in bands]
    assert_allclose(paper_features(photograph / 255), expected, rtol=1e-4)


def test_white_noise_has_a_flat_spectrum_at_its_own_level(rng):
    for shape in ((300, 400), (60, 500)):
        spectrum = spectrum_of(rng.normal(0.5, 0.1, shape).astype(np.float32))
        assert np.exp(2 * spectrum.logarithm).mean() == pytest.approx(0.01, rel=0.06)


def test_mirroring_reverses_the_directions():
    plane = np.float32(shot(KERNELS["joint"])[100:356, 100:356] / 255)
    _, (plain, mirrored) = features([spectrum_of(plane), spectrum_of(plane[::-1].copy())])
    assert_allclose(np.roll(plain[::-1], 1, axis=0), mirrored, atol=0.02)


def test_numpy_and_torch_run_the_same_network(photograph):
    inputs, arrays = features([spectrum_of(np.float32(photograph / 255))]), stored_arrays(None)
    tensors = {name: torch.tensor(array) for name, array in arrays.items()}
    theirs = network.forward(tensors, *map(torch.tensor, inputs), torch)
    for ours, other in zip(network.forward(arrays, *inputs), theirs, strict=True):
        assert_allclose(ours, other, atol=1e-4)


@pytest.mark.parametrize("kind", KERNELS)
@pytest.mark.parametrize("scene", [data.camera, data.immunohistochemistry])
def test_each_class_is_named_and_measured(kind, scene):
    row = row_of(shot(KERNELS[kind], np.atleast_3d(scene()).mean(axis=-1)))
    assert row["blur_type"] == kind
    assert row["confidence"] > 0.7
    moves, is_defocused = kind in ("motion", "joint"), kind in ("defocus", "joint")
    assert row["motion_length"] == (pytest.approx(15, rel=0.1) if moves else None)
    assert row["motion_angle"] == (pytest.approx(30, abs=3) if moves else None)
    assert row["defocus_radius"] == (pytest.approx(4, rel=0.25) if is_defocused else None)


@pytest.mark.parametrize("degrees", [0, 47, 90, 133, 178])
def test_angles_run_anticlockwise_from_x(degrees):
    error = row_of(shot(blurs.line(12, degrees)))["motion_angle"] - degrees
    assert abs((error + 90) % 180 - 90) < 3


def test_blur_wider_than_a_window_shows_is_measured_at_a_smaller_size():
    row = row_of(shot(blurs.line(70, 60), np.pad(data.camera(), (0, 600), "symmetric")))
    assert (row["blur_type"], row["motion_length"]) == ("motion", pytest.approx(70, rel=0.1))


def test_images_without_structure_are_undetermined(rng, photograph):
    for image in (
        np.full((300, 300), 7),
        np.full((200, 200), np.nan),
        rng.normal(size=(512, 512)),
        rng.random((128, 128)),
        rng.poisson(0.5, (256, 256)),
        photograph[:20, :200],
        photograph[:1, :1],
    ):
        result = nr.run(image, nr.BlurClassifier())
        assert result.table.blur_type.tolist() == ["undetermined"]
        assert not result.labels.any()


def test_an_unsure_answer_is_undetermined():
    image = shot(KERNELS["joint"])[:64, 200:264]
    sure = row_of(image, min_confidence=0)["confidence"]
    assert row_of(image, min_confidence=min(sure + 0.001, 1))["blur_type"] == "undetermined"


def test_each_tile_has_its_own_class_and_features():
    sharp, motion, defocus, joint = (shot(k, data.gravel()[:256, :256]) for k in KERNELS.values())
    result = nr.run(np.block([[sharp, motion], [defocus, joint]]), nr.BlurClassifier())
    assert_array_equal(result.labels, np.kron([[1, 2], [3, 4]], np.ones((256, 256))))
    assert result.tile_table.blur_type.tolist() == list(KERNELS)
    assert set(BAND_NAMES) < set(result.tile_table)
    assert result.image is None
    assert (result.pictures[0].shape, np.ptp(result.pictures[0])) == ((128, 128), 255)


def test_a_stack_gives_a_row_for_each_plane_and_a_json_recipe():
    result = nr.run(np.array([*map(shot, KERNELS.values())]), nr.BlurClassifier(), axes="TYX")
    assert result.table[["T", "blur_type"]].to_numpy().tolist() == [*map(list, enumerate(KERNELS))]
    assert json.loads(json.dumps(result.recipe, allow_nan=False)) == result.recipe


def test_units_colours_and_a_few_missing_pixels_do_not_matter():
    image = shot(KERNELS["motion"])
    holed = image.copy()
    holed[::97, ::89] = np.nan
    for variant in (
        image * 1e-9,
        (image * 200 + 3000).astype(">u2"),
        np.dstack([image] * 3),
        holed,
    ):
        assert row_of(variant) == pytest.approx(row_of(image), abs=0.3)


@pytest.mark.parametrize("kind", ["sharp", "defocus"])
def test_hot_pixels_do_not_hide_the_scene(kind):
    image = shot(KERNELS[kind])
    spoilt = image.copy()
    spoilt[100, 130], spoilt[300, 300:302], spoilt[0, 0] = 65535, 30000, -9999
    assert row_of(spoilt) == pytest.approx(row_of(image), abs=0.1)


def test_rare_bright_spots_are_not_taken_for_hot_pixels():
    image = np.zeros((300, 300), np.float32)
    image[150, 150] = 1e5
    assert row_of(shot(blurs.line(15, 0), image))["blur_type"] == "motion"


def test_it_runs_without_torch():
    code = "import sys, numpy, napari_restore as nr; nr.run(numpy.eye(200), nr.BlurClassifier());"
    assert (
        subprocess.run([sys.executable, "-c", f"{code} exit('torch' in sys.modules)"]).returncode
        == 0
    )
