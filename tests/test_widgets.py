"""The widgets, driven in a real napari window."""

import threading
from types import SimpleNamespace

import dask.array as da
import npe2
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_allclose, assert_array_equal
from qtpy.QtGui import QCloseEvent
from qtpy.QtWidgets import QApplication, QCheckBox

import napari_restore as nr
from napari_restore.auto import METHODS
from napari_restore.gui import job, job_widget, method_widget, widgets
from napari_restore.gui.axes import layer_axes, layer_spacing

PLUGIN = "napari-restore"
MANIFEST = npe2.PluginManifest.from_distribution(PLUGIN).contributions
WIDGET_NAMES = {widget.command: widget.display_name for widget in MANIFEST.widgets}


@pytest.fixture
def held(monkeypatch):
    """Hold runs half-way until `release` is set; `ended` tells that the thread has left."""

    class Held:
        reached, release, ended = threading.Event(), threading.Event(), threading.Event()
        cancelled = False

    def run(*arguments, progress, **options):
        try:
            while not Held.release.wait(0.01):
                Held.reached.set()
                progress(0.5)
            return nr.run(*arguments, progress=progress, **options)
        except nr.Cancelled:
            Held.cancelled = True
            raise
        finally:
            Held.ended.set()

    monkeypatch.setattr(method_widget, "run", run)
    yield Held
    Held.release.set()


def test_manifest_has_a_widget_and_a_menu_entry_for_each_method():
    commands = {command.id: command.python_name for command in MANIFEST.commands}
    generated = [commands[c].split(":")[1] for c in WIDGET_NAMES if "gui.widgets:" in commands[c]]
    assert {getattr(widgets, name).method for name in generated} == set(METHODS)
    assert {item.command for item in MANIFEST.menus[f"{PLUGIN}/restore"]} == set(WIDGET_NAMES)


def test_every_sample_opens(viewer):
    for sample in MANIFEST.sample_data:
        layers = viewer.open_sample(PLUGIN, sample.key)
        assert all(np.ptp(layer.data) > 0 for layer in layers)
        viewer.layers.clear()
    nuclei, _ = viewer.open_sample(PLUGIN, "cells")
    assert layer_axes(nuclei) == "ZYX"
    assert layer_spacing(nuclei, "ZYX") == pytest.approx((0.3, 0.1, 0.1))


def test_run_adds_a_calibrated_layer_equal_to_python(
    viewer, dock, finish, method, degraded, untimed
):
    widget = dock(type(method))
    source = viewer.add_image(
        np.uint16([degraded, degraded[::-1]]),
        scale=(2, 0.1, 0.1),
        translate=(0, 5, -3),
        units=("s", "um", "um"),
        axis_labels=("time", "y", "x"),
        colormap="green",
        contrast_limits=(20, 90),
        metadata={"owner": "lab"},
    )
    widget.form.show(method)
    assert widget.form.method() == method
    assert all(field.tooltip for field in widget.form.fields.values())
    finish(widget)
    expected = nr.run(source.data, method, axes="TYX", spacing=(0.1, 0.1))
    result = viewer.layers[-1]
    assert_array_equal(result.data, expected.image)
    assert result.metadata.keys() == {"owner", "recipe"}
    assert untimed(result.metadata["recipe"]) == untimed(expected.recipe)
    assert source.metadata == {"owner": "lab"}
    for name in ("scale", "translate", "units", "axis_labels", "contrast_limits"):
        assert tuple(getattr(result, name)) == tuple(getattr(source, name))
    assert result.colormap.name == "green"
    assert "sigma: " in widget.status.value
    assert float(widget.form.fields["sigma"].control.value) == pytest.approx(1, rel=0.3)
    assert widget.noise.visible == (
        "variance_curves" in expected.recipe["steps"][0]["estimates"][0]
    )
    assert widget.kernel.visible == (expected.kernel is not None)
    if expected.kernel is not None:
        assert_array_equal(viewer.layers[-2].data, expected.kernel)
        assert viewer.layers[-2].units == source.units
        assert widget.kernel.native.pixmap().height() > 3 * expected.kernel.shape[-2]

    count = len(viewer.layers)
    finish(widget)
    assert len(viewer.layers) == 2 * count - 1
    assert widget.image.value.name == source.name


