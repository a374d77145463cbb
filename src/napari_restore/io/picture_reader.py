"""Reading PNG, JPEG and BMP files."""

from pathlib import Path
from typing import Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import ImageOps
from PIL.BmpImagePlugin import BmpImageFile
from PIL.JpegImagePlugin import JpegImageFile
from PIL.PngImagePlugin import PngImageFile

from napari_restore.io.header import Header, Series
from napari_restore.io.units import converted


def series_labels(path: Path) -> list[str]:
    """Return the label of the only image."""
    return [""]


def open_series(path: Path, index: int) -> Series:
    """Return the picture, with its palette applied. The content decides on the format."""
    data = path.read_bytes()
    if imagecodecs.png_check(data):
        return _png(path, data)
    if data.startswith(b"BM"):
        with BmpImageFile(path) as bitmap:
            pixels = _without_repeated_grey(np.array(bitmap.convert("RGB")))
        return Series([pixels], Header(pixels.shape, "YXS"[: pixels.ndim]))
    with JpegImageFile(path) as picture:
        upright = ImageOps.exif_transpose(picture)
        pixels = np.array(upright.convert("RGB") if upright.mode == "CMYK" else upright)
    return Series([pixels], Header(pixels.shape, "YXS"[: pixels.ndim]))


def description(path: Path) -> str | None:
    """Return the description of a PNG file."""
    with path.open("rb") as file:
        if not imagecodecs.png_check(file.read(8)):
            return None
    with PngImageFile(path) as picture:
        return picture.info.get("Description")


def _png(path: Path, data: bytes) -> Series:
    with PngImageFile(path) as picture:
        info, mode, frames = picture.info, picture.mode, "T" * (picture.n_frames > 1)
        picture.verify()  # the decoder would print its own complaints about a damaged file
    # Pillow cuts 16-bit colour to 8 bits.
    pixels = imagecodecs.apng_decode(data) if frames else imagecodecs.png_decode(data)
    if mode == "P":
        pixels = _without_repeated_grey(pixels)
    # In other programs' files, dots per inch are a print setting.
    dpi = info["dpi"] if "Calibrated" in info and "dpi" in info else ()
    steps = {a: converted(a, 1 / dots, "inch") for a, dots in zip("XY", dpi, strict=False)}
    return Series([pixels], Header(pixels.shape, f"{frames}YXS"[: pixels.ndim], steps=steps))


def _without_repeated_grey(pixels: NDArray[Any]) -> NDArray[Any]:
    """Undo what optimisers do to a grey image when they give it a palette."""
    if (pixels[..., 1:3] != pixels[..., :1]).any():
        return pixels
    return pixels[..., 0] if pixels.shape[-1] == 3 else pixels[..., 2:]
