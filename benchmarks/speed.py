"""The same runs through Python, the widget and the command line, with their peak memory."""

import compileall
import os
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import tifffile
from scipy.signal import fftconvolve

import napari_restore as nr
from benchmarks.common import Row, grey
from napari_restore.auto import METHODS
from napari_restore.numerics.blurs import shake
from napari_restore.preview import Previewer

COMMAND = Path(sys.executable).with_name("napari-restore")
KERNEL = shake(13, np.random.default_rng(4))
INPUTS = (
    ("YX", (64, 64)),
    ("YX", (777, 1001)),
    ("YX", (4096, 4096)),
    ("YXS", (768, 1024, 3)),
    ("TYX", (500, 64, 64)),
    ("CZYX", (2, 24, 256, 256)),
)


@cache
def _scene(data: Path) -> np.ndarray:
    sharp = np.pad(grey(data / "kodak" / "kodim21.png"), (0, 4096), "symmetric")[:4200, :4200]
    return fftconvolve(sharp, KERNEL, "valid").clip(0)


def shaken(data: Path, axes: str, shape: tuple[int, ...]) -> np.ndarray:
    """Return a shaken photograph with photon noise, which drifts from plane to plane."""
    height, width = (shape[axes.index(a)] for a in "YX")
    count = np.prod(shape) // (height * width)
    planes = np.array([_scene(data)[n : n + height, n : n + width] for n in range(count)])
    light = np.moveaxis(planes, 0, -1) if axes.endswith("S") else planes.reshape(shape)
    return np.random.default_rng(4).poisson(4000 * light).astype(np.uint16)


def methods(axes: str) -> Iterator[Any]:
    """Yield each engine with default settings. Auto restore only runs others."""
    psf = nr.Optics(microscope="confocal").psf((0.2, 0.06, 0.06)).values if "Z" in axes else KERNEL
    for kind in METHODS:
        if kind not in (nr.Simulate, nr.AutoRestore):
            yield kind(psf=psf) if kind is nr.Deconvolve else kind()


def seconds(work: Callable[[], object]) -> float:
    """Return the wall time of a call."""
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


@cache
def _as_installed() -> None:
    """Compile the bytecode, as pip does and an editable install may not."""
    compileall.compile_dir(Path(nr.__file__).parent, quiet=1)


