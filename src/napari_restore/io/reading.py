"""Reading any image file."""

import json
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Window
from napari_restore.io.errors import while_reading
from napari_restore.io.folders import is_zarr
from napari_restore.io.formats import TIFF_SUFFIXES, is_dicom, reader_for
from napari_restore.io.header import Header, Series
from napari_restore.io.lazy import LazyArray, is_large
from napari_restore.params import RestoreError
from napari_restore.pipeline.source import Array

_MOST_LISTED = 4


def read(path: Path, series: int | None = None) -> tuple[Array, Header]:
    """Read an image at full resolution and in real units.

    Parameters
    ----------
    path
        An image file, a Zarr store, or a folder of DICOM slices.
    series
        Which image to take from a file that holds several, counted from 0.

    Returns
    -------
    pixels
        A NumPy array, or for Zarr and large files an array that reads what is sliced from it.
        That one can be shared between threads, and sent to processes that see the same path.
    header
        The axes and calibration.

    Raises
    ------
    RestoreError
        If the file cannot be read, or holds several images and none is chosen.
    """
    found = read_series(path, series)
    return found.levels[0], found.header


def read_series(path: Path, series: int | None = None) -> Series:
    """Read an image as `read` does, together with the lower resolutions that the file holds."""
    labels, index = _series_labels(path), series or 0
    if (series is None and len(labels) > 1) or not 0 <= index < len(labels):
        listed = [f"{n}: {label}" for n, label in enumerate(labels[:_MOST_LISTED])]
        listed += ["..."] * (len(labels) > _MOST_LISTED)
        held = f"{len(labels)} images ({'; '.join(listed)})" if labels[1:] else "one image"
        raise RestoreError(
            f"{path} holds {held}; choose one with --series, from 0 to {len(labels) - 1}."
        )
    with while_reading(path):
        found = reader_for(path).open_series(path, index)
        levels: list[Array] = [
            _FileArray(level, path, index, n) for n, level in enumerate(found.levels)
        ]
        header = replace(found.header, shape=levels[0].shape, dtype=levels[0].dtype)
        if np.dtype(header.dtype).kind not in "buif":
            raise RestoreError(
                f"{path} holds values of type {header.dtype}; save real intensities instead."
            )
        if not is_large(header.nbytes) and not is_zarr(path):
            levels = [np.ascontiguousarray(level) for level in levels]
    return Series(levels, header, labels[index] if labels[1:] else "")


def series_count(path: Path) -> int:
    """Count the separate images in a file, a Zarr store or a DICOM folder: at least one."""
    return len(_series_labels(path))


def files_of(path: Path) -> list[Path]:
    """Return the files from which the images at `path` are read, sorted."""
    with while_reading(path):
        if is_zarr(path):
            return sorted(entry for entry in path.rglob("*") if entry.is_file())
        if path.is_dir() or is_dicom(path):
            from napari_restore.io import dicom_reader

            return sorted(dicom_reader.files_of(path))
        if path.suffix.lower() in TIFF_SUFFIXES:
            from napari_restore.io import tiff_sets

            return sorted({path.resolve(), *(file.resolve() for file in tiff_sets.files_of(path))})
    return [path]


def distinct_images(paths: Iterable[Path]) -> list[Path]:
    """Keep only the first of the files of a multi-file TIFF, as each stands for all of them."""
    kept: list[Path] = []
    covered: set[Path] = set()
    for path in paths:
        if path.resolve() not in covered:
            kept.append(path)
            if path.suffix.lower() in TIFF_SUFFIXES:
                with suppress(RestoreError):  # reading it will say what is wrong
                    covered.update(files_of(path))
    return kept


def read_recipe(path: Path) -> dict[str, Any] | None:
    """Return the recipe in a result file, or None if the image is not one of our results."""
    with while_reading(path):
        text = reader_for(path).description(path)
    with suppress(json.JSONDecodeError):  # other programs keep prose in the same place
        recipe = json.loads(text or "")
        if isinstance(recipe, dict) and "steps" in recipe:
            return recipe
    return None


def read_tiff_header(path: Path) -> Header:
    """Describe the first image of a TIFF file as it is stored, without reading its pixels."""
    from napari_restore.io.tiff_reader import stored_header

    with while_reading(path):
        return stored_header(path)


def _series_labels(path: Path) -> list[str]:
    with while_reading(path):
        labels = reader_for(path).series_labels(path)
    if not labels:
        raise RestoreError(
            f"{path} cannot be read (it holds no image); check that it is a complete image."
        )
    return labels


class _FileArray(LazyArray):
    """A level that explains its failures, and that other processes open for themselves."""

    def __init__(self, level: Array, path: Path, series: int, number: int) -> None:
        def read_window(window: Window) -> NDArray[Any]:
            with while_reading(path):
                return np.asarray(level[window])

        super().__init__(level.shape, level.dtype, read_window)
        self._address = path.absolute(), series, number

    def __reduce__(self) -> tuple[Callable[..., Array], tuple[Path, int, int]]:
        return _reopened, self._address


def _reopened(path: Path, series: int, number: int) -> Array:
    return read_series(path, series).levels[number]
