"""The widget that every method gets."""

import time
from collections.abc import Callable
from typing import Any, ClassVar

from magicgui.widgets import ComboBox, Container, Label, ProgressBar, PushButton
from magicgui.widgets.bases import Widget
from napari.layers import Image
from napari.utils.notifications import notification_manager
from napari.viewer import Viewer
from qtpy.QtCore import QCoreApplication, Qt, QTimer
from qtpy.QtWidgets import QLabel, QSizePolicy

from napari_restore.api import Result, run
from napari_restore.contract import Filter, Pixels
from napari_restore.estimates import describe
from napari_restore.gui.axes import AxisRoles, layer_spacing
from napari_restore.gui.form import Form
from napari_restore.gui.job import Job
from napari_restore.gui.kernel_view import KernelView
from napari_restore.gui.layers import Heritage
from napari_restore.gui.noise_view import NoiseView
from napari_restore.params import RestoreError, summary
from napari_restore.pipeline.axes import checked_axes

_POLL_MS = 15
_BAR_STEPS = 100


class MethodWidget(Container[Widget]):
    """Pick a layer, set parameters, run in the background, and add the result as new layers.

    A subclass names its `method`, and any `panels` of its own, which are built from the form.
    """

    method: ClassVar[type[Filter[Any]]]
    panels: ClassVar[tuple[Callable[[Form], Widget], ...]]

    def __init__(self, napari_viewer: Viewer) -> None:
        self._viewer = napari_viewer
        self._job: Job | None = None
        self._deliver: Callable[[Result], None] = lambda result: None
        self._kernels: Pixels | None = None
        self.form = Form(self.method)
        self.image = ComboBox(name="image", choices=self._image_layers)
        self.image.tooltip = "The layer to restore. It is never changed."
        self.axes = AxisRoles()
        self.run_button = PushButton(
            text="Run", name="run", tooltip="Add the result as a new layer."
        )
        self.cancel_button = PushButton(text="Cancel", name="cancel", tooltip="Stop the run.")
        self.progress = ProgressBar(max=_BAR_STEPS, name="progress")
        self.status = _paragraph("", "status")
        self.kernel, self.noise = KernelView(), NoiseView()
        buttons = _bare([self.run_button, self.cancel_button], layout="horizontal", labels=False)
        settings = _bare([self.image, self.axes, *self.form.rows])
        # magicgui aligns labels for a smaller font than the one that napari gives them.
        labels = settings.native.findChildren(QLabel)
        widest = max(label.sizeHint().width() for label in labels)
        for label in labels:
            label.setMinimumWidth(int(1.4 * widest))
        intro = _paragraph(summary(self.method), "summary")
        rows = [intro, settings, buttons, self.progress, self.status, self.kernel, self.noise]
        rows += [panel(self.form) for panel in self.panels]
        super().__init__(widgets=rows, labels=False)

        self._timer = QTimer(self.native)
        self._timer.timeout.connect(self._poll)
        self.image.changed.connect(self._describe_axes)
        self.run_button.clicked.connect(self.start)
        self.cancel_button.clicked.connect(self.cancel)
        self.native_parent_changed.connect(self._stop_if_closed)
        napari_viewer.dims.events.axis_labels.connect(self._describe_axes)
        napari_viewer.dims.events.current_step.connect(self._show_kernel)
        if isinstance(active := napari_viewer.layers.selection.active, Image):
            self.image.value = active
        self.form.fold()
        self._describe_axes()
        self._show_kernel()
        self._settle("")

    def start(self) -> None:
        """Start a run with the current settings."""
        if self._job is not None:
            return
        try:
            layer: Image | None = self.image.value
            if layer is None:
                raise RestoreError("There is no image layer; open an image first.")
            self._describe_axes()  # the layer may have other data or labels by now
            data = layer.data[0] if layer.multiscale else layer.data
            method, axes = self.form.method(), checked_axes(self.axes.value, data.shape)
            spacing, heritage = layer_spacing(layer, axes), Heritage(layer, axes)
        except RestoreError as error:
            self._settle(str(error))
            return
        began = time.perf_counter()
        self._deliver = lambda result: self._add(result, heritage, time.perf_counter() - began)
        self._job = Job(
            lambda report: run(data, method, axes=axes, spacing=spacing, progress=report)
        )
        self.native.destroyed.connect(self._job.cancel)
        if (application := QCoreApplication.instance()) is not None:
            application.aboutToQuit.connect(self._job.cancel)
        self.progress.value = 0
        self._show_state("Running. The first run after installing also compiles, for some seconds.")
        self._timer.start(_POLL_MS)

    def cancel(self) -> None:
        """Stop the run, and add nothing."""
        if self._job is not None:
            self._job.cancel()
            self._settle("Cancelled.")

    def _image_layers(self, _: Widget) -> list[tuple[str, Image]]:
        return [(layer.name, layer) for layer in self._viewer.layers if isinstance(layer, Image)]

    def _describe_axes(self) -> None:
        self.axes.describe(self.image.value)

    def _stop_if_closed(self) -> None:
        if self.native.parent() is None:
            self.cancel()

    def _poll(self) -> None:
        if self._job is None:
            return
        self.progress.value = int(self._job.fraction * _BAR_STEPS)
        future = self._job.future
        if not future.done():
            return
        error = future.exception()
        self._settle("" if error is None else str(error) or type(error).__name__)
        if error is None:
            self._deliver(future.result())
        elif not isinstance(error, RestoreError):  # a fault, so offer the traceback
            notification_manager.receive_error(type(error), error, error.__traceback__)

    def _add(self, result: Result, heritage: Heritage, seconds: float) -> None:
        heritage.add(result, self.method.title, self._viewer)
        step = result.recipe["steps"][-1]
        self.form.show_estimates(step)
        self.noise.show_noise(step)
        self._show_state("\n".join([f"Done in {seconds:.1f} s.", *describe(step)]))
        self._kernels = result.kernel
        self._show_kernel()

    def _show_kernel(self) -> None:
        self.kernel.show_kernel(self._kernels, self._viewer.dims.current_step)

    def _settle(self, message: str) -> None:
        self._timer.stop()
        self._job = None
        self._show_state(message)

    def _show_state(self, message: str) -> None:
        busy = self._job is not None
        self.run_button.enabled, self.cancel_button.enabled = not busy, busy
        self.progress.visible = busy
        self.status.value = message


def _paragraph(text: str, name: str) -> Label:
    label = Label(value=text, name=name)
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setWordWrap(True)
    label.native.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Minimum)
    return label


def _bare(widgets: list[Any], **options: Any) -> Container[Widget]:
    container: Container[Widget] = Container(widgets=widgets, **options)
    container.margins = (0, 0, 0, 0)
    return container
