"""A PSF as the mean of the single, unclipped beads in an image."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.spatial import KDTree

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.optics import Floats
from napari_restore.numerics.psf.repair import without_background
from napari_restore.numerics.psf.shape import centre_of, resampled, widths
from napari_restore.params import RestoreError

_MOST_BEADS = 100
_SEARCH_REACH = 48
# In full widths at half maximum. The widest window that leaves enough beads alone is used.
_LATERAL_REACHES = (10, 6, 4, 2.5, 1.7, 1.25)
_AXIAL_REACH = 6
_CLUMP = 1.7  # times the typical brightness


def averaged(stack: NDArray[Any], task: Task) -> tuple[Pixels, int]:
    """Return the centred mean bead of a ``ZYX`` stack, summing to 1, and the number of beads."""
    level = float(np.median(stack[:, ::3, ::3]))
    spots, heights = _spots(stack, level)
    typical = np.median(heights)
    usable = (heights < _CLUMP * typical) & [not _is_clipped(stack, spot) for spot in spots]
    if not usable.any():
        raise RestoreError("The beads are saturated; image them again with less light.")
    model = spots[usable][abs(heights[usable] - typical).argmin()]
    around = _cut(stack, level, model, (len(stack), _SEARCH_REACH, _SEARCH_REACH))
    found = np.array(widths(ndimage.gaussian_filter(around, 0.5)))
    size = np.where(np.isnan(found), np.divide(around.shape, 2), found)

    gaps = KDTree(spots[:, 1:]).query(spots[:, 1:], [2], p=math.inf)[0][:, 0]
    for factor in _LATERAL_REACHES:
        lateral = math.ceil(factor * size[1:].max())
        alone = usable & (gaps > lateral + min(2 * size[1:].max(), lateral))
        if alone.sum() >= usable.sum() / 3:
            break
    if not alone.any():
        raise RestoreError("No bead lies apart from the others; image a sparser slide.")
    reach = np.minimum(
        (math.ceil(_AXIAL_REACH * size[0]), lateral, lateral), np.array(stack.shape) // 2
    )

    chosen = spots[alone][:_MOST_BEADS]
    total, weight = np.zeros((2, *(2 * reach + 1)))
    for done, spot in enumerate(chosen):
        task.report(done / len(chosen))
        bead = _cut(stack, level, spot, reach + 2)
        centre = centre_of(ndimage.gaussian_filter(bead, 0.5), 0.5)
        total += resampled(bead, centre, (1, 1, 1), reach)
        weight += resampled(np.ones_like(bead), centre, (1, 1, 1), reach)
    # Where no bead's window lay inside the stack, the PSF is unknown; a rim of noise is needed.
    seen = ndimage.find_objects((weight > 0.9).astype(int))[0]
    psf = np.zeros_like(total)
    psf[seen] = without_background(total[seen] / np.maximum(weight[seen], 0.9), [])
    return np.asarray(psf / psf.sum(), np.float32), len(chosen)


def _spots(stack: NDArray[Any], level: float) -> tuple[NDArray[np.intp], Floats]:
    """Return the places of the bright spots and their heights."""
    # The median removes hot pixels.
    top = ndimage.gaussian_filter(ndimage.median_filter(stack.max(axis=0) - level, 3), 1)
    top -= np.median(top)
    least = max(12 * np.median(abs(top)), 0.08 * top.max())
    pieces, count = ndimage.label(top > least)
    if count == 0:
        raise RestoreError("No bead stands out from the noise; choose an image of bright beads.")
    # Rings and speckle around a bead are maxima too, but they are joined to a far higher one.
    highest = np.r_[math.inf, ndimage.maximum(top, pieces, np.arange(count) + 1)]
    summits, count = ndimage.label(top > 0.6 * highest[pieces], np.ones((3, 3)))
    places = ndimage.maximum_position(top, summits, np.arange(count) + 1)
    columns = [stack[:, max(y - 1, 0) : y + 2, max(x - 1, 0) : x + 2] for y, x in places]
    depths = [column.mean(axis=(1, 2)).argmax() for column in columns]
    return np.column_stack([depths, places]), np.array([top[place] for place in places])


def _cut(stack: NDArray[Any], level: float, spot: NDArray[np.intp], reach: Any) -> Floats:
    starts = np.maximum(spot - reach, 0)
    return np.asarray(stack[*map(slice, starts, spot + reach + 1)], np.float64) - level


def _is_clipped(stack: NDArray[Any], spot: NDArray[np.intp]) -> bool:
    around = _cut(stack, 0, spot, 2)
    top = around.max()
    # Detectors clip at one below a power of two.
    is_full_scale = top >= 255 and math.log2(top + 1).is_integer()
    return bool(is_full_scale and np.count_nonzero(around == top) > 1)
