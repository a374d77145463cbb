"""Axis letters, and the split of an array into images that are restored independently."""

import itertools
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Method, Window
from napari_restore.params import RestoreError

Position = tuple[int, ...]
Spacing = Sequence[float | None]

UNKNOWN = "Q"
_KNOWN = "TCZYXS"


def checked_axes(axes: str | None, shape: Sequence[int]) -> str:
    """Return `axes` in capitals, or raise `RestoreError` if it does not describe `shape`."""
    shape = tuple(shape)
    if len(shape) < 2 or 0 in shape:
        raise RestoreError(f"An array of shape {shape} holds no image; pass at least 1 × 1 pixels.")
    if axes is None and len(shape) > 2:
        raise RestoreError(
            f"The axes of an array of shape {shape} are ambiguous; name them with axes=, "
            "such as 'ZYX' for a stack, 'CYX' for channels or 'YXS' for RGB."
        )
    axes = "YX" if axes is None else axes.upper()
    if len(axes) != len(shape) or not (axes.isascii() and axes.isalpha()):
        raise RestoreError(
            f"Axes {axes!r} do not fit shape {shape}; give one letter for each of the "
            f"{len(shape)} dimensions, from T, C, Z, Y, X, S (RGB) and Q (other)."
        )
    if "Y" not in axes or "X" not in axes or any(axes.count(letter) > 1 for letter in _KNOWN):
        raise RestoreError(
            f"Axes {axes!r} are not usable; name Y and X once each, and T, C, Z and S at most once."
        )
    if "S" in axes and shape[axes.index("S")] > 4:
        raise RestoreError(
            f"Axis S has {shape[axes.index('S')]} entries, but RGB(A) has at most 4; "
            "call it C if it holds channels."
        )
    return axes


def unnamed(axes: str) -> int:
    """Count the axes whose letter says nothing about them."""
    return sum(letter not in _KNOWN for letter in axes)


def with_role(axes: str, role: str) -> str:
    """Give the only unnamed axis a role, unless another axis has that role."""
    if role in axes or unnamed(axes) != 1:
        return axes
    return "".join(letter if letter in _KNOWN else role for letter in axes)


def spatial_axes(axes: str) -> str:
    """Return Z, Y and X in the order in which `axes` has them."""
    return "".join(letter for letter in axes if letter in "ZYX")


def steps_of(spacing: Spacing | None, axes: str) -> dict[str, float]:
    """Return the known steps by axis letter, or raise `RestoreError` if they do not fit `axes`."""
    if spacing is None:
        return {}
    spatial = spatial_axes(axes)
    fits = np.shape(np.asarray(spacing, object)) == (len(spatial),)
    steps = dict(zip(spatial, spacing, strict=True)) if fits else {}
    if not fits or not all(
        a == "Z" if step is None else 0 < step < math.inf for a, step in steps.items()
    ):
        raise RestoreError(
            f"Spacing {spacing} does not fit the spatial axes {spatial}; "
            f"give {len(spatial)} positive values in micrometres."
        )
    return {a: float(step) for a, step in steps.items() if step is not None}


def trailing_steps(spacing: Sequence[float] | None) -> dict[str, float]:
    """Return by letter a spacing in the order Z, Y, X, of which Z may be left out."""
    return dict(zip("XYZ", reversed(spacing or ()), strict=False))


