"""Ways of showing layers against each other. Each one puts the viewer back when it ends."""

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from typing import Any

import numpy as np
from napari.layers import Image, Layer, Shapes, Vectors
from napari.viewer import Viewer
from qtpy.QtCore import QTimer
from scipy.ndimage import map_coordinates

from napari_restore.gui.axes import layer_axes
from napari_restore.gui.layers import Heritage
from napari_restore.gui.picker import TRANSIENT, Picked, finest
from napari_restore.gui.plot import Series
from napari_restore.params import RestoreError

_FLICKER_MS = 600
_LINKED = ("contrast_limits", "gamma")
_LOOK = ("contrast_limits_range", *_LINKED)
_PROFILE_POINTS = 400


class Arrangement(ExitStack):
    """Shows only the given layers, with one contrast, until `close` is called."""

    def __init__(self, viewer: Viewer, layers: Sequence[Image]) -> None:
        super().__init__()
        self.viewer, self.layers = viewer, list(layers)
        for layer in viewer.layers:
            self.change(layer, "visible", layer in self.layers)
        lead = {name: getattr(self.layers[0], name) for name in _LOOK}
        # Setting one of these may change another, and layers that the user linked.
        for layer in self.layers:
            for name in reversed(_LOOK):
                self.callback(setattr, layer, name, getattr(layer, name))
            self.change(layer, "blending", "translucent")
        for layer in self.layers:
            for name, value in lead.items():
                setattr(layer, name, value)
            for name in _LINKED:
                getattr(layer.events, name).connect(self._share)
                self.callback(getattr(layer.events, name).disconnect, self._share)

    def _share(self, event: Any) -> None:
        value = getattr(event.source, event.type)
        for layer in self.layers:
            if not np.array_equal(getattr(layer, event.type), value):
                setattr(layer, event.type, value)

    def change(self, owner: Any, name: str, value: Any) -> None:
        """Set an attribute for as long as the arrangement lasts."""
        self.callback(setattr, owner, name, getattr(owner, name))
        setattr(owner, name, value)

    def add(self, layer: Layer) -> None:
        """Add a layer for as long as the arrangement lasts."""
        layer.metadata = {TRANSIENT: True}
        self.viewer.add_layer(layer)
        self.callback(lambda: layer in self.viewer.layers and self.viewer.layers.remove(layer))

    def add_line(self, kind: type[Shapes | Vectors], **look: Any) -> Any:
        """Add a layer for a line in the first layer's plane."""
        first = self.layers[0]
        line = kind(
            ndim=2,
            **look,
            **{key: getattr(first, key)[-2:] for key in ("scale", "translate", "units")},
        )
        self.add(line)
        return line

    def view(self, layer: Image) -> Picked:
        """Return a layer with its axes."""
        return Picked(layer, finest(layer), layer_axes(layer) + "S" * layer.rgb, None)


class Grid(Arrangement):
    """Side by side, each under its name."""

    def __init__(self, viewer: Viewer, layers: Sequence[Image]) -> None:
        camera, grid = viewer.scene.camera, viewer.canvas.grid
        centre, zoom = camera.center, camera.zoom
        super().__init__(viewer, layers)
        self.callback(camera.update, {"center": centre, "zoom": zoom})
        for layer in layers:
            self.change(layer.name_overlay, "visible", True)
        columns = len(layers) if len(layers) < 4 else -1
        for name, value in (("stride", 1), ("shape", (-1, columns)), ("enabled", True)):
            self.change(grid, name, value)
        camera.center, camera.zoom = centre, zoom / min(len(layers), 2 if len(layers) == 4 else 3)


class Flicker(Arrangement):
    """One after the other, in the same place."""

    def __init__(self, viewer: Viewer, layers: Sequence[Image]) -> None:
        super().__init__(viewer, layers)
        self.change(viewer.canvas.grid, "enabled", False)
        for layer in layers:
            self.change(layer.name_overlay, "visible", True)
        self._turn, self._timer = 0, QTimer()
        self._timer.timeout.connect(self.advance)
        self._timer.start(_FLICKER_MS)
        self.callback(self._timer.stop)
        self.advance()

    def advance(self) -> None:
        """Show the next layer."""
        for n, layer in enumerate(self.layers):
            layer.visible = n == self._turn
        self._turn = (self._turn + 1) % len(self.layers)


