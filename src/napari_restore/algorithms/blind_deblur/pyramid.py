"""MAP estimation of the kernel, from coarse to fine."""

import math

import numpy as np
from scipy import ndimage

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.edges import fit_to_edges
from napari_restore.algorithms.blind_deblur.texture import fit_to_texture
from napari_restore.contract import Pixels, Task

_ZOOM = math.sqrt(2)
_COARSEST_SIZE = 5
_ALTERNATIONS = 7
# An edge costs less and less, so that the strongest edges decide first and finer ones join in.
_FIRST_COST = 0.01
_LAST_COST = 0.0005
_ANTIALIAS = 0.47
_NOISE_PASSED = 0.63  # by that filter, relative to the scale
_SLACK = 4.5  # taps


def estimate_kernel(
    plane: Pixels, size: int, sigma: float, log_weight: float, task: Task
) -> Pixels:
    """Return the most probable kernel of at most `size` taps a side, centred on its mass."""
    levels = max(int(math.log(size / _COARSEST_SIZE, _ZOOM)), 0) + 1
    costs = np.geomspace(_FIRST_COST, _LAST_COST, levels * _ALTERNATIONS).reshape(levels, -1)
    blur = np.outer([0.25, 0.5, 0.25], [0.25, 0.5, 0.25]).astype(np.float32)
    for level in range(levels):
        scale = _ZOOM ** (level + 1 - levels)
        part = task.part(scale**2 / 2 if level else 0, scale**2)
        small, noise = _reduced(plane, sigma, scale) if scale < 1 else (plane, sigma)
        side = math.ceil(size * scale) | 1
        if level:
            # Taps far from the path found so far could only fit noise.
            side = min(side, 2 * math.ceil(kernels.reach(blur) * _ZOOM + _SLACK) + 1)
        blur = kernels.centred(blur, side, _ZOOM if level else 1)
        blur = fit_to_edges(small, blur, noise, costs[level], part.part(0, 0.55))
        # Interpolation thickens the kernel, so it is centred before the step that thins it.
        blur = kernels.centred(blur, side)
        blur = fit_to_texture(small, blur, noise, log_weight, part.part(0.55, 1))
    return kernels.centred(
        kernels.within(blur, size), min(size, 2 * math.ceil(kernels.reach(blur)) + 1)
    )


def _reduced(plane: Pixels, sigma: float, scale: float) -> tuple[Pixels, float]:
    """Return a smaller copy of the plane, and the noise that is left in it."""
    smooth = ndimage.gaussian_filter(plane, _ANTIALIAS * math.sqrt(scale**-2 - 1), truncate=3)
    for axis, length in enumerate(plane.shape):
        places = np.arange(0, length - 1, 1 / scale)
        before = places.astype(int).clip(max=length - 2)
        share = np.expand_dims(places - before, 1 - axis).astype(np.float32)
        smooth = smooth.take(before, axis) * (1 - share) + smooth.take(before + 1, axis) * share
    return smooth, _NOISE_PASSED * scale * sigma
