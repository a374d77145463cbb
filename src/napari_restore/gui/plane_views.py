"""The tables of the methods that measure each plane. A click on a plane goes there."""

from collections.abc import Sequence
from importlib import import_module

import numpy as np
from magicgui.widgets import Container, Label
from magicgui.widgets.bases import Widget
from napari.viewer import Viewer

from napari_restore.algorithms import BlurClassifier, PMNet
from napari_restore.api import Result
from napari_restore.contract import Row
from napari_restore.estimates import place, position
from napari_restore.gui.form import Form
from napari_restore.gui.job import Job
from napari_restore.gui.layers import CLASS_COLOURS
from napari_restore.gui.parts import pixmap
from napari_restore.gui.picker import Picked
from napari_restore.gui.plot import Plot, Series
from napari_restore.gui.table_view import TableView


class PlaneView(Container[Widget]):
    """A table with a row for each plane, above a `figure`."""

    def __init__(self, figure: Widget, label_names: Sequence[str], viewer: Viewer) -> None:
        self._viewer = viewer
        self._rows: Sequence[Row] = ()
        self._picked: Picked | None = None
        self.table = TableView(self.go_to)
        keys = zip(CLASS_COLOURS, label_names[1:], strict=False)
        legend = Label(
            value=" ".join(f'<font color="{c}">■</font>&nbsp;{name}' for c, name in keys)
        )
        legend.native.setWordWrap(True)
        super().__init__(widgets=[legend, figure, self.table], labels=False, name="planes")
        self.margins = (0, 0, 0, 0)
        figure.visible = False
        # napari's first labels layer would otherwise import it on the GUI thread, after the run.
        Job(lambda job: import_module("pandas"))

    def show_result(self, result: Result, picked: Picked) -> None:
        """Fill the table."""
        self._rows, self._picked = result.rows, picked
        shown = [{"plane": place(row) or "image"} | self._short(row) for row in result.rows]
        self.table.show_rows(result.rows, shown)

    def _short(self, row: Row) -> Row:
        raise NotImplementedError

    def _looped(self, picked: Picked) -> list[int]:
        return [n for n, letter in enumerate(picked.axes) if letter not in "YXS"]

    def go_to(self, row: int) -> None:
        """Move the sliders to the plane of a row."""
        if self._picked is None:
            return
        dims, layer, looped = self._viewer.dims, self._picked.layer, self._looped(self._picked)
        index = np.array(self._picked.slider_places(self._viewer), float)
        index[looped] = list(position(self._rows[row]).values())
        world = layer.data_to_world(index)
        for n in looped:
            if n + dims.ndim >= layer.ndim:
                dims.set_point(n + dims.ndim - layer.ndim, world[n])

    def row_in_view(self) -> int:
        """Return the row of the plane that the sliders show."""
        if self._picked is None or self._viewer.dims.ndim < self._picked.layer.ndim:
            return 0
        places, looped = self._picked.slider_places(self._viewer), self._looped(self._picked)
        shape = [self._picked.data.shape[n] for n in looped]
        return int(np.ravel_multi_index([places[n] for n in looped], shape)) if looped else 0


class FocusView(PlaneView):
    """The sharp fraction of each plane."""

    def __init__(self, form: Form, viewer: Viewer) -> None:
        self.plot = Plot(name="focus_plot", tooltip="Click to go to a plane.")
        super().__init__(self.plot, PMNet.label_names, viewer)
        self._lines: list[list[int]] = []
        self.plot.on_click(self._go_to_nearest)

    def show_result(self, result: Result, picked: Picked) -> None:
        super().show_result(result, picked)
        channels = sorted({row.get("C", 0) for row in result.rows})
        self._lines = [
            [n for n, row in enumerate(result.rows) if row.get("C", 0) == channel]
            for channel in channels
        ]
        series = []
        for channel, line in zip(channels, self._lines, strict=True):
            fractions = [result.rows[n]["sharp_fraction"] for n in line]
            name = f"C {channel}" if len(channels) > 1 else ""
            series.append(Series(range(len(line)), fractions, fractions, name))
        self.plot.draw(series if len(self._lines[0]) > 1 else [], "plane", "sharp fraction")

    def _short(self, row: Row) -> Row:
        is_best = row["best_focus"] and len(self._rows) > 1
        note = "bad" if row["bad_frame"] else "best" if is_best else ""
        return {"sharp": row["sharp_fraction"], "empty": row["empty_fraction"], "focus": note}

    def _go_to_nearest(self, x: float) -> None:
        here = self.row_in_view()
        line = next(line for line in self._lines if here in line)
        self.go_to(line[round(x)])


class BlurTypeView(PlaneView):
    """The blur of each plane, and the spectrum of the one in view."""

    def __init__(self, form: Form, viewer: Viewer) -> None:
        self.spectrum = Label(
            name="spectrum",
            tooltip="<p>The log spectrum of the plane in view. Motion leaves dark stripes across "
            "its direction, and defocus leaves dark rings.</p>",
        )
        super().__init__(self.spectrum, BlurClassifier.label_names, viewer)
        self._pictures: Sequence[np.ndarray] = ()
        viewer.dims.events.point.connect(self._show_spectrum)

    def show_result(self, result: Result, picked: Picked) -> None:
        super().show_result(result, picked)
        self._pictures = result.pictures
        self._show_spectrum()

    def _short(self, row: Row) -> Row:
        sizes = (
            [f"{row['motion_length']:.0f} px, {row['motion_angle']:.0f}°"]
            if row["motion_length"]
            else []
        )
        sizes += [f"r {row['defocus_radius']:.1f} px"] if row["defocus_radius"] else []
        return {"blur": row["blur_type"], "confidence": row["confidence"], "size": "; ".join(sizes)}

    def _show_spectrum(self) -> None:
        self.spectrum.visible = bool(self._pictures)
        if self._pictures:
            self.spectrum.native.setPixmap(pixmap(self._pictures[self.row_in_view()] / 255, "gray"))
