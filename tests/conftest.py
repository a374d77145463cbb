import numpy as np
import pytest
from skimage import data

import napari_restore as nr

STREAK = nr.PSF(np.eye(7) / 7, "YX")
RESTORERS = [nr.LPGPCA(), nr.CSR(), nr.MQDP(), nr.BlindDeblur(), nr.Deconvolve(psf=STREAK)]


@pytest.fixture(params=RESTORERS, ids=lambda method: method.name)
def method(request):
    """Each method that restores an image, with default settings."""
    return request.param


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.fixture(scope="session")
def photograph():
    pixels = data.camera()[60:316, 130:386].astype(np.float64)
    pixels.flags.writeable = False
    return pixels


def shaken(sharp):
    from scipy.signal import fftconvolve

    blurred = fftconvolve(sharp * 0.42 + 10, np.eye(7) / 7, "valid")
    pixels = np.round(blurred + np.random.default_rng(1).normal(0, 1, blurred.shape))
    pixels.flags.writeable = False
    return pixels


@pytest.fixture(scope="session")
def degraded():
    """A shaken, noisy image with whole values in 0..127, on which every method has work to do."""
    return shaken(data.camera()[70:236, 150:322])


@pytest.fixture(scope="session")
def large_degraded():
    return shaken(data.camera()[40:446, :])


@pytest.fixture
def untimed():
    """Drop from a recipe what differs between equal runs."""

    def without_times(recipe):
        steps = [{k: v for k, v in step.items() if k != "seconds"} for step in recipe["steps"]]
        return {k: v for k, v in recipe.items() if k != "job"} | {"steps": steps}

    return without_times


@pytest.fixture
def viewer(make_napari_viewer):
    return make_napari_viewer(show=True)


@pytest.fixture
def dock(viewer):
    """Open a widget, given its method or the name of its command."""
    import npe2

    widgets = npe2.PluginManifest.from_distribution("napari-restore").contributions.widgets
    names = {widget.command.split(".")[1]: widget.display_name for widget in widgets}

    def open_widget(method=nr.LPGPCA):
        name = names[getattr(method, "name", method).replace("-", "_")]
        return viewer.window.add_plugin_dock_widget("napari-restore", name)[1]

    return open_widget


@pytest.fixture
def finish(qtbot):
    def click_and_wait(widget, button=None):
        (button or widget.run_button).native.click()
        qtbot.waitUntil(lambda: widget.run_button.enabled, timeout=120_000)

    return click_and_wait
