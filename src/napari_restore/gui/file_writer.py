"""Saving a layer with its calibration and its recipe."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import napari
from napari.layers import Image, Layer
from napari.utils.notifications import show_warning

from napari_restore import io
from napari_restore.gui.axes import layer_axes, layer_steps
from napari_restore.gui.file_layers import LayerData
from napari_restore.params import RestoreError


def write_layer(path: str, layers: Sequence[LayerData]) -> list[str]:
    """Write one image or labels layer in the format that the suffix names."""
    if len(layers) != 1:
        raise RestoreError(f"{path} can hold one layer; select one, and save again.")
    layer = _layer(*layers[0])
    pixels = layer.data[0] if layer.multiscale else layer.data
    header = _header(layer, tuple(pixels.shape))
    if Path(path).suffix.lower() == ".png":  # which holds no floats
        is_8_bit = isinstance(layer, Image) and 1 < layer.contrast_limits_range[1] <= 255
        header = replace(header, dtype="uint8" if is_8_bit else "uint16")
    recipe = layer.metadata.get("recipe")
    if clipped := io.write(Path(path), pixels, header, recipe):
        show_warning(f"{clipped} values were clipped to fit {path}; a .tif file keeps them.")
    return [path]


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
    if "X" not in steps:
        steps |= layer_steps(layer, axes)
    header = io.Header(
        shape,
        f"{axes}S"[: len(shape)],
        steps=steps,
        origin={letter: start for letter, start in origin.items() if start},
        channels=_channels(layer.metadata.get("channels")),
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
