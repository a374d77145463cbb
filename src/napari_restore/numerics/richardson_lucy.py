"""Accelerated Richardson-Lucy deconvolution, with a background and an unknown boundary."""

import math
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage
from torch import Tensor

from napari_restore.contract import Pixels, Sample, Task
from napari_restore.numerics.convolver import Convolver
from napari_restore.numerics.noise.estimate import outside_value
from napari_restore.numerics.noise.model import NoiseModel
from napari_restore.numerics.saturation import Saturation

_BLOCK = 4
_HELD_OUT = 0.06
_TINY = 1e-7
# Voxels of the margin that shed less of their light on the image than this stay as they are.
_LEAST_SENSITIVITY = 1e-3
# By the number of dimensions. With less, the start rings at the border, and that never heals.
_START_SMOOTHING = {2: 2.0, 3: 0.7}
_START_FLOOR = 0.3


@dataclass(frozen=True)
class Levels:
    """Intensities that the model needs, in the units of the tiles.

    Attributes
    ----------
    background
        What a pixel reads without any specimen. The scene is the light above it.
    zero
        What a pixel reads without any light. Noise grows from here.
    sigma
        The typical standard deviation of the noise.
    padding
        The value of pixels outside the field of view, as deskewing and stitching leave them.
    ceiling
        The level from which pixels are saturated.
    """

    background: float
    zero: float
    sigma: float
    padding: float | None = None
    ceiling: float = math.inf

    def unseen(self, image: Pixels) -> NDArray[np.bool_]:
        """Return which pixels hold no measurement."""
        is_padding = image == (np.nan if self.padding is None else self.padding)
        return np.asarray(is_padding | (image >= self.ceiling))

    @classmethod
    def of(cls, sample: Sample, noise: NoiseModel, background: float | None) -> "Levels":
        """Measure the levels. A `background` in the user's units is taken as it is."""
        crops, padding = sample.crops(), outside_value(sample, noise)
        if padding is not None:
            crops = [np.where(crop == padding, np.float32("nan"), crop) for crop in crops]
        darkest = min((float(c.variances[0]) ** 0.5 for c in noise.curves), default=0.0)
        lowest = float(np.fmin.reduce([np.fmin.reduce(crop, None) for crop in crops] or [0]))
        if background is not None:
            level = (background - sample.offset) / sample.scale
        else:
            level = _background(crops, darkest, lowest)
            for curve in noise.curves:
                if curve.gain > 0:  # photon noise ends where there is no light
                    unlit = curve.levels[0] - curve.variances[0] / curve.gain
                    level = max(level, min(float(unlit), lowest))
            if sample.offset + sample.scale * lowest > -1e-6 * sample.scale:
                level = max(level, -sample.offset / sample.scale)
        return cls(
            level,
            max(min(lowest, level - darkest), level - 5 * darkest) - 1e-4,
            noise.sigma,
            padding,
            min(Saturation.of(sample).levels),
        )


def _background(crops: list[Pixels], sigma: float, lowest: float) -> float:
    """Return the level of a dark plateau, or one well below the darkest part if that is a slope.

    Dark objects and haze are slopes, and sharpening takes them lower than any pixel.
    """
    means = [_block_means(crop).ravel() for crop in crops]
    known = np.concatenate([[], *(values[~np.isnan(values)] for values in means)])
    if known.size < 16:
        return lowest - 1
    low, common = np.quantile(known, (0.001, 0.15))
    noise = sigma / _BLOCK
    return float(min(low + 3 * noise, common + noise) - 2 * max(common - low - 2.5 * noise, 0))


def _block_means(crop: Pixels) -> Pixels:
    height, width = (n - n % _BLOCK for n in crop.shape[1:])
    rows = sum(crop[:, n:height:_BLOCK, :width] for n in range(_BLOCK))
    return np.asarray(sum(np.asarray(rows)[..., n::_BLOCK] for n in range(_BLOCK)) / _BLOCK**2)


def restored(
    image: Pixels, psf: Pixels, levels: Levels, rounds: int, device: torch.device, task: Task
) -> Pixels:
    """Return a plane or a volume after so many rounds."""
    convolver = Convolver(image - np.float32(levels.zero), psf, device, narrow=True)
    unseen = levels.unseen(image)
    solver = _Solver(convolver, levels, unseen if unseen.any() else None)
    for done in range(rounds):
        task.report(done / rounds)
        solver.step()
    scene = convolver.observed(solver.scene) + np.float32(levels.background - solver.excess())
    return np.where(unseen & (image < levels.ceiling), image, scene)


