"""What a layer's axes mean, and the controls with which users correct that."""

from typing import Any

from magicgui.widgets import ComboBox, Container
from napari.layers import Image

from napari_restore.gui.provenance import file_header
from napari_restore.pipeline.axes import (
    UNKNOWN,
    Spacing,
    spacing_of,
    spatial_axes,
    steps_of,
    trailing_steps,
)

_ROLES = {
    "T": "time",
    "C": "channel",
    "Z": "Z (depth)",
    "Y": "Y",
    "X": "X",
    "S": "RGB samples",
    UNKNOWN: "plane by plane",
}
_LABELS = {
    "T": ("t", "time", "frame", "frames", "timepoint"),
    "C": ("c", "ch", "channel", "channels"),
    "Z": ("z", "depth", "slice", "slices"),
    "Y": ("y", "row", "rows"),
    "X": ("x", "col", "column", "columns"),
}


def layer_axes(layer: Image) -> str:
    """Return a letter for each of a layer's dimensions (RGB is not one).

    The run that made the layer decides, then the axis labels, its file, and the units.
    """
    if len(own := layer.metadata.get("psf_axes", "")) == layer.ndim:
        return str(own)
    if recipe := _recipe(layer):
        return str(recipe["axes"][: layer.ndim])
    by_label = {label: letter for letter, labels in _LABELS.items() for label in labels}
    letters = [by_label.get(str(label).lower(), UNKNOWN) for label in layer.axis_labels]

    def offer(n: int, letter: str) -> None:
        if letters[n] == UNKNOWN and letter in _ROLES and letter not in letters:
            letters[n] = letter

    if (header := file_header(layer)) is not None:
        for n, letter in enumerate(header.axes[: layer.ndim]):
            offer(n, letter)
    for letter in "XY":
        for n in reversed(range(layer.ndim)):
            offer(n, letter)
    for n in reversed(range(layer.ndim)):
        quantity = 1 * layer.units[n]
        offer(n, "Z" if quantity.check("[length]") else "T" if quantity.check("[time]") else "")
    return "".join(letters)


def layer_steps(layer: Image, axes: str) -> dict[str, float]:
    """Return the micrometres per pixel of the spatial axes that have any, by letter.

    A scale without units is taken as it is; see `is_calibrated`.
    """
    if own := layer.metadata.get("psf_spacing"):
        return trailing_steps(own)
    places = {a: axes.index(a) for a in spatial_axes(axes)}
    steps = {a: abs(layer.scale[n]) * layer.units[n] for a, n in places.items()}
    lengths = {a: float(s.to("um").magnitude) for a, s in steps.items() if s.check("[length]")}
    if {"Y", "X"} <= set(lengths):
        return lengths
    if any(step.magnitude != 1 for step in steps.values()):
        return {a: float(step.magnitude) for a, step in steps.items()}
    if recipe := _recipe(layer):
        return steps_of(recipe["spacing"], recipe["axes"])
    return dict(header.steps) if (header := file_header(layer)) else {}


def layer_spacing(layer: Image, axes: str) -> Spacing | None:
    """Return `layer_steps` as `napari_restore.run` takes them."""
    return spacing_of(layer_steps(layer, axes), axes)


def is_calibrated(layer: Image, axes: str) -> bool:
    """Return whether the steps are lengths. A scale such as (2, 1, 1) gives only their ratios."""
    has_unit = (1 * layer.units[axes.index("X")]).check("[length]")
    return bool(has_unit or layer_steps(layer, axes).get("X", 1) != 1)


def _recipe(layer: Image) -> dict[str, Any] | None:
    """Return the recipe of a restored image, unless the layer has other dimensions by now."""
    recipe = layer.metadata.get("recipe")
    is_ours = isinstance(recipe, dict) and "napari-restore" in recipe.get("versions", ())
    return recipe if is_ours and len(recipe["axes"]) == len(layer.data.shape) else None


class AxisRoles(Container[ComboBox]):
    """A choice of role for each axis of a layer. A plain 2D layer needs none."""

    def __init__(self) -> None:
        super().__init__(name="axes", label="axes", labels=False)
        self.margins = (0, 0, 0, 0)
        self._rgb = False
        self._described: object = ()

    def describe(self, layer: Image | None) -> None:
        """Fill in the roles from `layer`, and keep the user's choices if it says nothing new."""
        described = layer and (layer.unique_id, layer_axes(layer), layer.data.shape)
        if described == self._described:
            return
        self._described = described
        self.clear()
        self._rgb = layer is not None and layer.rgb
        if layer is not None:
            for letter, length in zip(layer_axes(layer), layer.data.shape, strict=False):
                choices = [(f"{role}  ·  {length}", key) for key, role in _ROLES.items()]
                tooltip = f"What the axis of length {length} holds. Channels are never mixed."
                self.append(ComboBox(choices=choices, value=letter, tooltip=tooltip))
        self.visible = len(self) > 2

    def choose(self, axes: str) -> None:
        """Set the roles."""
        for choice, letter in zip(self, axes, strict=False):
            choice.value = letter if letter in _ROLES else UNKNOWN

    @property
    def value(self) -> str:
        """The axes of the layer's data, as `napari_restore.run` takes them."""
        return "".join(choice.value for choice in self) + "S" * self._rgb
