"""Results as new layers that line up with their source."""

import copy
from collections.abc import Iterator
from typing import Any

import numpy as np
from napari.layers import Image, Labels, Layer
from napari.viewer import Viewer

from napari_restore.api import Result

_PER_AXIS = ("scale", "translate", "units", "axis_labels")
_PLACEMENT = (*_PER_AXIS, "rotate", "shear", "affine")
_INHERITED = (
    *_PLACEMENT,
    *("rgb", "colormap", "contrast_limits", "gamma", "blending", "opacity"),
    *("interpolation2d", "interpolation3d", "rendering"),
)


class Heritage:
    """What results take over from a source layer. The layer may be removed meanwhile."""

    def __init__(self, layer: Image, axes: str) -> None:
        state = layer.as_layer_data_tuple()[1]
        self._look = {key: state[key] for key in _INHERITED}
        self._contrast_range = tuple(layer.contrast_limits_range)
        self._metadata = dict(layer.metadata)
        self._source, self._name, self._axes = layer, layer.name, axes

    def add(self, result: Result, title: str, viewer: Viewer) -> None:
        """Add the layers of a result, with the kernel below the image and labels above it."""
        for layer in self._layers(result, title):
            viewer.add_layer(layer)
        if self._look["blending"] == "additive":  # or the view would be source plus result
            self._source.visible = False

    def _layers(self, result: Result, title: str) -> Iterator[Layer]:
        if result.kernel is not None:
            kept = [n for n, letter in enumerate(self._axes) if letter != "S"]
            # The kernel has its Y and X last, whatever the source's order.
            order = sorted(range(len(kept)), key=lambda n: "YX".find(self._axes[kept[n]]))
            yield Image(
                result.kernel.transpose(np.argsort(order)),
                name=f"{self._name} (kernel)",
                metadata=self._recipe(result),
                rgb=False,
                colormap="magma",
                contrast_limits=(0, float(np.max(result.kernel))),
                **{key: [self._look[key][n] for n in kept] for key in _PER_AXIS},
            )
        image = Image(
            result.image,
            name=f"{self._name} ({title})",
            metadata=self._metadata | self._recipe(result),
            multiscale=False,
            **self._look,
        )
        image.contrast_limits_range = self._contrast_range
        image.contrast_limits = self._look["contrast_limits"]
        yield image
        if result.labels is not None:
            labels = result.labels
            if labels.ndim < image.ndim:  # the colours lie along an axis of the layer
                labels = np.broadcast_to(
                    np.expand_dims(labels, self._axes.index("S")), result.image.shape
                ).copy()
            place = {key: self._look[key] for key in _PLACEMENT}
            yield Labels(
                labels,
                name=f"{self._name} ({title} labels)",
                metadata=self._recipe(result),
                **place,
            )

    @staticmethod
    def _recipe(result: Result) -> dict[str, Any]:
        return {"recipe": copy.deepcopy(result.recipe)}
