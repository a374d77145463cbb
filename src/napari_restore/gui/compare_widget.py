"""The widget that compares layers, by eye and in numbers."""

import time
from dataclasses import replace
from typing import Any

import numpy as np
from magicgui.widgets import CheckBox, ComboBox, PushButton, Select, Slider
from napari.layers import Image
from napari.viewer import Viewer
from qtpy.QtCore import QTimer

from napari_restore.algorithms import CSR, LPGPCA, MQDP
from napari_restore.api import bare_recipe
from napari_restore.comparison import Candidate, comparison_rows
from napari_restore.contract import Method, Row, Task
from napari_restore.gui import arrangements
from napari_restore.gui.axes import is_calibrated
from napari_restore.gui.job import Job
from napari_restore.gui.job_widget import Delivery, JobWidget, Work
from napari_restore.gui.layers import Heritage
from napari_restore.gui.parts import button, keep_narrow, side_by_side
from napari_restore.gui.picker import Picked, Picker, finest, image_layers
from napari_restore.gui.plot import Plot
from napari_restore.gui.table_view import TableView
from napari_restore.params import RestoreError
from napari_restore.preview import Previewer

_DENOISERS: tuple[Method, ...] = (MQDP(), LPGPCA(), CSR())
_VIEWS = {
    "Grid": "Show the layers side by side. Click again to put the viewer back.",
    "Flicker": "Show the layers in turn, in the same place.",
    "Swipe": "Show the source to the left of a divider, and the last layer to its right.",
    "Profile": "Plot all layers along a line that you can drag.",
}
_LEAST_WIDTH = 420  # for a table of four images
_CAUTION = "Restoring can inflate sharpness and resolution; they alone prove no gain."
_VERDICTS = {"noise": "only noise", "structure": "not only noise"}
_MOST_IN_MEMORY = 2**26


