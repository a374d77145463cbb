"""Results as new layers that line up with their source."""

import copy
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from napari.layers import Image, Labels
from napari.utils.colormaps import CyclicLabelColormap, DirectLabelColormap
from napari.viewer import Viewer
from numpy.typing import NDArray

from napari_restore.api import Result
from napari_restore.contract import Map, Method, Pixels, Row, Window
from napari_restore.estimates import position
from napari_restore.gui.provenance import as_metadata, file_header
from napari_restore.pipeline.axes import Layout

TILE_CLASSES = "tile_classes"  # in the metadata of labels that number tiles
_MOST_CYCLIC_COLOURS = 2**16
_PER_AXIS = ("scale", "translate", "units", "axis_labels")
_PLACEMENT = (*_PER_AXIS, "rotate", "shear", "affine")
_INHERITED = (
    *_PLACEMENT,
    *("rgb", "colormap", "contrast_limits", "gamma", "blending", "opacity"),
    *("interpolation2d", "interpolation3d", "rendering"),
)
# From label 1 up; they stay apart for the common kinds of colour blindness.
CLASS_COLOURS = ("#009e73", "#e69f00", "#56b4e9", "#cc79a7")
_LARGEST_TEXTURE = 8192


class Heritage:
    """What results take over from a source layer. The layer may be removed meanwhile."""

    def __init__(self, layer: Image, axes: str) -> None:
        state = layer.as_layer_data_tuple()[1]
        self._look = {key: state[key] for key in _INHERITED}
        self._contrast_range = tuple(layer.contrast_limits_range)
        self._metadata = {
            k: v for k, v in layer.metadata.items() if k not in ("psf_axes", TILE_CLASSES)
        }
        self._metadata |= as_metadata(file_header(layer))
        made_by = layer.metadata.get("recipe")
        self._history = {}
        if isinstance(made_by, dict) and made_by.get("steps") and made_by.get("axes") == axes:
            steps = [*made_by.get("earlier", ()), *made_by["steps"]]
            self._history["earlier"] = [
                {k: step[k] for k in ("method", "parameters")} for step in steps
            ]
        self._source, self._name, self._axes = layer, layer.name, axes

    def add(
        self, result: Result, title: str, methods: Sequence[Method], viewer: Viewer
    ) -> Image | Labels:
        """Add the layers of a result, with the kernel below the image and labels above it.

        Return the restored image, or else the labels.
        """
        is_map = any(isinstance(method, Map) for method in methods)
        layers = list(self._layers(result, title, methods, is_map))
        for layer in layers:
            layer.metadata["recipe"] = copy.deepcopy(result.recipe | self._history)
            viewer.add_layer(layer)
        if result.image is None or is_map:
            return layers[-1]
        if self._look["blending"] == "additive":
            self._source.visible = False  # or the view would be source plus result
        return [layer for layer in layers if isinstance(layer, Image)][-1]

    def restored(self, pixels: Pixels, title: str, window: Window | None = None) -> Image:
        """Return a layer that looks like the source. A `window` of it is put in its place."""
        levels = self._levels(pixels)
        image = Image(
            levels if len(levels) > 1 else pixels,
            name=f"{self._name} ({title})",
            metadata=dict(self._metadata),
            multiscale=len(levels) > 1,
            **self._look | ({"translate": self.origin_of(window)} if window else {}),
        )
        image.contrast_limits_range = self._contrast_range
        image.contrast_limits = self._look["contrast_limits"]
        return image

    def origin_of(self, window: Window) -> NDArray[np.float64]:
        """Return the `translate` of a layer that holds a window of the source."""
        layer = self._source
        corner = layer.data_to_world([span.start or 0 for span in window[: layer.ndim]])
        return np.asarray(layer.affine.inverse(corner))

    def _levels(self, pixels: NDArray[Any]) -> list[NDArray[Any]]:
        """Return views at half, quarter... size of a plane that is too large to show at once."""
        levels, lengths = (
            [pixels],
            [n for n, a in zip(pixels.shape, self._axes, strict=False) if a in "YX"],
        )
        while max(lengths) > (_LARGEST_TEXTURE if len(levels) == 1 else 2048) << (len(levels) - 1):
            halved = (slice(None, None, 2 if a in "YX" else 1) for a in self._axes[: pixels.ndim])
            levels.append(levels[-1][*halved])
        return levels

    def _layers(
        self, result: Result, title: str, methods: Sequence[Method], is_map: bool
    ) -> Iterator[Image | Labels]:
        place = {key: self._look[key] for key in _PLACEMENT}
        if result.kernel is not None and result.kernel_axes is not None:
            yield self._kernel(result, result.kernel, result.kernel_axes)
        if is_map:
            yield Image(
                self._spread(result.image),
                name=f"{self._name} ({title} probability)",
                rgb=False,
                colormap="inferno",
                contrast_limits=(0, 1),
                opacity=0.5,
                visible=False,
                **place,
            )
        elif result.image is not None:
            yield self.restored(result.image, title)
        if result.labels is not None:
            names = next(m.label_names for m in reversed(methods) if m.gives_labels)
            labels, classes = result.labels, list(range(1, len(names)))
            rows: Sequence[Row] = [{"class": name} for name in names[1:]]
            metadata = dict(self._metadata) if "S" not in self._axes else {}
            if result.tile_rows:
                labels, classes = self._numbered_tiles(result.labels, result.tile_rows)
                metadata[TILE_CLASSES] = classes
                rows = [_on_hover(row) for row in result.tile_rows]
            look = _class_look(classes, rows) if names else {}
            yield Labels(
                self._spread(labels),
                name=f"{self._name} ({title} labels)",
                metadata=metadata,
                **place,
                **look,
            )

    def _spread(self, grey: NDArray[Any]) -> NDArray[Any]:
        """Repeat values for each colour, where the colours lie along an axis of the layer."""
        if "S" not in self._axes or self._look["rgb"]:
            return grey
        axis = self._axes.index("S")
        return np.repeat(np.expand_dims(grey, axis), self._source.data.shape[axis], axis)

    def _numbered_tiles(
        self, classes: NDArray[np.uint8], rows: Sequence[Row]
    ) -> tuple[NDArray[Any], list[int]]:
        """Give each tile its own label, since napari shows features by label."""
        layout = Layout(self._axes.replace("S", ""), classes.shape)
        numbers, found = np.zeros(classes.shape, np.min_scalar_type(len(rows))), []
        for number, row in enumerate(rows, 1):
            window = slice(row["top"], row["bottom"]), slice(row["left"], row["right"])
            index = layout.index(tuple(position(row).values()), window)
            numbers[index] = number
            found.append(int(classes[index].flat[0]))
        return numbers, found

    def _kernel(self, result: Result, kernel: Pixels, axes: str) -> Image:
        own = result.recipe["steps"][-1].get("assumed_axes", self._axes)
        arranged, kept = laid_out(kernel, axes, own[: self._source.ndim])
        return Image(
            arranged,
            name=f"{self._name} (kernel)",
            metadata={"psf_axes": "".join(own[n] for n in kept)},
            rgb=False,
            colormap="magma",
            visible=self._look["blending"] != "additive",  # or it would shine through the result
            contrast_limits=(0, float(np.max(kernel))),
            **{key: [self._look[key][n] for n in kept] for key in _PER_AXIS},
        )


