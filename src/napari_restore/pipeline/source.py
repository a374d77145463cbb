"""One independent image of an array, read in the units that the methods work in."""

import math
from collections.abc import Callable, Hashable, Mapping
from functools import reduce
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from napari_restore.attachments import Picture, Region
from napari_restore.contract import Pixels, ResultT, Window
from napari_restore.params import RestoreError
from napari_restore.pipeline.axes import Layout, Position
from napari_restore.pipeline.missing import FILL_REACH, filled, with_nan
from napari_restore.pipeline.pictures import part
from napari_restore.pipeline.tiles import grid, with_halo

_CROP_SIDE = 256
_CROP_BUDGET = 2**20
_PERCENTILE_BUDGET = 2**15
# A lazy image up to this many values is loaded once, not once for every crop and tile.
_LOAD_WHOLE = 2**24


class Array(Protocol):
    """Anything with a shape, a NumPy dtype and slicing: NumPy, dask, zarr, xarray."""

    @property
    def shape(self) -> tuple[int, ...]: ...

    @property
    def dtype(self) -> np.dtype[Any]: ...

    def __getitem__(self, index: Any, /) -> Any: ...


class Source:
    """The pipeline's `napari_restore.contract.Sample`.

    Parameters
    ----------
    array, layout, position
        The whole array, its layout, and the image's place along the looped axes.
    steps
        The spacing of each spatial axis, by letter. Empty if it is unknown.
    """

    def __init__(
        self, array: Array, layout: Layout, position: Position, steps: Mapping[str, float]
    ) -> None:
        self.axes, self.steps = layout.inner, steps
        self.shape = (layout.colours, *layout.inner_shape)
        self.spacing = tuple(steps[a] / steps["X"] if a in steps else 1.0 for a in self.axes)
        self._array, self._layout, self.position = array, layout, position
        self._loaded: NDArray[Any] | None = None
        if math.prod(self.shape) <= _LOAD_WHOLE:
            self._loaded = self._raw((slice(None),) * len(self.axes))
        self._memory: dict[Hashable, Any] = {}
        self._crops = self._varied_crops()
        self.offset, self._median, self.scale = _levels(self._crops)

    def crops(self) -> list[Pixels]:
        return list(self.remembered("crops", lambda: list(map(self._normalised, self._crops))))

    def part(self, picture: Picture) -> tuple[NDArray[Any], dict[str, float]]:
        return part(picture, self._layout, self.position)

    def mask(self, region: Region | None) -> NDArray[np.bool_]:
        shape = self.shape[1:]
        if region is None:
            return np.broadcast_to(True, shape)
        mask = self.part(region)[0]
        if mask.ndim > len(shape):
            mask = mask.max(axis=0)
        fits = all(n in (1, m) for n, m in zip(mask.shape[::-1], shape[::-1], strict=False))
        if not fits or mask.shape[-2:] != shape[-2:]:
            raise RestoreError(
                f"The region has shape {mask.shape}, but the image has {shape}; "
                "draw it on this image."
            )
        return np.broadcast_to(mask, shape)

    def measured(self, window: Window) -> NDArray[np.bool_]:
        # Reducing interleaved colours along their axis is several times slower.
        return np.asarray(~reduce(np.logical_or, map(np.isnan, with_nan(self._raw(window)))))

    def unfilled(self, window: Window) -> Pixels:
        return self._normalised(with_nan(self._raw(window)))

    def read(self, window: Window) -> Pixels:
        pixels = self.unfilled(window)
        if not np.isnan(pixels).any():
            return pixels
        # With this margin, the filling does not depend on where the window ends.
        lengths = self.shape[1:]
        core = tuple(slice(*s.indices(n)) for s, n in zip(window, lengths, strict=True))
        tile = with_halo(core, (0,) * (len(core) - 2) + (FILL_REACH,) * 2, lengths)
        whole = filled(self.unfilled(tile.padded), (self._median - self.offset) / self.scale)
        return np.ascontiguousarray(whole[:, *tile.core_in_padded])

    def changed(self, window: Window, change: Pixels) -> Pixels:
        """Return a window of the input plus a method's `change`, in the user's units.

        So pixels that a method leaves alone come back exactly, and missing ones stay missing.
        """
        with np.errstate(over="ignore"):  # a no-data marker may not fit in float32
            values = self._raw(window) + change * np.float64(self.scale)
            return np.asarray(values, np.float32)

    def remembered(self, key: Hashable, compute: Callable[[], ResultT]) -> ResultT:
        if key not in self._memory:
            self._memory[key] = compute()
        result: ResultT = self._memory[key]
        return result

    @property
    def is_loaded(self) -> bool:
        """Whether the image is small enough to be at hand, and so to be sent to a worker."""
        return self._loaded is not None

    def __getstate__(self) -> dict[str, Any]:
        return self.__dict__ | {"_array": None}

    def _raw(self, window: Window) -> NDArray[Any]:
        if self._loaded is not None:
            return self._loaded[:, *window]
        block = self._array[self._layout.index(self.position, window)]
        return self._layout.arranged(np.asarray(block))

    def _normalised(self, values: NDArray[Any]) -> Pixels:
        # In double precision, so that a small signal on a large offset survives.
        shifted = np.subtract(values, self.offset, dtype=np.float64, casting="same_kind")
        pixels = np.empty(values.shape, np.float32)
        np.multiply(shifted, 1 / self.scale, out=pixels)
        return pixels

    def _varied_crops(self) -> list[NDArray[Any]]:
        windows = grid(self.shape[1:], (1,) * (len(self.axes) - 2) + (_CROP_SIDE,) * 2)
        crops, pixels = [], 0
        # Golden-ratio order spreads any number of crops over the whole image.
        for n in np.argsort(np.arange(len(windows)) * 0.6180339887 % 1):
            raw = self._raw(windows[n])
            crop = with_nan(np.ascontiguousarray(raw).reshape(len(raw), *raw.shape[-2:]))
            low, high = _extremes(crop)
            if low < high:
                crops.append(crop)
                pixels += crop[0].size
            if pixels >= _CROP_BUDGET:
                break
        return crops


def _extremes(values: NDArray[Any]) -> tuple[float, float]:
    return float(np.fmin.reduce(values, None)), float(np.fmax.reduce(values, None))


def _levels(crops: list[NDArray[Any]]) -> tuple[float, float, float]:
    """Return the low end, the median and the span of the values, ignoring a few outliers."""
    if not crops:
        return 0.0, 0.0, 1.0
    step = math.isqrt(sum(crop.size for crop in crops) // _PERCENTILE_BUDGET) | 1
    picked = [crop[:, ::step, ::step].ravel() for crop in crops]
    values = np.concatenate(picked, dtype=np.result_type(*picked, np.float32))
    values = np.sort(values[~np.isnan(values)])
    if values.size:
        low, median, high = values[
            np.rint(np.array([0.001, 0.5, 0.999]) * (values.size - 1)).astype(int)
        ].astype(np.float64)
        if low < high:
            return float(low), float(median), float(high - low)
    low, high = _extremes(np.array([_extremes(crop) for crop in crops]))
    return low, low, high - low
