"""The spectra of a plane's tiles, read row by row so that any size fits in memory."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from napari_restore.algorithms.blur_classifier.spectra import Spectrum, spectrum_of
from napari_restore.contract import Pixels, Sample, Task, Window

_GREY_LIMIT = 1e4  # keeps the power of extreme outliers finite


def rows_of_tiles(
    sample: Sample, tile_size: int, task: Task, binning: int = 1
) -> Iterator[list[tuple[Window, Spectrum]]]:
    """Yield each row of tiles, with their spectra.

    No window reaches beyond its tile, since a little of a sharp neighbour would hide a blur. All
    sizes count pixels that are `binning` times as wide as the image's.
    """
    rows, columns = (_spans(length // binning, tile_size) for length in sample.shape[1:])
    for n, down in enumerate(rows):
        task.report(n / len(rows))
        windows = [(down, across) for across in columns]
        yield [(window, spectrum_of(_grey(sample, window, binning))) for window in windows]


def _spans(length: int, least: int) -> list[slice]:
    count = max(length // least, 1)
    return [slice(*ends) for ends in pairwise(length * n // count for n in range(count + 1))]


def _grey(sample: Sample, window: Window, binning: int) -> Pixels:
    colours = sample.read(tuple(slice(s.start * binning, s.stop * binning) for s in window))
    clipped = np.clip(colours, -_GREY_LIMIT, _GREY_LIMIT)
    rows = clipped.reshape(len(colours), -1, binning, colours.shape[-1]).sum(axis=(0, 2))
    sums = sum(rows[:, offset::binning] for offset in range(binning))
    return np.asarray(sums / (len(colours) * binning**2))
