"""Arrays that are read a window at a time, so that a file may be larger than memory."""

import itertools
import math
from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_restore.contract import Window
from napari_restore.pipeline.source import Array

IN_MEMORY_BYTES = 2**27
_SLAB_VALUES = 2**23
_CHUNK_SIDE = 512


def is_large(nbytes: int) -> bool:
    """Tell whether so many bytes should stay on the disk."""
    return nbytes > IN_MEMORY_BYTES


class LazyArray:
    """An array that takes integers and slices, and gets its values from a function.

    Parameters
    ----------
    shape, dtype
        Of the array.
    read
        Returns the values in a window: for each axis, a slice that is within bounds, not
        empty, and without a step.
    """

    def __init__(
        self, shape: Sequence[int], dtype: DTypeLike, read: Callable[[Window], Any]
    ) -> None:
        self.shape = tuple(int(length) for length in shape)
        self.dtype: np.dtype[Any] = np.dtype(dtype).newbyteorder("=")
        self.ndim, self.size = len(self.shape), math.prod(self.shape)
        self._read = read

    def __getitem__(self, index: Any, /) -> NDArray[Any]:
        parts = list(index) if isinstance(index, tuple) else [index]
        gap = parts.index(...) if ... in parts else len(parts)
        parts[gap : gap + 1] = [slice(None)] * (self.ndim - len(parts) + (... in parts))
        picks = [range(length)[part] for length, part in zip(self.shape, parts, strict=True)]
        spans = [pick if isinstance(pick, range) else range(pick, pick + 1) for pick in picks]
        if all(spans):
            window = tuple(slice(min(s[0], s[-1]), max(s[0], s[-1]) + 1) for s in spans)
            values = np.asarray(self._read(window), self.dtype)
            return values[tuple(np.s_[:: p.step] if isinstance(p, range) else 0 for p in picks)]
        return np.empty([len(pick) for pick in picks if isinstance(pick, range)], self.dtype)

    def __array__(self, dtype: DTypeLike | None = None, copy: bool | None = None) -> NDArray[Any]:
        return np.asarray(self[...], dtype)


def mapped(
    array: Array, function: Callable[[NDArray[Any]], NDArray[Any]], dtype: DTypeLike
) -> LazyArray:
    """Apply a function to each value as it is read."""
    return LazyArray(array.shape, dtype, lambda window: function(np.asarray(array[window])))


def rescaled(array: Array, slope: float, intercept: float) -> Array:
    """Apply a straight-line calibration, in a float type that holds the stored values."""
    if (slope, intercept) == (1, 0):
        return array
    dtype = np.result_type(array.dtype, np.float32)
    return mapped(array, lambda values: values * np.float64(slope) + intercept, dtype)


def rearranged(array: Array, axes: str, wanted: str) -> LazyArray:
    """Put axes into another order. An axis that only one side names has length 1."""
    # A letter that repeats is told apart by its count.
    old, new = ([(a, names[:n].count(a)) for n, a in enumerate(names)] for names in (axes, wanted))
    shared = [axis for axis in old if axis in new]
    order = [shared.index(axis) for axis in new if axis in shared]

    def read(window: Window) -> NDArray[Any]:
        index = tuple(window[new.index(axis)] if axis in new else 0 for axis in old)
        return np.asarray(array[index]).transpose(order).reshape(lengths(window))

    shape = [array.shape[old.index(axis)] if axis in old else 1 for axis in new]
    return LazyArray(shape, array.dtype, read)


def lengths(window: Window) -> tuple[int, ...]:
    """Return the shape of a window."""
    return tuple(part.stop - part.start for part in window)


def windows(shape: Sequence[int], block: Sequence[int]) -> Iterator[Window]:
    """Cover an array with blocks that start at multiples of their size, in C order."""
    return itertools.product(
        *(
            [slice(start, min(start + side, length)) for start in range(0, length, side)]
            for length, side in zip(shape, block, strict=True)
        )
    )


def slabs(array: Array) -> Iterator[bytes]:
    """Yield the bytes of an array in C order, a bounded piece at a time."""
    block = [
        max(1, _SLAB_VALUES // math.prod(array.shape[n + 1 :])) for n in range(len(array.shape))
    ]
    for window in windows(array.shape, block):
        yield np.asarray(array[window]).tobytes()


def chunk_shape(shape: Sequence[int], axes: str) -> tuple[int, ...]:
    """Return the shape of a square piece of one plane, with all of its colours."""
    sides = {"Y": _CHUNK_SIDE, "X": _CHUNK_SIDE, "S": 4}
    return tuple(min(sides.get(a, 1), length) for a, length in zip(axes, shape, strict=True))
