"""Choosing a layer, and what a run needs to know of it."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox
from napari.layers import Image
from napari.viewer import Viewer

from napari_restore.contract import Window
from napari_restore.gui.axes import AxisRoles, layer_spacing
from napari_restore.gui.parts import keep_narrow
from napari_restore.params import RestoreError
from napari_restore.pipeline.axes import Spacing, checked_axes, with_role

TRANSIENT = "napari-restore-transient"
"""The metadata key of a layer that a widget shows for a while and then removes."""

_MOST_IN_VIEW = 2048


def image_layers(viewer: Viewer) -> list[tuple[str, Image]]:
    """Return the image layers as the choices of a list."""
    return [
        (layer.name, layer)
        for layer in viewer.layers
        if isinstance(layer, Image) and TRANSIENT not in layer.metadata
    ]


def finest(layer: Any) -> Any:
    """Return a layer's data at full resolution."""
    return layer.data[0] if layer.multiscale else layer.data


@dataclass(frozen=True)
class Picked:
    """A layer, and the first arguments of `napari_restore.run` for it."""

    layer: Image
    data: Any
    axes: str
    spacing: Spacing | None

    def in_view(self, viewer: Viewer) -> Window:
        """Return the index of the visible part of the current slice."""
        dims, layer = viewer.dims, self.layer
        if dims.ndisplay != 2:
            raise RestoreError("This needs the 2D view; switch back to it.")
        camera, corners = viewer.scene.camera, []
        for signs in itertools.product((-0.5, 0.5), repeat=2):
            point = np.array(dims.point)
            point[list(dims.displayed)] = (
                camera.center[-2:] + np.multiply(signs, viewer.canvas.size) / camera.zoom
            )
            corners.append(layer.world_to_data(point))
        spans = []
        for low, high, length in zip(
            np.min(corners, 0), np.max(corners, 0), self.data.shape, strict=False
        ):
            start, stop = max(math.floor(low + 0.5), 0), min(math.floor(high + 0.5) + 1, length)
            if start >= stop:
                raise RestoreError(f"No part of {layer.name} is in view.")
            excess = max(stop - start - _MOST_IN_VIEW, 0) // 2
            spans.append(slice(start + excess, stop - excess))
        whole = [slice(0, length) for length in self.data.shape]
        return tuple(whole[n] if a == "S" else spans[n] for n, a in enumerate(self.axes))

    def slider_places(self, viewer: Viewer) -> list[int]:
        """Return the index nearest to the sliders along each of the layer's dimensions."""
        places = np.rint(self.layer.world_to_data(viewer.dims.point))
        return [int(np.clip(p, 0, n - 1)) for p, n in zip(places, self.data.shape, strict=False)]


class Picker:
    """A list of the image layers, and the roles of the chosen one's axes."""

    def __init__(self, viewer: Viewer, tooltip: str = "It is never changed.") -> None:
        self.image = ComboBox(name="image", choices=lambda _: image_layers(viewer), tooltip=tooltip)
        keep_narrow(self.image.native)
        self.axes = AxisRoles()
        self._viewer = viewer

    def follow(self) -> None:
        """Start with the selected layer, and keep the roles up to date. Call it once shown."""
        self.image.changed.connect(self.describe)
        self._viewer.dims.events.axis_labels.connect(self.describe)
        active = self._viewer.layers.selection.active
        if active in self.image.choices and "psf_axes" not in active.metadata:
            self.image.value = active
        self.describe()

    def describe(self) -> None:
        """Show the roles of the chosen layer."""
        self.axes.describe(self.image.value)

    def on_change(self, callback: Callable[[], None]) -> None:
        """Call `callback` when another layer or role is chosen."""
        self.image.changed.connect(callback)
        self.axes.changed.connect(callback)

    def picked(self, role: str = "") -> Picked:
        """Return the choice, after giving its only unnamed axis a `role`, if one is implied."""
        layer: Image | None = self.image.value
        if layer is None:
            raise RestoreError("There is no image layer; open an image first.")
        self.describe()  # the layer may have other data or labels by now
        self.axes.choose(with_role(self.axes.value, role))
        data = finest(layer)
        axes = checked_axes(self.axes.value, data.shape)
        return Picked(layer, data, axes, layer_spacing(layer, axes))
