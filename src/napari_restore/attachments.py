"""Parameters that are data rather than numbers: PSFs, regions and trained weights."""

import base64
import hashlib
import math
import os
import zlib
from abc import abstractmethod
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_restore.params import Attachment, RestoreError

BLURRED = 2
"""The label of blurred pixels in a blur map."""

_MOST_EMBEDDED_BYTES = 1_500_000
_MOST_WEIGHT_BYTES = 2**28
_FEWEST_FOCAL_PLANES = 9
_NAMED = "TCZYX"


class Picture(Attachment):
    """An array that accompanies an image.

    Parameters
    ----------
    values
        The array. It is copied.
    axes
        A letter for each dimension, as in `napari_restore.run`. When left out, or for any letter
        but T, C, Z, Y and X, the meaning follows from the image.
    spacing
        Pixel size in micrometres along each of Z, Y and X, in their order.
    """

    def __init__(
        self, values: ArrayLike, axes: str | None = None, spacing: Sequence[float] | None = None
    ) -> None:
        noun, given = type(self).__name__, np.asarray(values)
        if given.dtype.kind not in "biuf" or given.ndim < 2 or given.size == 0:
            raise RestoreError(
                f"A {noun} is an array of real numbers with at least two dimensions, "
                f"not {given.dtype} of shape {given.shape}."
            )
        self.values = self._converted(given)
        self.values.flags.writeable = False
        self.axes = None if axes is None else axes.upper()
        self.spacing = None if spacing is None else tuple(map(float, spacing))
        if self.axes is not None and not (
            len(self.axes) == given.ndim and self.axes.count("Y") == self.axes.count("X") == 1
        ):
            raise RestoreError(
                f"Axes {axes!r} do not fit a {noun} of shape {given.shape}; "
                "give a letter for each dimension, with Y and X among them."
            )
        if self.spacing is not None and not (
            len(self.spacing) in (2, 3) and all(0 < step < math.inf for step in self.spacing)
        ):
            raise RestoreError(
                f"The {noun}'s spacing is {spacing}; give 2 or 3 positive values in micrometres."
            )

    @classmethod
    def of(cls, value: Any) -> Self:
        if isinstance(value, cls):
            return value
        if not isinstance(value, Mapping):
            return cls(value)
        if "values" not in value:
            raise RestoreError(f"The {cls.__name__} was too large for the recipe; pass it again.")
        try:
            shape, packed = value["shape"], base64.b64decode(value["values"])
            raw = zlib.decompressobj().decompress(packed, min(4 * math.prod(shape), 2**31))
            return cls(np.frombuffer(raw, "<f4").reshape(shape), value["axes"], value["spacing"])
        except (AttributeError, KeyError, TypeError, ValueError, zlib.error) as error:
            raise RestoreError(f"The {cls.__name__} in the recipe is damaged ({error}).") from None

    @classmethod
    def labelled(cls, values: NDArray[Any], axes: str, steps: Mapping[str, float]) -> Self:
        """Return what a file or a layer holds, given its axes and its steps by letter.

        Colours are averaged. Where only Y and X have steps, those are kept.
        """
        if "S" in axes:
            samples = np.moveaxis(values, axes.index("S"), 0)
            values, axes = (
                samples[: 3 if len(samples) > 2 else 1].mean(axis=0),
                axes.replace("S", ""),
            )
        if not {"Y", "X"} <= set(steps):
            return cls(values, axes)
        letters = [a for a in axes if a in "ZYX" and a in steps]
        if "Z" in steps and "Z" not in axes and set(axes) - set(_NAMED):
            letters.insert(0, "Z")  # for the unnamed axis, if it turns out to be Z
        return cls(values, axes, [steps[a] for a in letters])

    def packed(self) -> str:
        """Return the values as text: little-endian float32, through zlib and base64."""
        return base64.b64encode(zlib.compress(self.values.astype("<f4").tobytes(), 1)).decode()

    @cached_property
    def _description(self) -> dict[str, Any]:
        raw = self.values.astype("<f4").tobytes()
        described: dict[str, Any] = {
            "shape": list(self.values.shape),
            "axes": self.axes,
            "spacing": self.spacing and list(self.spacing),
            "sha256": hashlib.sha256(raw).hexdigest(),
        }
        # A mask packs to next to nothing; measured values hardly pack at all.
        may_fit = self.values.dtype == bool or len(raw) <= 2 * _MOST_EMBEDDED_BYTES
        if may_fit and len(packed := self.packed()) <= _MOST_EMBEDDED_BYTES:
            described["values"] = packed
        return described

    def as_json(self) -> dict[str, Any]:
        return dict(self._description)

    def __array__(self, dtype: Any = None, copy: bool | None = None) -> NDArray[Any]:
        return np.array(self.values, dtype, copy=copy)

    def __repr__(self) -> str:
        shape, name = self.values.shape, type(self).__name__
        return f"{name}(shape={shape}, axes={self.axes!r}, spacing={self.spacing})"

    @abstractmethod
    def _converted(self, given: NDArray[Any]) -> NDArray[Any]:
        """Return the copy of `given` to keep."""

    @abstractmethod
    def axes_beside(self, axes: str, shape: Sequence[int]) -> str:
        """Return what the axes mean beside an image, whose own are given without its RGB axis."""


