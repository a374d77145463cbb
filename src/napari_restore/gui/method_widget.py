"""The widget that every method gets."""

from collections.abc import Callable
from typing import Any, ClassVar

from magicgui.widgets.bases import Widget
from napari.viewer import Viewer

from napari_restore.api import Result, run
from napari_restore.contract import Filter, Map, Method
from napari_restore.estimates import account
from napari_restore.gui.form import Form
from napari_restore.gui.job import Job
from napari_restore.gui.job_widget import Delivery, JobWidget, Work
from napari_restore.gui.kernel_view import KernelView
from napari_restore.gui.layers import Heritage
from napari_restore.gui.live_preview import LivePreview
from napari_restore.gui.noise_view import NoiseView
from napari_restore.gui.picker import Picked, Picker
from napari_restore.gui.recipe_menu import RecipeMenu
from napari_restore.gui.save_button import SaveButton
from napari_restore.params import RestoreError, summary
from napari_restore.pipeline.advice import Adviser
from napari_restore.recipes import Recipe


class MethodWidget(JobWidget):
    """Pick a layer, set parameters, run in the background, and add the result as new layers.

    A subclass names its `method`, and any `panels` of its own. A panel is built from the form and
    the viewer, and its ``show_result`` is called after each run.
    """

    method: ClassVar[type[Method]]
    panels: ClassVar[tuple[Callable[[Form, Viewer], Any], ...]]

    def __init__(self, napari_viewer: Viewer) -> None:
        self._viewer, self._picker = napari_viewer, Picker(napari_viewer)
        self._last: tuple[Result, Picked] | None = None
        self.image, self.axes = self._picker.image, self._picker.axes
        self.form = Form(self.method, napari_viewer, self._picker)
        self.kernel, self.noise = KernelView(), NoiseView()
        self.save_button, self.recipe_menu = (
            SaveButton(napari_viewer),
            RecipeMenu(self, napari_viewer),
        )
        self._panels = [panel(self.form, napari_viewer) for panel in self.panels]
        self.preview: LivePreview | None = None
        settings: list[Widget] = [self.image, self.axes, *self.form.rows]
        if issubclass(self.method, Filter | Adviser) and not issubclass(self.method, Map):
            self.preview = LivePreview(napari_viewer, self._picker, self.form, self._tell_if_idle)
            settings.append(self.preview)
        outputs = [self.kernel, self.noise, *self._panels]
        super().__init__(
            summary(self.method), settings, [self.save_button, self.recipe_menu], outputs
        )
        napari_viewer.dims.events.point.connect(self._show_kernel)
        self._picker.follow()
        self.form.fold()

    def prepare(self) -> tuple[Work, Delivery]:
        self._picker.picked()  # a missing image is the first thing to say
        method = self.form.method()
        picked = self._picker.picked(method.assumed_role)
        if self.preview is not None:
            self.preview.value = False
        heritage = Heritage(picked.layer, picked.axes)

        def deliver(result: Result) -> list[str]:
            self.save_button.offer(heritage.add(result, method.title, [method], self._viewer))
            for step in result.recipe["steps"]:
                self.form.show_estimates(step)
                self.noise.show_noise(step)
            for panel in self._panels:
                panel.show_result(result, picked)
            self._last = result, picked
            self._show_kernel()
            return account(result.recipe, result.rows)

        return restoring(picked, [method]), deliver

    def recipe(self) -> Recipe:
        """Return the settings. For a method that chooses others, these are what it last chose."""
        if issubclass(self.method, Adviser) and self._last is not None:
            return Recipe.load(self._last[0].recipe)
        if self.image.value is None:
            return Recipe([self.form.method()])
        picked = self._picker.picked()
        return Recipe([self.form.method()], picked.axes, picked.spacing)

    def adopt(self, recipe: Recipe) -> None:
        """Take the parameters of this method's step, and the roles of unnamed axes."""
        own = [each for each in recipe.methods if isinstance(each, self.method)]
        if not own:
            held = ", ".join(each.title for each in recipe.methods) or "no step"
            raise RestoreError(f"That recipe holds {held}; load it in Replay a recipe.")
        self.form.show(own[-1])
        self.axes.choose(recipe.axes_for(self.axes.value))
        if len(recipe.methods) > 1:
            self.status.value += f"\nOnly its {own[0].title} step; Replay a recipe runs them all."

    def closing(self) -> None:
        super().closing()
        if self.preview is not None:
            self.preview.value = False

    def _tell_if_idle(self, message: str) -> None:
        if self.run_button.enabled:
            self.status.value = message

    def _show_kernel(self) -> None:
        if self._last is None or self._viewer.dims.ndim < self._last[1].layer.ndim:
            return
        result, picked = self._last
        places = dict(zip(picked.axes, picked.slider_places(self._viewer), strict=False))
        self.kernel.show_kernel(result.kernel, result.kernel_axes or "", places)


def restoring(picked: Picked, methods: list[Method]) -> Work:
    """Return the work of running methods on a layer."""

    def work(job: Job) -> Result:
        return run(
            picked.data,
            methods,
            axes=picked.axes,
            spacing=picked.spacing,
            progress=job.progress,
            announce=job.announce,
        )

    return work
