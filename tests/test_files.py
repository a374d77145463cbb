"""What holds for every format: round trips, lazy reading, drafts and refusals."""

import errno
import os
import pickle
import shutil
import subprocess
import sys
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import napari_restore as nr
from napari_restore import io
from napari_restore.io import lazy

RECIPE = {"format": 1, "steps": [{"method": "csr", "note": '<größe> & "µm"'}]}
STEPS = {"T": 2.5, "Z": 0.3, "Y": 0.125, "X": 0.1}
VOLUMES = [".ome.tif", ".ome.zarr", ".nii", ".nii.gz"]
PLANE = io.Header((40, 50), "YX", np.uint16)


@pytest.fixture(params=[False, True], ids=["small", "large"])
def large(request, monkeypatch):
    """Run a test also as if its arrays did not fit in memory."""
    if request.param:
        monkeypatch.setattr(lazy, "IN_MEMORY_BYTES", 0)
        monkeypatch.setattr(lazy, "_SLAB_VALUES", 100)
    return request.param


@pytest.fixture(params=[*VOLUMES, ".png"])
def output(request, tmp_path):
    return tmp_path / f"größe [1] é{request.param}"


def refusal(call, *arguments):
    with pytest.raises(nr.RestoreError) as caught:
        call(*arguments)
    assert "\n" not in str(caught.value)
    return str(caught.value)


def save(path, pixels, header=PLANE, dtype=None):
    with io.drafting(path, header, dtype) as draft:
        draft.pixels[(slice(None),) * len(header.shape)] = pixels
        return draft.finish(RECIPE)


@pytest.mark.parametrize("suffix", VOLUMES)
@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("YX", (9, 13)),
        ("ZYX", (3, 9, 13)),
        ("TYX", (3, 9, 13)),
        ("CYX", (3, 9, 13)),
        ("YXS", (9, 13, 3)),
        ("ZYXS", (2, 9, 13, 4)),
        ("TCZYX", (2, 3, 4, 9, 13)),
    ],
)
def test_pixels_axes_and_steps_survive(tmp_path, rng, large, suffix, axes, shape):
    pixels, path = rng.normal(size=shape).astype(np.float32), tmp_path / f"größe 1{suffix}"
    pixels.flat[5] = np.nan
    steps = {letter: STEPS[letter] for letter in axes if letter in STEPS}
    assert save(path, pixels, io.Header(shape, axes, np.uint16, steps)) == 0
    again, header = io.read(path)
    assert isinstance(again, np.ndarray) == (not large and "zarr" not in suffix)
    assert_array_equal(again[...], pixels, strict=True)
    assert (header.shape, header.axes, header.dtype) == (shape, axes, np.float32)
    assert header.steps == pytest.approx(steps)
    assert io.read_recipe(path) == RECIPE
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize("suffix", [".ome.tif", ".ome.zarr"])
@pytest.mark.parametrize("axes", ["ZCYX", "ZYXC"])
def test_channel_names_and_origin_survive(tmp_path, rng, suffix, axes):
    pixels = rng.random([{"C": 2, "Z": 3}.get(letter, 8) for letter in axes], np.float32)
    origin, channels = {"Z": -4.0, "Y": 20.5, "X": 7.0}, ("DAPI", "GFP <µ>")
    header = io.Header(pixels.shape, axes, steps=STEPS, origin=origin, channels=channels)
    save(tmp_path / f"a{suffix}", pixels, header)
    again, found = io.read(tmp_path / f"a{suffix}")
    assert_array_equal(again, pixels)
    assert (found.axes, found.origin, found.channels) == (axes, origin, channels)


def test_a_derived_header_drops_what_no_longer_fits(output):
    affine = io.Affine(np.diag([1e-4, 1.25e-4, 3e-4, 1]).tolist())
    source = io.Header((2, 3, 40, 50), "CZYX", np.uint16, STEPS, {"Z": 1}, ("a", "b"), affine)
    save(output, 7, replace(source, shape=(5, 5), axes="YX"))
    header = io.read(output)[1]
    assert (header.shape, header.channels) == ((5, 5), ())
    assert header.spacing == pytest.approx((0.125, 0.1))


def test_no_calibration_or_recipe_is_invented(output):
    io.write(output, np.ones((40, 50), np.uint16), PLANE, None)
    assert io.read(output)[1].steps == {}
    assert io.read_recipe(output) is None


def test_a_recipe_may_embed_a_psf(output):
    recipe = RECIPE | {"psf": "0123456789abcdef" * 2**17}
    io.write(output, np.ones((40, 50), np.uint16), PLANE, recipe)
    assert io.read_recipe(output) == recipe


