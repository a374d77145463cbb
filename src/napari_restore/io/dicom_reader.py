"""Reading DICOM files, and folders of them."""

from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Window
from napari_restore.io.dicom_frames import Frame, frames_of, load, values_of
from napari_restore.io.dicom_stacks import Stack, grouped, normal, stacked
from napari_restore.io.folders import visible_entries
from napari_restore.io.formats import DICOM_INDEX, is_dicom
from napari_restore.io.header import Affine, Header, Series
from napari_restore.io.lazy import LazyArray, lengths
from napari_restore.io.units import converted, known_steps

# DICOM counts towards the left and the back, NIfTI towards the right and the front.
_TO_NIFTI = np.diag([-1.0, -1.0, 1.0, 1.0])


def series_labels(path: Path) -> list[str]:
    """Return the number and size of each series. Their descriptions may name patients."""
    return [
        f"{'localiser' if group[0].is_localiser else 'DICOM series'} {group[0].series_number}, "
        f"{len(group)} slice(s)"
        for group in _groups(path)
    ]


def open_series(path: Path, index: int) -> Series:
    """Return one of them, in real units."""
    stack = stacked(_groups(path)[index], path)
    loaded = lru_cache(maxsize=1)(load)  # the frames of a multi-frame file come in a row

    def plane(frame: Frame) -> NDArray[Any]:
        return values_of(frame, loaded(frame.path))

    first, depth = plane(stack.frames[0]), len(stack.shape)
    dtype = np.float32 if any(frame.is_rescaled for frame in stack.frames) else first.dtype
    numbers = np.arange(len(stack.frames)).reshape(stack.shape)

    def read(window: Window) -> NDArray[Any]:
        block = np.empty(lengths(window), dtype)
        for place, number in np.ndenumerate(numbers[window[:depth]]):
            block[place] = (plane(stack.frames[int(number)]) if number else first)[window[depth:]]
        return block

    pixels = LazyArray(stack.shape + first.shape, dtype, read)
    axes = stack.axes + "YXS"[: first.ndim]
    return Series([pixels], Header(pixels.shape, axes, steps=_steps(stack), affine=_affine(stack)))


def description(path: Path) -> str | None:
    """Return None, as no result is written as DICOM."""
    return None


def files_of(path: Path) -> list[Path]:
    """Return the DICOM files that a file, a folder or the index of a disc stands for."""
    if path.is_file():
        return files_of(path.parent) if path.name == DICOM_INDEX else [path]
    return list(_files(path, is_disc=(path / DICOM_INDEX).is_file()))


def _groups(path: Path) -> list[list[Frame]]:
    return grouped(frame for file in files_of(path) for frame in frames_of(file))


def _files(folder: Path, is_disc: bool) -> Iterator[Path]:
    """Find the DICOM files of a folder. An exported disc keeps them in folders below its index."""
    for entry in visible_entries(folder):
        if is_disc and entry.is_dir():
            yield from _files(entry, is_disc)
        elif is_dicom(entry):
            yield entry


def _steps(stack: Stack) -> dict[str, float]:
    first = stack.frames[0]
    steps = dict(zip("YX", first.pixel_spacing, strict=False))
    steps["Z"] = (
        first.slice_spacing if stack.stride is None else float(np.linalg.norm(stack.stride))
    )
    steps["T"] = first.milliseconds
    return known_steps(
        {
            a: converted(a, step, "ms" if a == "T" else "mm")
            for a, step in steps.items()
            if a in f"{stack.axes}YX"
        }
    )


def _affine(stack: Stack) -> Affine | None:
    first = stack.frames[0]
    if not (first.position and first.orientation and first.pixel_spacing):
        return None
    matrix = np.eye(4)
    matrix[:3, :2] = np.reshape(first.orientation, (2, 3)).T * first.pixel_spacing[::-1]
    matrix[:3, 2] = (
        normal(first) * (first.slice_spacing or 1) if stack.stride is None else stack.stride
    )
    matrix[:3, 3] = first.position
    return Affine((_TO_NIFTI @ matrix).tolist())
