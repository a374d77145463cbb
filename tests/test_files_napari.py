"""Opening and saving files in napari."""

from dataclasses import replace

import dask.array
import nibabel
import numpy as np
import pytest
import tifffile
from napari.layers import Image
from napari.layers.utils.stack_utils import stack_to_images
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtWidgets import QFileDialog

import napari_restore as nr
from napari_restore import io
from napari_restore.gui import file_writer, files, parts
from napari_restore.gui.axes import layer_axes, layer_spacing

STEPS = {"T": 2.5, "Z": 0.3, "Y": 0.125, "X": 0.1}
AFFINE = [[0, -0.8, 1.8, 90], [-2, 0, 0, -126], [0, 0.6, 2.4, -72], [0, 0, 0, 1]]


def recipe(axes):
    return {"versions": {"napari-restore": "1"}, "axes": axes, "spacing": None, "steps": []}


def choose(viewer, title):
    menu = viewer.window.file_menu
    menu.aboutToShow.emit()
    actions = [a for entry in menu.actions() if entry.menu() for a in entry.menu().actions()]
    next(action for action in actions if action.text().startswith(title)).trigger()


def test_the_menu_opens_every_series_and_reports_bad_files(viewer, tmp_path, monkeypatch):
    good, bad, errors = tmp_path / "größe 1.ome.tif", tmp_path / "bad.tif", []
    bad.touch()
    with tifffile.TiffWriter(good) as tiff:
        for size in (0.5, 2):
            metadata = {"axes": "CYX", "PhysicalSizeY": size, "PhysicalSizeX": size}
            tiff.write(np.ones((2, 9, 3), np.uint16), photometric="minisblack", metadata=metadata)
    monkeypatch.setattr(QFileDialog, "getOpenFileNames", lambda *_: ([str(bad), str(good)], ""))
    monkeypatch.setattr(parts, "show_error", errors.append)
    choose(viewer, "Open with calibration")
    assert [layer_spacing(layer, "CYX") for layer in viewer.layers] == [(0.5, 0.5), (2, 2)]
    assert [layer.axis_labels for layer in viewer.layers] == [("C", "Y", "X")] * 2
    assert [error.split(" (")[0] for error in errors] == ["bad.tif cannot be read"]


def test_the_menu_opens_a_pyramid_lazily(viewer, tmp_path, monkeypatch, rng):
    pixels, path = rng.random((2, 300, 300), np.float32), tmp_path / "a.ome.zarr"
    io.write(path, pixels, io.Header(pixels.shape, "ZYX", steps=STEPS), recipe("ZYX"))
    monkeypatch.setattr(QFileDialog, "getExistingDirectory", lambda *_: str(path))
    choose(viewer, "Open Zarr or DICOM folder")
    (layer,) = viewer.layers
    assert layer.multiscale
    assert isinstance(layer.data[0], dask.array.Array)
    assert layer.metadata["recipe"] == recipe("ZYX")
    layer.save(str(tmp_path / "b.ome.tif"))
    assert_array_equal(io.read(tmp_path / "b.ome.tif")[0], pixels)


@pytest.mark.parametrize("suffix", [".ome.tif", ".ome.zarr", ".nii.gz"])
def test_a_saved_layer_opens_as_it_was(viewer, tmp_path, rng, suffix):
    look = {"scale": (2.5, 300, 1, 125, 100), "units": ("s", "nm", "pixel", "nm", "nm")}
    pixels = rng.random((2, 3, 2, 8, 9), np.float32)
    layer = viewer.add_image(pixels, metadata={"recipe": recipe("TZCYX")}, **look)
    layer.save(str(tmp_path / f"a{suffix}"))
    assert io.read(tmp_path / f"a{suffix}")[1].steps == pytest.approx(STEPS)
    files.open_paths(viewer, [tmp_path / f"a{suffix}"])
    again = viewer.layers[-1]
    assert_array_equal(again.data, pixels)
    assert (again.metadata["recipe"], layer_axes(again)) == (recipe("TZCYX"), "TZCYX")
    assert_allclose(again.scale, (2.5, 0.3, 1, 0.125, 0.1))


def test_nifti_keeps_its_affine_through_a_widget(viewer, dock, finish, tmp_path, rng):
    volume = rng.random((6, 5, 4), np.float32)
    nibabel.Nifti1Image(volume, np.array(AFFINE)).to_filename(tmp_path / "a.nii.gz")
    (layer,) = viewer.open(tmp_path / "a.nii.gz", plugin="napari-restore")
    assert_allclose(layer.scale, (3, 1, 2))
    assert {str(unit) for unit in layer.units} == {"millimeter"}
    finish(dock(nr.MQDP))
    result = viewer.layers[-1]
    result.save(str(tmp_path / "b.nii"))
    assert io.read_recipe(tmp_path / "b.nii") == result.metadata["recipe"]
    assert_allclose(nibabel.load(tmp_path / "b.nii").affine, AFFINE, atol=1e-5)


