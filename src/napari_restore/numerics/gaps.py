"""A first guess at missing pixels, for solvers that then give them no weight."""

import numpy as np

from napari_restore.contract import Pixels


def bridged(image: Pixels) -> Pixels:
    """Replace each NaN by linear interpolation along all axes, of which the shortest counts most.

    An image without any measurement becomes 0.
    """
    gaps = np.isnan(image)
    if gaps.all():
        return np.zeros_like(image)
    while gaps.any():  # a pixel may have no measurement on any of its lines
        total, weight = np.zeros((2, np.count_nonzero(gaps)), np.float32)
        for axis, length in enumerate(image.shape):
            line = np.arange(length, dtype=np.int32).reshape(-1, *[1] * (image.ndim - 1 - axis))
            pull, closeness = np.zeros((2, len(total)), np.float32)
            for way in (np.s_[:], np.s_[::-1]):
                view = (slice(None),) * axis + (way,)
                last = np.maximum.accumulate(np.where(gaps[view], -1, line), axis)
                values = np.take_along_axis(image[view], last, axis)[view][gaps]
                distances, is_found = (line - last)[view][gaps], last[view][gaps] >= 0
                pull += np.where(is_found, values, 0) / distances
                closeness += is_found / distances
            total += pull * closeness
            weight += closeness**2
        image = image.copy()
        image[gaps] = total / np.where(weight > 0, weight, np.nan)
        gaps = np.isnan(image)
    return image
