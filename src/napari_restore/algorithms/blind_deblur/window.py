"""Where to estimate the kernel: on edges, inside the user's region and away from clipped areas."""

import itertools
from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_restore.algorithms.blind_deblur.view import View, edge_energies
from napari_restore.contract import Pixels, Sample, Task, Window
from napari_restore.numerics.deconvolution import despiked
from napari_restore.numerics.grain import Grain, unexplained
from napari_restore.numerics.planes import local_mean
from napari_restore.numerics.regularised import Regularised

Mask = NDArray[np.bool_]

_SMALLEST_SIDE = 16
_WINDOWS_PER_AXIS = 5
_MOST_FRAMES = 6
_FADE = 9  # pixels
_GLARE = 17  # the side of the square around a saturated or padded area that is left out
_LEAST_TRUSTED = 600  # pixels
_LEAST_ISOTROPY = 0.02


def richest_view(
    sample: Sample, region: Mask, side: int, grain: Grain, solver: Regularised, task: Task
) -> View | None:
    """Return the window with the most edges in all directions, unless none can show a blur."""
    windows = list(_windows(region, side))

    def read(window: Window, _: Task) -> tuple[float, Pixels, Pixels]:
        colours = sample.read(window)
        colours = colours.reshape(len(colours), *colours.shape[-2:])
        inside = region[window].reshape(colours.shape[1:])
        # The edge of padding was never blurred, and would hide the blur.
        padded = solver.padded(colours)
        missing = ~sample.measured(window).reshape(padded.shape)
        trust = _trust(inside, solver.saturation.clipped(colours) | padded | missing)
        colours = _levelled(colours, padded)
        return edge_energies(_grey(colours), trust)[0], colours, trust

    if not windows:
        return None
    _, colours, trust = max(task.map(read, windows), key=lambda each: each[0])
    plane = _grey(colours)
    if _is_blocky(plane) or trust.sum() < min(_LEAST_TRUSTED, trust.size / 2):
        return None
    plane = despiked(plane)
    roughness = unexplained([plane])
    variance = grain.at(colours) ** 2 / np.float32(len(colours))
    if grain.sigma < roughness / 2:
        variance = np.full_like(plane, (roughness / 2) ** 2)
    # Noise alone shows no blur, and a scene that runs one way looks like a streak along it.
    view = View(plane, variance, trust, roughness)
    is_noise = max(variance.mean(), roughness**2) > 0.64 * plane.var()
    return None if is_noise or view.isotropy <= _LEAST_ISOTROPY else view


def _windows(region: Mask, side: int) -> Iterator[Window]:
    """Yield windows that cover the region, in a few of the frames that have one."""
    if region.ndim > 3:
        middle = len(region) // 2
        yield from ((slice(middle, middle + 1), *rest) for rest in _windows(region[middle], side))
        return
    frames: list[Window] = [()]
    if region.ndim > 2:
        is_steady = region.strides[0] == 0  # and so need not be searched frame by frame
        held = np.flatnonzero(np.ones(len(region)) if is_steady else region.any(axis=(1, 2)))
        picks = np.array_split(held, min(_MOST_FRAMES, len(held))) if len(held) else []
        frames = [(slice(t := pick[len(pick) // 2], t + 1),) for pick in picks]
    for frame in frames:
        inside = region[frame].reshape(region.shape[-2:])
        rows, columns = (np.flatnonzero(inside.any(axis=axis)) for axis in (1, 0))
        if min(len(rows), len(columns)) >= _SMALLEST_SIDE:
            spans = (_spans(each[0], each[-1] + 1, side) for each in (rows, columns))
            yield from ((*frame, *window) for window in itertools.product(*spans))


def _spans(first: int, stop: int, side: int) -> list[slice]:
    spare = max(stop - first - side, 0)
    count = min(4 * spare // side, _WINDOWS_PER_AXIS) | 1
    starts = np.linspace(0, spare, count, dtype=int) if count > 1 else [spare // 2]
    return [slice(first + start, min(first + start + side, stop)) for start in starts]


def _grey(colours: Pixels) -> Pixels:
    # A few extreme pixels would outweigh all the edges.
    plane: Pixels = colours.mean(axis=0).clip(-1, 2)
    return plane


def _levelled(colours: Pixels, outside: Mask) -> Pixels:
    """Give padding the mean of the rest, or coarse levels would spread its step past the trust."""
    if outside.all() or not outside.any():
        return colours
    return np.where(outside, colours[:, ~outside].mean(axis=1)[:, None, None], colours)


def _is_blocky(plane: Pixels) -> bool:
    """Return whether each row, or each column, has a twin beside it, which no blur leaves.

    So it is in a constant image, and in one that was enlarged without interpolation.
    """
    changes = (np.flatnonzero(np.diff(each).any(axis=0)) for each in (plane, plane.T))
    return not all(1 in np.diff(places) for places in changes)


def _trust(inside: Mask, clipped: Mask) -> Pixels:
    """Return weights that fade out towards the region's rim and towards clipped areas."""
    if clipped.any():
        # Lone clipped pixels are peaks of noise, which lose little.
        areas = ndimage.minimum_filter(clipped, 3)
        clear = inside & ~ndimage.maximum_filter(areas, _GLARE)
        inside = clear if clear.sum() > 0.1 * inside.sum() else inside
    if inside.all():
        return np.ones(inside.shape, np.float32)
    core = ndimage.minimum_filter(inside, _FADE).astype(np.float32)
    return local_mean(local_mean(core, _FADE), _FADE).clip(0, 1)
