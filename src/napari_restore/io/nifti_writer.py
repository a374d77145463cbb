"""Writing NIfTI files."""

import gzip
import math
from contextlib import nullcontext, suppress
from pathlib import Path
from typing import Any

import numpy as np
from nibabel.nifti1 import Nifti1Extension, Nifti1Header
from nibabel.nifti2 import Nifti2Header
from nibabel.spatialimages import HeaderDataError
from numpy.typing import NDArray

from napari_restore.io.header import Header
from napari_restore.io.lazy import rearranged, slabs
from napari_restore.io.units import converted
from napari_restore.pipeline.source import Array

_LONGEST_NIFTI_1 = 2**15 - 1
_COLOUR_INTENTS = {3: "rgb vector", 4: "rgba vector"}


def objection(header: Header) -> str | None:
    """Say why NIfTI cannot hold such an image, and what to do."""
    if len(set(_roles(header.axes))) < len(header.axes):
        return f"NIfTI holds space, time and channels, not axes {header.axes}; write a .tif file."
    return None


def save(path: Path, pixels: Array, header: Header, recipe: str, labels: bool) -> None:
    """Write the voxels with their affine, and the recipe as a comment."""
    axes = _roles(header.axes)
    wanted = "CTZYX"[min(map("CTZYX".index, axes)) :]
    pixels = rearranged(pixels, axes, wanted)
    shape = pixels.shape[::-1]
    nifti: Any = Nifti1Header() if max(shape) <= _LONGEST_NIFTI_1 else Nifti2Header()
    nifti.set_data_dtype(pixels.dtype)
    nifti.set_data_shape(shape)
    nifti.set_slope_inter(1, 0)
    _calibrate(nifti, header)
    if "C" in axes:
        nifti.set_intent(_COLOUR_INTENTS.get(header.length("S"), "vector"))
    if recipe:
        nifti.extensions.append(Nifti1Extension("comment", recipe.encode()))
    with (
        path.open("wb") as raw,
        # Unpackers would use the draft's name. Noisy floats shrink little more at slower levels.
        gzip.GzipFile("", "wb", 1, raw) if ".gz" in path.name else nullcontext(raw) as file,
    ):
        nifti.write_to(file)
        file.writelines(slabs(pixels))


def _roles(axes: str) -> str:
    """Name each axis for the dimension that takes it. An unnamed axis takes the first free one."""
    named = axes.replace("S", "C")
    free = (letter for letter in "ZTC" if letter not in named)
    return "".join(letter if letter in "CTZYX" else next(free, "C") for letter in named)


def _calibrate(nifti: Any, header: Header) -> None:
    unit = header.affine.unit if header.affine else "mm"
    is_placed = header.affine is not None or {"X", "Y"} <= set(header.steps)
    if is_placed:
        matrix = _matrix(header, converted("X", 1, unit) or converted("X", 1, "mm"))
        space = header.affine.space if header.affine else "aligned"
        nifti.set_sform(matrix, space)
        nifti.set_qform(matrix, 0)  # for the size of the voxels
        with suppress(HeaderDataError):  # only the sform can hold the shear of a tilted gantry
            nifti.set_qform(matrix, space, strip_shears=False)
    nifti["pixdim"][4] = header.steps.get("T", 1)
    nifti.set_xyzt_units(unit if is_placed else None, "sec" if "T" in header.steps else None)


def _matrix(header: Header, micrometres: float) -> NDArray[np.float64]:
    """Return the affine, stretched along any axis whose step has been changed."""
    if header.affine:
        matrix = np.array(header.affine.matrix, np.float64)
    else:  # voxels of unknown depth count as cubes, as they do in a run
        matrix = np.diag([header.steps["X"] / micrometres] * 3 + [1.0])
        matrix[:3, 3] = [header.origin.get(letter, 0) / micrometres for letter in "XYZ"]
    for column, letter in zip(matrix.T, "XYZ", strict=False):
        size = float(np.linalg.norm(column)) * micrometres
        if not math.isclose(step := header.steps.get(letter, size), size, rel_tol=1e-4):
            column *= step / size
    return matrix
