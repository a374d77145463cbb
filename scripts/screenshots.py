"""Take the manual's pictures: ``python scripts/screenshots.py [FOLDER [THEME [NAME...]]]``."""

import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.qt import get_qapp
from PIL import Image
from scipy import ndimage
from skimage import data

import napari_restore as nr
from napari_restore.numerics import blurs

PLUGIN = "napari-restore"


def wait(is_done: Callable[[], bool] = lambda: True) -> None:
    """Keep the window alive until something is done, and then until it is drawn."""
    last = time.monotonic()
    while time.monotonic() < last + 0.4:
        get_qapp().processEvents()
        time.sleep(0.01)
        last = last if is_done() else time.monotonic()


def opened(viewer: napari.Viewer, name: str, run: bool = True) -> Any:
    """Open a widget in place of any other, and press Run."""
    for other in list(viewer.window.dock_widgets.values()):
        viewer.window.remove_dock_widget(other.native)
    widget = viewer.window.add_plugin_dock_widget(PLUGIN, name)[1]
    wait()
    viewer.reset_view()
    return pressed(widget) if run else widget


def pressed(widget: Any, button: Any = None) -> Any:
    """Press a button, Run by default, and wait for the result."""
    (button or widget.run_button).native.click()
    wait(lambda: widget.run_button.enabled)
    return widget


def auto(viewer: napari.Viewer) -> None:
    """Restore the shaken photograph with one click."""
    viewer.open_sample(PLUGIN, "shaken")
    opened(viewer, "Auto restore")


def preview(viewer: napari.Viewer) -> None:
    """Preview a denoiser on the CT phantom."""
    viewer.open_sample(PLUGIN, "ct-phantom")
    widget = opened(viewer, "MQDP smoothing", run=False)
    widget.preview.value = True
    wait(lambda: widget.preview.is_current)


def compare(viewer: napari.Viewer) -> None:
    """Try all denoisers on the filaments."""
    viewer.layers.remove(viewer.open_sample(PLUGIN, "cells")[0])
    viewer.layers[0].colormap = "gray"
    widget = opened(viewer, "Compare", run=False)
    pressed(widget, widget.try_all_button)


def deconvolve(viewer: napari.Viewer) -> None:
    """Deconvolve the filaments with their PSF."""
    _, filaments = viewer.open_sample(PLUGIN, "cells")
    _, psf = viewer.open_sample(PLUGIN, "cells-psf")
    for layer in viewer.layers:
        layer.visible = layer is filaments
    widget = opened(viewer, "Deconvolve", run=False)
    widget.image.value, widget.form.fields["psf"].value = filaments, psf
    viewer.dims.set_current_step(0, 10)
    pressed(widget)


def blur_map(viewer: napari.Viewer) -> None:
    """Find the best plane of a simulated focus series."""
    slide = data.immunohistochemistry().mean(axis=-1)
    sweep = np.linspace(0, 1, slide.shape[1])
    planes = [ndimage.convolve(slide, blurs.disc(radius)) for radius in (7, 5, 3.5, 0.1, 3.5, 5, 7)]
    planes[2] = np.where(sweep < 0.5, planes[3], planes[2])
    viewer.add_image(np.array(planes), name="focus series", axis_labels=("z", "y", "x"))
    viewer.dims.set_current_step(0, 2)
    opened(viewer, "PM-Net blur map")


def blur_type(viewer: napari.Viewer) -> None:
    """Name the blur of the moving clock."""
    viewer.open_sample(PLUGIN, "moving-clock")
    opened(viewer, "Blur Classifier")


def psf(viewer: napari.Viewer) -> None:
    """Compute a PSF for the cells."""
    viewer.open_sample(PLUGIN, "cells")
    opened(viewer, "PSF from optics or beads")


def batch(viewer: napari.Viewer) -> None:
    """Show a recipe, ready for a folder."""
    opened(viewer, "Batch", run=False).adopt(nr.Recipe([nr.CSR(strength=1.2)]))


SCENES = {
    f.__name__: f for f in (auto, preview, compare, deconvolve, blur_map, blur_type, psf, batch)
}

if __name__ == "__main__":
    folder = Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parents[1] / "docs" / "images"
    folder.mkdir(exist_ok=True)
    for name in sys.argv[3:] or ("auto", "compare", "deconvolve", "blur_map"):
        viewer = napari.Viewer()
        viewer.theme = sys.argv[2] if sys.argv[2:] else "dark"
        viewer.window.set_geometry(0, 0, 1400, 900)
        SCENES[name](viewer)
        wait()
        picture = Image.fromarray(viewer.screenshot(canvas_only=False, flash=False))
        picture.convert("RGB").save(folder / f"{name}.jpg", quality=88)
        viewer.close()
