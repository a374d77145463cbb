"""Writing PNG files."""

import struct
from pathlib import Path

import imagecodecs
import numpy as np
from PIL.PngImagePlugin import putchunk

from napari_restore.io.header import Header
from napari_restore.io.lazy import rearranged
from napari_restore.pipeline.source import Array

_HEADER_BYTES = 33
_MOST_VALUES = 2**27  # the encoder needs the whole image in memory


def objection(header: Header) -> str | None:
    """Say why PNG cannot hold such an image, and what to do."""
    dtype = np.dtype(header.dtype)
    if any(n > 1 for a, n in zip(header.axes, header.shape, strict=True) if a not in "YXS"):
        return f"PNG holds one plane, not axes {header.axes}; write a .tif file."
    if dtype.name not in ("uint8", "uint16"):
        return f"PNG holds uint8 or uint16, not {dtype}; write a .tif file, or ask for either type."
    if header.nbytes > _MOST_VALUES * dtype.itemsize:
        return "PNG cannot be written in pieces, as this size needs; write a .tif or .zarr file."
    return None


def save(path: Path, pixels: Array, header: Header, recipe: str, labels: bool) -> None:
    """Write one plane, with the recipe as its description and the size of its pixels."""
    encoded = imagecodecs.png_encode(np.ascontiguousarray(rearranged(pixels, header.axes, "YXS")))
    per_metre = [round(1e6 / header.steps[a]) for a in "XY" if a in header.steps]
    with path.open("wb") as file:
        # Pillow cannot write 16-bit colour, and imagecodecs cannot write metadata.
        file.write(encoded[:_HEADER_BYTES])
        if recipe:
            putchunk(file, b"tEXt", b"Description\0", recipe.encode())
        if len(per_metre) == 2 and all(0 < count < 2**31 for count in per_metre):
            putchunk(file, b"pHYs", struct.pack(">IIB", *per_metre, 1))
            putchunk(file, b"tEXt", b"Calibrated\0", b"pHYs is the size of a pixel in the sample")
        file.write(encoded[_HEADER_BYTES:])
