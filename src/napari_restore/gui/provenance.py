"""What a layer's file said, which napari's own reader and its Split Stack command drop."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from napari.layers import Image

from napari_restore import io

_KEY = "napari-restore-file"
_KEPT = ("shape", "axes", "steps", "origin", "channels")


def as_metadata(header: io.Header | None) -> dict[str, Any]:
    """Return the metadata from which `file_header` gets a header back."""
    return {_KEY: {name: getattr(header, name) for name in _KEPT}} if header else {}


def file_header(layer: Image) -> io.Header | None:
    """Return the header of the file behind a layer, unless the layer has another shape by now."""
    kept, path = layer.metadata.get(_KEY), Path(layer.source.path or "")
    header = io.Header(**kept) if kept else None
    if header is None and path.suffix.lower() in io.TIFF_SUFFIXES:
        with suppress(OSError, ValueError):  # the file may have moved or changed since
            header = io.read_tiff_header(path)
    shape = tuple(layer.data.shape)
    if header is None or header.shape == shape:
        return header
    # The layer may be one channel, if no other axis of that length could be the one that went.
    without = {a: header.shape[:n] + header.shape[n + 1 :] for n, a in enumerate(header.axes)}
    if [letter for letter, rest in without.items() if rest == shape] != ["C"]:
        return None
    return replace(header, shape=shape, axes=header.axes.replace("C", ""), channels=())