class Compare(JobWidget):
    """Set results against their source: in the viewer, as residuals and in a table."""

    def __init__(self, napari_viewer: Viewer) -> None:
        self._viewer = viewer = napari_viewer
        self._picker = Picker(viewer, "The layer that the others were made from.")
        self.image, self.axes = self._picker.image, self._picker.axes
        self.image.label = "source"
        self.others = Select(
            name="others",
            label="with",
            choices=lambda _: image_layers(viewer),
            tooltip="With none selected, all other layers of the source's shape.",
        )
        self.others.max_height = 80
        self.reference = ComboBox(
            name="reference",
            choices=lambda _: [("none", None), *image_layers(viewer)],
            tooltip="The truth, for PSNR, SSIM and NRMSE.",
        )
        keep_narrow(self.reference.native)
        self.fit = CheckBox(
            text="fit shift, gain and offset", name="fit", tooltip="To the reference."
        )
        self.arrangement: arrangements.Arrangement | None = None
        self.views = {name: self._view_button(name) for name in _VIEWS}
        self.divider = Slider(value=50, max=100, readout=False, name="divider")
        self.divider.changed.connect(self._swipe)
        self.residual_button = button(
            "Residual", "Add source minus result.", lambda: self.start(self._residuals)
        )
        self.try_all_button = button(
            "Try all", "Run each denoiser on the view.", lambda: self.start(self._try_all)
        )
        self.profile, self.table = Plot(name="profile"), TableView()
        super().__init__(
            "Compare results with their source. Run fills the table.",
            [self.image, self.axes, self.others, self.reference, self.fit],
            [self.residual_button, self.try_all_button],
            [self.profile, self.table],
        )
        self.native.setMinimumWidth(_LEAST_WIDTH)
        self.insert(3, side_by_side(*self.views.values()))
        self.insert(4, self.divider)
        self.divider.visible = self.profile.visible = False
        self._picker.follow()
        if (layers := image_layers(viewer)) and "recipe" in self.image.value.metadata:
            sources = [
                layer for name, layer in layers if self.image.value.name.startswith(f"{name} (")
            ]
            self.image.value = sources[0] if sources else self.image.value
        self._ending = QTimer(self.native)
        self._ending.setSingleShot(True)
        self._ending.timeout.connect(lambda: self.arrange(None))
        viewer.layers.events.removing.connect(self._end_if_needed)

    def prepare(self) -> tuple[Work, Delivery]:
        picked, layers = self._chosen(least=1)
        reference = self.reference.value
        return self._measuring(
            picked, [each for each in layers if each != reference] or layers, reference
        ), self._fill

    def arrange(self, name: str | None, layers: list[Image] | None = None) -> None:
        """Show the layers in one of the ways, or with None put the viewer back."""
        arrangement, self.arrangement = self.arrangement, None
        if arrangement is not None:
            arrangement.close()
        with self.explaining():
            if name is not None:
                extra = [self._plot] * (name == "Profile")
                chosen = layers or self._chosen(least=2)[1]
                self.arrangement = getattr(arrangements, name)(self._viewer, chosen, *extra)
        for text, view in self.views.items():
            view.native.setChecked(self.arrangement is not None and text == name)
        self.divider.visible = isinstance(self.arrangement, arrangements.Swipe)
        self._swipe()

    def closing(self) -> None:
        super().closing()
        self.arrange(None)

    def _view_button(self, name: str) -> PushButton:
        def toggle() -> None:
            self.arrange(name if made.native.isChecked() else None)

        made = button(name, _VIEWS[name], toggle)
        made.native.setCheckable(True)
        return made

    def _picked(self) -> Picked:
        picked = self._picker.picked()
        return picked if is_calibrated(picked.layer, picked.axes) else replace(picked, spacing=None)

    def _chosen(self, least: int) -> tuple[Picked, list[Image]]:
        picked = self._picked()
        alike = [
            layer
            for _, layer in image_layers(self._viewer)
            if finest(layer).shape == picked.data.shape and "residual_of" not in layer.metadata
        ]
        layers = [picked.layer, *(x for x in self.others.value or alike if x != picked.layer)]
        if len(layers) < least:
            raise RestoreError("There is no other layer of the source's shape; restore it first.")
        return picked, layers

    def _plot(self, series: Any) -> None:
        self.profile.draw(series, "distance", "value", from_zero=False)

    def _swipe(self) -> None:
        if isinstance(self.arrangement, arrangements.Swipe):
            self.arrangement.share = self.divider.value / 100
            self.arrangement.redraw()

    def _end_if_needed(self, event: Any) -> None:
        if self.arrangement and self._viewer.layers[event.index] in self.arrangement.layers:
            self._ending.start()  # the list of layers must not change while it removes one

    def _measuring(self, picked: Picked, layers: list[Image], reference: Image | None) -> Work:
        candidates = [Candidate(x.name, finest(x), x.metadata.get("recipe")) for x in layers]
        truth, fit = None if reference is None else finest(reference), self.fit.value
        return lambda job: comparison_rows(
            candidates, truth, picked.axes, picked.spacing, fit, job.progress
        )

    def _fill(self, rows: list[Row]) -> list[str]:
        first = rows[0]["image"]
        names = (
            "source"
            if row["image"] == first
            else row["image"].removeprefix(f"{first} ").strip("()")
            for row in rows
        )
        shown = [
            {k: v for k, v in row.items() if k != "C"}
            | {"image": name + f" C{row.get('C')}" * ("C" in row)}
            for row, name in zip(rows, names, strict=True)
        ]
        self.table.show_rows(rows, shown, turned=True)
        return [_CAUTION]

    def _residuals(self) -> tuple[Work, Delivery]:
        picked, layers = self._chosen(least=2)
        layers = [each for each in layers if each == picked.layer or each != self.reference.value]
        heritage, measure = (
            Heritage(picked.layer, picked.axes),
            self._measuring(picked, layers, None),
        )
        results = [(layer.name, finest(layer)) for layer in layers[1:]]

        def work(job: Job) -> tuple[list[Row], list[Any]]:
            return measure(job), [_difference(picked.data, data) for _, data in results]

        def deliver(found: tuple[list[Row], list[Any]]) -> list[str]:
            self.arrange(None)
            rows, residuals = found
            for (name, _), (residual, reach) in zip(results, residuals, strict=True):
                layer = heritage.restored(residual, "residual")
                layer.name, layer.metadata = f"{name} residual", {"residual_of": name}
                layer.colormap, layer.gamma, layer.blending = "gray", 1, "translucent"
                layer.contrast_limits_range = layer.contrast_limits = (-reach, reach)
                self._viewer.add_layer(layer)
            return [
                f"{row['image']}: the residual is {_VERDICTS[row['residual']]} "
                "(more than noise was removed from "
                f"{row['structure_%']} % of the area)."
                for row in rows
                if "residual" in row
            ]

        return work, deliver

    def _try_all(self) -> tuple[Work, Delivery]:
        self.arrange(None)
        picked = self._picker.picked()
        window, heritage = picked.in_view(self._viewer), Heritage(picked.layer, picked.axes)
        truth, fit = self.reference.value, self.fit.value
        if truth is not None and finest(truth).shape != picked.data.shape:
            raise RestoreError(f"{truth.name} has another shape than the source.")

        def work(job: Job) -> tuple[list[Candidate], list[Row]]:
            previewer = Previewer(picked.data, picked.axes, picked.spacing)
            *parts, last = Task(job.progress).split([1, 2, 8, 2])
            tried = [Candidate(picked.layer.name, np.asarray(picked.data[window]))]
            for method, part in zip(_DENOISERS, parts, strict=True):
                began, recipe = (
                    time.perf_counter(),
                    bare_recipe([method], picked.axes, picked.spacing),
                )
                pixels = previewer.window(method, window, part.report)
                recipe["steps"][0]["seconds"] = round(time.perf_counter() - began, 3)
                tried.append(Candidate(method.title, pixels, recipe))
            reference = None if truth is None else finest(truth)[window]
            return tried, comparison_rows(
                tried, reference, picked.axes, picked.spacing, fit, last.report
            )

        def deliver(found: tuple[list[Candidate], list[Row]]) -> list[str]:
            layers = [
                heritage.restored(each.image, f"{each.name}, view", window) for each in found[0][1:]
            ]
            for layer, each in zip(layers, found[0][1:], strict=True):
                layer.metadata["recipe"] = each.recipe
                self._viewer.add_layer(layer)
            self.arrange("Grid", [x for x in (picked.layer, *layers) if x in self._viewer.layers])
            return self._fill(found[1])

        return work, deliver


def _difference(source: Any, result: Any) -> tuple[Any, float]:
    """Return source minus result, lazily if it is large, and a contrast limit for it."""
    if np.prod(source.shape) > _MOST_IN_MEMORY:
        import dask.array

        source, result = (dask.array.asarray(each) for each in (source, result))
    else:
        source, result = np.asarray(source), np.asarray(result)
    residual = source.astype(np.float32) - result.astype(np.float32)
    middle = residual[*(slice(max(n // 2 - 128, 0), n // 2 + 128) for n in residual.shape)]
    return residual, 3 * float(np.std(np.nan_to_num(np.asarray(middle), posinf=0, neginf=0))) or 1