def test_napari_keeps_its_own_tiff_reader_and_writer(viewer, tmp_path):
    path, metadata = tmp_path / "a.tif", {"axes": "ZYX", "unit": "um", "spacing": 3}
    tifffile.imwrite(path, np.ones((5, 8, 9), np.uint16), imagej=True, metadata=metadata)
    assert files.reader(str(path)) is files.reader(str(tmp_path)) is None
    (layer,) = viewer.open(path, plugin=None)
    assert layer.source.reader_plugin == "napari"
    layer.save(str(tmp_path / "plain.tif"))
    layer.save(str(tmp_path / "ours.tif"), plugin="napari-restore")
    assert io.read(tmp_path / "plain.tif")[1].spacing is None
    assert io.read(tmp_path / "ours.tif")[1].spacing == (3, 1, 1)


@pytest.mark.parametrize("known", ["YX", "Z"])
def test_partial_calibration_gives_cubes_as_on_the_command_line(viewer, tmp_path, known):
    header = io.Header((4, 8, 9), "ZYX", steps=dict.fromkeys(known, 0.2))
    io.write(tmp_path / "a.tif", np.ones(header.shape), header, None)
    files.open_paths(viewer, [tmp_path / "a.tif"])
    assert layer_spacing(viewer.layers[0], "ZYX") in (None, (None, 0.2, 0.2))
    viewer.layers[0].save(str(tmp_path / "b.ome.tif"))
    assert io.read(tmp_path / "b.ome.tif")[1].spacing is None


def test_colour_planes_open_as_rgb(viewer, tmp_path, rng):
    colours = rng.integers(0, 256, (3, 8, 9), np.uint8)
    tifffile.imwrite(tmp_path / "a.tif", colours, photometric="rgb", planarconfig="separate")
    files.open_paths(viewer, [tmp_path / "a.tif"])
    assert viewer.layers[0].rgb
    assert_array_equal(viewer.layers[0].data, np.moveaxis(colours, 0, -1))


def test_labels_stay_integers_and_two_layers_are_refused(viewer, tmp_path, rng):
    labels = viewer.add_labels(rng.integers(0, 5, (8, 9)), scale=(2, 2), units=("mm", "mm"))
    labels.save(str(tmp_path / "a.nii"))
    pixels, header = io.read(tmp_path / "a.nii")
    assert (pixels.dtype, header.spacing) == (np.int32, (2000, 2000))
    with pytest.raises(OSError, match="select one"):
        file_writer.write_layer(str(tmp_path / "b.nii"), [labels.as_layer_data_tuple()] * 2)


def test_png_clipping_is_reported(tmp_path, monkeypatch):
    warnings = []
    monkeypatch.setattr(file_writer, "show_warning", warnings.append)
    layer = Image(np.float32([[-5, 1], [2, 200]]))
    layer.save(str(tmp_path / "a.png"), plugin="napari-restore")
    assert io.read(tmp_path / "a.png")[0].tolist() == [[0, 1], [2, 200]]
    assert warnings[0].startswith("1 values were clipped")


@pytest.fixture
def two_channels(tmp_path, rng):
    header = io.Header((2, 3, 4, 20, 24), "CTZYX", "u2", STEPS, {"X": 7.0}, ("DAPI", "GFP"))
    io.write(tmp_path / "in.ome.tif", rng.integers(0, 99, header.shape, "u2"), header, None)
    return tmp_path / "in.ome.tif"


@pytest.mark.parametrize("how", ["button", "menu"])
def test_a_result_keeps_what_naparis_reader_dropped(
    viewer, dock, finish, two_channels, monkeypatch, how
):
    viewer.open(two_channels, plugin="napari")
    widget, path = dock(nr.MQDP), two_channels.with_name("out.ome.tif")
    assert not widget.save_button.enabled
    finish(widget)
    monkeypatch.setattr(file_writer, "path_to_save", lambda *_: path)
    widget.save_button.native.click() if how == "button" else choose(viewer, "Save with calib")
    (pixels, after), before = io.read(path), io.read(two_channels)[1]
    assert_array_equal(pixels, viewer.layers[-1].data)
    assert after == replace(before, dtype=np.dtype("f4"))
    assert io.read_recipe(path) == viewer.layers[-1].metadata["recipe"]
    viewer.layers.pop()
    assert not widget.save_button.enabled


def test_split_channels_keep_their_axes_but_no_other_cut_is_taken_for_one(viewer, two_channels):
    files.open_paths(viewer, [two_channels])
    channel = stack_to_images(viewer.layers[0], 0)[1]
    assert layer_axes(channel) == "TZYX"
    assert layer_spacing(channel, "TZYX") == pytest.approx((0.3, 0.125, 0.1))
    assert layer_axes(stack_to_images(viewer.layers[0], 1)[0]) == "QQYX"


def test_a_name_without_a_suffix_gets_one_and_replaces_nothing(tmp_path):
    layers, name = [Image(np.ones((8, 9))).as_layer_data_tuple()], str(tmp_path / "a.ome (CSR)")
    assert file_writer.write_layer(name, layers) == [f"{name}.ome.tif"]
    with pytest.raises(OSError, match="exists"):
        file_writer.write_layer(name, layers)


def test_fractions_are_not_rounded_to_a_black_png(tmp_path, rng):
    with pytest.raises(OSError, match="whole numbers"):
        Image(rng.random((8, 9))).save(str(tmp_path / "a.png"), plugin="napari-restore")
