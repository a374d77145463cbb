"""The images of a file as layers with axes, scale and units."""

from collections.abc import Callable
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import dask.array
import numpy as np

from napari_restore import io
from napari_restore.gui.provenance import as_metadata
from napari_restore.io.lazy import rearranged
from napari_restore.params import RestoreError
from napari_restore.pipeline.axes import spatial_axes
from napari_restore.pipeline.source import Array

LayerData = tuple[Any, dict[str, Any], str]

_CHUNK_SIDE = 1024


def file_layers(path: Path, report: Callable[[RestoreError], None]) -> list[LayerData]:
    """Return a layer for each series of a file, lazy and multiscale where the file is.

    A series that cannot be read goes to `report`, unless none can.
    """
    recipe, name = io.read_recipe(path), io.split_name(path.absolute())[0]
    layers, errors = [], []
    for number in range(io.series_count(path)):
        try:
            layers.append(_layer(io.read_series(path, number), number, name, recipe))
        except RestoreError as error:
            errors.append(error)
    if not layers:
        raise errors[0]
    for each in errors:
        report(each)
    return layers


def _layer(series: io.Series, number: int, name: str, recipe: dict[str, Any] | None) -> LayerData:
    header = series.header
    axes = _shown_axes(header.axes, recipe)
    levels = [_shown(level, header.axes, axes) for level in series.levels]
    is_rgb = axes.endswith("S") and header.length("S") >= 3
    metadata: dict[str, Any] = {"recipe": recipe} if recipe else {}
    metadata |= as_metadata(replace(header, axes=axes, shape=levels[0].shape))
    if header.channels:
        metadata["channels"] = list(header.channels)
    if header.affine:  # napari cannot slice obliquely, so this only travels on to the writer
        metadata["affine"] = asdict(header.affine) | {"shape": [header.length(a) for a in "ZYX"]}
    settings = {
        "name": f"{name} [{number}: {series.label}]" if series.label else name,
        "rgb": is_rgb,
        "multiscale": len(levels) > 1,
        "contrast_limits": _contrast_limits(levels[-1], axes, is_rgb),
        "metadata": metadata,
        **_calibration(header, axes[:-1] if is_rgb else axes),
    }
    return levels if len(levels) > 1 else levels[0], settings, "image"


def _shown_axes(axes: str, recipe: dict[str, Any] | None) -> str:
    """Put Y and X last, as napari shows them, or go back to the order of the run."""
    if recipe and sorted(recipe.get("axes") or "") == sorted(axes):
        return str(recipe["axes"])  # the widgets take the roles from it
    return "".join(sorted(axes, key="YXS".find))


def _shown(level: Array, axes: str, shown: str) -> Any:
    if isinstance(level, np.ndarray):
        return np.asarray(rearranged(level, axes, shown))
    chunks = [_CHUNK_SIDE if letter in "YXS" else 1 for letter in shown]
    return dask.array.from_array(
        level if axes == shown else rearranged(level, axes, shown),
        chunks,
        name=False,
        fancy=False,
        meta=np.empty((0,) * len(axes), level.dtype),
    )


def _calibration(header: io.Header, axes: str) -> dict[str, Any]:
    steps = {a: step for a, step in header.steps.items() if a in axes}
    if not {"X", "Y"} <= set(steps):
        steps = {a: step for a, step in steps.items() if a == "T"}
    length, micrometres = ("mm", 1e3) if steps.get("X", 0) >= 100 else ("um", 1)
    factors = dict.fromkeys(spatial_axes(axes), micrometres)
    # Voxels of unknown depth count as cubes, as they do in a run on the file itself.
    sizes = ({"Z": steps["X"]} if "X" in steps else {}) | steps
    return {
        "axis_labels": tuple(axes),
        "scale": [sizes[a] / factors.get(a, 1) if a in sizes else 1 for a in axes],
        "translate": [header.origin.get(a, 0) / factors.get(a, 1) * (a in steps) for a in axes],
        "units": tuple(("s" if a == "T" else length) if a in steps else "pixel" for a in axes),
    }


def _contrast_limits(level: Any, axes: str, is_rgb: bool) -> tuple[float, float]:
    """Return the range of the values, which for a lazy image come from its middle."""
    if is_rgb and level.dtype == np.uint8:
        return 0, 255
    if not isinstance(level, np.ndarray):
        reach = {"Y": _CHUNK_SIDE // 2, "X": _CHUNK_SIDE // 2, "C": 4, "S": 4}
        middles = [(n // 2, reach.get(a, 0)) for a, n in zip(axes, level.shape, strict=True)]
        level = np.asarray(level[tuple(slice(max(0, m - r), m + r + 1) for m, r in middles)])
    finite = level[np.isfinite(level)] if level.dtype.kind == "f" else level
    low, high = (float(finite.min()), float(finite.max())) if finite.size else (0.0, 1.0)
    return low, high if high > low else low + max(1, abs(low))
