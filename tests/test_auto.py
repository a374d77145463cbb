"""One-click restoration."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from scipy import ndimage
from skimage import data

import napari_restore as nr
from napari_restore.algorithms.blind_deblur import search
from napari_restore.numerics import blurs
from napari_restore.numerics.metrics import psnr
from napari_restore.preview import Previewer


def steps(result):
    return [step["method"] for step in result.recipe["steps"]]


def spoilt(truth, kernel, sigma):
    return ndimage.convolve(truth, kernel) + np.random.default_rng(3).normal(0, sigma, truth.shape)


@pytest.mark.parametrize(
    ("kernel", "sigma", "chosen", "least"),
    [
        ([[1]], 20, ["csr"], 6),
        (blurs.line(13, 40), 2, ["blind-deblur"], 3),
        (blurs.disc(3.5), 7, ["blind-deblur"], 2),
    ],
)
def test_the_right_method_is_chosen_and_its_recipe_replays(
    photograph, kernel, sigma, chosen, least
):
    image, told = spoilt(photograph, kernel, sigma), []
    result = nr.run(image, nr.AutoRestore(), announce=told.extend)
    assert steps(result) == chosen
    assert psnr(result.image, photograph, 1) - psnr(image, photograph, 1) > least
    assert told == result.recipe["diagnosis"]
    assert (result.kernel is None) == (chosen == ["csr"])
    assert_array_equal(nr.Recipe.load(result.recipe).run(image).image, result.image)


@pytest.mark.parametrize(
    "image", [data.camera()[100:356, 150:406], np.full((40, 50), 7), np.ones((1, 1))]
)
def test_a_clean_image_comes_back(image):
    result = nr.run(image, nr.AutoRestore())
    assert (steps(result), result.image.dtype) == ([], np.float32)
    assert_array_equal(result.image, image)
    assert result.recipe["diagnosis"][-1] == "It will be left as it is."


def test_the_sharp_part_is_left_alone(photograph):
    truth = np.hstack([photograph, photograph[:, ::-1]])
    image = np.where(np.arange(512) < 256, spoilt(truth, [[1]], 1), spoilt(truth, blurs.disc(4), 1))
    result = nr.run(image, nr.AutoRestore())
    assert np.mean(result.image[:, :256] == np.float32(image[:, :256])) > 0.7
    assert psnr(result.image[:, :240], image[:, :240], 255) > 40
    right = np.s_[:, 280:]
    assert psnr(result.image[right], truth[right], 1) > psnr(image[right], truth[right], 1) + 2


def test_a_blurred_and_a_noisy_channel_both_gain(photograph):
    stack = np.array([spoilt(photograph, blurs.line(13, 40), 2), spoilt(photograph, [[1]], 20)])
    result = nr.run(stack, nr.AutoRestore(), axes="CYX")
    assert steps(result) == ["blind-deblur", "csr"]
    for before, after in zip(stack, result.image, strict=True):
        assert psnr(after, photograph, 1) > psnr(before, photograph, 1) + 2.5
    with pytest.raises(nr.RestoreError, match="two steps"):
        Previewer(stack, "CYX").window(nr.AutoRestore(), np.s_[:1, :, :])


def test_the_kernel_is_not_estimated_twice(photograph, monkeypatch):
    calls, find = [], search.find_kernel
    monkeypatch.setattr(search, "find_kernel", lambda *a: calls.append(1) or find(*a))
    nr.run(spoilt(photograph, blurs.disc(5), 1), nr.AutoRestore())
    assert len(calls) == 1


def test_the_widget_says_what_it_found_and_offers_the_recipe(viewer, dock, finish, photograph):
    viewer.add_image(spoilt(photograph, [[1]], 20))
    widget = dock(nr.AutoRestore)
    finish(widget)
    assert "The image is noisy: σ is " in widget.status.value
    assert "denoised with CSR" in widget.status.value
    assert widget.recipe().methods == (nr.CSR(),)


def test_a_sharp_part_that_the_blur_map_misses_is_not_ruined():
    truth = data.astronaut().mean(axis=-1)
    shaken = spoilt(truth, blurs.line(15, 30), 1)
    image = np.where(np.arange(512) < 256, shaken, spoilt(truth, [[1]], 1))
    result = nr.run(image, nr.AutoRestore())
    assert steps(result) == ["blind-deblur"]
    assert psnr(result.image[:, 256:], truth[:, 256:], 255) > 40
