"""The widgets that map and name blur, driven in a real window."""

import numpy as np
import pandas
import pytest
from napari.utils.colormaps.standardize_color import transform_color
from numpy.testing import assert_array_equal
from qtpy.QtCore import QPoint, Qt
from scipy import ndimage

import napari_restore as nr
from napari_restore import io
from napari_restore.gui import file_writer, layers
from napari_restore.gui.layers import CLASS_COLOURS
from napari_restore.numerics import blurs


@pytest.fixture
def stack(photograph, rng):
    planes = [ndimage.convolve(photograph, blurs.disc(radius)) for radius in (6, 4, 0.1, 5)]
    return np.array(planes) + rng.normal(0, 1, (4, *photograph.shape))


def test_pm_net_names_the_best_plane_and_a_click_goes_there(viewer, dock, finish, qtbot, stack):
    viewer.add_image(stack, scale=(2, 1, 1), translate=(10, 0, 0), axis_labels=("z", "y", "x"))
    widget = dock(nr.PMNet)
    finish(widget)
    expected, (_, probability, labels) = nr.run(stack, nr.PMNet(), axes="ZYX"), viewer.layers
    assert_array_equal(probability.data, expected.image)
    assert_array_equal(labels.data, expected.labels)
    colours = transform_color(["transparent", *CLASS_COLOURS[:2]])
    assert_array_equal(labels.colormap.map(np.uint8([0, 1, 2])), colours)
    assert list(labels.features["class"]) == ["sharp", "blurred"]
    assert "best focus: Z 2\nbad frame: Z 0; Z 1; Z 3" in widget.status.value
    panel = widget.outputs["planes"]
    panel.table.cells.native.cellClicked.emit(2, 0)
    assert viewer.dims.point[0] == 14
    qtbot.mouseClick(panel.plot.native, Qt.MouseButton.LeftButton, pos=QPoint(270, 60))
    assert viewer.dims.point[0] == 16


def test_the_classifier_shows_tiles_a_table_and_a_spectrum(viewer, dock, finish, stack, tmp_path):
    viewer.add_image(stack)
    widget = dock(nr.BlurClassifier)
    widget.form.fields["tile_size"].value = 128
    finish(widget)
    expected, (_, tiles) = (
        nr.run(stack, nr.BlurClassifier(tile_size=128), axes="QYX"),
        viewer.layers,
    )
    row = tiles.features.set_index("index").loc[tiles.data[3, 200, 10]]
    assert row.blur_type == nr.BlurClassifier.label_names[expected.labels[3, 200, 10]]
    colours = transform_color(["transparent", *CLASS_COLOURS])
    assert_array_equal(tiles.colormap.map(tiles.data), colours[expected.labels])
    viewer.dims.set_current_step(0, 3)
    assert "blur_type" in str(tiles.get_status((3, 200, 10), world=True))

    panel = widget.outputs["planes"]
    picture = panel.spectrum.native.pixmap().toImage()
    viewer.dims.set_current_step(0, 2)
    assert panel.spectrum.native.pixmap().toImage() != picture
    panel.table.save(tmp_path / "t.csv")
    assert list(pandas.read_csv(tmp_path / "t.csv").blur_type) == list(expected.table.blur_type)


def test_blind_deblurring_takes_a_drawn_shape_or_a_blur_map(viewer, dock, finish, stack):
    viewer.add_image(np.hstack([stack[2], stack[1]]), scale=(2, 2), translate=(0, 100))
    finish(dock(nr.PMNet))
    labels = viewer.layers[-1]
    box = [[20, 640], [20, 1100], [490, 1100], [490, 640]]
    shapes = viewer.add_shapes([box], shape_type="ellipse")
    widget = dock(nr.BlindDeblur)
    widget.form.fields["region"].value = labels
    assert_array_equal(widget.form.method().region.values, labels.data == 2)
    widget.form.fields["region"].value = shapes
    mask = widget.form.method().region.values
    assert ndimage.center_of_mass(mask) == pytest.approx((127.5, 385), abs=1)
    assert mask.sum() == pytest.approx(np.pi * 117.5 * 115, rel=0.02)
    finish(widget)
    assert "blur found: yes" in widget.status.value


def test_saved_tiles_hold_their_classes(viewer, dock, finish, stack, tmp_path):
    viewer.add_image(stack)
    widget = dock(nr.BlurClassifier)
    finish(widget)
    file_writer.write_layer(
        str(path := tmp_path / "a.tif"), [viewer.layers[-1].as_layer_data_tuple()]
    )
    assert_array_equal(io.read(path)[0], nr.run(stack, nr.BlurClassifier(), axes="QYX").labels)


def test_more_tiles_than_a_cyclic_colormap_holds():
    colormap = layers._class_look([1] * 2**16 + [2], [{}] * (2**16 + 1))["colormap"]
    first, last = colormap.map(np.array([1, 2**16 + 1]))
    assert first[3] == last[3] == 1
    assert not np.array_equal(first, last)
