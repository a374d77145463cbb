"""Blind deblurring leaves what its kernel cannot have blurred."""

import numpy as np
import pytest
from skimage import data

import napari_restore as nr
from napari_restore.algorithms.blind_deblur.sharp_parts import SharpParts
from napari_restore.numerics import blurs
from napari_restore.numerics.degradations import blurred
from napari_restore.numerics.metrics import psnr

KERNEL = blurs.line(15, 30)


@pytest.fixture(scope="module")
def scene():
    return np.float32(data.camera()[60:380, 130:450])


def test_a_sharp_part_beside_the_blur_is_not_ruined(scene, rng, monkeypatch):
    columns = np.indices(scene.shape)[1]
    image = np.where(columns < 190, blurred(scene, KERNEL), scene) + rng.normal(0, 1, scene.shape)
    method = nr.BlindDeblur(region=columns < 170, kernel_size=19)
    restored = nr.run(image, method).image
    sharp, shaken = np.s_[:, 200:], np.s_[:, :160]
    assert psnr(restored[shaken], scene[shaken], 255) > psnr(image[shaken], scene[shaken], 255) + 3
    monkeypatch.setattr(SharpParts, "found", lambda _, plane: np.zeros(plane.shape[1:], bool))
    ruined = nr.run(image, method).image
    assert psnr(restored[sharp], scene[sharp], 255) > psnr(ruined[sharp], scene[sharp], 255) + 10


def test_hot_and_saturated_pixels_are_not_taken_for_sharp_parts(scene, rng, monkeypatch):
    image = np.minimum(blurred(scene, KERNEL) + rng.normal(0, 1, scene.shape), 200)
    image[rng.random(image.shape) < 0.002] = 190
    found, find = [], SharpParts.found
    monkeypatch.setattr(SharpParts, "found", lambda *a: found.append(find(*a)) or found[-1])
    nr.run(image, nr.BlindDeblur(kernel_size=19))
    assert len(found) == 1
    assert not found[0].any()


def test_a_hole_neither_rings_nor_counts_as_sharp(scene, rng):
    image = blurred(scene, KERNEL) + rng.normal(0, 1, scene.shape)
    image[120:170, 130:180], around = np.nan, np.s_[110:180, 120:190]
    result = nr.run(image, nr.BlindDeblur(kernel_size=19)).image
    before, after = (np.nanstd((each - scene)[around]) for each in (image, result))
    assert after < 0.7 * before
    assert np.array_equal(np.isnan(result), np.isnan(image))
