"""The button that saves, loads and copies a widget's recipe."""

from collections.abc import Callable
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any, Protocol

from magicgui.widgets import PushButton
from napari.viewer import Viewer
from qtpy.QtWidgets import QApplication, QMenu

from napari_restore.gui.parts import path_to_open, path_to_save
from napari_restore.params import RestoreError
from napari_restore.recipes import Recipe


class Owner(Protocol):
    """A widget that has a recipe."""

    status: Any

    def recipe(self) -> Recipe:
        """Return the recipe that the controls describe."""

    def adopt(self, recipe: Recipe) -> None:
        """Set the controls from a recipe."""

    def explaining(self) -> AbstractContextManager[None]:
        """Show bad input as the widget's message."""


class RecipeMenu(PushButton):
    """A menu of what can be done with a recipe."""

    def __init__(self, owner: Owner, viewer: Viewer) -> None:
        super().__init__(text="Recipe", name="recipe", tooltip="Save, load or copy the settings.")
        self._owner, self._viewer = owner, viewer
        self.menu = QMenu(self.native)
        self.native.setMenu(self.menu)
        self._add("Save…", lambda: self.save(path_to_save("Save the recipe", "json")))
        self._add("Load…", lambda: self.load(path_to_open("Choose a recipe or a result file")))
        self._add("Take from the selected layer", self._take)
        self._add("Copy as Python", lambda: self._copy(owner.recipe().as_python()))
        self._add("Copy as a command", lambda: self._copy(owner.recipe().as_command()))

    def save(self, path: Path | None) -> None:
        """Write the recipe to a file."""
        if path is not None:
            self._owner.recipe().save(path)
            self._owner.status.value = f"Wrote {path}"

    def load(self, path: Path | None) -> None:
        """Take the recipe of a ``.json`` or a result file."""
        if path is not None:
            self._owner.status.value = f"Loaded {path.name}"
            self._adopt(path)

    def _adopt(self, source: Path | dict[str, Any]) -> None:
        try:
            recipe = Recipe.load(source)
        except RestoreError as error:  # an earlier step may need a PSF that is not at hand
            recipe = Recipe.load(source, earlier=False)
            self._owner.status.value += f", without the steps that made its source. {error}"
        self._owner.adopt(recipe)

    def _add(self, text: str, action: Callable[[], None]) -> None:
        def explained() -> None:
            with self._owner.explaining():
                action()

        self.menu.addAction(text, explained)

    def _take(self) -> None:
        layer = self._viewer.layers.selection.active
        if layer is None or "recipe" not in layer.metadata:
            raise RestoreError("Select one result in the layer list; only results hold a recipe.")
        self._owner.status.value = f"Took the recipe of {layer.name}"
        self._adopt(layer.metadata["recipe"])

    def _copy(self, text: str) -> None:
        if (clipboard := QApplication.clipboard()) is not None:
            clipboard.setText(text)
        self._owner.status.value = f"Copied:\n{text}"
