"""What all widgets share: settings, Run and Cancel, progress, and a message."""

import math
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from magicgui.widgets import Container, ProgressBar
from magicgui.widgets.bases import Widget
from napari.utils.notifications import notification_manager
from qtpy.QtCore import QCoreApplication, Qt, QTimer
from qtpy.QtWidgets import QFrame, QLabel, QScrollArea, QSizePolicy

from napari_restore.gui.dock_watcher import DockWatcher
from napari_restore.gui.job import Job
from napari_restore.gui.parts import bare, button, paragraph, side_by_side
from napari_restore.params import RestoreError

_POLL_MS = 10
_BAR_STEPS = 100
_LEAST_WIDTH = 330

Work = Callable[[Job], Any]
Delivery = Callable[[Any], list[str]]


class JobWidget(Container[Widget]):
    """A widget whose work runs in the background.

    Parameters
    ----------
    intro
        A sentence that says what it does.
    settings
        The labelled controls above Run.
    extras
        Controls beside Run and Cancel.
    outputs
        What is shown below the message. It scrolls, so that Run stays in view.
    """

    def __init__(
        self,
        intro: str,
        settings: Sequence[Widget],
        extras: Sequence[Widget] = (),
        outputs: Sequence[Widget] = (),
    ) -> None:
        self._job: Job | None = None
        self._deliver: Delivery = lambda result: []
        self._began = 0.0
        self.run_button = button("Run", "Start, in the background.", self.start)
        self.cancel_button = button("Cancel", "Stop the run.", self.cancel)
        self.progress = ProgressBar(max=_BAR_STEPS, name="progress")
        self.status = paragraph("", "status")
        form = bare(list(settings))
        # magicgui aligns labels for a smaller font than the one that napari gives them.
        labels = [each for each in form.native.findChildren(QLabel) if not each.wordWrap()]
        widest = max((label.sizeHint().width() for label in labels), default=0)
        for label in labels:
            label.setMinimumWidth(int(1.4 * widest))
        buttons = side_by_side(self.run_button, self.cancel_button, *extras)
        self.outputs = bare([self.status, *outputs], labels=False, name="outputs")
        self.outputs.native.layout().addStretch()
        rows = [paragraph(intro, "summary"), form, buttons, self.progress, self.outputs]
        super().__init__(widgets=rows, labels=False)
        self._let_outputs_scroll()
        self.native.setMinimumWidth(_LEAST_WIDTH)
        self._timer = QTimer(self.native)
        self._timer.timeout.connect(self._poll)
        self._watcher = DockWatcher(self.native, self.closing)
        self.native_parent_changed.connect(self._follow_dock)
        self._settle("")

    def prepare(self) -> tuple[Work, Delivery]:
        """Read the controls. Return the work, and what shows its result and says what it gave."""
        raise NotImplementedError

    def start(self, prepare: Callable[[], tuple[Work, Delivery]] | None = None) -> None:
        """Start a run with the current settings."""
        if self._job is not None:
            return
        with self.explaining():
            work, self._deliver = (prepare or self.prepare)()
            self._began, self._job = time.perf_counter(), Job(work)
            self.native.destroyed.connect(self._job.cancel)
            if (application := QCoreApplication.instance()) is not None:
                application.aboutToQuit.connect(self._job.cancel)
            self.progress.value = 0
            self._show("Running. The first run after installing also compiles, for some seconds.")
            self._timer.start(_POLL_MS)

    def cancel(self) -> None:
        """Stop the run, and add nothing."""
        if self._job is not None:
            self._job.cancel()
            self._settle("Cancelled.")

    def closing(self) -> None:
        """Clean up, as the widget leaves its dock."""
        self.cancel()

    @contextmanager
    def explaining(self) -> Iterator[None]:
        """Show bad input as the widget's message."""
        try:
            yield
        except (RestoreError, OSError) as error:
            self.status.value = str(error)

    def _let_outputs_scroll(self) -> None:
        area = QScrollArea()
        self.native.layout().replaceWidget(self.outputs.native, area)
        area.setWidget(self.outputs.native)
        area.setWidgetResizable(True)
        area.setFrameShape(QFrame.Shape.NoFrame)
        area.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        area.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Expanding)
        self.native.layout().setStretchFactor(area, 1)

    def _follow_dock(self) -> None:
        self._watcher.follow()

    def _poll(self) -> None:
        if self._job is None:
            return
        self.progress.value = int(self._job.fraction * _BAR_STEPS)
        told = [line for line in (_time_left(self._job.seconds_left()), self._job.news) if line]
        self.status.value = "\n".join(told) or self.status.value
        future = self._job.future
        if not future.done():
            return
        error, seconds = future.exception(), time.perf_counter() - self._began
        self._settle("" if error is None else str(error) or type(error).__name__)
        if error is None:
            lines = self._deliver(future.result())
            self._show("\n".join([f"Done in {seconds:.1f} s.", *lines]))
        elif not isinstance(error, RestoreError | OSError):  # a fault, so offer the traceback
            notification_manager.receive_error(type(error), error, error.__traceback__)

    def _settle(self, message: str) -> None:
        self._timer.stop()
        self._job = None
        self._show(message)

    def _show(self, message: str) -> None:
        busy = self._job is not None
        self.run_button.enabled, self.cancel_button.enabled = not busy, busy
        self.progress.visible = busy
        self.status.value = message


def _time_left(seconds: float | None) -> str:
    if seconds is None:
        return ""
    amount = f"{math.ceil(seconds / 5) * 5} s" if seconds < 90 else f"{seconds / 60:.0f} min"
    return f"Running; about {amount} left."
