"""A table that fits a narrow dock, and is saved in full."""

from collections.abc import Callable, Sequence
from pathlib import Path

from magicgui.widgets import Container, Table
from magicgui.widgets.bases import Widget
from qtpy.QtCore import Qt
from qtpy.QtWidgets import QHeaderView, QStyledItemDelegate

from napari_restore.contract import Row
from napari_restore.gui.parts import button, notifying, path_to_save
from napari_restore.tables import columns, write_csv

_MOST_HEIGHT = 330


class TableView(Container[Widget]):
    """Shows rows, and tells which one is clicked. It is hidden while it has none."""

    def __init__(self, on_click: Callable[[int], None] = lambda row: None) -> None:
        self.rows: Sequence[Row] = ()
        self.cells = Table(name="cells")
        self.cells.read_only = True
        save = button("Save CSV…", "Write all columns of the table to a file.", self._ask)
        super().__init__(widgets=[self.cells, save], labels=False, name="table")
        self.margins = (0, 0, 0, 0)
        self.visible = self._is_turned = False
        native = self.cells.native
        native.setItemDelegate(QStyledItemDelegate(native))  # magicgui's pads every number
        native.horizontalHeader().setSectionResizeMode(QHeaderView.ResizeMode.Stretch)
        native.horizontalHeader().setMinimumSectionSize(20)
        native.horizontalHeader().setTextElideMode(Qt.TextElideMode.ElideMiddle)
        native.setHorizontalScrollBarPolicy(Qt.ScrollBarPolicy.ScrollBarAlwaysOff)
        native.verticalHeader().setDefaultSectionSize(22)
        native.cellClicked.connect(lambda row, column: on_click(column if self._is_turned else row))

    def show_rows(self, rows: Sequence[Row], shown: Sequence[Row], turned: bool = False) -> None:
        """Keep `rows` for saving, and show their short form.

        The first value of a shown row heads it. A `turned` table has a column for each row.
        """
        self.rows, self._is_turned, self.visible = rows, turned, bool(rows)
        if not rows:
            return
        head, *names = columns(shown)
        cells = [[_text(row.get(name)) for name in names] for row in shown]
        headers = [str(row[head]) for row in shown], [name.replace("_", " ") for name in names]
        if turned:
            cells, headers = [list(line) for line in zip(*cells, strict=True)], headers[::-1]
        self.cells.value = {"data": cells, "index": headers[0], "columns": headers[1]}
        native = self.cells.native
        for n, line in enumerate(cells):
            for m, text in enumerate(line):
                native.item(n, m).setToolTip(text)
        native.setFixedHeight(min(22 * len(cells) + 36, _MOST_HEIGHT))

    def save(self, path: Path) -> None:
        """Write the table as CSV."""
        write_csv(path, self.rows)

    def _ask(self) -> None:
        if (path := path_to_save("Save the table", "csv")) is not None:
            with notifying(path):
                self.save(path)


def _text(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.4g}" if abs(value) >= 10 else f"{value:.3g}"
    return "" if value is None else str(value)
