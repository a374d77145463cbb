"""TIFF, PNG, JPEG, Zarr, NIfTI and vendor files as other programs save and read them."""

import json
import os
import sys
from dataclasses import replace
from datetime import timedelta
from importlib.machinery import ModuleSpec
from types import SimpleNamespace

import dask.array
import imagecodecs
import nibabel
import numpy as np
import pytest
import tifffile
import zarr
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image
from yaozarrs import validate_zarr_store

import napari_restore as nr
from napari_restore import io
from napari_restore.io import lazy, tiff_writer

OBLIQUE = [[0, -0.8, 1.8, 90], [-2, 0, 0, -126], [0, 0.6, 2.4, -72], [0, 0, 0, 1]]


@pytest.fixture
def stack(rng):
    return rng.integers(0, 256, (5, 48, 64), np.uint8)


@pytest.fixture(params=[2**27, 0], ids=["small", "large"])
def any_size(request, monkeypatch):
    monkeypatch.setattr(lazy, "IN_MEMORY_BYTES", request.param)


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize(
    "options",
    [
        {"compression": "lzw", "metadata": None},
        {"compression": "zlib", "tile": (16, 16), "ome": True},
        {"bigtiff": True, "byteorder": ">"},
        {"imagej": True, "truncate": True},
    ],
    ids=str,
)
def test_tiff_dialects(tmp_path, stack, options):
    path, stack = tmp_path / "a.tif", stack * np.uint16(3)
    tifffile.imwrite(path, stack, **options)
    assert_array_equal(io.read(path)[0][1:, 5:40], stack[1:, 5:40], strict=True)
    for kept in (0.97, 0.5):
        os.truncate(path, int(path.stat().st_size * kept))
        with pytest.raises(nr.RestoreError, match="cannot be read"):
            io.read(path)