def best_rounds(
    image: Pixels,
    psf: Pixels,
    levels: Levels,
    grain: int,
    most: int,
    device: torch.device,
    task: Task,
) -> int:
    """Return the number of rounds, up to `most`, after which hidden pixels are predicted best.

    A hidden pixel takes a block of `grain` pixels a side with it, so that neighbours which share
    its noise do not give it away.
    """
    scored = np.random.default_rng(0).random(image.shape, np.float32) < _HELD_OUT / grain**2
    scored &= ~levels.unseen(image)
    hidden = levels.unseen(image) | (ndimage.maximum_filter(scored, grain) if grain > 1 else scored)
    convolver = Convolver(image - np.float32(levels.zero), psf, device, narrow=True)
    places = convolver.tensor(np.ravel_multi_index(np.nonzero(scored), convolver.grid.shape))
    counts = np.maximum(image[scored] - levels.zero, 0, dtype=np.float64)
    solver, best, least = _Solver(convolver, levels, hidden), 1, math.inf
    for done in range(1, most + 1):
        task.report(done / (done + 30))
        means = solver.step().view(-1)[places].cpu().numpy().astype(np.float64)
        surprise = np.sum(means - counts * np.log(means))
        if surprise < least:
            best, least = done, surprise
        if done >= 1.25 * best + 8:
            break
    return best


class _Solver:
    """The scene above the background, on the whole grid.

    The momentum follows Nesterov's fixed schedule. It is as fast as that of Biggs and Andrews,
    and the same in every tile, so tiles converge alike.
    """

    def __init__(
        self, convolver: Convolver, levels: Levels, hidden: NDArray[np.bool_] | None
    ) -> None:
        self._convolver, self._background = convolver, levels.background - levels.zero
        self._mirrored = convolver.transfer.conj().resolve_conj()
        seen = torch.zeros_like(convolver.extended)
        seen[convolver.grid.observed] = 1 if hidden is None else convolver.tensor(~hidden)
        self._counts = convolver.extended.clamp(min=0).mul_(seen)
        self._count = math.prod(s.stop for s in convolver.grid.observed) - int(
            np.sum(False if hidden is None else hidden)
        )
        sensitivity = (
            convolver.coverage() if hidden is None else convolver.filtered(seen, self._mirrored)
        )
        self._weight = sensitivity.clamp(min=_LEAST_SENSITIVITY).reciprocal_()
        self._inertia = sensitivity.mul_(self._weight).neg_().add_(1)
        if hidden is not None:
            _conceal(convolver, self._counts, seen, levels)
        self.scene = _start(convolver, self._mirrored, levels)
        self._guess, self._scratch, self._done = self.scene.clone(), seen, 0

    def step(self) -> Tensor:
        """Do one round, and return the image that it expected to see."""
        expected = self._convolver.filtered(self._guess, self._convolver.transfer)
        expected.clamp_(min=0).add_(self._background)
        ratio = torch.div(self._counts, expected, out=self._scratch)
        factor = self._convolver.filtered(ratio, self._mirrored)
        torch.addcmul(self._inertia, factor, self._weight, out=factor)
        scene = self._guess.mul_(factor).clamp_(min=_TINY)
        self._done += 1
        self._guess = self.scene.lerp_(scene, 1 + self._done / (self._done + 3)).clamp_(min=_TINY)
        self.scene = scene
        return expected

    def excess(self) -> float:
        """Return by how much the scene is too bright on average.

        A scene that cannot be negative gains light from the noise of the background.
        """
        # NumPy adds in the same order whatever the number of threads.
        surplus = (self.scene / self._weight).sub_(self._counts).cpu().numpy().sum(dtype=np.float64)
        return float(surplus / self._count + self._background) if self._count else 0.0


def _conceal(convolver: Convolver, counts: Tensor, seen: Tensor, levels: Levels) -> None:
    """Replace the hidden pixels of the image by the mean around them, unless they are saturated."""
    background = levels.background - levels.zero
    is_kept = (seen > 0) | (convolver.extended >= levels.ceiling - levels.zero)
    near = convolver.tensor(np.exp(-convolver.grid.laplacian / 2))
    mean = (convolver.filtered(counts, near) + 0.02 * background) / (
        convolver.filtered(seen, near) + 0.02
    )
    inside = convolver.grid.observed
    convolver.extended[inside] = torch.where(is_kept, convolver.extended, mean)[inside]


def _start(convolver: Convolver, mirrored: Tensor, levels: Levels) -> Tensor:
    """Return a cautious Wiener estimate, which saves about ten rounds.

    A voxel at 0 would stay there, so each keeps a share of the light around it.
    """
    spectrum = convolver.spectrum(convolver.extended - (levels.background - levels.zero))
    laplacian = convolver.grid.laplacian
    penalty = (laplacian + 0.02) * np.float32(
        _START_SMOOTHING[laplacian.ndim] * (levels.sigma + 0.002)
    )
    penalty.flat[0] = 0
    sharp = convolver.inverse(convolver.inverse_filter(penalty).mul_(spectrum))
    around = convolver.inverse(spectrum.mul_(mirrored)).clamp_(min=0.1 * levels.sigma + 1e-4)
    return torch.maximum(sharp, around.mul_(_START_FLOOR), out=sharp)
