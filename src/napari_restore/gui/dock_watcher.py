"""What a widget has to know about the dock that napari puts it in."""

from collections.abc import Callable

from qtpy.QtCore import QEvent, QObject
from qtpy.QtWidgets import QSizePolicy, QWidget


class DockWatcher(QObject):
    """Lets a widget fill its dock, and calls `on_close` when the dock is closed for good."""

    def __init__(self, widget: QWidget, on_close: Callable[[], None]) -> None:
        super().__init__(widget)
        self._widget, self._on_close = widget, on_close

    def follow(self) -> None:
        """Take note that the widget has entered or left a dock."""
        if (dock := self._widget.parent()) is None:
            self._on_close()
            return
        dock.installEventFilter(self)
        # napari 0.9 caps the height at what the empty widget asks for, leaving no room for results.
        self._widget.setSizePolicy(QSizePolicy.Policy.Preferred, QSizePolicy.Policy.Preferred)

    def eventFilter(self, watched: QObject | None, event: QEvent | None) -> bool:
        # napari's button that only hides a dock closes it too, but not through the window system.
        if event is not None and event.type() == QEvent.Type.Close and event.spontaneous():
            self._on_close()
        return False
