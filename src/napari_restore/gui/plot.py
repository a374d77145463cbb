"""A small chart, drawn with Qt so that no plotting library has to be installed or loaded."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from magicgui.widgets import Label
from qtpy.QtCore import QEvent, QObject, QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPixmap, QPolygonF

_WIDTH, _HEIGHT, _LEGEND_LINE = 280, 140, 16
_FRAME = QRectF(6, 20, _WIDTH - 12, _HEIGHT - 40)
_SPAN = (_FRAME.left() + 4, _FRAME.right() - 4)
_INK = QColor("#8a8f98")  # legible in both themes
_COLOURS = ("#3b9cff", "#ff8c26", "#2eb872", "#e0529c", "#a07cf0", "#c9b320")
_MOST_POINTS = 80


@dataclass(frozen=True)
class Series:
    """A line, and optionally the measured points that it follows and its name in the legend."""

    x: Sequence[float]
    line: Sequence[float]
    points: Sequence[float] = ()
    name: str = ""


class Plot(Label):
    """Lines in a frame. It is hidden while it has none."""

    _x_range = (0.0, 1.0)

    def on_click(self, callback: Callable[[float], None]) -> None:
        """Call `callback` with the x value of each click."""
        self.native.setCursor(Qt.CursorShape.PointingHandCursor)
        self.native.installEventFilter(
            _Clicks(self.native, lambda x: callback(float(np.interp(x, _SPAN, self._x_range))))
        )

    def draw(
        self, series: Sequence[Series], x_name: str, y_name: str, from_zero: bool = True
    ) -> None:
        """Replace the chart."""
        lines = np.concatenate([[], *(each.line for each in series)])
        self.visible = bool(np.isfinite(lines).any())
        if not np.isfinite(lines).any():
            return
        xs, lines = np.concatenate([each.x for each in series]), lines[np.isfinite(lines)]
        self._x_range = xs.min(), xs.max()
        # Points far above the lines are drawn at the top, so that they do not flatten the lines.
        highest = max((p for each in series for p in each.points), default=-np.inf)
        bottom = 0 if from_zero else lines.min()
        top = max(lines.max(), min(highest, 2 * lines.max()))
        top += top == bottom
        named = sum(bool(each.name) for each in series)
        ratio = self.native.devicePixelRatioF()
        picture = QPixmap(int(_WIDTH * ratio), int((_HEIGHT + named * _LEGEND_LINE) * ratio))
        picture.setDevicePixelRatio(ratio)
        picture.fill(Qt.GlobalColor.transparent)
        painter = QPainter(picture)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(self.native.font())
        painter.setPen(_INK)
        painter.drawRect(_FRAME)
        around, align = _FRAME.adjusted(0, -20, 0, 20), Qt.AlignmentFlag
        low, high = (f"{float(f'{value:.3g}'):g}" for value in (bottom, top))
        for place, text in (
            (align.AlignTop | align.AlignLeft, f"{y_name}, {low} to {high}"),
            (align.AlignBottom | align.AlignLeft, f"{xs.min():.4g}"),
            (align.AlignBottom | align.AlignHCenter, x_name),
            (align.AlignBottom | align.AlignRight, f"{xs.max():.4g}"),
        ):
            painter.drawText(around, int(place), text)

        def placed(x: Sequence[float], y: Sequence[float]) -> list[QPointF]:
            across = np.interp(x, self._x_range, _SPAN)
            up = np.interp(y, (bottom, top), (_FRAME.bottom(), _FRAME.top() + 5))
            return [QPointF(a, b) for a, b in zip(across, up, strict=False) if np.isfinite(b)]

        for n, each in enumerate(series):
            painter.setPen(QPen(QColor(_COLOURS[n % len(_COLOURS)]), 1.5))
            painter.drawPolyline(QPolygonF(placed(each.x, each.line)))
            for point in placed(each.x, each.points) if len(each.points) <= _MOST_POINTS else ():
                painter.drawEllipse(point, 2, 2)
            name = painter.fontMetrics().elidedText(
                each.name, Qt.TextElideMode.ElideLeft, _WIDTH - 12
            )
            painter.drawText(QPointF(_FRAME.left(), _HEIGHT + (n + 0.8) * _LEGEND_LINE), name)
        painter.end()
        self.native.setPixmap(picture)


class _Clicks(QObject):
    def __init__(self, watched: QObject, callback: Callable[[float], None]) -> None:
        super().__init__(watched)
        self._callback = callback

    def eventFilter(self, watched: Any, event: Any) -> bool:
        if event.type() == QEvent.Type.MouseButtonPress:
            self._callback(event.position().x())
        return False
