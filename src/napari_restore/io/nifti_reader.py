"""Reading NIfTI files."""

import math
from pathlib import Path
from typing import Any

import nibabel
import numpy as np
from nibabel.affines import voxel_sizes
from nibabel.nifti1 import Nifti1Image
from numpy.lib.recfunctions import structured_to_unstructured
from numpy.typing import NDArray

from napari_restore.contract import Window
from napari_restore.io.header import Affine, Header, Series
from napari_restore.io.lazy import LazyArray, rearranged
from napari_restore.io.units import converted, known_steps

# NIfTI's seven dimensions, from the one that varies fastest. The last two have no meaning.
_LETTERS = "XYZTCQR"


def series_labels(path: Path) -> list[str]:
    """Return the label of the only image."""
    return [""]


def open_series(path: Path, index: int) -> Series:
    """Return the voxels with their axes reversed, to ZYX for a volume, and not reoriented."""
    image = _load(path)
    stored = _LETTERS[: image.ndim]
    if image.header.get_intent()[0] in ("rgb vector", "rgba vector"):
        stored = stored.replace("C", "S")
    pixels = _voxels(image, path)
    stored += "S" * (pixels.ndim - image.ndim)
    # Time and channels have fixed places, with dimensions of length 1 to fill those before.
    kept = [a for a, n in zip(stored, pixels.shape, strict=True) if n > 1 or a in "XY" + stored[-1]]
    axes = "".join(a for a in "RQTCZYXS" if a in kept)
    pixels = rearranged(pixels, stored, axes)
    affine = _affine(image)
    steps = {a: step for a, step in _steps(image, affine).items() if a in axes}
    return Series([pixels], Header(pixels.shape, axes, steps=steps, affine=affine))


def description(path: Path) -> str | None:
    """Return the first comment among the header's extensions."""
    comments = [e for e in _load(path).header.extensions if e.get_code() == 6]
    return comments[0].get_content().decode(errors="replace") if comments else None


def _load(path: Path) -> Any:
    # An open file keeps indexed_gzip's index, without which every read starts from the beginning.
    image = nibabel.load(path, mmap=False, keep_file_open=path.suffix.lower() == ".gz")
    if not isinstance(image, Nifti1Image) or image.ndim < 2:
        raise ValueError("it holds no image")
    return image


def _voxels(image: Any, path: Path) -> LazyArray:
    proxy = image.dataobj
    end = proxy.offset + math.prod(proxy.shape) * proxy.dtype.itemsize
    if path.suffix.lower() != ".gz" and path.stat().st_size < end:
        raise ValueError("it is cut off")
    if colours := proxy.dtype.names:

        def read(window: Window) -> NDArray[Any]:
            return structured_to_unstructured(proxy[window[:-1]])[..., window[-1]]

        return LazyArray((*proxy.shape, len(colours)), np.uint8, read)
    is_scaled = (proxy.slope, proxy.inter) != (1, 0)
    dtype = np.result_type(proxy.dtype, np.float32) if is_scaled else proxy.dtype
    return LazyArray(proxy.shape, dtype, proxy.__getitem__)


def _affine(image: Any) -> Affine | None:
    space = int(image.header["sform_code"]) or int(image.header["qform_code"])
    unit = image.header.get_xyzt_units()[0]
    says_nothing = not space and unit == "unknown" and set(image.header.get_zooms()[:3]) == {1}
    return None if says_nothing else Affine(image.affine.tolist(), unit, space)


def _steps(image: Any, affine: Affine | None) -> dict[str, float]:
    # Through text, so that a float32 of 0.1 stays 0.1.
    zooms = dict(zip("XYZT", (float(str(z)) for z in image.header.get_zooms()), strict=False))
    if affine:
        for letter, size in zip("XYZ", voxel_sizes(image.affine), strict=True):
            if not math.isclose(size, zooms.get(letter, 0), rel_tol=1e-4):
                zooms[letter] = size
    length, time = image.header.get_xyzt_units()
    if length == "unknown" and affine:
        length = "mm"  # as other programs take it
    return known_steps({a: converted(a, zooms[a], time if a == "T" else length) for a in zooms})
