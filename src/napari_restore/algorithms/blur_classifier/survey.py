"""A plane's tiles and their spectra, which are read one by one so that any size fits in memory."""

from itertools import pairwise

import numpy as np

from napari_restore.algorithms.blur_classifier.spectra import Spectrum, spectrum_of
from napari_restore.contract import Pixels, Sample, Window

_GREY_LIMIT = 1e4  # keeps the power of extreme outliers finite
_OUTLYING = 1.5  # from the middle of the image's range, which is 0 to 1
_LONE_SHARE = 0.05


def rows_of_tiles(sample: Sample, tile_size: int, binning: int = 1) -> list[list[Window]]:
    """Return each row of tiles, in pixels that are `binning` times as wide as the image's."""
    rows, columns = (_spans(length // binning, tile_size) for length in sample.shape[1:])
    return [[(down, across) for across in columns] for down in rows]


def spectra_of(tiles: list[Window], sample: Sample, binning: int = 1) -> list[Spectrum]:
    """Return their spectra. Each keeps to its tile, as a sharp neighbour would hide a blur."""
    return [spectrum_of(_grey(sample, tile, binning)) for tile in tiles]


def _spans(length: int, least: int) -> list[slice]:
    count = max(length // least, 1)
    return [slice(*ends) for ends in pairwise(length * n // count for n in range(count + 1))]


def _grey(sample: Sample, window: Window, binning: int) -> Pixels:
    colours = sample.read(tuple(slice(s.start * binning, s.stop * binning) for s in window))
    grey: Pixels = np.clip(colours, -_GREY_LIMIT, _GREY_LIMIT).sum(axis=0) / len(colours)
    _mend_hot_pixels(grey)
    if binning > 1:
        rows = grey.reshape(-1, binning, grey.shape[-1]).sum(axis=1)
        grey = np.asarray(sum(rows[:, n::binning] for n in range(binning)) / binning**2)
    return grey


def _mend_hot_pixels(plane: Pixels) -> None:
    """Level lone pixels far outside the image's range. One can flood a spectrum like noise."""
    if max(plane.max() - 0.5, 0.5 - plane.min()) <= _OUTLYING:
        return
    y, x = np.nonzero(np.abs(plane - 0.5) > _OUTLYING)
    around = np.pad(plane, 1, "reflect")[[y, y + 2, y + 1, y + 1], [x + 1, x + 1, x, x + 2]]
    levels = np.median(around, axis=0)
    # A streak, however thin, has two bright neighbours, which lift the median.
    is_lone = np.abs(levels - 0.5) < _LONE_SHARE * np.abs(plane[y, x] - 0.5) + 0.5
    plane[y[is_lone], x[is_lone]] = levels[is_lone]
