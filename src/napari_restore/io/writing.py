"""Writing TIFF and PNG files."""

import json
import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import imagecodecs
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL.PngImagePlugin import putchunk

from napari_restore.io.header import Header
from napari_restore.params import RestoreError

_OME_AXES = re.compile(r"[TZC]*(YXS?|SYX)")
_PNG_HEADER_BYTES = 33


def check_writable(path: Path, header: Header) -> None:
    """Raise `RestoreError` unless `path` can hold the result for an image like `header`."""
    suffix = path.suffix.lower()
    if suffix not in (".tif", ".tiff", ".png"):
        raise RestoreError(f"{path} has no known format; end the name with .tif or .png.")
    if not path.parent.is_dir():
        raise RestoreError(f"The folder {path.parent} does not exist; create it first.")
    fits_png = header.axes in ("YX", "YXS") and np.dtype(header.dtype).name in ("uint8", "uint16")
    if suffix == ".png" and not fits_png:
        raise RestoreError(
            f"PNG holds one plane of unsigned 8- or 16-bit values, not {np.dtype(header.dtype)} "
            f"with axes {header.axes}; write a .tif file."
        )


def write(path: Path, pixels: NDArray[Any], header: Header, recipe: dict[str, Any]) -> int:
    """Write an image with its recipe. The file appears whole or not at all.

    TIFF keeps the values as they are. PNG rounds them to ``header.dtype``.

    Returns
    -------
    int
        How many values were clipped.
    """
    check_writable(path, header)
    with TemporaryDirectory(dir=path.parent, prefix=".restoring-") as folder:
        draft, clipped = Path(folder, "draft"), 0
        if path.suffix.lower() == ".png":
            clipped = _write_png(draft, pixels, header, json.dumps(recipe))
        else:
            _write_tiff(draft, pixels, header, json.dumps(recipe))
        draft.replace(path)
    return clipped


def _write_png(path: Path, pixels: NDArray[Any], header: Header, recipe: str) -> int:
    dtype = np.dtype(header.dtype).name
    rounded = np.rint(pixels)
    limited = np.clip(rounded, 0, np.iinfo(dtype).max)
    encoded = imagecodecs.png_encode(limited.astype(dtype))
    with path.open("wb") as file:
        file.write(encoded[:_PNG_HEADER_BYTES])
        putchunk(file, b"tEXt", b"Description\0", recipe.encode())
        file.write(encoded[_PNG_HEADER_BYTES:])
    return int(np.count_nonzero(limited != rounded))


def _write_tiff(path: Path, pixels: NDArray[Any], header: Header, recipe: str) -> None:
    axes, steps = header.axes, header.steps
    metadata: dict[str, Any] = {"axes": axes, "Description": recipe}
    for letter in steps:
        metadata["TimeIncrement" if letter == "T" else f"PhysicalSize{letter}"] = steps[letter]
    options: dict[str, Any] = {"photometric": "minisblack"}
    if axes.endswith(("YXS", "SYX")) and (samples := pixels.shape[axes.index("S")]) > 1:
        options = {
            "photometric": "rgb" if samples > 2 else "minisblack",
            "planarconfig": "contig" if axes.endswith("S") else "separate",
            "extrasamples": ["unassalpha"] * (samples % 2 == 0),
        }
    if "X" in steps and "Y" in steps:  # for programs that do not read OME-XML
        options |= {
            "resolution": (1e4 / steps["X"], 1e4 / steps["Y"]),
            "resolutionunit": "CENTIMETER",
        }
    is_ome = bool(_OME_AXES.fullmatch(axes))
    tifffile.imwrite(path, pixels, ome=is_ome, metadata=metadata, **options)
