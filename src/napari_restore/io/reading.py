"""Reading TIFF, PNG and JPEG files."""

import math
from dataclasses import replace
from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray

from napari_restore.io.header import Header
from napari_restore.params import RestoreError

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk")

_MICROMETRES = {"pm": 1e-6, "å": 1e-4, "nm": 1e-3, "mm": 1e3, "cm": 1e4, "m": 1e6}
_MICROMETRES |= dict.fromkeys(("µm", "μm", "um", "\\u00b5m", "micron", "micrometer"), 1.0)
_MICROMETRES |= {"nanometer": 1e-3, "millimeter": 1e3, "centimeter": 1e4, "meter": 1e6}
_MICROMETRES |= {"inch": 25400}
_SECONDS = {"ms": 1e-3, "msec": 1e-3, "s": 1.0, "sec": 1.0, "min": 60.0, "h": 3600.0}


def read(path: Path, series: int | None = None) -> tuple[NDArray[Any], Header]:
    """Read an image file.

    Parameters
    ----------
    path
        A TIFF, PNG or JPEG file.
    series
        Which image to take from a TIFF file that holds several, counted from 0.

    Raises
    ------
    RestoreError
        If the file cannot be read, or holds several images and none is chosen.
    """
    suffix = path.suffix.lower()
    if not path.is_file():
        raise RestoreError(f"{path} is not a file; check the path.")
    if suffix not in (*TIFF_SUFFIXES, ".png", ".jpg", ".jpeg"):
        raise RestoreError(f"{path} is not a TIFF, PNG or JPEG file; convert it to TIFF.")
    try:
        return _read_tiff(path, series) if suffix in TIFF_SUFFIXES else _read_picture(path)
    except RestoreError:
        raise
    except Exception as error:  # decoders raise every kind of error on a damaged file
        raise RestoreError(
            f"{path} cannot be read ({error}); check that it is a complete {suffix} image."
        ) from error


def read_tiff_header(path: Path) -> Header:
    """Describe the first image of a TIFF file without reading its pixels."""
    with tifffile.TiffFile(path) as tiff:
        return _header(tiff, 0)


def _read_picture(path: Path) -> tuple[NDArray[Any], Header]:
    if path.suffix.lower() == ".png":
        pixels = imagecodecs.png_decode(path.read_bytes())  # Pillow cuts 16-bit colour to 8 bits
    else:
        import imageio.v3 as iio

        pixels = iio.imread(path, plugin="pillow", rotate=True)
    return pixels, Header(pixels.shape, "YXS"[: pixels.ndim], pixels.dtype)


def _read_tiff(path: Path, series: int | None) -> tuple[NDArray[Any], Header]:
    with tifffile.TiffFile(path) as tiff:
        count = len(tiff.series)
        if count == 0:
            raise ValueError("it holds no image")
        if (series is None and count > 1) or not 0 <= (series or 0) < count:
            raise RestoreError(
                f"{path} holds {count} separate image(s); choose one with --series, "
                f"from 0 to {count - 1}."
            )
        header = _header(tiff, series or 0)
        # tifffile makes do with what is left of a cut-off stack, and only logs it.
        promised = (tiff.imagej_metadata or {}).get("images", 0)
        if math.prod(header.shape) < promised * tiff.pages.first.size // _samples(header):
            raise ValueError("planes are missing")
        pixels, imagej = tiff.series[series or 0].asarray(), tiff.imagej_metadata or {}
    if imagej.get("cf") == 0:  # ImageJ's straight-line calibration, which also stores signed data
        pixels = imagej.get("c0", 0) + imagej.get("c1", 1) * pixels.astype(np.float32)
    return pixels, replace(header, dtype=pixels.dtype)


def _samples(header: Header) -> int:
    return header.shape[header.axes.index("S")] if "S" in header.axes else 1


def _header(tiff: tifffile.TiffFile, index: int) -> Header:
    series = tiff.series[index]
    page, axes = series.keyframe, series.axes
    # Samples that are neither colours nor grey with alpha are channels.
    is_grey = page.photometric in (tifffile.PHOTOMETRIC.MINISBLACK, tifffile.PHOTOMETRIC.MINISWHITE)
    if is_grey and not (page.samplesperpixel == 2 and any(page.extrasamples)):
        axes = axes.replace("S", "Q" if "C" in axes else "C")
    steps = {a: step for a, step in _steps(tiff, index).items() if 0 < step < math.inf}
    return Header(series.shape, axes, series.dtype, steps)


def _steps(tiff: tifffile.TiffFile, index: int) -> dict[str, float]:
    """Return the calibration. A step that the file does not state is 0."""
    series = tiff.series[index]
    if series.kind == "ome" and tiff.ome_metadata:
        images = tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"]
        return _ome_steps((images[index] if isinstance(images, list) else images)["Pixels"])
    if tiff.shaped_metadata and "PhysicalSizeX" in tiff.shaped_metadata[index]:
        return _ome_steps(tiff.shaped_metadata[index])
    imagej = tiff.imagej_metadata or {}
    # Dots per inch are a print setting, not a calibration.
    in_centimetres = series.keyframe.resolutionunit == tifffile.RESUNIT.CENTIMETER
    unit = imagej.get("unit", "cm" if in_centimetres else "")
    x, y = series.keyframe.resolution
    return {
        "X": _micrometres(1 / x if x else 0, unit),
        "Y": _micrometres(1 / y if y else 0, imagej.get("yunit", unit)),
        "Z": _micrometres(
            imagej.get("spacing", int("Z" in series.axes and bool(imagej))),
            imagej.get("zunit", unit),
        ),
        "T": imagej.get("finterval", 0) * _SECONDS.get(imagej.get("tunit", "s"), 0),
    }


def _ome_steps(pixels: dict[str, Any]) -> dict[str, float]:
    steps = {
        a: _micrometres(pixels.get(f"PhysicalSize{a}", 0), pixels.get(f"PhysicalSize{a}Unit", "µm"))
        for a in "ZYX"
    }
    seconds = _SECONDS.get(pixels.get("TimeIncrementUnit", "s"), 0)
    return steps | {"T": float(pixels.get("TimeIncrement", 0)) * seconds}


def _micrometres(length: float, unit: str) -> float:
    name = str(unit).lower().removesuffix("s").replace("metre", "meter")
    return abs(float(length)) * _MICROMETRES.get(name, 0)