def spread(positions: Sequence[Position], most: int) -> list[Position]:
    """Return at most so many of the positions, from the middles of equal parts."""
    count = min(len(positions), most)
    return [positions[(2 * n + 1) * len(positions) // (2 * count)] for n in range(count)]


def spacing_of(steps: Mapping[str, float], axes: str) -> Spacing | None:
    """Undo `steps_of`. An unknown step along Z is None."""
    return tuple(map(steps.get, spatial_axes(axes))) if {"Y", "X"} <= set(steps) else None


@dataclass(frozen=True)
class Layout:
    """Maps between an array's own axes and a method's ``(colours, *inner)``.

    Parameters
    ----------
    axes, shape
        The array's checked axes and its shape.
    joint
        The axes besides Y and X that the method reads along, if the array has them.
    """

    axes: str
    shape: tuple[int, ...]
    joint: str = ""

    def for_method(self, method: Method) -> "Layout":
        """Return the layout in which `method` sees the array."""
        named = Layout(with_role(self.axes, method.assumed_role), self.shape)
        is_thin = named.length("Z") < method.fewest_slices
        return replace(named, joint=method.joint_axes.replace("Z", "" if is_thin else "Z"))

    @property
    def inner_shape(self) -> tuple[int, ...]:
        """The shape of one independent image, without its colours."""
        return tuple(map(self.length, self.inner))

    def length(self, letter: str) -> int:
        """Return the length of an axis, 1 if there is none."""
        return self.shape[self.axes.index(letter)] if letter in self.axes else 1

    @cached_property
    def inner(self) -> str:
        """The axes that the method sees, after the colours."""
        return "".join(a for a in "TZ" if a in self.joint and self.length(a) > 1) + "YX"

    @property
    def colours(self) -> int:
        """The number of samples to restore. A second or fourth sample is alpha."""
        return 3 if self.length("S") >= 3 else 1

    @cached_property
    def looped(self) -> tuple[int, ...]:
        """The numbers of the axes that separate independent images."""
        return tuple(n for n, letter in enumerate(self.axes) if letter not in self.inner + "S")

    def positions(self) -> list[Position]:
        """Return the place of every independent image along the looped axes."""
        return list(itertools.product(*(range(self.shape[n]) for n in self.looped)))

    def channels(self) -> list[list[Position]]:
        """Return the `positions` of each channel."""
        grouped: list[list[Position]] = [[] for _ in range(self.length("C"))]
        for position in self.positions():
            grouped[self.place(position).get("C", 0)].append(position)
        return grouped

    def place(self, position: Position) -> dict[str, int]:
        """Return a position by axis letter. A letter that repeats is numbered."""
        letters = [self.axes[n] for n in self.looped]
        names = [a if letters.count(a) == 1 else f"{a}{n}" for n, a in enumerate(letters)]
        return dict(zip(names, position, strict=True))

    def index(self, position: Position, window: Window | None = None) -> Window:
        """Return the index of a window of one image, without alpha. No axis is dropped."""
        slices = dict(zip(self.inner, window or (), strict=False), S=slice(self.colours))
        index = [slices.get(letter, slice(None)) for letter in self.axes]
        for n, place in zip(self.looped, position, strict=True):
            index[n] = slice(place, place + 1)
        return tuple(index)

    def without_samples(self) -> "Layout":
        """Return the layout of an array that has one value for each pixel."""
        shape = tuple(n for n, letter in zip(self.shape, self.axes, strict=True) if letter != "S")
        return Layout(self.axes.replace("S", ""), shape, self.joint)

    def alpha_index(self) -> Window | None:
        """Return the index of the alpha samples, if there are any."""
        if self.length("S") == self.colours:
            return None
        return tuple(slice(-1, None) if letter == "S" else slice(None) for letter in self.axes)

    def view(self, array: NDArray[Any], position: Position, window: Window) -> NDArray[Any]:
        """Return a window of one image of an array in memory, as ``(colours, *inner)``."""
        return self.arranged(array[self.index(position, window)])

    def arranged(self, block: NDArray[Any]) -> NDArray[Any]:
        """Return a block taken with `index` as a view of shape ``(colours, *inner)``."""
        order = [self.axes.index(letter) for letter in "S" + self.inner if letter in self.axes]
        view: NDArray[Any] = block.transpose(*self.looped, *order)[(0,) * len(self.looped)]
        return view if "S" in self.axes else view[np.newaxis]
