"""The same runs through Python, the widget and the command line."""

import subprocess
import sys
import time
from collections.abc import Callable
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
from scipy.ndimage import convolve

import napari_restore as nr
from benchmarks.common import Row, grey
from napari_restore.auto import METHODS
from napari_restore.numerics.blurs import shake


def front_ends(data: Path) -> list[Row]:
    """Give the seconds that default runs take: Python / widget / command line."""
    from napari.components import ViewerModel
    from qtpy.QtWidgets import QApplication

    from napari_restore.gui import widgets

    application = QApplication.instance() or QApplication(["benchmarks", "-platform", "offscreen"])

    def click(widget: widgets.MethodWidget) -> None:
        widget.start()
        while not widget.run_button.enabled:
            application.processEvents()
            time.sleep(0.005)

    rng = np.random.default_rng(4)
    scene = convolve(
        np.pad(grey(data / "kodak" / "kodim21.png"), 2048, "symmetric")[:2048, :2048],
        shake(13, rng),
    )
    rows = []
    for axes, shape in (
        ("YX", (256, 256)),
        ("YX", (777, 1001)),
        ("YX", (2048, 2048)),
        ("TYX", (100, 64, 64)),
        ("ZYX", (16, 256, 256)),
    ):
        image = rng.poisson(np.broadcast_to(4000 * scene[: shape[-2], : shape[-1]], shape)).astype(
            np.uint16
        )
        row = {"input": f"{axes} {' × '.join(map(str, shape))}"}
        for method in METHODS:
            viewer = ViewerModel()
            viewer.add_image(image, axis_labels=tuple(axes))
            nr.run(scene[:128, :128], method())
            with TemporaryDirectory() as folder:
                tifffile.imwrite(Path(folder, "in.tif"), image, metadata={"axes": axes})
                command = [Path(sys.executable).with_name("napari-restore"), method.name]
                runs = (
                    partial(nr.run, image, method(), axes=axes),
                    partial(click, getattr(widgets, method.__name__)(viewer)),
                    partial(
                        subprocess.check_call,
                        [*command, "in.tif", "-o", "out.tif", "--quiet"],
                        cwd=folder,
                    ),
                )
                row[method.title] = " / ".join(f"{_seconds(run):.2f}" for run in runs)
        rows.append(row)
    return rows


def _seconds(run: Callable[[], object]) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start