def test_multiscale_dask_rgb_uses_the_finest_level(viewer, dock, finish, rng):
    image = rng.normal(100, 10, (64, 80, 3)).astype(np.uint8)
    layer = viewer.add_image([da.from_array(image[::n, ::n]) for n in (1, 2, 4)], rgb=True)
    finish(dock())
    assert viewer.layers[-1].rgb
    assert_array_equal(viewer.layers[-1].data, nr.run(image, nr.LPGPCA(), axes="YXS").image)
    assert_array_equal(viewer.layers[-1].data, nr.run(layer.data, nr.LPGPCA(), axes="YXS").image)


def test_an_additive_source_is_hidden_behind_its_result(viewer, dock, finish, degraded):
    source = viewer.add_image(degraded, blending="additive")
    finish(dock())
    assert not source.visible
    assert viewer.layers[-1].blending == "additive"


@pytest.mark.parametrize("sigma", [0.0004, 2.5e-9, 40000.5])
def test_typed_values_arrive_unrounded(dock, sigma):
    widget = dock()
    widget.form.fields["sigma"].value = sigma
    assert widget.form.method() == nr.LPGPCA(sigma=sigma)


def test_axis_roles_come_from_labels_units_or_the_file(viewer, dock, tmp_path):
    stack = np.zeros((2, 3, 8, 9), np.uint16)
    assert layer_axes(viewer.add_image(stack)) == "QQYX"
    assert layer_axes(viewer.add_image(stack, axis_labels=("Channel", "y", "x", "t"))) == "CYXT"
    assert layer_axes(viewer.add_image(stack, units=("s", "um", "um", "um"))) == "TZYX"
    metadata = {"axes": "ZCYX", "unit": "um", "spacing": 2}
    tifffile.imwrite(tmp_path / "a.tif", stack, imagej=True, resolution=(4, 4), metadata=metadata)
    (layer,) = viewer.open(tmp_path / "a.tif", plugin="napari")
    assert dock().axes.value == "ZCYX"
    assert_allclose(layer_spacing(layer, "ZCYX"), (2, 0.25, 0.25))


def test_run_works_again_after_errors(viewer, dock, finish, degraded):
    widget = dock(nr.BlindDeblur)
    finish(widget)
    assert "open an image" in widget.status.value
    viewer.add_image(degraded)
    fields = widget.form.fields
    fields["sigma"].value = "much"
    finish(widget)
    assert "type a number" in widget.status.value
    fields["sigma"].value, fields["kernel_size"].value = None, 151
    finish(widget)
    assert "kernel_size 151" in widget.status.value
    fields["kernel_size"].value = 15
    finish(widget)
    assert len(viewer.layers) == 3


def test_a_fault_in_the_engine_is_shown(viewer, dock, finish, degraded, monkeypatch):
    def fail(*arguments, **options):
        raise RuntimeError("out of luck")

    reported = []
    monkeypatch.setattr(method_widget, "run", fail)
    manager = type(job_widget.notification_manager)
    monkeypatch.setattr(manager, "receive_error", lambda _, kind, *rest: reported.append(kind))
    viewer.add_image(degraded)
    widget = dock()
    finish(widget)
    assert (widget.status.value, reported) == ("out of luck", [RuntimeError])


@pytest.mark.parametrize("action", ["cancel", "close", "close the window"])
def test_cancel_and_closing_the_dock_stop_the_work(viewer, dock, qtbot, held, degraded, action):
    viewer.add_image(degraded)
    widget = dock()
    widget.run_button.native.click()
    qtbot.waitUntil(lambda: widget.progress.value == 50)
    assert not widget.run_button.enabled
    if action == "cancel":
        widget.cancel_button.native.click()
    elif action == "close the window":
        widget.native.parent().setFloating(True)
        QApplication.sendEvent(widget.native.parent().windowHandle(), QCloseEvent())
    else:
        viewer.window.remove_dock_widget(widget.native)
    qtbot.waitUntil(held.ended.is_set)
    assert held.cancelled
    assert widget.run_button.enabled
    assert len(viewer.layers) == 1


