"""Reading the formats of microscope makers through bioio, where it is installed."""

import threading
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from napari_restore.contract import Window
from napari_restore.io.formats import VENDOR_PLUGINS
from napari_restore.io.header import Header, Series
from napari_restore.io.lazy import LazyArray, rearranged
from napari_restore.io.units import converted, known_steps
from napari_restore.params import RestoreError


def series_labels(path: Path) -> list[str]:
    """Return the number of each scene. Their names may be those of patients."""
    return [f"scene {number + 1}" for number in range(len(_open(path).scenes))]


def open_series(path: Path, index: int) -> Series:
    """Return one scene, without its axes of length 1."""
    image, lock = _open(path), threading.Lock()
    image.set_scene(index)
    data, stored = image.dask_data, image.dims.order

    def read(window: Window) -> Any:
        with lock:  # not every plugin can read from several threads
            return data[window].compute(scheduler="synchronous")

    axes = "".join(a for a, n in zip(stored, data.shape, strict=True) if n > 1 or a in "YX")
    pixels = rearranged(LazyArray(data.shape, data.dtype, read), stored, axes)
    steps = {a: converted(a, getattr(image.physical_pixel_sizes, a), "µm") for a in "ZYX"}
    steps["T"] = image.time_interval.total_seconds() if image.time_interval else 0
    header = Header(
        pixels.shape,
        axes,
        steps=known_steps({a: step for a, step in steps.items() if a in axes}),
        channels=tuple(map(str, image.channel_names or ())),
    )
    return Series([pixels], header)


def description(path: Path) -> str | None:
    """Return None, as no result is written in these formats."""
    return None


def _open(path: Path) -> Any:
    plugin = VENDOR_PLUGINS.get(path.suffix.lower())
    install = f"run `pip install bioio {plugin}`" if plugin else "install its bioio plugin"
    if not find_spec("bioio"):
        raise RestoreError(
            f"{path} is in a microscope maker's own format; {install}, or export it as OME-TIFF."
        )
    from bioio import BioImage
    from bioio_base.exceptions import UnsupportedFileFormatError

    try:
        return BioImage(path)
    except UnsupportedFileFormatError as error:
        raise RestoreError(
            f"{path} is damaged, or not an image that the installed bioio plugins read; "
            f"{install}, or convert it to TIFF."
        ) from error
