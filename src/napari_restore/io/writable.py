"""What a result is stored as, and whether its format and its disk can hold it."""

import math
import os
import shutil
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.typing import DTypeLike

from napari_restore.io.draft_folders import stale_bytes
from napari_restore.io.errors import while_writing
from napari_restore.io.folders import is_zarr
from napari_restore.io.formats import writer_for
from napari_restore.io.header import Header
from napari_restore.io.lazy import is_large
from napari_restore.params import RestoreError

_TYPES = ("uint8", "int8", "uint16", "int16", "uint32", "int32", "float32", "float64")
_PYRAMID_GROWTH = 4 / 3


def check_writable(path: Path, header: Header, dtype: DTypeLike | None = None) -> None:
    """Raise `RestoreError` unless `path` can take the result for an image like `header`.

    Parameters
    ----------
    path
        The result. Its suffix chooses the format.
    header
        Describes the result. Its type counts only for PNG, which holds no floats.
    dtype
        The type to store instead of float32.
    """
    check_stored(path, as_stored(path, header, dtype), scratch_bytes(header))


def as_stored(path: Path, header: Header, dtype: DTypeLike | None) -> Header:
    """Return the header with the file's type, and without facts that no longer fit its shape."""
    if dtype is None:
        dtype = header.dtype if path.suffix.lower() == ".png" else np.float32
    channels = header.channels if len(header.channels) == header.length("C") else ()
    return replace(header, dtype=np.dtype(dtype).newbyteorder("="), channels=channels)


def scratch_bytes(header: Header) -> int:
    """Return the room on disk that the pixels of a draft take: none, if they stay in memory."""
    nbytes = math.prod(header.shape) * np.dtype(np.float32).itemsize
    return nbytes if is_large(nbytes) else 0


def check_stored(path: Path, stored: Header, scratch: int = 0) -> None:
    """Raise `RestoreError` unless `path` can take the image, with room for `scratch` bytes."""
    if objection := writer_for(path).objection(stored):
        raise RestoreError(f"{path}: {objection}")
    if np.dtype(stored.dtype).name not in _TYPES:
        raise RestoreError(f"{path} cannot hold {stored.dtype}; choose from {', '.join(_TYPES)}.")
    is_store = path.suffix.lower() == ".zarr"
    with while_writing(path):
        if not path.parent.is_dir():
            raise RestoreError(f"The folder {path.parent} does not exist; create it first.")
        if not os.access(path.parent, os.W_OK | os.X_OK):
            raise RestoreError(f"The folder {path.parent} is read-only; choose another folder.")
        if path.is_dir() and not (is_store and (is_zarr(path) or not any(path.iterdir()))):
            raise RestoreError(f"{path} is a folder and not a result; choose another name.")
        needed = stored.nbytes * (_PYRAMID_GROWTH if is_store else 1) + scratch
        free = shutil.disk_usage(path.parent).free + stale_bytes(path)
    if needed > free:
        raise RestoreError(
            f"{path} needs up to {needed / 1e9:.3g} GB while it is written, but its disk has "
            f"{free / 1e9:.3g} GB free; free some space, or choose another folder."
        )