def laid_out(values: NDArray[Any], axes: str, image_axes: str) -> tuple[NDArray[Any], list[int]]:
    """Put a kernel's axes where an image has them. Also return the image's axes that it spans.

    napari lines layers up by their last axes, so those between get a length of 1.
    """
    places: list[int] = []
    for letter in axes:
        places.append(next(n for n, a in enumerate(image_axes) if a == letter and n not in places))
    kept = list(range(min(places), len(image_axes)))
    missing = [i for i, n in enumerate(kept) if n not in places]
    return np.expand_dims(values.transpose(np.argsort(places)), missing), kept


def _on_hover(row: Row) -> Row:
    hidden = {*position(row), "top", "bottom", "left", "right"}
    return {name: value for name, value in row.items() if name not in hidden}


def _class_look(classes: Sequence[int], rows: Sequence[Row]) -> dict[str, Any]:
    import pandas

    colours = [CLASS_COLOURS[kind - 1] if kind else "transparent" for kind in (0, *classes)]
    # A direct colormap freezes the window for a second, while napari compiles for it.
    colormap = (
        CyclicLabelColormap(colors=colours)
        if len(colours) <= _MOST_CYCLIC_COLOURS
        else DirectLabelColormap(color_dict=dict([*enumerate(colours), (None, "transparent")]))
    )
    return {
        "colormap": colormap,
        "features": pandas.DataFrame(list(rows)).assign(index=range(1, len(rows) + 1)),
        "opacity": 0.35,
    }
