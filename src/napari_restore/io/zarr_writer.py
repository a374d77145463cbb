"""Writing OME-Zarr 0.5 with a pyramid."""

import itertools
import json
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from numpy.typing import NDArray
from yaozarrs import v05
from zarr.codecs import BloscCodec

from napari_restore.contract import Window
from napari_restore.io.header import Header
from napari_restore.io.lazy import LazyArray, chunk_shape, rearranged, windows
from napari_restore.pipeline.source import Array

OUR_KEY = "napari-restore"

_SHORTEST_HALVED = 256
_CHUNKS_AT_ONCE = 4  # along Y and along X
_SAMPLE_COLOURS = ("FF0000", "00FF00", "0000FF", "FFFFFF")
_CHANNEL_COLOURS = ("00FF00", "FF00FF", "00FFFF", "FFFF00", "FF0000", "0000FF")


def objection(header: Header) -> str | None:
    """Say why OME-Zarr cannot hold such an image, and what to do."""
    if sum(letter not in "TZYX" for letter in header.axes) > 1:
        return (
            f"OME-Zarr holds one axis besides T, Z, Y and X, not axes {header.axes}; "
            "name the axes, or write a .tif file."
        )
    return None


def ome_axes(axes: str) -> str:
    """Return the axes in the order that OME-Zarr demands."""
    return "".join(sorted(axes, key=lambda letter: {"T": 0, "Z": 2, "Y": 3, "X": 4}.get(letter, 1)))


def save(path: Path, pixels: Array, header: Header, recipe: str, labels: bool) -> None:
    """Write the pixels, copies halved along Y and X, and last of all the metadata."""
    axes = ome_axes(header.axes)
    levels = [_store(path / "0", rearranged(pixels, header.axes, axes), axes)]
    while max(levels[-1].shape[-2:]) >= _SHORTEST_HALVED:
        levels.append(_store(path / str(len(levels)), _halved(levels[-1], labels), axes))
    multiscale = {
        "axes": [_axis(letter, header) for letter in axes],
        "datasets": [_dataset(n, axes, header, labels) for n in range(len(levels))],
        "type": "nearest" if labels else "mean",
    }
    display = {"channels": _channels(levels[-1], axes, header)}
    image = v05.Image.model_validate({"multiscales": [multiscale], "omero": display})
    ours = {"axes": header.axes, "recipe": json.loads(recipe or "null")}
    zarr.create_group(path, attributes={"ome": image.model_dump(exclude_none=True), OUR_KEY: ours})


def _store(path: Path, pixels: Array, axes: str) -> Any:
    chunks = chunk_shape(pixels.shape, axes.replace("S", "C"))
    array = zarr.create_array(
        path,
        shape=pixels.shape,
        dtype=pixels.dtype,
        chunks=chunks,
        compressors=BloscCodec(cname="lz4", shuffle="shuffle"),
        dimension_names=[_name(letter) for letter in axes],
    )
    block = (*chunks[:-2], *(side * _CHUNKS_AT_ONCE for side in chunks[-2:]))
    for window in windows(pixels.shape, block):
        array[window] = pixels[window]
    return array


def _halved(level: Array, labels: bool) -> LazyArray:
    def read(window: Window) -> NDArray[Any]:
        doubled = (slice(2 * part.start, 2 * part.stop) for part in window[-2:])
        block: NDArray[Any] = level[*window[:-2], *doubled]
        if labels:
            return block[..., ::2, ::2]
        odd = [(0, 0)] * (block.ndim - 2) + [(0, length % 2) for length in block.shape[-2:]]
        block = np.pad(block, odd, "edge")
        with np.errstate(invalid="ignore"):  # infinities of both signs
            mean = np.asarray(sum(block[..., y::2, x::2] / 4 for y, x in np.ndindex(2, 2)))
        return mean if block.dtype.kind == "f" else np.rint(mean)

    shape = (*level.shape[:-2], *((length + 1) // 2 for length in level.shape[-2:]))
    return LazyArray(shape, level.dtype, read)


def _name(letter: str) -> str:
    return letter.replace("S", "C").lower()


def _axis(letter: str, header: Header) -> dict[str, str | None]:
    kind = {"T": "time", "C": "channel", "S": "channel"}.get(letter, "other")
    unit = "second" if letter == "T" else "micrometer"
    return {
        "name": _name(letter),
        "type": "space" if letter in "ZYX" else kind,
        "unit": unit if letter in header.steps else None,
    }


def _dataset(level: int, axes: str, header: Header, labels: bool) -> dict[str, Any]:
    steps = np.array([header.steps.get(letter, 1.0) for letter in axes])
    scale = steps * [2**level if letter in "YX" else 1 for letter in axes]
    origin = np.array([header.origin.get(letter, 0.0) for letter in axes])
    # A mean lies at the centre of the pixels that went into it.
    shift = origin if labels else origin + (scale - steps) / 2
    return {
        "path": str(level),
        "coordinateTransformations": [
            {"type": "scale", "scale": scale.tolist()},
            {"type": "translation", "translation": shift.tolist()},
        ],
    }


def _channels(coarsest: Array, axes: str, header: Header) -> list[dict[str, Any]]:
    """Name the channels, and give viewers the range of the middle plane of each."""
    count = header.length("C") * header.length("S")
    colours = _SAMPLE_COLOURS if header.length("S") > 2 else _CHANNEL_COLOURS
    channels = []
    for n, colour in zip(range(count), itertools.cycle(colours)):
        lengths = zip(axes[:-2], coarsest.shape, strict=False)
        plane = coarsest[tuple(n if a in "CS" else length // 2 for a, length in lengths)]
        finite = plane[np.isfinite(plane)]
        low, high = (float(finite.min()), float(finite.max())) if finite.size else (0, 1)
        channels.append(
            {
                "label": header.channels[n] if header.channels[n:] else None,
                "color": colour if count > 1 else "FFFFFF",
                "active": True,
                "window": {"min": low, "start": low, "end": high, "max": high},
            }
        )
    return channels
