"""The result for the visible part of the current slice, as a layer that follows the view."""

from collections.abc import Callable
from typing import Any

from magicgui.widgets import CheckBox
from napari.layers import Image
from napari.viewer import Viewer
from qtpy.QtCore import QTimer

from napari_restore.contract import Pixels, Window
from napari_restore.gui.form import Form
from napari_restore.gui.job import Job
from napari_restore.gui.layers import Heritage
from napari_restore.gui.picker import TRANSIENT, Picked, Picker
from napari_restore.params import RestoreError
from napari_restore.preview import Previewer

_POLL_MS = 5
_WORKING = "Updating the preview…"


class LivePreview(CheckBox):
    """Shows the preview while it is ticked.

    Parameters
    ----------
    viewer, picker, form
        What the preview follows.
    tell
        Shows a message.

    Attributes
    ----------
    layer
        The preview's layer, while there is one.
    """

    def __init__(
        self, viewer: Viewer, picker: Picker, form: Form, tell: Callable[[str], None]
    ) -> None:
        super().__init__(
            text="preview",
            name="preview",
            tooltip="<p>Show the result for the part in view, and follow the settings.</p>",
        )
        self._viewer, self._picker, self._form, self._tell = viewer, picker, form, tell
        self.layer: Image | None = None
        self._picked: Picked | None = None
        self._previewer: Previewer | None = None
        self._job: Job | None = None
        self._wanted: tuple[Any, Window] | None = None
        self._is_stale = self._was_visible = False
        self._timer = QTimer(self.native)
        self._timer.timeout.connect(self._poll)
        self.changed.connect(self._switch)
        form.on_change(self._outdate)
        picker.on_change(self._outdate)
        camera, dims = viewer.scene.camera.events, viewer.dims.events
        for event in (camera.center, camera.zoom, dims.point, dims.order, dims.ndisplay):
            event.connect(self._outdate)
        viewer.canvas.events.size.connect(self._outdate)
        viewer.layers.events.connect(self._notice_edit)
        viewer.layers.events.removed.connect(self._notice_removal)

    @property
    def is_current(self) -> bool:
        """Whether the layer shows the present settings and view."""
        return self.layer is not None and self._job is None and not self._is_stale

    def _switch(self) -> None:
        self._forget()
        if self.value:
            self._timer.start(_POLL_MS)
        else:
            self._timer.stop()
            self._tell("")

    def _outdate(self) -> None:
        self._is_stale = True

    def _forget(self) -> None:
        """Drop the layer, the work under way and the estimates."""
        if self._picked is not None:
            self._picked.layer.events.data.disconnect(self._forget)
        self._withdraw()
        self._picked = self._previewer = None
        self._is_stale = True

    def _withdraw(self) -> None:
        if self._job is not None:
            self._job.cancel()
        layer, self.layer, self._job, self._wanted = self.layer, None, None, None
        if layer is not None and layer in self._viewer.layers:
            self._viewer.layers.remove(layer)
        if self._picked is not None and self._was_visible:
            self._picked.layer.visible, self._was_visible = True, False

    def _notice_edit(self, event: Any) -> None:
        # The layer may be a PSF or a region.
        self._is_stale |= event.type in ("data", "paint")

    def _notice_removal(self) -> None:
        if self.layer is not None and self.layer not in self._viewer.layers:
            self.value = False

    def _poll(self) -> None:
        try:
            if self._is_stale:
                self._request()
            if self._job is not None and self._job.future.done():
                job, self._job = self._job, None
                self._show(job.future.result())
        except RestoreError as error:
            self._withdraw()
            self._tell(str(error))

    def _request(self) -> None:
        self._is_stale = False
        method = self._form.method()
        picked, old = self._picker.picked(method.assumed_role), self._picked
        if old is None or (old.layer, old.axes, old.spacing) != (
            picked.layer,
            picked.axes,
            picked.spacing,
        ):
            self._forget()
            self._is_stale = False
            self._picked, self._previewer = (
                picked,
                Previewer(picked.data, picked.axes, picked.spacing),
            )
            picked.layer.events.data.connect(self._forget)
        window, previewer = picked.in_view(self._viewer), self._previewer
        if (method, window) == self._wanted:
            return
        assert previewer is not None
        if self._job is not None:
            self._job.cancel()
        self._wanted = method, window
        self._job = Job(lambda job: previewer.window(method, window, job.progress))
        self._tell(_WORKING)

    def _show(self, pixels: Pixels) -> None:
        assert self._picked is not None
        assert self._wanted is not None
        source, window = self._picked.layer, self._wanted[1]
        heritage = Heritage(source, self._picked.axes)
        if self.layer is None:
            self.layer = heritage.restored(pixels, "preview", window)
            self.layer.metadata = {TRANSIENT: True}
            self._viewer.add_layer(self.layer)
            if source.blending == "additive" and source.visible:
                source.visible, self._was_visible = False, True
        else:
            self.layer.data, self.layer.translate = pixels, heritage.origin_of(window)
        self._tell("")
