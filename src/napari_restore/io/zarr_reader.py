"""Reading OME-Zarr 0.4 and 0.5, and plain Zarr arrays."""

import json
import warnings
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from pydantic import ValidationError
from yaozarrs import v04

from napari_restore.io.folders import is_zarr, remembered, visible_entries
from napari_restore.io.header import Header, Series, with_trailing_channels
from napari_restore.io.lazy import rearranged
from napari_restore.io.units import converted, known_steps
from napari_restore.io.zarr_writer import OUR_KEY, ome_axes
from napari_restore.params import RestoreError
from napari_restore.pipeline.axes import UNKNOWN

_LETTERS = {letter.lower(): letter for letter in "TCZYXS"} | {"time": "T", "channel": "C"}


def series_labels(path: Path) -> list[str]:
    """Return the place of each image in the store, such as the well and field of a plate."""
    return [node.relative_to(path).as_posix() for node, _ in _images(path)]


def open_series(path: Path, index: int) -> Series:
    """Return one of them."""
    node, number = list(_images(path))[index]
    opened = zarr.open(node, mode="r")
    if isinstance(opened, zarr.Group):
        return _as_we_wrote_it(_pyramid(node, opened, number), opened)
    array = opened
    if is_zarr(node.parent):  # one level of a pyramid, named by its own path
        parent = zarr.open_group(node.parent, mode="r")
        for number, multiscale in enumerate(_ome(parent).get("multiscales", ())):
            paths = [dataset["path"] for dataset in multiscale["datasets"]]
            if node.name in paths:
                found = _pyramid(node.parent, parent, number, paths.index(node.name))
                return _as_we_wrote_it(found, parent)
    stated = getattr(array.metadata, "dimension_names", None)
    names: Any = stated or array.attrs.get("_ARRAY_DIMENSIONS") or array.attrs.get("axes") or ()
    names = names if len(names) == array.ndim else [None] * array.ndim
    axes = _axes(names) if any(names) else with_trailing_channels(_axes(names), array.shape)
    return Series([array], Header(array.shape, axes))


def description(path: Path) -> str | None:
    """Return the recipe among the attributes."""
    ours: Any = zarr.open(path, mode="r").attrs.get(OUR_KEY, {})
    return json.dumps(ours.get("recipe"))


def _images(path: Path) -> Iterator[tuple[Path, int]]:
    """Find the images. Plates, wells and bioformats2raw layouts are all just groups of them."""
    count = _image_count(path) if is_zarr(path) else None
    if count is not None:
        yield from ((path, number) for number in range(count))
        return
    for child in visible_entries(path):
        if child.is_dir() and child.name != "tables":  # of measurements, which are arrays too
            yield from _images(child)


@remembered
def _image_count(node: Path) -> int | None:
    """Count the images that a node is, or return None for a group that may contain some."""
    opened = zarr.open(node, mode="r")
    if isinstance(opened, zarr.Array):
        return int(opened.ndim >= 2)
    return len(_ome(opened).get("multiscales", ())) or None


def _ome(group: zarr.Group) -> Any:
    return group.attrs.get("ome", group.attrs)  # version 0.5 moved everything under this key


def _pyramid(node: Path, group: zarr.Group, number: int, first: int = 0) -> Series:
    multiscale = _multiscale(node, _ome(group)["multiscales"][number])
    levels = [
        zarr.open_array(node / dataset.path, mode="r") for dataset in multiscale.datasets[first:]
    ]
    axes = _axes([a.type if a.type in _LETTERS else a.name for a in multiscale.axes])
    if len(axes) != levels[0].ndim:
        raise ValueError(f"it names {len(axes)} axes, but has {levels[0].ndim}")
    scale, shift = np.ones(len(axes)), np.zeros(len(axes))
    for step in (
        *multiscale.datasets[first].coordinateTransformations,
        *(multiscale.coordinateTransformations or ()),
    ):
        if isinstance(step, v04.ScaleTransformation):
            scale, shift = scale * step.scale, shift * step.scale
        else:
            shift = shift + step.translation
    units = {a: axis.unit for a, axis in zip(axes, multiscale.axes, strict=True) if a in "TZYX"}
    spatial = [a for a in units if a != "T"]
    is_scaled = first == 0 and any(scale[axes.index(a)] != 1 for a in spatial)
    if is_scaled and not any(units[a] for a in spatial):  # scripts often leave the unit out
        units |= dict.fromkeys(spatial, "µm")
    steps = known_steps({a: converted(a, scale[axes.index(a)], units[a]) for a in units})
    origin = {a: converted(a, shift[axes.index(a)], units[a]) for a in steps}
    names = [c.get("label") for c in (_ome(group).get("omero") or {}).get("channels", ())]
    header = Header(
        levels[0].shape,
        axes,
        steps=steps,
        origin={letter: start for letter, start in origin.items() if start},
        channels=tuple(map(str, names)) if all(names) else (),
    )
    return Series(levels, header)


def _multiscale(node: Path, stated: dict[str, Any]) -> v04.Multiscale:
    try:
        # The library warns of what the standard only recommends, such as the spelling of units.
        with warnings.catch_warnings(action="ignore"):
            # Versions 0.4 and 0.5 describe a pyramid alike.
            return v04.Multiscale.model_validate(stated | {"version": "0.4"})
    except ValidationError as error:
        field = ".".join(map(str, error.errors()[0]["loc"])) or "multiscales"
        raise RestoreError(
            f"{node} is not valid OME-Zarr 0.4 or 0.5 (see its {field}); convert it to either."
        ) from error


def _axes(names: Sequence[Any]) -> str:
    """Return the letters of named axes. Unless Y and X are named, they are the last two."""
    letters = "".join(_LETTERS.get(str(name).lower(), UNKNOWN) for name in names)
    if "Y" in letters and "X" in letters:
        return letters
    for letter in "XY":
        if letter not in letters:
            letters = letter.join(letters.rsplit(UNKNOWN, 1))
    return letters


def _as_we_wrote_it(found: Series, group: zarr.Group) -> Series:
    """Undo the order that OME-Zarr demands, in which RGB samples become channels."""
    ours: Any = group.attrs.get(OUR_KEY, {})
    axes = ours.get("axes", "")
    if len(axes) != len(found.header.axes):
        return found
    levels = [rearranged(level, ome_axes(axes), axes) for level in found.levels]
    return Series(levels, replace(found.header, axes=axes))