def test_integers_are_rounded_clipped_and_counted(output, large):
    pixels = np.resize(np.float32([-3, 0.4, 254.6, 255.4, 300, np.inf, -0.4, 7, 8, 9]), (40, 50))
    assert save(output, pixels, dtype="uint8") == 600
    again = np.asarray(io.read(output)[0])
    assert again.dtype == np.uint8
    assert again[0, :7].tolist() == [0, 0, 255, 255, 255, 255, 0]


def test_32_bit_integers_do_not_wrap(tmp_path):
    assert save(tmp_path / "a.tif", 2.0**31, dtype="int32") == 2000
    assert (io.read(tmp_path / "a.tif")[0] == 2**31 - 1).all()


def test_nan_never_becomes_an_integer(output):
    assert "NaN" in refusal(save, output, np.nan, PLANE, "uint16")
    assert not any(output.parent.iterdir())


@pytest.mark.parametrize(("given", "stored"), [("u1", "u1"), ("?", "u1"), (">u2", "u2")])
def test_labels_stay_integers(output, rng, given, stored):
    labels = rng.integers(0, 2, (40, 50)).astype(given)
    io.write(output, labels, io.Header((40, 50), "YX"), RECIPE)
    assert_array_equal(io.read(output)[0][...], labels.astype(stored), strict=True)


@pytest.mark.parametrize("suffix", VOLUMES)
@pytest.mark.parametrize("large", [True], indirect=True)
def test_lazy_arrays_slice_in_threads_and_processes(tmp_path, rng, large, suffix):
    pixels = rng.random((4, 30, 20), np.float32)
    save(tmp_path / f"a{suffix}", pixels, io.Header(pixels.shape, "ZYX"))
    array = io.read(tmp_path / f"a{suffix}")[0]
    indices = [np.s_[1], np.s_[..., -1], np.s_[::2, 3:99, ::-3], np.s_[2:2], np.s_[1, 2, 3]] * 8
    with ThreadPoolExecutor(4) as pool:
        for index, block in zip(indices, pool.map(array.__getitem__, indices), strict=True):
            assert_array_equal(block, pixels[index], strict=True)
    assert_array_equal(pickle.loads(pickle.dumps(array))[2], pixels[2])


@pytest.mark.parametrize("suffix", VOLUMES)
def test_large_images_are_never_held_whole(tmp_path, monkeypatch, suffix):
    header, path = io.Header((24, 512, 512), "ZYX"), tmp_path / f"a{suffix}"
    save(path, 1)  # so that imports do not count
    io.read(path)
    monkeypatch.setattr(lazy, "IN_MEMORY_BYTES", 2**20)
    monkeypatch.setattr(lazy, "_SLAB_VALUES", 2**18)
    tracemalloc.start()
    try:
        with io.drafting(path, header) as draft:
            for z in range(24):
                draft.pixels[z : z + 1, :, :] = np.full((1, 512, 512), z, np.float32)
            draft.finish(RECIPE)
        assert io.read(path)[0][23, 500, 500] == 23
        assert tracemalloc.get_traced_memory()[1] < header.nbytes / 2
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize("suffix", [".tif", ".nii", ".zarr"])
@pytest.mark.parametrize("large", [True], indirect=True)
def test_a_lazy_read_that_fails_later_names_the_file(tmp_path, large, suffix):
    path = tmp_path / f"a{suffix}"
    save(path, 1)
    array = io.read(path)[0]
    (path / "0/c/0/0" if path.is_dir() else path).write_bytes(b"spoilt")
    assert f"{path} cannot be read" in refusal(array.__getitem__, ...)


def test_an_unfinished_draft_changes_nothing(output, large):
    save(output, 1)
    with io.drafting(output, PLANE) as draft:
        draft.pixels[:, :] = 2
        assert io.images_in(output.parent) == [output]
    assert list(output.parent.iterdir()) == [output]
    assert io.read(output)[0][0, 0] == 1
    save(output, 3)
    assert io.read(output)[0][0, 0] == 3


