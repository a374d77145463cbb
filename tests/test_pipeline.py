import subprocess
import sys
from dataclasses import dataclass

import dask.array as da
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy.ndimage import uniform_filter

import napari_restore as nr
from napari_restore.contract import Filter, Findings, Footprint
from napari_restore.pipeline import source
from napari_restore.pipeline.tiles import tiles


@dataclass(frozen=True, kw_only=True)
class BoxMean(Filter):
    """Average 5 × 5 pixels.

    Parameters
    ----------
    tile
        The tile's side.
    """

    name = title = "box"
    tile: int = 1000

    def fit(self, sample, task):
        return None

    def findings(self, fit, sample):
        return Findings({})

    def footprint(self, fit):
        return Footprint((2, 2), (self.tile, self.tile), align=3)

    def apply(self, tile, fit, task):
        return uniform_filter(tile, (1, 5, 5))


@settings(derandomize=True, database=None, deadline=None)
@given(st.integers(1, 200), st.integers(1, 60), st.integers(0, 30), st.integers(1, 12))
def test_tiles_cover_each_pixel_once(length, size, halo, align):
    covered = np.zeros(length, int)
    for tile in tiles((length,), Footprint((halo,), (size,), align)):
        (core,), (padded,) = tile.core, tile.padded
        covered[core] += 1
        assert core.stop - core.start <= size
        assert padded.start % align == 0
        assert padded.start <= max(core.start - halo, 0)
        assert padded.stop == min(core.stop + halo, length)
    assert (covered == 1).all()


def test_tiles_of_a_streamed_image_are_exact_even_around_holes(rng, monkeypatch):
    image = rng.normal(1000, 50, (150, 130))
    image[20:130, 30:120] = np.nan
    whole = nr.run(image, BoxMean()).image
    monkeypatch.setattr(source, "_LOAD_WHOLE", 0)
    assert_allclose(nr.run(da.from_array(image, chunks=33), BoxMean(tile=20)).image, whole, 1e-6)
    assert_array_equal(np.isnan(whole), np.isnan(image))
    assert np.nanmax(np.abs(whole - 1000)) < 100


def test_methods_apply_in_turn(rng):
    image = rng.normal(size=(30, 40))
    result = nr.run(image, [BoxMean(), BoxMean(tile=9)])
    assert_allclose(result.image, uniform_filter(uniform_filter(image, 5), 5), atol=1e-5)
    assert [step["parameters"] for step in result.recipe["steps"]] == [{"tile": 1000}, {"tile": 9}]


def test_unknown_axes_go_plane_by_plane(rng):
    stack = rng.normal(size=(2, 3, 20, 20))
    restored = nr.run(stack, BoxMean(), axes="QIYX").image
    assert_allclose(restored, uniform_filter(stack, (1, 1, 5, 5)), atol=1e-5)


def test_masked_pixels_are_missing(rng):
    image = np.ma.masked_greater(rng.integers(0, 100, (20, 20)), 95)
    assert_array_equal(np.isnan(nr.run(image, BoxMean()).image), image.mask)


def test_noise_is_found_in_a_nearly_empty_image(rng):
    image = np.zeros((3000, 3000), np.float32)
    image[2700:2900, 100:300] = rng.normal(50, 4, (200, 200))
    (estimates,) = nr.run(image, nr.LPGPCA(stages=1)).recipe["steps"][0]["estimates"]
    assert estimates["sigma"] == pytest.approx(4, rel=0.1)


@pytest.mark.parametrize(
    ("image", "options", "remedy"),
    [
        (np.zeros((4, 8, 8)), {}, "name them with axes="),
        (np.zeros((8, 8, 3)), {}, "'YXS' for RGB"),
        (np.zeros((4, 8, 8)), {"axes": "YX"}, "one letter for each"),
        (np.zeros((4, 8, 8)), {"axes": "ZZX"}, "name Y and X once"),
        (np.zeros((8, 8, 5)), {"axes": "YXS"}, "call it C"),
        (np.zeros(8), {}, "holds no image"),
        (np.zeros((0, 8)), {}, "holds no image"),
        (np.zeros((8, 8), complex), {}, "real numbers"),
        ("image.tif", {}, "real numbers"),
        (np.zeros((8, 8)), {"spacing": (1, 1, 1)}, "give 2 positive"),
        (np.zeros((8, 8)), {"spacing": (1, 0)}, "give 2 positive"),
        (np.zeros((8, 8)), {"threads": 0}, "at least 1"),
        (da.zeros((10**8, 10**8), chunks=10**7), {}, "fits neither in memory"),
    ],
)
def test_bad_input_names_the_remedy(image, options, remedy):
    with pytest.raises(nr.RestoreError, match=remedy):
        nr.run(image, nr.LPGPCA(), **options)


def test_a_class_is_not_a_method():
    with pytest.raises(nr.RestoreError, match=r"LPGPCA\(\)"):
        nr.run(np.zeros((8, 8)), nr.LPGPCA)


@pytest.mark.parametrize(
    ("kind", "values", "message"),
    [
        (nr.LPGPCA, {"sigma": -1}, "at least 0, or left out"),
        (nr.LPGPCA, {"sigma": float("nan")}, "sigma is nan"),
        (nr.LPGPCA, {"sigma": "20"}, "must be a number"),
        (nr.LPGPCA, {"stages": 1.5}, "whole number from 1 to 2"),
        (nr.LPGPCA, {"stages": None}, "stages is None"),
        (nr.BlindDeblur, {"kernel_size": 20}, "an odd number"),
    ],
)
def test_bad_parameters_are_named(kind, values, message):
    with pytest.raises(nr.RestoreError, match=message):
        kind(**values)


def test_numpy_parameters_become_plain_numbers():
    assert type(nr.LPGPCA(sigma=np.float32(2)).sigma) is float


def test_import_loads_nothing_heavy():
    code = "import sys, napari_restore.cli; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert not {"napari", "qtpy", "torch", "numba", "scipy"} & set(loaded)