class PSF(Picture):
    """A point spread function: one plane or volume, or one for each channel or frame.

    A plain array serves too. It is read as ``YX``, ``ZYX`` or ``CZYX``, or with the image's own
    leading axes where their lengths agree. A list of arrays holds one PSF for each channel.

    Parameters
    ----------
    values
        The array, at any scale and on any constant background.
    axes
        A letter for each dimension, as in `napari_restore.run`.
    spacing
        Voxel size in micrometres. If the image has another, the PSF is resampled.
    """

    @classmethod
    def of(cls, value: Any) -> Self:
        if isinstance(value, str | os.PathLike):
            raise RestoreError(f"The PSF is the path {value}; read the file and pass its array.")
        if not (isinstance(value, list | tuple) and value and np.ndim(value[0]) >= 2):
            return super().of(value)
        parts = [cls.of(part) for part in value]
        first = parts[0]
        if len({(part.values.ndim, part.axes, part.spacing) for part in parts}) > 1:
            raise RestoreError("The channels' PSFs differ in their axes or voxel size.")
        largest = np.max([part.values.shape for part in parts], axis=0)
        stack = np.zeros((len(parts), *largest), np.float32)
        for part, place in zip(parts, stack, strict=True):
            shape = part.values.shape
            starts = largest // 2 - np.floor_divide(shape, 2)
            place[*map(slice, starts, starts + shape)] = part.values
        return cls(stack, "C" + (first.axes or "ZYX"[-first.values.ndim :]), first.spacing)

    @cached_property
    def has_depth(self) -> bool:
        """Whether it is a volume, rather than a plane or a planar kernel for each plane."""
        letters = self.axes or "Q" * (self.values.ndim - 2)
        if all(letter in "TCYX" for letter in letters):
            return False
        planes = [n for n, a in enumerate(self.axes or "") if a in "YX"] or [-2, -1]
        if not np.allclose(self.values.sum(axis=tuple(planes)), 1, atol=1e-4):
            return True
        # Each plane of a computed widefield PSF may sum to 1 too, but it has a focus.
        peaks = self.values.max(axis=tuple(planes))
        has_focus = peaks.max(axis=-1) > 3 * np.maximum(peaks[..., 0], peaks[..., -1])
        return bool(has_focus.all() and peaks.shape[-1] >= _FEWEST_FOCAL_PLANES)

    def axes_beside(self, axes: str, shape: Sequence[int]) -> str:
        if self.axes is not None and (set(self.axes[:-2]) & set(_NAMED) or self.axes[-2:] != "YX"):
            if "Z" in self.axes or not (self.has_depth or "Z" in axes):
                return self.axes
            last = max((n for n, a in enumerate(self.axes) if a not in _NAMED), default=None)
            return self.axes if last is None else f"{self.axes[:last]}Z{self.axes[last + 1 :]}"
        own = self.values.shape[:-2]
        leading = [(a, n) for a, n in zip(axes, shape, strict=True) if a not in "YX"]
        letters = "".join(a for a, _ in leading)
        if (
            len(own) == len(leading)
            and all(a == "Z" or n == m for (a, n), m in zip(leading, own, strict=True))
            and (letters == "C" or "Z" in letters or not self.has_depth)
        ):
            return letters + "YX"
        if self.has_depth or not own:
            return "TCZYX"[-self.values.ndim :]
        return self.axes or "Q" * len(own) + "YX"

    def _converted(self, given: NDArray[Any]) -> NDArray[Any]:
        if given.ndim > len(_NAMED):
            raise RestoreError(f"The PSF has {given.ndim} dimensions; at most 5 are allowed.")
        values = given.astype(np.float32)
        if not np.isfinite(values).all():
            raise RestoreError("The PSF holds NaN or infinite values; replace them first.")
        return values


class Region(Picture):
    """A part of an image: a mask or labels, in the image's shape or that of its last axes.

    Any label but 0 belongs to it. Labels that end at 2 are read as a blur map's, of which only
    the blurred pixels belong to it.
    """

    def axes_beside(self, axes: str, shape: Sequence[int]) -> str:
        if self.axes is not None:
            return self.axes
        if self.values.ndim > len(axes):
            raise RestoreError(
                f"The region has shape {self.values.shape}, but the image has {tuple(shape)}."
            )
        planar = "".join(letter for letter in axes if letter in "YX")
        return planar if self.values.ndim == 2 else axes[-self.values.ndim :]

    def _converted(self, given: NDArray[Any]) -> NDArray[Any]:
        mask: NDArray[np.bool_] = given == BLURRED if given.max() == BLURRED else given > 0
        if not mask.any():
            raise RestoreError("The region is empty; draw in it, or leave it out.")
        return mask


class Weights(Attachment):
    """A trained network: the content of a safetensors file.

    Parameters
    ----------
    content
        The file's bytes.
    name
        The file's name, for messages and recipes.
    """

    def __init__(self, content: bytes, name: str) -> None:
        self.content, self.name = content, name
        self._digest = hashlib.sha256(content).hexdigest()

    @classmethod
    def of(cls, value: Any) -> Self:
        if isinstance(value, cls):
            return value
        if not isinstance(value, str | os.PathLike):
            raise RestoreError(f"The weights are {value!r}; give the path of a safetensors file.")
        if not (path := Path(value)).is_file():
            raise RestoreError(f"There is no weights file {path}; check the path.")
        if path.stat().st_size > _MOST_WEIGHT_BYTES:
            raise RestoreError(f"{path} is over 256 MB, which no weights of this package are.")
        return cls(path.read_bytes(), path.name)

    def as_json(self) -> dict[str, Any]:
        return {"name": self.name, "sha256": self._digest}

    def __repr__(self) -> str:
        return f"Weights({self.name!r})"
