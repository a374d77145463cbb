"""The button that saves a widget's last result."""

import weakref

from magicgui.widgets import PushButton
from napari.layers import Image, Labels
from napari.viewer import Viewer

from napari_restore.gui.file_writer import save_as


class SaveButton(PushButton):
    """Saves with what napari's own writer leaves out. It needs the result's layer."""

    def __init__(self, viewer: Viewer) -> None:
        super().__init__(
            text="Save…",
            name="save",
            tooltip="Save the result with its calibration, channel names and recipe.",
            enabled=False,
        )
        self._viewer = viewer
        self._result: weakref.ref[Image | Labels] | None = None
        self.clicked.connect(self._save)
        viewer.layers.events.removed.connect(self._notice_removal)

    def offer(self, layer: Image | Labels) -> None:
        """Make a layer the one to save."""
        self._result, self.enabled = weakref.ref(layer), True

    def _layer(self) -> Image | Labels | None:
        layer = self._result and self._result()
        return layer if layer is not None and layer in self._viewer.layers else None

    def _notice_removal(self) -> None:
        self.enabled = self._layer() is not None

    def _save(self) -> None:
        if (layer := self._layer()) is not None:
            save_as(layer)
