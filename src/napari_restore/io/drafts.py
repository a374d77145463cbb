"""Writing results so that they appear whole or not at all."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_restore.io.draft_folders import draft_folder, put_in_place
from napari_restore.io.errors import while_writing
from napari_restore.io.formats import split_name, writer_for
from napari_restore.io.header import Header
from napari_restore.io.lazy import chunk_shape, mapped
from napari_restore.io.writable import as_stored, check_stored, check_writable, scratch_bytes
from napari_restore.params import RestoreError
from napari_restore.pipeline.source import Array

# What arrays of a type that not every format has are stored as.
_NEAREST_TYPE = {"bool": "uint8", "int64": "int32", "uint64": "uint32", "float16": "float32"}


class Draft:
    """A result in the making, from `drafting`.

    Attributes
    ----------
    pixels
        A float32 array to fill with ``pixels[slices] = block``, from one thread.
    """

    def __init__(self, path: Path, folder: Path, stored: Header, labels: bool) -> None:
        self._path, self._folder, self._stored, self._labels = path, folder, stored, labels
        self.pixels: NDArray[np.float32] | _Scratch = (
            _Scratch(path, folder, stored)
            if scratch_bytes(stored)
            else np.zeros(stored.shape, np.float32)
        )

    def finish(self, recipe: Mapping[str, Any] | None) -> int:
        """Write the file and put it in place. Return how many values were clipped."""
        return _publish(self._path, self._folder, self.pixels, self._stored, recipe, self._labels)


@contextmanager
def drafting(
    path: Path, header: Header, dtype: DTypeLike | None = None, *, labels: bool = False
) -> Iterator[Draft]:
    """Give a `Draft` to fill. Nothing appears at `path` until it is finished.

    Parameters
    ----------
    path, header, dtype
        As for `check_writable`. Values are rounded and clipped to an integer type.
    labels
        Whether the values are classes, which a pyramid must not average.
    """
    check_writable(path, header, dtype)
    with draft_folder(path) as folder:
        yield Draft(path, folder, as_stored(path, header, dtype), labels)


def write(
    path: Path,
    pixels: Array,
    header: Header,
    recipe: Mapping[str, Any] | None,
    dtype: DTypeLike | None = None,
) -> int:
    """Write an array, which may be lazy, with its recipe. It appears whole or not at all.

    The values keep their type unless `dtype` is given; for PNG, floats are rounded to
    ``header.dtype``. Integers may be labels, so a pyramid picks from them and does not average.

    Returns
    -------
    int
        How many values were clipped.
    """
    is_whole = pixels.dtype.kind != "f"
    if dtype is None and (is_whole or path.suffix.lower() != ".png"):
        dtype = _NEAREST_TYPE.get(pixels.dtype.name, pixels.dtype.name)
    stored = as_stored(path, replace(header, shape=tuple(pixels.shape)), dtype)
    check_stored(path, stored)
    with draft_folder(path) as folder:
        return _publish(path, folder, pixels, stored, recipe, labels=is_whole)


def _publish(
    path: Path,
    folder: Path,
    pixels: Array,
    stored: Header,
    recipe: Mapping[str, Any] | None,
    labels: bool,
) -> int:
    dtype, clipped = np.dtype(stored.dtype), 0

    def cast(values: NDArray[Any]) -> NDArray[Any]:
        nonlocal clipped
        if dtype.kind == "f" or np.can_cast(values.dtype, dtype):
            return values
        if np.isnan(values).any():
            raise RestoreError(
                f"{path} would hold missing values (NaN), which {dtype} cannot; "
                "write float32, to a .tif, .zarr or .nii file."
            )
        # float32 cannot tell the limits of 32-bit integers from their neighbours.
        rounded = np.rint(values, dtype=np.result_type(values.dtype, dtype, np.float32))
        low, high = np.iinfo(dtype.name).min, np.iinfo(dtype.name).max
        clipped += int(np.count_nonzero(rounded < low) + np.count_nonzero(rounded > high))
        return np.asarray(np.clip(rounded, low, high, out=rounded))

    # The suffix tells writers whether to compress. With a "~" added, it is no image's suffix.
    made = folder / f"draft{split_name(path)[1].lower()}~"
    with while_writing(path):
        text = "" if recipe is None else json.dumps(recipe)
        writer_for(path).save(made, mapped(pixels, cast, dtype), stored, text, labels)
        put_in_place(made, path)
    return clipped


class _Scratch:
    """Float32 pixels in the draft's folder. Unlike a memory map, they take up no memory."""

    def __init__(self, path: Path, folder: Path, header: Header) -> None:
        import zarr

        self.shape, self.ndim, self.dtype = header.shape, len(header.shape), np.dtype(np.float32)
        self._path = path
        with while_writing(path):
            self._array = zarr.create_array(
                folder / "pixels",
                shape=self.shape,
                dtype=self.dtype,
                chunks=chunk_shape(header.shape, header.axes),
                compressors=None,
                config={"write_empty_chunks": True},  # looking for them costs more than it saves
            )

    def __getitem__(self, index: Any, /) -> NDArray[np.float32]:
        with while_writing(self._path):
            return np.asarray(self._array[index])

    def __setitem__(self, index: Any, values: Any, /) -> None:
        with while_writing(self._path):
            self._array[index] = values
