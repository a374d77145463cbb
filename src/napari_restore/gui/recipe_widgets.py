"""The widgets that run any recipe: on a layer, and on a folder."""

import json
from dataclasses import replace
from pathlib import Path
from typing import Any

from magicgui.types import FileDialogMode
from magicgui.widgets import CheckBox, ComboBox, FileEdit, LineEdit, TextEdit
from napari.viewer import Viewer

from napari_restore.api import Result
from napari_restore.batch import FORMATS, Summary, run_batch
from napari_restore.estimates import account
from napari_restore.gui.job import Job
from napari_restore.gui.job_widget import Delivery, JobWidget, Work
from napari_restore.gui.layers import Heritage
from napari_restore.gui.method_widget import restoring
from napari_restore.gui.picker import Picker
from napari_restore.gui.recipe_menu import RecipeMenu
from napari_restore.gui.save_button import SaveButton
from napari_restore.gui.table_view import TableView
from napari_restore.jobs import Options
from napari_restore.params import Attachment, RestoreError
from napari_restore.recipes import Recipe, parsed

_MOST_FAILURES_TOLD = 5
_FOLDER = FileDialogMode.EXISTING_DIRECTORY


class RecipeEditor(TextEdit):
    """A recipe's steps as JSON, to be edited. A PSF, a region or weights stay behind the scenes."""

    def __init__(self) -> None:
        super().__init__(name="steps", label="recipe", tooltip="Edit the steps, or leave them.")
        self.native.setAcceptRichText(False)
        self.native.setPlaceholderText("Load a recipe or take one from a layer, with Recipe.")
        self.max_height = 220
        self._loaded = Recipe([])
        self._attachments: dict[str, Attachment] = {}

    def recipe(self) -> Recipe:
        """Return the recipe as it reads now."""
        if not self.value.strip():
            raise RestoreError("There is no recipe yet; load one with the Recipe button.")
        steps = parsed(self.value, "The text")
        for step in steps if isinstance(steps, list) else ():
            given = step.get("parameters") if isinstance(step, dict) else None
            for name, value in given.items() if isinstance(given, dict) else ():
                given[name] = self._attachments.get(str(value), value)  # type: ignore[index]
        return Recipe.load(self._loaded.as_json() | {"steps": steps})

    def adopt(self, recipe: Recipe) -> None:
        """Show a recipe."""
        self._loaded, self._attachments = recipe, {}
        steps: list[dict[str, Any]] = recipe.as_json()["steps"]
        for n, (method, step) in enumerate(zip(recipe.methods, steps, strict=True)):
            for name in step["parameters"]:
                if isinstance(value := getattr(method, name), Attachment):
                    step["parameters"][name] = token = f"the {name} of step {n}"
                    self._attachments[token] = value
        self.value = json.dumps(steps, indent=1)


class Replay(JobWidget):
    """Run a recipe of any length on a layer."""

    def __init__(self, napari_viewer: Viewer) -> None:
        self._viewer, self._picker = napari_viewer, Picker(napari_viewer)
        self.image, self.axes, self.editor = self._picker.image, self._picker.axes, RecipeEditor()
        self.recipe_menu = RecipeMenu(self, napari_viewer)
        self.save_button = SaveButton(napari_viewer)
        intro = "Edit a recipe, and run it on a layer."
        super().__init__(
            intro, [self.image, self.axes, self.editor], [self.save_button, self.recipe_menu]
        )
        self._picker.follow()

    def recipe(self) -> Recipe:
        """Return the recipe in the editor."""
        return self.editor.recipe()

    def adopt(self, recipe: Recipe) -> None:
        """Put a recipe in the editor."""
        self.editor.adopt(recipe)
        self.axes.choose(recipe.axes_for(self.axes.value))

    def prepare(self) -> tuple[Work, Delivery]:
        recipe = self.recipe()
        picked = self._picker.picked(next((m.assumed_role for m in recipe.methods), ""))
        picked = replace(picked, spacing=picked.spacing or recipe.spacing_for(picked.axes))
        heritage, title = (
            Heritage(picked.layer, picked.axes),
            ", ".join(m.title for m in recipe.methods),
        )

        def deliver(result: Result) -> list[str]:
            self.save_button.offer(
                heritage.add(result, title or "copy", recipe.methods, self._viewer)
            )
            return account(result.recipe, result.rows)

        return restoring(picked, list(recipe.methods)), deliver


class Batch(JobWidget):
    """Run a recipe on a folder."""

    def __init__(self, napari_viewer: Viewer) -> None:
        self.editor, self.table = RecipeEditor(), TableView()
        self.inputs = FileEdit(mode=_FOLDER, name="inputs", label="images", tooltip="A folder.")
        self.output = FileEdit(
            mode=_FOLDER, name="output", label="results", tooltip="Another folder."
        )
        for edit in (self.inputs, self.output):
            edit.choose_btn.text, edit.choose_btn.max_width, edit.line_edit.min_width = "…", 30, 60
        self.format = ComboBox(
            name="format", choices=FORMATS, tooltip="auto keeps NIfTI and Zarr; the rest is TIFF."
        )
        self.axes = LineEdit(
            name="axes", tooltip="Such as TYX, where the files are wrong about them."
        )
        self.scheduler = LineEdit(
            name="scheduler", tooltip="The address of a dask scheduler. Empty for this computer."
        )
        self.overwrite = CheckBox(
            text="overwrite", name="overwrite", tooltip="Replace results instead of resuming."
        )
        self.recipe_menu = RecipeMenu(self, napari_viewer)
        super().__init__(
            "Run a recipe on every image of a folder. Run it again to resume.",
            [
                self.editor,
                self.inputs,
                self.output,
                self.format,
                self.axes,
                self.scheduler,
                self.overwrite,
            ],
            [self.recipe_menu],
            [self.table],
        )

    def recipe(self) -> Recipe:
        """Return the recipe in the editor."""
        return self.editor.recipe()

    def adopt(self, recipe: Recipe) -> None:
        """Put a recipe in the editor."""
        self.editor.adopt(recipe)

    def prepare(self) -> tuple[Work, Delivery]:
        recipe, format = self.recipe(), self.format.value
        inputs, output = (edit.line_edit.value.strip() for edit in (self.inputs, self.output))
        if not (inputs and output):
            raise RestoreError("Choose a folder of images, and another for the results.")
        options = Options(
            axes=self.axes.value.strip() or None,
            overwrite=self.overwrite.value,
            scheduler=self.scheduler.value.strip() or None,
        )
        source, target = Path(inputs).expanduser(), Path(output).expanduser()

        def deliver(summary: Summary) -> list[str]:
            shown = [
                {"n": n, "file": Path(r["file"]).name, "status": r["status"]}
                for n, r in enumerate(summary.rows, 1)
            ]
            self.table.show_rows(summary.rows, shown)
            return [str(summary), *summary.failures[:_MOST_FAILURES_TOLD]]

        def work(job: Job) -> Summary:
            return run_batch(
                recipe, [source], target, format=format, options=options, progress=job.progress
            )

        return work, deliver
