"""Where a result is put: in memory, in a temporary file, or in the caller's array."""

import math
import os
import shutil
import tempfile
import threading
from typing import Any

import numpy as np
import psutil
from numpy.typing import DTypeLike, NDArray

from napari_restore.contract import Window
from napari_restore.params import RestoreError
from napari_restore.pipeline.axes import Layout, Position

_MOST_BESIDE_LAZY_INPUT = 2**28  # bytes


class Target:
    """An array that threads fill window by window.

    Parameters
    ----------
    layout, dtype
        The axes, the shape and the type of the result.
    is_lazy
        Whether the input is not in memory. A large result then stays out of memory too.
    out
        The caller's array, if there is one.
    """

    def __init__(self, layout: Layout, dtype: DTypeLike, is_lazy: bool, out: Any = None) -> None:
        self._layout, self._dtype, self._lock = layout, np.dtype(dtype), threading.Lock()
        size = math.prod(layout.shape) * self._dtype.itemsize
        if out is not None:
            self._array = _checked(out, layout.shape)
        elif size <= _MOST_BESIDE_LAZY_INPUT or (
            not is_lazy and size < psutil.virtual_memory().available / 2
        ):
            self._array = np.zeros(layout.shape, dtype)
        else:
            self._array = _TemporaryArray(layout.shape, self._dtype, size)

    def store(self, position: Position, window: Window, values: NDArray[Any]) -> None:
        """Write ``(colours, *inner)`` values to a window of one image."""
        if isinstance(self._array, np.ndarray):
            self._layout.view(self._array, position, window)[...] = values
            return
        index = self._layout.index(position, window)
        lengths = [len(range(n)[s]) for n, s in zip(self._layout.shape, index, strict=True)]
        block = np.empty(lengths, self._dtype)
        self._layout.arranged(block)[...] = values
        self[index] = block

    def __setitem__(self, index: Window, block: NDArray[Any]) -> None:
        with self._lock:  # windows share the chunks of a zarr array
            self._array[index] = block

    @property
    def array(self) -> Any:
        """The result."""
        return self._array.mapped() if isinstance(self._array, _TemporaryArray) else self._array


def _checked(out: Any, shape: tuple[int, ...]) -> Any:
    if tuple(getattr(out, "shape", ())) != shape or np.dtype(out.dtype).kind != "f":
        raise RestoreError(f"out must be a floating-point array of shape {shape}.")
    return out


class _TemporaryArray:
    """A file without a name, which goes with the last array that maps it."""

    def __init__(self, shape: tuple[int, ...], dtype: np.dtype[Any], size: int) -> None:
        folder = tempfile.gettempdir()
        if size > shutil.disk_usage(folder).free:
            raise RestoreError(
                f"A result of {size / 1e9:,.1f} GB fits neither in memory nor in {folder}; write "
                "it to a larger disk with out= or the command line, set TMPDIR, or crop the image."
            )
        self._shape, self._dtype = shape, dtype
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        if hasattr(os, "posix_fallocate"):  # a mapped file that finds the disk full kills us
            os.posix_fallocate(self._file.fileno(), 0, size)

    def mapped(self) -> NDArray[Any]:
        return np.memmap(self._file, self._dtype, "r+", shape=self._shape)

    def __setitem__(self, index: Window, block: NDArray[Any]) -> None:
        self.mapped()[index] = block  # a mapping of its own, so that its pages leave with it

    def __del__(self) -> None:
        if hasattr(self, "_file"):
            self._file.close()
