"""Undoing a known PSF in a whole image: what each solver decides once, and does to each tile."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_restore.contract import Footprint, Pixels, Sample, Task
from napari_restore.numerics.levels import Levels
from napari_restore.numerics.noise.model import NoiseModel
from napari_restore.numerics.planes import gaussian

if TYPE_CHECKING:
    from napari_restore.numerics.devices import Device

_TILE_VOXELS = 2**24
_TILE_DEPTH, _TILE_SIDE = 128, 1024
# The unknown boundary accounts for light from further away than this.
_MOST_HALO = (20, 40, 40)
_LEAST_TRIAL_VOXELS, _TRIAL_VOXELS = 2**17, 2**19
_TRIAL_DEPTH = 48
_MOST_ROUNDS = 200
_LENDING_WIDTHS = (1, 1, 2, 2, 4, 4)  # in pixels; the nearest light goes first


@dataclass(frozen=True)
class Inversion:
    """A solver, set up for one image.

    Attributes
    ----------
    psf
        The kernel: odd-sized, centred and summing to 1, with an axis for each of the image's.
    solve
        Restores one colour of a tile.
    estimates
        What was decided, in the user's units.
    device
        Where it computes.
    """

    psf: Pixels
    solve: Callable[[Pixels, Task], Pixels]
    estimates: dict[str, Any]
    device: "Device"

    def apply(self, tile: Pixels, task: Task) -> Pixels:
        """Restore a tile of shape ``(colours, *axes)``."""
        return np.stack(list(task.map(self.solve, list(tile))))


def footprint(psf: Pixels, depth: int) -> Footprint:
    """Return tiles that are as large as memory allows, since an inverse filter never ends."""
    if psf.ndim == 2:
        return Footprint(tuple(2 * n + 8 for n in psf.shape), (_TILE_SIDE,) * 2)
    side = min(math.isqrt(_TILE_VOXELS // min(depth, _TILE_DEPTH)), _TILE_SIDE)
    halo = tuple(min(n + 4, most) for n, most in zip(psf.shape, _MOST_HALO, strict=True))
    return Footprint(halo, (_TILE_DEPTH, side, side))


def richardson_lucy(
    sample: Sample,
    psf: Pixels,
    noise: NoiseModel,
    task: Task,
    rounds: int | None = None,
    background: float | None = None,
    device_name: str = "auto",
    most: int = _MOST_ROUNDS,
) -> Inversion:
    """Set up Richardson-Lucy. What is left out is estimated, the rounds up to `most`."""
    from napari_restore.numerics import richardson_lucy as solver
    from napari_restore.numerics.devices import Device
    from napari_restore.numerics.stopping import best_rounds

    device, levels = Device(device_name), Levels.of(sample, noise, background)
    if rounds is None:
        # The trial is a small part of the work, as long as its border is not all that it shows.
        voxels = max(math.prod(sample.shape[-psf.ndim :]) // 8, 4 * psf.size, _LEAST_TRIAL_VOXELS)
        trial = richest_block(sample, min(voxels, _TRIAL_VOXELS))
        grain = 1 if noise.is_white and not noise.slice_correlation else 3
        rounds = device.run(lambda d: best_rounds(trial, psf, levels, grain, most, d, task), task)

    def solve(image: Pixels, task: Task) -> Pixels:
        return device.run(lambda d: solver.restored(image, psf, levels, rounds, d, task), task)

    found = {"iterations": rounds, "background": sample.offset + sample.scale * levels.background}
    return Inversion(psf, solve, found, device)


def wiener(sample: Sample, psf: Pixels, sigma: float, device_name: str) -> Inversion:
    """Set up Wiener's filter for white noise of `sigma`."""
    from napari_restore.numerics import wiener as solver
    from napari_restore.numerics.devices import Device

    device = Device(device_name)
    penalty = solver.Penalty.of(richest_block(sample, _TRIAL_VOXELS), psf, sigma)

    def solve(image: Pixels, task: Task) -> Pixels:
        return device.run(lambda d: solver.restored(image, psf, penalty, d, task), task)

    return Inversion(psf, solve, {}, device)


def least_light(sample: Sample) -> float:
    """Return where the user's 0 lies, or minus infinity if the image has negative values."""
    zero = -sample.offset / sample.scale
    is_signed = any((crop < zero - 1e-6).any() for crop in sample.crops())
    return -math.inf if is_signed else zero


def kept_above(least: float, scene: Pixels, image: Pixels) -> Pixels:
    """Fill what rings below `least` with light from nearby in its plane, which keeps the total."""
    if scene.min() >= least:
        return scene
    floor = np.minimum(image, np.float32(least))
    scene, is_free = scene.copy(), scene != image  # padding gives no light
    for width in _LENDING_WIDTHS:
        lack, spare = np.maximum(floor - scene, 0), np.maximum(scene - floor, 0) * is_free
        supply, demand = (gaussian(each, width, 3 * width) for each in (spare, lack))
        share: Pixels = lack / np.maximum(supply, demand).clip(1e-12)
        scene += share * supply - spare * gaussian(share, width, 3 * width)
    return scene


def richest_block(sample: Sample, voxels: int, region: NDArray[np.bool_] | None = None) -> Pixels:
    """Return, in grey, the block of about so many voxels that varies the most.

    It lies within the box around `region`. Of a series, it is from the first, the middle or the
    last frame. Missing voxels are NaN.
    """
    is_series = "T" in sample.axes
    frames = sorted({0, sample.shape[1] // 2, sample.shape[1] - 1}) if is_series else []
    box = [(0, n) for n in sample.shape[1 + is_series :]]
    if region is not None and any(region.strides):  # one that is all true is a broadcast value
        mask = region[frames].any(axis=0) if is_series else region
        box = [
            (s.start, s.stop) for found in ndimage.find_objects(mask.astype("u1")) for s in found
        ] or box
    depth = [min(stop - start, _TRIAL_DEPTH) for start, stop in box[:-2]]
    side = math.isqrt(voxels // math.prod(depth))
    spans = [[slice(n, n + 1) for n in frames]] if is_series else []
    for (first, stop), size in zip(box, (*depth, side, side), strict=True):
        count = min(math.ceil((stop - first) / size), 3)
        starts = np.linspace(first, max(stop - size, first), count, dtype=int)
        spans.append([slice(start, min(start + size, stop)) for start in starts])
    blocks = (sample.unfilled(window).mean(axis=0) for window in itertools.product(*spans))
    block: Pixels = max(blocks, key=_variety)
    return block[0] if is_series else block


def _variety(block: Pixels) -> float:
    values = block[..., ::2, ::2].clip(-1, 2)  # a few extreme pixels must not decide
    known = values[~np.isnan(values)]
    return float(known.std()) * known.size / values.size if known.size else 0.0