def test_the_result_arrives_even_if_the_source_is_removed(viewer, dock, qtbot, held, degraded):
    viewer.add_image(degraded, name="cell", scale=(3, 3))
    widget = dock()
    widget.run_button.native.click()
    qtbot.waitUntil(held.reached.is_set)
    viewer.layers.clear()
    held.release.set()
    qtbot.waitUntil(lambda: widget.run_button.enabled, timeout=120_000)
    (result,) = viewer.layers
    assert (result.name, tuple(result.scale)) == ("cell (LPG-PCA)", (3, 3))


def test_mqdp_plots_its_potential_and_adds_edges(viewer, dock, finish, rng):
    image = 100 * (np.arange(64) > 30) + rng.normal(0, 5, (48, 64))
    viewer.add_image(image, scale=(2, 3), rotate=20)
    widget = dock(nr.MQDP)
    fields, plot = widget.form.fields, widget.outputs["potential_plot"]
    usual = plot.native.pixmap().toImage()
    fields["ranges"].value, fields["edges"].value = (0.5, 3), True
    assert plot.native.pixmap().toImage() != usual
    finish(widget)
    edges = viewer.layers[-1]
    assert_array_equal(edges.data, nr.run(image, nr.MQDP(ranges=(0.5, 3), edges=True)).labels)
    assert edges.data[:, 31].all()
    assert_allclose(edges.data_to_world((5, 7)), viewer.layers[0].data_to_world((5, 7)))
    assert fields["weights"].control.value.count(",") == 2
    fields["ranges"].control.value = "0,5 3"
    assert not plot.visible


def test_chosen_roles_survive_a_rename_and_pass_to_the_result(viewer, dock, finish, rng):
    layer = viewer.add_image(rng.normal(size=(5, 20, 20)))
    widget = dock()
    widget.axes[0].value = "Z"
    layer.name = "renamed"
    finish(widget)
    assert widget.image.current_choice == "renamed"
    assert layer_axes(viewer.layers[-1]) == "ZYX"
    layer.axis_labels = ("time", "y", "x")
    finish(widget)
    assert widget.axes.value == "TYX"


@pytest.mark.parametrize("theme", ["dark", "light"])
def test_every_widget_fits_the_window_with_run_in_view(viewer, qtbot, theme):
    viewer.theme = theme
    viewer.window.set_geometry(0, 0, 1400, 900)
    viewer.add_image(np.zeros((2, 2, 3, 20, 20)), name="a long name " * 8)
    for item in MANIFEST.menus[f"{PLUGIN}/restore"]:
        dock, widget = viewer.window.add_plugin_dock_widget(PLUGIN, WIDGET_NAMES[item.command])
        for box in widget.native.findChildren(QCheckBox):
            box.setChecked(box.isChecked() or box.text() == "advanced")
        qtbot.wait(50)
        assert viewer.window.geometry()[2:] == (1400, 900), item.command
        assert dock.width() < 520, item.command
        button = widget.run_button.native
        assert button.visibleRegion().boundingRect() == button.rect(), item.command
        viewer.window.remove_dock_widget(widget.native)


def test_results_get_the_whole_height_of_the_dock(viewer, dock, qtbot):
    viewer.window.set_geometry(0, 0, 1400, 900)
    widget = dock(nr.AutoRestore)
    qtbot.waitUntil(lambda: widget.native.height() > 700)


def test_a_hidden_dock_runs_on_and_tells_the_time_left(viewer, dock, qtbot, held, monkeypatch):
    viewer.add_image(np.zeros((20, 20)))
    widget = dock()
    widget.run_button.native.click()
    widget.native.parent().setFloating(True)
    widget.native.parent().close()
    monkeypatch.setattr(job.Job, "seconds_left", lambda _: 240)
    qtbot.waitUntil(lambda: "about 4 min left" in widget.status.value)
    held.release.set()
    qtbot.waitUntil(lambda: len(viewer.layers) == 2, timeout=120_000)


def test_the_time_left_ignores_the_wait_for_the_first_progress(monkeypatch):
    clock = SimpleNamespace(monotonic=lambda: 100)
    monkeypatch.setattr(job, "time", clock)
    running = job.Job(lambda _: None)
    running.progress(0.1)
    assert running.seconds_left() is None
    clock.monotonic = lambda: 110
    running.progress(0.2)
    assert running.seconds_left() == pytest.approx(80)