def commanded(*arguments: object) -> tuple[float, float]:
    """Return the seconds and the peak gigabytes of a command."""
    _as_installed()
    # A child's peak starts from its parent's size, so a small process stands between.
    launcher = (
        "import resource, subprocess, sys; subprocess.check_call(sys.argv[1:]);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    start = time.perf_counter()
    words = [sys.executable, "-S", "-c", launcher, COMMAND, *map(str, arguments), "--quiet"]
    kibibytes = int(subprocess.check_output(words))
    return time.perf_counter() - start, kibibytes * 1024 / 1e9


def _viewer(image: np.ndarray, axes: str) -> Any:
    from napari.components import ViewerModel

    viewer = ViewerModel()
    viewer.add_image(image, rgb="S" in axes, axis_labels=tuple(axes.replace("S", "")))
    return viewer


def _widget(method: Any, viewer: Any) -> Any:
    from napari_restore.gui import widgets

    widget = getattr(widgets, type(method).__name__)(viewer)
    widget.form.show(method)
    return widget


@cache
def _application() -> Any:
    from qtpy.QtWidgets import QApplication

    return QApplication.instance() or QApplication(["benchmarks", "-platform", "offscreen"])


def _click(widget: Any) -> None:
    widget.start()
    while not widget.run_button.enabled:
        _application().processEvents()
        time.sleep(0.005)


def front_ends(data: Path) -> list[Row]:
    """Give the seconds of default runs in Python / widget / command, and the command's GB."""
    _application()
    rows: dict[str, Row] = {}
    for method in methods("YX"):
        nr.run(shaken(data, "YX", (256, 256)), method)
    for axes, shape in INPUTS:
        image = shaken(data, axes, shape)
        with TemporaryDirectory() as folder:
            source, psf = Path(folder, "in.tif"), Path(folder, "psf.tif")
            photometric = "rgb" if "S" in axes else "minisblack"
            tifffile.imwrite(source, image, photometric=photometric, metadata={"axes": axes})
            for method in methods(axes):
                arguments = [method.name, source, "-o", Path(folder, method.name)]
                if isinstance(method, nr.Deconvolve):
                    tifffile.imwrite(psf, method.psf.values)
                    arguments += ["--psf", psf]
                python = seconds(partial(nr.run, image, method, axes=axes))
                widget = seconds(partial(_click, _widget(method, _viewer(image, axes))))
                command, peak = commanded(*arguments)
                row = rows.setdefault(method.title, {"method": method.title})
                name = f"{axes} {'×'.join(map(str, shape))}"
                row[name] = f"{python:.2f} / {widget:.2f} / {command:.2f} ({peak:.1f})"
    return list(rows.values())


def _usual(work: Callable[[], object]) -> float:
    """Return the median time of three calls or more, unless fewer take fifteen seconds."""
    times: list[float] = []
    while sum(times) < (3 if len(times) >= 3 else 15):
        times.append(seconds(work))
    return float(np.median(times))


def scaling(data: Path) -> list[Row]:
    """Give the gain from a second core, and how time grows with pixels and with planes."""
    small, large = shaken(data, "YX", (648, 648)), shaken(data, "YX", (2048, 2048))
    frames, rows = shaken(data, "TYX", (256, 128, 128)), []
    for method in methods("YX"):
        nr.run(small, method)
        base, both = (_usual(partial(nr.run, image, method, threads=2)) for image in (small, large))
        one = _usual(partial(nr.run, large, method, threads=1))
        many = _usual(partial(nr.run, frames, method, axes="TYX", threads=2))
        ratios = {
            "two cores": one / both,
            "ten times the pixels": both / base,
            "256 planes of 128²": many / both,
        }
        rows.append({"method": method.title} | {k: f"{v:.2f}×" for k, v in ratios.items()})
    return rows


def waits(data: Path) -> list[Row]:
    """Give the seconds that a user waits for small things."""
    _as_installed()
    run = partial(subprocess.run, check=True, capture_output=True)
    row = {
        "`--help`": min(seconds(partial(run, [COMMAND, "--help"])) for _ in range(3)),
        "importing torch": min(
            seconds(partial(run, [sys.executable, "-c", "import torch"])) for _ in range(3)
        ),
    }
    _application()
    image = shaken(data, "YX", (4096, 4096))
    viewer = _viewer(image[:64, :64], "YX")
    row["opening a widget"] = max(seconds(partial(_widget, m, viewer)) for m in methods("YX"))
    for kind in (nr.MQDP, nr.LPGPCA):
        previewer, window = Previewer(image), np.s_[1000:1512, 1000:1512]
        previewer.window(kind(), window)
        times = [
            seconds(partial(previewer.window, kind(strength=s), window)) for s in (0.8, 1.2, 1.5)
        ]
        row[f"{kind.title} preview, 512² of 4096²"] = np.median(times)
    with TemporaryDirectory() as folder:
        tifffile.imwrite(source := Path(folder, "in.tif"), image[:256, :256])
        times = []
        for name in ("mqdp", "lpg-pca", "csr", "blind-deblur"):
            cold = os.environ | {"NUMBA_CACHE_DIR": str(Path(folder, name))}
            times.append(
                seconds(
                    partial(
                        run, [COMMAND, name, source, "-o", Path(folder, f"{name}.tif")], env=cold
                    )
                )
            )
        row["slowest first run"] = max(times)
    return [{"wait": name, "seconds": f"{value:.3g}"} for name, value in row.items()]