def test_a_rerun_clears_the_draft_of_a_killed_run(tmp_path):
    script = """if True:
        import os, pathlib, numpy
        from napari_restore import io
        os.fsync = lambda file: os._exit(9)
        io.write(pathlib.Path("a.tif"), numpy.ones((9, 9)), io.Header((9, 9), "YX"), {})
    """
    assert subprocess.run([sys.executable, "-c", script], cwd=tmp_path).returncode == 9
    assert any(tmp_path.iterdir())
    assert io.images_in(tmp_path) == list(tmp_path.rglob("*.tif")) == []
    save(tmp_path / "b.tif", 1)
    assert len(list(tmp_path.iterdir())) == 2
    save(tmp_path / "a.tif", 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.tif", "b.tif"]


def test_a_draft_that_another_run_cleared_is_not_published(output, large):
    with io.drafting(output, PLANE) as overtaken:
        save(output, 2)
        overtaken.pixels[:20, :] = 1
        refusal(overtaken.finish, RECIPE)
    assert io.read(output)[0][0, 0] == 2


def test_a_full_disk_keeps_the_old_result(output, monkeypatch):
    def fail(*arguments):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    save(output, 1)
    pixels = lazy.LazyArray(PLANE.shape, np.float32, fail)
    assert "free some space" in refusal(io.write, output, pixels, PLANE, RECIPE)
    assert list(output.parent.iterdir()) == [output]
    assert io.read(output)[0][0, 0] == 1


def test_a_write_that_the_system_cuts_short_leaves_nothing(output, rng, large):
    resource = pytest.importorskip("resource")
    limits = resource.getrlimit(resource.RLIMIT_FSIZE)
    save(output, 1)  # so that nothing is imported or compiled under the limit
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        message = refusal(save, output, rng.uniform(0, 60000, PLANE.shape))
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert f"{output} cannot be written" in message
    assert list(output.parent.iterdir()) == [output]
    assert io.read(output)[0][0, 0] == 1


@pytest.mark.parametrize(
    ("name", "header", "dtype", "message"),
    [
        ("a.bmp", PLANE, None, "end the name with"),
        ("a.dcm", PLANE, None, "end the name with"),
        ("absent/a.tif", PLANE, None, "create it first"),
        ("mine.zarr", PLANE, None, "is a folder"),
        ("a.tif", PLANE, "complex64", "choose from"),
        ("a.png", PLANE, "int16", "uint8 or uint16"),
        ("a.png", io.Header((9, 9), "YX"), None, "uint8 or uint16"),
        ("a.png", io.Header((2, 9, 9), "ZYX"), "uint8", "one plane"),
        ("a.png", io.Header((16384, 16384), "YX"), "uint8", "in pieces"),
        ("a.zarr", io.Header((2, 2, 9, 9), "QCYX"), None, "name the axes"),
        ("a.nii", io.Header((2, 9, 9, 3), "CYXS"), None, "write a .tif"),
        ("a.tif", io.Header((10**8, 10**8), "YX"), None, "GB free"),
    ],
)
def test_what_cannot_be_written_is_refused_at_once(tmp_path, name, header, dtype, message):
    (tmp_path / "mine.zarr/notes").mkdir(parents=True)
    assert message in refusal(io.check_writable, tmp_path / name, header, dtype)


@pytest.mark.parametrize("suffix", [".tif", ".png", ".jpg", ".dcm", ".nii", ".nii.gz", ".zarr", ""])
@pytest.mark.parametrize("content", [b"", b"some words\n" * 99], ids=["empty", "text"])
def test_other_files_get_one_line(tmp_path, capfd, suffix, content):
    path = tmp_path / f"a{suffix}"
    path.write_bytes(content)
    assert refusal(io.read, path).startswith(str(path))
    assert capfd.readouterr() == ("", "")


@pytest.mark.parametrize("suffix", [".tif", ".png", ".nii", ".nii.gz"])
@pytest.mark.parametrize("kept", [0.02, 0.5, 0.97])
def test_cut_off_files_get_one_line(tmp_path, rng, capfd, large, suffix, kept):
    path = tmp_path / f"a{suffix}"
    save(path, rng.integers(0, 9999, (90, 90)), io.Header((90, 90), "YX", np.uint16))
    os.truncate(path, int(path.stat().st_size * kept))
    assert f"{path} cannot be read" in refusal(lambda: io.read(path)[0][...])
    assert capfd.readouterr() == ("", "")


def test_a_folder_lists_its_images(tmp_path):
    for name in ("b.ome.zarr", "a.TIF", "c.nii.gz", ".hidden.tif"):
        save(tmp_path / name, 1)
    shutil.copytree(tmp_path / "b.ome.zarr", tmp_path / "store")
    (tmp_path / "results").mkdir()
    tifffile.imwrite(tmp_path / "results/d.tif", np.ones((4, 4)))
    (tmp_path / "notes.txt").write_text("words")
    names = [path.name for path in io.images_in(tmp_path)]
    assert names == ["a.TIF", "b.ome.zarr", "c.nii.gz", "store"]
    assert io.images_in(tmp_path / "store") == [tmp_path / "store"]
    assert "name an image in it" in refusal(io.read, tmp_path / "results")


@pytest.mark.parametrize(
    "parts",
    [
        ("a.b", ".ome.tif"),
        ("a", ".OME.TIFF"),
        ("a", ".ome.zarr"),
        ("a 1.5", ".nii.gz"),
        ("home", ".png"),
        ("1.2.840.77", ""),
        ("IM0001", ""),
    ],
)
def test_names_split_at_the_whole_suffix(parts):
    assert io.split_name(Path("".join(parts))) == parts


def test_importing_loads_no_format_library():
    libraries = {"tifffile", "zarr", "pydicom", "nibabel", "dask", "imagecodecs", "PIL", "pydantic"}
    script = f"import sys, napari_restore.io; print({libraries} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True).strip() == "set()"
