"""Small pieces of every widget."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import Container, Label, PushButton
from magicgui.widgets.bases import Widget
from napari.utils.colormaps import ensure_colormap
from napari.utils.notifications import show_error
from numpy.typing import NDArray
from qtpy.QtCore import Qt
from qtpy.QtGui import QImage, QPixmap
from qtpy.QtWidgets import QComboBox, QFileDialog, QSizePolicy

from napari_restore.params import RestoreError

PICTURE_SIDE = 128


def paragraph(text: str, name: str) -> Label:
    """Return plain, wrapped text that can be selected."""
    label = Label(value=text, name=name)
    label.native.setTextFormat(Qt.TextFormat.PlainText)
    label.native.setTextInteractionFlags(Qt.TextInteractionFlag.TextSelectableByMouse)
    label.native.setWordWrap(True)
    label.native.setSizePolicy(QSizePolicy.Policy.Ignored, QSizePolicy.Policy.Minimum)
    return label


def bare(widgets: list[Any], **options: Any) -> Container[Widget]:
    """Return a container without margins."""
    container: Container[Widget] = Container(widgets=widgets, **options)
    container.margins = (0, 0, 0, 0)
    return container


def side_by_side(*widgets: Any) -> Container[Widget]:
    """Return a row without labels."""
    return bare(list(widgets), layout="horizontal", labels=False)


def button(text: str, tooltip: str, action: Callable[[], object]) -> PushButton:
    """Return a button that calls `action`."""
    made = PushButton(text=text, name=text.lower().strip("…").replace(" ", "_"), tooltip=tooltip)
    made.clicked.connect(lambda: action())
    return made


def keep_narrow(box: QComboBox) -> None:
    """Keep a long entry, such as a layer's name, from widening the dock."""
    box.setSizeAdjustPolicy(QComboBox.SizeAdjustPolicy.AdjustToMinimumContentsLengthWithIcon)
    box.setMinimumContentsLength(8)


def pixmap(values: NDArray[Any], colormap: str) -> QPixmap:
    """Return a picture of values from 0 to 1, with square pixels."""
    rgba = np.ascontiguousarray(255 * ensure_colormap(colormap).map(values.ravel()), np.uint8)
    height, width = values.shape
    image = QImage(rgba.tobytes(), width, height, QImage.Format.Format_RGBA8888).copy()
    return QPixmap.fromImage(
        image.scaled(2 * PICTURE_SIDE, PICTURE_SIDE, Qt.AspectRatioMode.KeepAspectRatio)
    )


def notify(path: Path, error: Exception) -> None:
    """Show what is wrong with a file. A notification has one line, which its folder would fill."""
    show_error(str(error).replace(str(path), path.name))


@contextmanager
def notifying(path: Path) -> Iterator[None]:
    """Show what is wrong with a file as a notification, and go on."""
    try:
        yield
    except (RestoreError, OSError) as error:
        notify(path, error)


def path_to_open(title: str, kinds: str = "") -> Path | None:
    """Ask for a file."""
    name, _ = QFileDialog.getOpenFileName(None, title, "", kinds)
    return Path(name) if name else None


def path_to_save(title: str, suffix: str, name: str = "", others: str = "") -> Path | None:
    """Ask for the name of a file. The dialog adds the suffix before it asks about replacing."""
    dialog = QFileDialog(None, title, "", f"*.{suffix} {others}".strip())
    dialog.selectFile(name and f"{name}.{suffix}")
    dialog.setAcceptMode(QFileDialog.AcceptMode.AcceptSave)
    dialog.setDefaultSuffix(suffix)
    return Path(dialog.selectedFiles()[0]) if dialog.exec() else None
