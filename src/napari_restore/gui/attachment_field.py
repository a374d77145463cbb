"""The control of a parameter that is data: a PSF, a region or weights."""

from pathlib import Path
from typing import Any

import numpy as np
from magicgui.widgets import ComboBox, Container
from magicgui.widgets.bases import Widget
from napari.layers import Image, Labels, Shapes
from napari.viewer import Viewer
from skimage.draw import polygon2mask

from napari_restore.attachments import PSF, Region
from napari_restore.gui.axes import is_calibrated, layer_axes, layer_steps
from napari_restore.gui.parts import button, keep_narrow, notifying, path_to_open
from napari_restore.gui.picker import TRANSIENT, Picker, finest, image_layers
from napari_restore.jobs import attachment_from
from napari_restore.params import Attachment, Parameter, RestoreError
from napari_restore.pipeline.axes import with_role

_LAYER_KINDS: dict[type, Any] = {PSF: (Image,), Region: (Shapes, Labels)}
_MOST_PSF_VOXELS = 2**28


class AttachmentField(Container[Widget]):
    """A list of the layers that could serve, and a button for a file."""

    def __init__(self, parameter: Parameter, viewer: Viewer, picker: Picker) -> None:
        self.parameter, self._viewer, self._picker = parameter, viewer, picker
        self._held: list[tuple[str, Attachment]] = []
        self._is_chosen_by_hand = False
        self.control = ComboBox(choices=self._choices, name=parameter.name)
        keep_narrow(self.control.native)
        browse = button("…", "Read it from a file.", self._browse)
        browse.max_width = 30
        super().__init__(
            widgets=[self.control, browse],
            layout="horizontal",
            labels=False,
            name=parameter.name,
            label=parameter.kind.__name__ if parameter.kind is PSF else parameter.name,
            tooltip=f"<p>{parameter.help}</p>",
        )
        self.margins = (0, 0, 0, 0)
        self.control.native.activated.connect(self._note_choice)
        viewer.layers.events.inserted.connect(self._offer_psf)
        self._offer_psf()

    @property
    def value(self) -> Attachment | None:
        """The data as it is now."""
        chosen = self.control.value
        if chosen is None and self.parameter.required:
            raise RestoreError(f"Choose a {self.label}: a layer, or a file with the … button.")
        if isinstance(chosen, Shapes | Labels):
            return self._region(chosen)
        data: Attachment | None = _psf(chosen) if isinstance(chosen, Image) else chosen
        if isinstance(data, PSF) and self._picker.image.value is not None:
            picked = self._picker.picked()
            if picked.spacing and not is_calibrated(picked.layer, picked.axes):
                return PSF(data.values, data.axes)
        return data

    @value.setter
    def value(self, value: Any) -> None:
        self.hold("from the recipe", value)

    def hold(self, name: str, value: Any) -> None:
        """Choose a layer, nothing, or data that no layer holds."""
        if isinstance(value, Attachment):
            self._held = [(name, value)]
        self.control.reset_choices()
        self.control.value, self._is_chosen_by_hand = value, True

    def show_estimate(self, values: list[Any]) -> None:
        """Do nothing, as data is never estimated."""

    def _choices(self, _: Widget) -> list[tuple[str, Any]]:
        kinds: Any = _LAYER_KINDS.get(self.parameter.kind, ())
        layers = [
            (layer.name, layer)
            for layer in self._viewer.layers
            if isinstance(layer, kinds) and TRANSIENT not in layer.metadata
        ]
        nothing = {PSF: "choose…", Region: "whole image"}.get(self.parameter.kind, "shipped")
        return [(nothing, None), *layers, *self._held]

    def _note_choice(self) -> None:
        self._is_chosen_by_hand = True

    def _offer_psf(self) -> None:
        """Take the newest layer that is plainly a PSF, until the user chooses."""
        if self.parameter.kind is not PSF or self._is_chosen_by_hand:
            return
        self.control.reset_choices()
        for _, layer in image_layers(self._viewer):
            if "psf_axes" in layer.metadata or (
                "psf" in layer.name.lower() and not self.control.value
            ):
                self.control.value = layer

    def _browse(self) -> None:
        if (path := path_to_open(f"Choose the {self.label}")) is not None:
            with notifying(path):
                self.read(path)

    def read(self, path: Path) -> None:
        """Take the data from a file."""
        self.hold(path.name, attachment_from(path, self.parameter.kind))

    def _region(self, layer: Shapes | Labels) -> Region:
        picked = self._picker.picked()
        axes = picked.axes.replace("S", "")
        if isinstance(layer, Labels):
            mask = np.asarray(finest(layer))
            return Region(mask, axes[-mask.ndim :] if mask.ndim <= len(axes) else None)
        # A shape serves for every plane, wherever it was drawn.
        plane = [n for n, letter in enumerate(picked.axes) if letter in "YX"]
        mask = np.zeros([picked.data.shape[n] for n in plane], bool)
        for vertices, kind in zip(layer.data, layer.shape_type, strict=True):
            lead = self._viewer.dims.point[: self._viewer.dims.ndim - layer.ndim]
            world = [(*lead, *layer.data_to_world(vertex)) for vertex in vertices]
            outline = np.array([picked.layer.world_to_data(point) for point in world])[:, plane]
            mask |= polygon2mask(mask.shape, _ellipse(outline) if kind == "ellipse" else outline)
        return Region(mask, "".join(picked.axes[n] for n in plane))


def _ellipse(box: np.ndarray) -> np.ndarray:
    angles = np.linspace(0, 2 * np.pi, 64)[:, None]
    across = np.cos(angles) * (box[1] - box[0]) + np.sin(angles) * (box[3] - box[0])
    return np.asarray(box.mean(axis=0) + across / 2)


def _psf(layer: Image) -> PSF:
    data, axes = finest(layer), layer_axes(layer) + "S" * layer.rgb
    if np.prod(data.shape) > _MOST_PSF_VOXELS:
        raise RestoreError(f"{layer.name} is too large for a PSF; crop it around one bead.")
    deep = with_role(axes, "Z")
    steps = layer_steps(layer, deep) if is_calibrated(layer, deep) else {}
    return PSF.labelled(np.asarray(data), axes, steps)
