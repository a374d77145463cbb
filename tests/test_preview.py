"""The preview, in Python and in a real window."""

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import napari_restore as nr
from napari_restore.numerics.noise import estimate
from napari_restore.preview import Previewer


@pytest.fixture
def stack(large_degraded, rng):
    plane = large_degraded
    return np.array([plane, 2 * plane[::-1, ::-1]]) + rng.normal(0, 2, (2, *plane.shape))


def test_a_window_shows_what_a_run_gives(method, stack):
    window, whole = np.s_[1:2, 130:290, 170:400], nr.run(stack, method, axes="TYX").image
    error = Previewer(stack, "TYX").window(method, window) - whole[window]
    assert error.std() < 0.1 * (whole - stack)[window].std()


def test_a_slice_of_a_volume_draws_on_its_neighbours(stack):
    volume, window = np.repeat(stack[:1, :90, :90], 8, 0) + stack[1, :8, :1, None], np.s_[3:4, :, :]
    whole = nr.run(volume, nr.LPGPCA(), axes="ZYX").image
    assert_allclose(Previewer(volume, "ZYX").window(nr.LPGPCA(), window), whole[window], atol=0.3)


def test_the_noise_is_estimated_once(stack, monkeypatch):
    calls, estimated = [], estimate._estimated
    monkeypatch.setattr(estimate, "_estimated", lambda *a: calls.append(1) or estimated(*a))
    previewer = Previewer(stack[0])
    for strength in (1, 2, 3):
        previewer.window(nr.MQDP(strength=strength), np.s_[:50, 10 * strength : 90])
    assert len(calls) == 1


@pytest.fixture
def previewing(viewer, dock, qtbot, stack):
    source = viewer.add_image(stack, scale=(1, 2, 2), translate=(0, 30, -50), blending="additive")
    widget = dock(nr.MQDP)
    viewer.scene.camera.zoom *= 4
    widget.preview.value = True

    def settled():
        qtbot.waitUntil(lambda: widget.preview.is_current, timeout=60_000)
        layer = widget.preview.layer
        corner = np.rint(source.world_to_data(layer.data_to_world((0, 0, 0)))).astype(int)
        return layer.data, tuple(map(slice, corner, corner + layer.data.shape))

    return widget, settled


def test_the_preview_follows_the_view_and_the_settings(viewer, previewing, stack):
    widget, settled = previewing
    pixels, first = settled()
    assert 0 < pixels.size < stack[0].size / 6
    viewer.dims.set_current_step(0, 1)
    viewer.scene.camera.center = (0, 300, 200)
    for strength in (0.2, 0.5, 3):  # only the last may be shown
        widget.form.fields["strength"].value = strength
        widget.preview._poll()
    pixels, window = settled()
    assert window != first
    assert window[0] == slice(1, 2)
    assert (window[1].start + window[1].stop) / 2 == pytest.approx(135.5, abs=1)
    assert_array_equal(pixels, Previewer(stack, "QYX").window(nr.MQDP(strength=3), window))
    assert widget.image.choices == (viewer.layers[0],)
    assert len(viewer.layers) == 2


@pytest.mark.parametrize("ending", ["untick", "close", "delete", "run"])
def test_the_preview_leaves_no_trace(viewer, previewing, finish, ending):
    widget, settled = previewing
    settled()
    assert not viewer.layers[0].visible
    if ending == "untick":
        widget.preview.value = False
    elif ending == "close":
        viewer.window.remove_dock_widget(widget.native)
    elif ending == "delete":
        viewer.layers.pop()
    else:
        finish(widget)
    assert not any("preview" in layer.name for layer in viewer.layers)
    assert not widget.preview.value
    assert viewer.layers[0].visible == (ending != "run")


def test_the_preview_says_why_it_cannot_show_and_recovers(viewer, previewing, qtbot):
    widget, settled = previewing
    settled()
    widget.form.fields["sigma"].value = "much"
    qtbot.waitUntil(lambda: "type a number" in widget.status.value)
    assert len(viewer.layers) == 1
    widget.form.fields["sigma"].value = 3
    viewer.layers[0].data = np.full(viewer.layers[0].data.shape, 7.0)
    assert_allclose(settled()[0], 7, rtol=1e-5)
