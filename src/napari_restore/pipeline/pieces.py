"""One tile, from the input's pixels to the result's. Runs and previews share this."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Filter, Labels, Map, Pixels, Task
from napari_restore.params import RestoreError
from napari_restore.pipeline.cluster import Here
from napari_restore.pipeline.source import Source
from napari_restore.pipeline.tiles import Tile

_FEATHER = 17  # pixels over which a confined change fades out

_Region = NDArray[np.bool_] | None


@dataclass(frozen=True)
class Piece:
    """The core of a tile: ``(colours, *axes)`` values in the user's units, labels and sums."""

    values: Pixels
    labels: Labels | None = None
    tally: Any = 0


def pieces(
    method: Filter[Any], fitted: Sequence[tuple[Source, Any]], tile: Tile, workers: Here, task: Task
) -> list[Piece]:
    """Apply a method to one tile of each of some images, which come with their fits."""
    given, regions = zip(
        *(_given(method, source, fit, tile) for source, fit in fitted), strict=True
    )
    restored = workers.call(method.apply_batch, task, given, [fit for _, fit in fitted])
    return [
        _piece(method, source, fit, tile, pixels, result, region)
        for (source, fit), pixels, result, region in zip(
            fitted, given, restored, regions, strict=True
        )
    ]


def _given(method: Filter[Any], source: Source, fit: Any, tile: Tile) -> tuple[Pixels, _Region]:
    """Return what the method is to see, and the part that may change if that is not all."""
    pixels = (source.unfilled if method.takes_missing else source.read)(tile.padded)
    region = None if method.confined_to is None else source.mask(method.confined_to)[tile.padded]
    if (spared := method.spared(pixels, fit)) is not None and spared.any():
        region = ~spared if region is None else region & ~spared
    if region is not None:
        pixels = np.where(region, pixels, method.degraded(pixels, fit))
    return pixels, region


def _piece(
    method: Filter[Any],
    source: Source,
    fit: Any,
    tile: Tile,
    pixels: Pixels,
    restored: Pixels,
    region: _Region,
) -> Piece:
    core = (slice(None), *tile.core_in_padded)
    if not np.isfinite(restored[core]).all():
        raise RestoreError(
            f"{method.title} overflowed on this image; "
            "set any extreme no-data values to NaN and run it again."
        )
    labels = None
    if method.gives_labels:
        measured = source.measured(tile.core)
        labels = method.labels(restored, fit)[tile.core_in_padded] * measured
        if isinstance(method, Map):
            values = np.where(measured, restored[core][:1], np.nan)
            return Piece(values, labels, method.tally(restored[core], labels))
    change = restored[core] - pixels[core]
    if method.takes_missing:
        change[np.isnan(change)] = 0  # a no-data marker stays what it was
    if region is not None:
        change *= _confinement(region)[tile.core_in_padded]
    return Piece(source.changed(tile.core, change), labels)


def _confinement(region: NDArray[np.bool_]) -> Pixels:
    """Return weights that rise from 0 at the edge of a region to 1 within it."""
    from scipy.ndimage import uniform_filter

    inside = region.astype(np.float32)
    return np.asarray(inside * (2 * uniform_filter(inside, _FEATHER, axes=(-2, -1)) - 1).clip(0))