class Swipe(Arrangement):
    """The first layer to the left of a divider, and the last to its right."""

    def __init__(self, viewer: Viewer, layers: Sequence[Image]) -> None:
        super().__init__(viewer, [layers[0], layers[-1]])
        self.change(viewer.canvas.grid, "enabled", False)
        self._left, self.share = self.view(layers[0]), 0.5
        try:
            window = self._left.in_view(viewer)
        except RestoreError:
            self.close()
            raise
        self._heritage = Heritage(layers[0], self._left.axes)
        self.cover = self._heritage.restored(np.asarray(self._left.data[window]), "left", window)
        self.add(self.cover)
        self._divider = self.add_line(
            Vectors, name="divider", edge_color="yellow", vector_style="line"
        )
        layers[0].visible = False
        camera = viewer.scene.camera.events
        for event in (camera.center, camera.zoom, viewer.dims.events.point):
            event.connect(self.redraw)
            self.callback(event.disconnect, self.redraw)
        self._window: object = None
        self.redraw()

    def redraw(self) -> None:
        """Cover the view up to `share` of its width with the first layer."""
        try:
            window = list(self._left.in_view(self.viewer))
        except RestoreError:
            return
        rank = self._left.layer.ndim
        down, across = (n - self.viewer.dims.ndim + rank for n in self.viewer.dims.displayed)
        start, stop = window[across].start, window[across].stop
        edge = start + max(round(self.share * (stop - start)), 1)
        window[across] = slice(start, edge)
        if window == self._window:
            return
        self._window = window
        self.cover.data = np.asarray(self._left.data[*window])
        self.cover.translate = self._heritage.origin_of(tuple(window))
        top, bottom = window[down].start, window[down].stop
        line = np.array([[[top - 0.5, edge - 0.5], [bottom - top, 0]]])
        self._divider.data = line if down < across else line[..., ::-1]
        self._divider.edge_width = (stop - start) / 400


class Profile(Arrangement):
    """A line that can be dragged, and each layer's values along it."""

    def __init__(
        self, viewer: Viewer, layers: Sequence[Image], draw: Callable[[list[Series]], None]
    ) -> None:
        window = self.view(layers[0]).in_view(viewer)
        down, across = window[layers[0].ndim - 2 : layers[0].ndim]
        super().__init__(viewer, layers)
        self._draw, self.line = draw, self.add_line(Shapes, name="profile")
        middle, width = (down.start + down.stop) // 2, across.stop - across.start
        ends = [[middle, across.start + width // 4], [middle, across.stop - 1 - width // 4]]
        self.line.add_lines([ends], edge_color="yellow", edge_width=width / 300)
        self.line.mode, self.line.selected_data = "direct", {0}
        for event in (self.line.events.set_data, viewer.dims.events.point):
            event.connect(self.redraw)
            self.callback(event.disconnect, self.redraw)
        self.callback(draw, [])
        self.redraw()

    def redraw(self) -> None:
        """Plot the values between the two ends of the newest shape."""
        if not self.line.data:
            return
        ends = np.array([self.line.data_to_world(p) for p in self.line.data[-1][[0, -1]]])
        distances = np.linspace(0, np.linalg.norm(ends[1] - ends[0]), _PROFILE_POINTS).tolist()
        self._draw(
            [Series(distances, self._along(layer, ends), name=layer.name) for layer in self.layers]
        )

    def _along(self, layer: Image, ends: np.ndarray) -> list[float]:
        data, lead = finest(layer), self.viewer.dims.point[:-2]
        first, last = (np.asarray(layer.world_to_data((*lead, *end))) for end in ends)
        points = np.linspace(first, last, _PROFILE_POINTS)
        points[:, :-2] = points[:, :-2].round()
        limits = np.array(data.shape[: layer.ndim]) - 1
        low, high = (
            np.clip(p, 0, limits).astype(int) for p in (points.min(0), np.ceil(points.max(0)))
        )
        block = np.asarray(data[*map(slice, low, high + 1)], float)
        grey = block[..., :3].mean(axis=-1) if layer.rgb else block
        return list(map_coordinates(grey, (points - low).T, order=1, cval=np.nan))
