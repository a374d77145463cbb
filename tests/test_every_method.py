"""What every method promises, whatever its mathematics."""

import dataclasses
import json

import dask.array as da
import numpy as np
import pytest
import zarr
from numpy.testing import assert_allclose, assert_array_equal

import napari_restore as nr
from napari_restore.params import parameters, summary


def rms(values):
    return np.sqrt(np.nanmean(np.square(values)))


def test_result_is_float32_changed_and_equally_bright(method, degraded):
    result = nr.run(degraded, method)
    assert result.image.dtype == np.float32
    assert result.image.shape == degraded.shape
    assert rms(result.image - degraded) > 0.5
    assert result.image.mean() == pytest.approx(degraded.mean(), rel=0.003)


@pytest.mark.parametrize("dtype", ["u1", "i1", ">u2", "<i2", "i8", "f2", ">f4", np.longdouble])
def test_dtype_and_byte_order_do_not_matter(method, degraded, dtype):
    assert_array_equal(nr.run(degraded.astype(dtype), method).image, nr.run(degraded, method).image)


@pytest.mark.parametrize(("gain", "offset"), [(1e-9, 0), (300, 20000), (8, -1000), (1e12, 0)])
def test_result_follows_the_intensity_scale(method, degraded, gain, offset):
    scaled = nr.run(degraded * gain + offset, method).image
    assert rms((scaled - offset) / gain - nr.run(degraded, method).image) < 0.05


def test_frames_and_channels_are_never_mixed(method, degraded):
    stack = np.array([[degraded, 8 * degraded[::-1]], [3 * degraded, degraded[:, ::-1] - 500]])
    restored = nr.run(stack, method, axes="TCYX").image
    for place in np.ndindex(2, 2):
        assert_array_equal(restored[place], nr.run(stack[place], method).image)


def test_axis_order_does_not_matter(method, degraded):
    stack = np.array([degraded, degraded[::-1]])
    turned = nr.run(stack.transpose(2, 0, 1), method, axes="XCY").image
    assert_array_equal(turned.transpose(1, 2, 0), nr.run(stack, method, axes="CYX").image)


def test_alpha_is_kept_and_ignored(method, degraded, rng):
    rgb = np.stack([degraded, 0.8 * degraded, 127 - degraded / 2], axis=-1)
    rgba = np.dstack([rgb, rng.integers(0, 256, degraded.shape)])
    restored = nr.run(rgba, method, axes="YXS").image
    assert_array_equal(restored[..., 3], rgba[..., 3])
    assert_array_equal(restored[..., :3], nr.run(rgb, method, axes="YXS").image)


def test_grey_saved_as_rgb_stays_grey_and_is_restored(method, degraded):
    restored = nr.run(np.dstack([degraded] * 3), method, axes="YXS").image
    assert np.ptp(restored, axis=-1).max() < 0.01
    change = nr.run(degraded, method).image - degraded
    assert rms(restored[..., 0] - degraded) == pytest.approx(rms(change), rel=0.2)


def test_missing_pixels_stay_and_do_not_spread(method, degraded):
    holed = degraded.copy()
    holed[5, 7] = holed[120:135, :12] = np.nan
    holed[30, 150], holed[140, 140] = np.inf, np.finfo(np.float32).min
    missing = holed != degraded
    restored = nr.run(holed, method).image
    assert_array_equal(restored[missing], holed[missing])
    assert np.isfinite(restored[~missing]).all()
    whole = nr.run(degraded, method).image
    assert rms((restored - whole)[~missing]) < 0.6 * rms(whole - degraded)


@pytest.mark.parametrize("value", [0, 500, -1024.5, np.nan])
def test_constant_image_comes_back(method, value):
    image = np.full((70, 80), value)
    assert_array_equal(nr.run(image, method).image, image)
    assert_allclose(nr.run(image, dataclasses.replace(method, sigma=3)).image, image, rtol=2e-6)


@pytest.mark.parametrize("shape", [(1, 1), (1, 50), (5, 7), (17, 3), (2, 3, 4), (3, 40, 1)])
@pytest.mark.parametrize("sigma", [None, 5])
def test_tiny_images_work(method, rng, shape, sigma):
    image = rng.normal(100, 5, shape)
    tuned = dataclasses.replace(method, sigma=sigma)
    restored = nr.run(image, tuned, axes="ZYX"[-len(shape) :]).image
    assert restored.shape == shape
    assert np.abs(restored - 100).max() < 25


def test_lazy_arrays_equal_numpy(method, degraded):
    expected = nr.run(degraded, method).image
    assert_array_equal(nr.run(da.from_array(degraded, chunks=50), method).image, expected)
    assert_array_equal(nr.run(zarr.array(degraded, chunks=(64, 64)), method).image, expected)


def test_threads_do_not_change_the_result(method, degraded):
    one, many = (nr.run(degraded, method, threads=n).image for n in (1, 3))
    assert_array_equal(one, many)


def test_tiles_agree_with_the_whole(method, large_degraded, monkeypatch):
    image = large_degraded
    whole = nr.run(image, method).image
    footprint = type(method).footprint
    monkeypatch.setattr(
        type(method), "footprint", lambda *a: dataclasses.replace(footprint(*a), tile=(170, 130))
    )
    tiled = nr.run(image, method)
    assert tiled.recipe["steps"][0]["estimates"][0]["tile"] == [170, 130]
    assert rms(tiled.image - whole) < 0.1 * rms(whole - image)


def test_progress_rises_to_one(method, degraded):
    seen = []
    nr.run(np.array([degraded] * 3), method, axes="TYX", progress=seen.append)
    assert seen == sorted(seen)
    assert (seen[0], seen[-1]) == (0, 1)
    assert len(set(seen)) > 6


def test_cancel_stops_the_run(method, degraded):
    seen = []

    def stop_early(fraction):
        seen.append(fraction)
        if fraction > 0.05:
            raise nr.Cancelled

    with pytest.raises(nr.Cancelled):
        nr.run(np.array([degraded] * 8), method, axes="TYX", progress=stop_early, threads=2)
    assert max(seen) < 0.5


def test_recipe_is_json_and_rebuilds_the_method(method, degraded):
    recipe = nr.run(degraded, method, spacing=(0.2, 0.2)).recipe
    assert json.loads(json.dumps(recipe, allow_nan=False)) == recipe
    (step,) = recipe["steps"]
    assert (step["method"], recipe["axes"], recipe["spacing"]) == (method.name, "YX", [0.2, 0.2])
    assert type(method)(**step["parameters"]) == method
    assert step["estimates"][0]["sigma"] == pytest.approx(1.04, rel=0.25)


def test_method_and_parameters_are_documented(method):
    assert summary(type(method)).endswith(".")
    assert all(len(parameter.help) > 20 for parameter in parameters(type(method)))
