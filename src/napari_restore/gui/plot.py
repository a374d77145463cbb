"""A small chart, drawn with Qt so that no plotting library has to be installed or loaded."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from magicgui.widgets import Label
from qtpy.QtCore import QPointF, QRectF, Qt
from qtpy.QtGui import QColor, QPainter, QPen, QPixmap, QPolygonF

_WIDTH, _HEIGHT = 240, 140
_FRAME = QRectF(6, 20, _WIDTH - 12, _HEIGHT - 40)
_INK = QColor("#8a8f98")  # legible in both themes
_COLOURS = ("#3b9cff", "#ff8c26", "#2eb872", "#e0529c", "#a07cf0", "#c9b320")


@dataclass(frozen=True)
class Series:
    """A line, and optionally the measured points that it follows."""

    x: Sequence[float]
    line: Sequence[float]
    points: Sequence[float] = ()


class Plot(Label):
    """Lines over a y axis that starts at 0. It is hidden while it has none."""

    def draw(self, series: Sequence[Series], x_name: str, y_name: str) -> None:
        """Replace the chart."""
        self.visible = bool(series)
        if not series:
            return
        xs = np.concatenate([each.x for each in series])
        # Points far above the lines are drawn at the top, so that they do not flatten the lines.
        highest = max(max(*each.line, *each.points) for each in series)
        top = min(highest, 2 * max(max(each.line) for each in series)) or 1
        ratio = self.native.devicePixelRatioF()
        picture = QPixmap(int(_WIDTH * ratio), int(_HEIGHT * ratio))
        picture.setDevicePixelRatio(ratio)
        picture.fill(Qt.GlobalColor.transparent)
        painter = QPainter(picture)
        painter.setRenderHint(QPainter.RenderHint.Antialiasing)
        painter.setFont(self.native.font())
        painter.setPen(_INK)
        painter.drawRect(_FRAME)
        around, align = _FRAME.adjusted(0, -20, 0, 20), Qt.AlignmentFlag
        for place, text in (
            (align.AlignTop | align.AlignLeft, f"{y_name}, 0 to {float(f'{top:.3g}'):g}"),
            (align.AlignBottom | align.AlignLeft, f"{xs.min():.4g}"),
            (align.AlignBottom | align.AlignHCenter, x_name),
            (align.AlignBottom | align.AlignRight, f"{xs.max():.4g}"),
        ):
            painter.drawText(around, int(place), text)

        def placed(x: Sequence[float], y: Sequence[float]) -> list[QPointF]:
            across = np.interp(x, (xs.min(), xs.max()), (_FRAME.left() + 4, _FRAME.right() - 4))
            up = np.interp(y, (0, top), (_FRAME.bottom(), _FRAME.top() + 5))
            return [QPointF(a, b) for a, b in zip(across, up, strict=False)]

        for n, each in enumerate(series):
            painter.setPen(QPen(QColor(_COLOURS[n % len(_COLOURS)]), 1.5))
            painter.drawPolyline(QPolygonF(placed(each.x, each.line)))
            for point in placed(each.x, each.points):
                painter.drawEllipse(point, 2, 2)
        painter.end()
        self.native.setPixmap(picture)
