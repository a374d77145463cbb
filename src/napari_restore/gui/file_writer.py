"""Saving a layer with its calibration and its recipe."""

import re
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
import numpy as np
from napari.layers import Image, Labels, Layer
from napari.utils.notifications import show_error, show_info, show_warning
from napari.viewer import Viewer

from napari_restore import io
from napari_restore.gui.axes import layer_axes, layer_steps
from napari_restore.gui.file_layers import LayerData
from napari_restore.gui.layers import TILE_CLASSES
from napari_restore.gui.parts import notifying, path_to_save
from napari_restore.gui.picker import finest
from napari_restore.gui.provenance import file_header
from napari_restore.params import RestoreError

_OTHER_TYPES = "*.tif *.zarr *.nii.gz *.nii *.png"
_SUFFIX = re.compile(r"\.(?!ome$)[a-z][a-z0-9]{1,3}", re.IGNORECASE)
_NOT_IN_NAMES = re.compile(r'[\\/:*?"<>|]')
_FEWEST_PNG_LEVELS = 16


def write_layer(path: str, layers: Sequence[LayerData]) -> list[str]:
    """Write one image or labels layer in the format that the suffix names."""
    try:
        if len(layers) != 1:
            raise RestoreError(f"{path} can hold one layer; select one, and save again.")
        return [str(_write(Path(path), _layer(*layers[0])))]
    except RestoreError as error:
        # napari takes a ValueError to mean that there is no writer, and drops the cause.
        raise OSError(str(error).replace(path, Path(path).name)) from error


def save_selected(viewer: Viewer) -> None:
    """Ask for a name, and save the selected layer with its calibration and its recipe."""
    if isinstance(layer := viewer.layers.selection.active, Image | Labels):
        save_as(layer)
    else:
        show_error("Select one image or labels layer to save.")


def save_as(layer: Image | Labels) -> None:
    """Ask for a name, and save a layer. What goes wrong gets a notification."""
    name = _NOT_IN_NAMES.sub("", layer.name)
    if path := path_to_save("Save with calibration", _usual_suffix(layer), name, _OTHER_TYPES):
        with notifying(path):
            show_info(f"Wrote {_write(path, layer).name}")


def _usual_suffix(layer: Layer) -> str:
    return "nii.gz" if "affine" in layer.metadata else "ome.tif"


def _write(path: Path, layer: Any) -> Path:
    if not _SUFFIX.fullmatch(path.suffix):  # napari proposes the layer's name, and adds none
        path = path.with_name(f"{path.name.removesuffix('.ome')}.{_usual_suffix(layer)}")
        if path.exists():  # the dialog has not asked about this name
            raise RestoreError(f"{path.name} exists; to replace it, type that whole name.")
    pixels = finest(layer)
    if classes := layer.metadata.get(TILE_CLASSES):  # a tile's number means nothing in a file
        pixels = np.array([0, *classes, 0], np.uint8).take(pixels, mode="clip")
    header = _header(layer, tuple(pixels.shape))
    if path.suffix.lower() == ".png" and pixels.dtype.kind == "f":
        brightest = layer.contrast_limits_range[1]
        if brightest < _FEWEST_PNG_LEVELS:
            raise RestoreError(
                f"PNG holds whole numbers, and this layer's values end near {brightest:.3g}; "
                "save it as .tif."
            )
        header = replace(header, dtype="uint8" if brightest <= 255 else "uint16")
    if clipped := io.write(path, pixels, header, layer.metadata.get("recipe")):
        show_warning(f"{clipped} values were clipped to fit {path.name}; a .tif file keeps them.")
    return path


def _layer(data: Any, state: dict[str, Any], kind: str) -> Any:
    """Find the layer that napari has taken apart, as only the layer knows its source file."""
    viewer = napari.current_viewer()
    for layer in viewer.layers if viewer else ():
        if layer.data is data and layer.name == state.get("name"):
            return layer
    return Layer.create(data, state, kind)


def _header(layer: Any, shape: tuple[int, ...]) -> io.Header:
    axes = layer_axes(layer)
    steps, origin = {}, {}
    for letter, scale, start, unit in zip(
        axes, layer.scale, layer.translate, layer.units, strict=True
    ):
        wanted = "s" if letter == "T" else "um"
        if letter in "TZYX" and unit.is_compatible_with(wanted):
            steps[letter] = float(abs(scale * unit).m_as(wanted))
            origin[letter] = float((start * unit).m_as(wanted))
    stated = file_header(layer)
    if "X" not in steps:
        steps |= layer_steps(layer, axes)
        if stated is not None:  # the layer has no units, so its file knows better
            timing = {a: step for a, step in stated.steps.items() if a == "T" and a in axes}
            steps, origin = timing | steps, {**stated.origin, **origin}
    header = io.Header(
        shape,
        f"{axes}S"[: len(shape)],
        steps=steps,
        origin={letter: start for letter, start in origin.items() if start},
        channels=_channels(layer.metadata.get("channels")) or (stated.channels if stated else ()),
    )
    return replace(header, affine=_affine(layer.metadata.get("affine"), header))


def _channels(names: object) -> tuple[str, ...]:
    """Return the names that opening the file left, unless another plugin uses the same key."""
    return tuple(names) if isinstance(names, list) and all(type(n) is str for n in names) else ()


def _affine(kept: object, header: io.Header) -> io.Affine | None:
    """Return the affine of the layer's source file, unless the layer was cropped since."""
    if not isinstance(kept, dict) or kept.get("shape") != [header.length(a) for a in "ZYX"]:
        return None
    return io.Affine(kept["matrix"], kept["unit"], kept["space"])
