"""Undoing a known PSF in a whole image: what each solver decides once, and does to each tile."""

import itertools
import math
from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from napari_restore.contract import Footprint, Pixels, Sample, Task
from napari_restore.numerics.noise.model import NoiseModel

if TYPE_CHECKING:
    from napari_restore.numerics.devices import Device

_TILE_VOXELS = 2**24
_TILE_DEPTH, _TILE_SIDE = 128, 1024
# The unknown boundary accounts for light from further away than this.
_MOST_HALO = (20, 40, 40)
_TRIAL_VOXELS = 2**19
_TRIAL_DEPTH = 48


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


def footprint(psf: Pixels, shape: tuple[int, ...]) -> Footprint:
    """Return tiles that are as large as memory allows, since an inverse filter never ends."""
    if psf.ndim == 2:
        return Footprint(tuple(2 * n + 8 for n in psf.shape), (_TILE_SIDE,) * 2)
    side = min(math.isqrt(_TILE_VOXELS // min(shape[0], _TILE_DEPTH)), _TILE_SIDE)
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
) -> Inversion:
    """Set up Richardson-Lucy. What is left out is estimated."""
    from napari_restore.numerics import richardson_lucy as solver
    from napari_restore.numerics.devices import Device

    device, levels = Device(device_name), solver.Levels.of(sample, noise, background)
    if rounds is None:
        trial = richest_block(sample, _TRIAL_VOXELS)
        grain = 1 if noise.is_white and not noise.slice_correlation else 3
        rounds = device.run(lambda d: solver.best_rounds(trial, psf, levels, grain, d, task), task)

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


def richest_block(sample: Sample, voxels: int) -> Pixels:
    """Return, in grey, the block of about so many voxels that varies the most."""
    deep = sample.shape[1:-2]
    depth = [min(n, _TRIAL_DEPTH) for n in deep]
    side = math.isqrt(voxels // math.prod(depth))
    spans = []
    for length, size in zip(sample.shape[1:], (*depth, side, side), strict=True):
        count = min(math.ceil(length / size), 3)
        starts = np.linspace(0, max(length - size, 0), count, dtype=int)
        spans.append([slice(start, min(start + size, length)) for start in starts])
    blocks = (sample.read(window).mean(axis=0) for window in itertools.product(*spans))
    # A few extreme pixels must not decide.
    block: Pixels = max(blocks, key=lambda block: float(block[..., ::2, ::2].clip(-1, 2).std()))
    return block
