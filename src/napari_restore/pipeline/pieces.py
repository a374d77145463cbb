"""One tile, from the input's pixels to the result's. Runs and previews share this."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from napari_restore.contract import Filter, Labels, Map, Pixels, Task
from napari_restore.params import RestoreError
from napari_restore.pipeline.cluster import Here
from napari_restore.pipeline.source import Source
from napari_restore.pipeline.tiles import Tile, with_halo

_FEATHER = 17  # pixels over which a confined change fades out


@dataclass(frozen=True)
class Piece:
    """The core of a tile: ``(colours, *axes)`` values in the user's units, labels and sums."""

    values: Pixels
    labels: Labels | None = None
    tally: Any = 0


def piece(
    method: Filter[Any], source: Source, fit: Any, tile: Tile, workers: Here, task: Task
) -> Piece:
    """Apply a fitted method to one tile."""
    read = source.unfilled if method.takes_missing else source.read
    pixels, core = read(tile.padded), (slice(None), *tile.core_in_padded)
    region = None if method.confined_to is None else source.mask(method.confined_to)
    if region is not None:
        pixels = np.where(region[tile.padded], pixels, method.degraded(pixels, fit))
    restored = workers.call(method.apply, task, pixels, fit)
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
        change *= _confinement(region, tile)
    return Piece(source.changed(tile.core, change), labels)


def _confinement(mask: np.ndarray, tile: Tile) -> Pixels:
    """Return weights that rise from 0 at the edge of a mask to 1 within it."""
    from scipy.ndimage import uniform_filter

    halo = (0,) * (mask.ndim - 2) + (_FEATHER,) * 2
    around = with_halo(tile.core, halo, mask.shape)
    inside = mask[around.padded].astype(np.float32)
    weights = inside * (2 * uniform_filter(inside, _FEATHER, axes=(-2, -1)) - 1).clip(0)
    return np.asarray(weights[around.core_in_padded])