def test_jpeg_in_tiff_is_rgb(tmp_path):
    colour = np.full((32, 32, 3), (200, 40, 90), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", colour, compression="jpeg")
    pixels, header = io.read(tmp_path / "a.tif")
    assert header.axes == "YXS"
    assert_allclose(pixels, colour, atol=2)


@pytest.mark.usefixtures("any_size")
def test_tiff_palettes_and_inverted_grey(tmp_path, stack, rng):
    path, colours = tmp_path / "a.tif", rng.integers(0, 256, (3, 256), np.uint16)
    tifffile.imwrite(path, stack, colormap=colours * 257, metadata={"axes": "ZYX"})
    assert_array_equal(io.read(path)[0], colours.T[stack])
    assert io.read(path)[1].axes == "ZYXS"
    tifffile.imwrite(path, stack, colormap=colours * 256, imagej=True)
    assert_array_equal(io.read(path)[0], stack)
    tifffile.imwrite(path, stack, photometric="miniswhite")
    assert_array_equal(io.read(path)[0], 255 - stack)


@pytest.mark.usefixtures("any_size")
def test_tiff_series_have_their_own_steps_and_levels(tmp_path, stack):
    path = tmp_path / "a.ome.tif"
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(stack[0], metadata={"PhysicalSizeX": 2, "PhysicalSizeY": 2})
        sizes = {"PhysicalSizeX": 300, "PhysicalSizeXUnit": "nm", "PhysicalSizeY": 0.4}
        tiff.write(stack[1], subifds=1, tile=(16, 16), metadata=sizes)
        tiff.write(stack[1, ::2, ::2], subfiletype=1, tile=(16, 16))
    assert io.series_count(path) == 2
    with pytest.raises(nr.RestoreError, match="holds 2 images"):
        io.read(path)
    series = io.read_series(path, 1)
    assert series.header.spacing == pytest.approx((0.4, 0.3))
    assert_array_equal(series.levels[0], stack[1])
    assert_array_equal(series.levels[1], stack[1, ::2, ::2])


def test_bigtiff_only_when_needed(tmp_path, stack, monkeypatch):
    for limit, is_big in ((2**31, False), (1000, True)):
        monkeypatch.setattr(tiff_writer, "_CLASSIC_TIFF_BYTES", limit)
        io.write(tmp_path / "a.tif", stack, io.Header(stack.shape, "ZYX"), None)
        with tifffile.TiffFile(tmp_path / "a.tif") as tiff:
            assert (tiff.is_bigtiff, tiff.is_ome) == (is_big, True)


@pytest.mark.parametrize("samples", [(), (2,), (3,), (4,)])
def test_16_bit_png(tmp_path, rng, samples):
    pixels = rng.integers(0, 2**16, (9, 12, *samples), np.uint16)
    imagecodecs.imwrite(tmp_path / "a.png", pixels)
    assert_array_equal(io.read(tmp_path / "a.png")[0], pixels, strict=True)


def test_png_palettes_frames_and_print_size(tmp_path, stack, rng):
    path, picture = tmp_path / "a.png", Image.fromarray(stack[0])
    colours = rng.integers(0, 256, (256, 3), np.uint8)
    picture.putpalette(colours.tobytes())
    picture.save(path, dpi=(300, 300))
    assert_array_equal(io.read(path)[0], colours[stack[0]])
    assert io.read(path)[1].steps == {}
    picture.putpalette(colours[:, [0, 0, 0]].tobytes())
    picture.save(path)
    assert_array_equal(io.read(path)[0], colours[stack[0], 0])
    Image.fromarray(stack[0]).save(
        path, append_images=[*map(Image.fromarray, stack[1:])], save_all=True
    )
    assert_array_equal(io.read(path)[0], stack)
    assert io.read(path)[1].axes == "TYX"


def test_jpeg_is_upright_and_whole(tmp_path, stack):
    path, exif = tmp_path / "a.jpg", Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(stack[0]).convert("CMYK").save(path, exif=exif)
    assert io.read(path)[0].shape == (64, 48, 3)
    os.truncate(path, path.stat().st_size // 2)
    with pytest.raises(nr.RestoreError, match="cannot be read"):
        io.read(path)


def ome_zarr(path, pixels, version, unit="nanometer"):
    group = zarr.create_group(path, zarr_format={"0.4": 2, "0.5": 3}[version])
    group.create_array("s0", data=pixels)
    group.create_array("s1", data=pixels[:, ::2, ::2])
    shift = {"type": "translation", "translation": [0, 500, 0]}
    multiscale = {
        "axes": [{"name": name, "type": "space", "unit": unit} for name in "zyx"],
        "datasets": [
            {"path": name, "coordinateTransformations": [{"type": "scale", "scale": scale}, shift]}
            for name, scale in (("s0", [150, 50, 50]), ("s1", [150, 100, 100]))
        ],
        "coordinateTransformations": [{"type": "scale", "scale": [2, 2, 2]}],
    }
    if version == "0.4":
        group.attrs["multiscales"] = [multiscale | {"version": version}]
    else:
        group.attrs["ome"] = {"version": version, "multiscales": [multiscale]}


@pytest.mark.parametrize("version", ["0.4", "0.5"])
def test_ome_zarr(tmp_path, stack, version):
    ome_zarr(tmp_path / "a.zarr", stack, version)
    series = io.read_series(tmp_path / "a.zarr")
    assert_array_equal(series.levels[0], stack)
    assert [level.shape for level in series.levels] == [(5, 48, 64), (5, 24, 32)]
    assert (series.header.axes, series.header.origin) == ("ZYX", {"Y": 1})
    assert series.header.spacing == pytest.approx((0.3, 0.1, 0.1))
    assert io.read(tmp_path / "a.zarr/s1")[1].spacing == pytest.approx((0.3, 0.2, 0.2))
    ome_zarr(tmp_path / "b.zarr", stack, version, unit=None)
    assert io.read(tmp_path / "b.zarr")[1].spacing == (300, 100, 100)


@pytest.mark.parametrize("places", [("A/2/0", "A/10/0", "B/1/0"), ("0", "2", "10")])
def test_plates_and_bioformats2raw_layouts_are_series(tmp_path, stack, places):
    store = tmp_path / "a.zarr"
    zarr.create_group(store, zarr_format=2).create_group("OME")
    (store / "OME/METADATA.ome.xml").write_text("<OME/>")
    for number, place in enumerate(places):
        ome_zarr(store / place, stack // (number + 1), "0.4")
    assert io.series_count(store) == 3
    with pytest.raises(nr.RestoreError, match=f"1: {places[1]};"):
        io.read(store)
    assert_array_equal(io.read(store, 2)[0], stack // 3)


@pytest.mark.parametrize(
    ("options", "axes"),
    [
        ({}, "QYX"),
        ({"dimension_names": ["time", "row", "column"]}, "TYX"),
        ({"zarr_format": 2, "attributes": {"_ARRAY_DIMENSIONS": ["y", "x", "c"]}}, "YXC"),
    ],
)
def test_plain_zarr(tmp_path, stack, options, axes):
    zarr.create_array(tmp_path / "a.zarr", data=stack, **options)
    pixels, header = io.read(tmp_path / "a.zarr")
    assert_array_equal(pixels, stack)
    assert (header.axes, header.steps) == (axes, {})


def test_zarr_that_is_invalid_or_pickled_is_refused(tmp_path):
    zarr.create_group(tmp_path / "a.zarr", attributes={"multiscales": [{"datasets": []}]})
    with pytest.raises(nr.RestoreError, match=r"not valid OME-Zarr .* axes"):
        io.read(tmp_path / "a.zarr")
    options = {"shape": (4, 4), "dtype": "u1", "zarr_format": 2}
    zarr.create_array(tmp_path / "b.zarr", **options)
    stated = json.loads((tmp_path / "b.zarr/.zarray").read_text())
    (tmp_path / "b.zarr/.zarray").write_text(json.dumps(stated | {"compressor": {"id": "pickle"}}))
    with pytest.raises(nr.RestoreError, match=r"cannot be read .*pickle"):
        io.read(tmp_path / "b.zarr")


def test_written_pyramid_is_valid_and_lines_up(tmp_path, rng):
    pixels, path = rng.random((601, 2100, 3), np.float32), tmp_path / "a.ome.zarr"
    io.write(path, pixels, io.Header(pixels.shape, "YXS", steps={"Y": 2, "X": 2}), None)
    validate_zarr_store(path)
    levels = io.read_series(path).levels
    assert [level.shape[1] for level in levels] == [2100, 1050, 525, 263, 132]
    means = pixels[:600].reshape(300, 2, 1050, 2, 3).mean((1, 3))
    assert_allclose(levels[1][:300], means, rtol=1e-5)
    second = io.read(path / "1")[1]
    assert (second.spacing, second.origin) == ((4, 4), {"Y": 1, "X": 1})


def test_a_pyramid_of_labels_invents_no_class(tmp_path, rng):
    labels, header = rng.choice(np.uint8([0, 9]), (300, 300)), io.Header((300, 300), "YX")
    io.write(tmp_path / "a.zarr", labels, header, None)
    with io.drafting(tmp_path / "b.zarr", header, np.uint8, labels=True) as draft:
        draft.pixels[:, :] = labels
        draft.finish(None)
    for name in ("a.zarr", "b.zarr"):
        assert_array_equal(io.read_series(tmp_path / name).levels[1], labels[::2, ::2])


@pytest.mark.usefixtures("any_size")
@pytest.mark.parametrize("unit", ["mm", "micron", "unknown"])
@pytest.mark.parametrize("space", [0, 4])
def test_nifti_keeps_its_affine_and_drops_its_texts(tmp_path, stack, unit, space):
    image = nibabel.Nifti1Image(stack.T.astype(np.int16), None)
    image.header.set_qform(np.array(OBLIQUE), space)
    image.header.set_xyzt_units(unit)
    image.header.set_slope_inter(0.5, -10)
    image.header["descrip"] = b"Erika Mustermann"
    image.to_filename(tmp_path / "in.nii.gz")
    pixels, header = io.read(tmp_path / "in.nii.gz")
    assert_array_equal(pixels[...], stack * np.float32(0.5) - 10, strict=True)
    assert header.spacing == pytest.approx(np.multiply((3, 1, 2), 1 if unit == "micron" else 1e3))
    io.write(tmp_path / "out.nii", pixels, replace(header, axes="QYX"), {"steps": []})
    before, after = nibabel.load(tmp_path / "in.nii.gz"), nibabel.load(tmp_path / "out.nii")
    assert_allclose(after.affine, before.affine, atol=1e-5)
    assert_array_equal(after.get_fdata(), before.get_fdata())
    assert (after.header["sform_code"], after.header.get_xyzt_units()[0]) == (space, unit)
    assert b"Mustermann" not in (tmp_path / "out.nii").read_bytes()


def test_nifti_takes_a_corrected_spacing_and_long_axes(tmp_path):
    header = io.Header((2, 2, 40000), "ZYX", steps={"Z": 6000}, affine=io.Affine(OBLIQUE))
    io.write(tmp_path / "a.nii", np.ones(header.shape, np.uint8), header, {"steps": []})
    assert_allclose(nibabel.load(tmp_path / "a.nii").affine, np.multiply(OBLIQUE, [1, 1, 2, 1]))
    assert io.read_recipe(tmp_path / "a.nii") == {"steps": []}


def test_rgb_nifti(tmp_path, rng):
    colours = rng.integers(0, 256, (6, 5, 4, 3), np.uint8)
    packed = colours.view([("R", "u1"), ("G", "u1"), ("B", "u1")])[..., 0]
    nibabel.Nifti1Image(packed, np.eye(4)).to_filename(tmp_path / "a.nii")
    pixels, header = io.read(tmp_path / "a.nii")
    assert header.axes == "ZYXS"
    assert_array_equal(pixels, colours.transpose(2, 1, 0, 3))


@pytest.mark.parametrize("ome", [True, False])
def test_only_a_recipe_is_taken_for_one(tmp_path, stack, ome):
    for text, recipe in (
        (json.dumps({"steps": []}), {"steps": []}),
        ("Mouse 7", None),
        ("7", None),
    ):
        tifffile.imwrite(tmp_path / "a.tif", stack, ome=ome, metadata={"Description": text})
        assert io.read_recipe(tmp_path / "a.tif") == recipe


def test_a_vendor_file_says_what_to_install(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "bioio", None)
    (tmp_path / "a.czi").write_bytes(b"ZISRAWFILE")
    with pytest.raises(nr.RestoreError, match="pip install bioio bioio-czi"):
        io.read(tmp_path / "a.czi")


def test_vendor_scenes_come_from_bioio(tmp_path, monkeypatch, stack):
    class BioImage:
        scenes, channel_names, time_interval = ("a", "b"), ["GFP"], timedelta(seconds=2)
        dims = SimpleNamespace(order="TCZYX")
        physical_pixel_sizes = SimpleNamespace(Z=None, Y=0.2, X=0.1)

        def __init__(self, path):
            pass

        def set_scene(self, index):
            self.dask_data = dask.array.from_array(stack[:, None, None] // (index + 1))

    bioio = SimpleNamespace(BioImage=BioImage, __spec__=ModuleSpec("bioio", None))
    exceptions = SimpleNamespace(UnsupportedFileFormatError=KeyError)
    monkeypatch.setitem(sys.modules, "bioio", bioio)
    monkeypatch.setitem(sys.modules, "bioio_base.exceptions", exceptions)
    (tmp_path / "a.nd2").write_bytes(b"vendor")
    pixels, header = io.read(tmp_path / "a.nd2", 1)
    assert io.series_count(tmp_path / "a.nd2") == 2
    assert_array_equal(pixels, stack // 2)
    assert (header.axes, header.steps) == ("TYX", {"Y": 0.2, "X": 0.1, "T": 2})


def test_bitmaps_and_misnamed_pictures(tmp_path, stack):
    Image.fromarray(stack[0]).save(tmp_path / "a.bmp")
    assert_array_equal(io.read(tmp_path / "a.bmp")[0], stack[0])
    Image.fromarray(stack[0]).save(tmp_path / "b.png", format="jpeg")
    assert io.read_recipe(tmp_path / "b.png") is None


def test_a_short_last_axis_of_plain_zarr_holds_channels(tmp_path):
    zarr.create_array(tmp_path / "a.zarr", data=np.ones((32, 40, 3)))
    assert io.read(tmp_path / "a.zarr")[1].axes == "YXC"


def test_compressed_nifti_does_not_unpack_under_the_drafts_name(tmp_path, stack):
    io.write(tmp_path / "a.nii.gz", stack, io.Header(stack.shape, "ZYX"), None)
    assert b"draft" not in (tmp_path / "a.nii.gz").read_bytes()
