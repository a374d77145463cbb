"""What Richardson-Lucy assumes of a scene where the noise leaves it in doubt."""

import torch
from torch import Tensor
from torch.nn import functional

from napari_restore.numerics import neighbours
from napari_restore.numerics.levels import Levels
from napari_restore.numerics.psf.spread import Spread

_TINY = 1e-30
# The share of a small difference between neighbours that a round evens out, and the slope, in
# standard deviations of the noise, from which the amount stops growing.
_FLOW, _KNEE = 0.09, 0.7
_LEAST_AXIS = 0.25  # of the flow; the most blurred axis needs the most freedom to sharpen
_SELECTIVITY = 3
# Under haze, the rounds go on after points are sharp, so even these need some smoothing.
_SMOOTHING_PER_HAZE = 0.7
_FIRST_ROUND, _ROUNDS_PER_JUDGEMENT = 2, 4
_CELL = 4
_REPULSION, _REPELLING_ROUNDS = 0.9, 25
_THICK_DEPTH, _HOLDING_ROUNDS = 16, 8


def holding_rounds(shape: tuple[int, ...], psf_shape: tuple[int, ...]) -> float:
    """Return for about how many rounds to `hold_slices`: none, unless a stack is thin."""
    thinness = 1 - shape[0] / min(psf_shape[0], _THICK_DEPTH)
    return _HOLDING_ROUNDS * max(thinness, 0) if len(shape) == 3 else 0


def hold_slices(factor: Tensor, shed: Tensor, strength: float) -> None:
    """Scale a round's `factor` so that each slice keeps its share of the light that is `shed`.

    A thin stack says little about depth. While the scene is still blurred, light would go to
    whichever slices can explain the image soonest, and stay there.
    """
    before = shed.sum(2, keepdim=True).sum(1, keepdim=True)
    after = shed.mul_(factor).sum(2, keepdim=True).sum(1, keepdim=True)
    factor.mul_((before / after * (after.sum() / before.sum())) ** strength)


class ScenePrior:
    """Solid objects are smooth between their edges, and faint light at the border is haze.

    Both act locally, and in proportion to the noise, so they need no weight from the user.

    Parameters
    ----------
    levels, spread
        Of the image and of its PSF.
    coverage
        For each pixel of the image, the share of its light that falls on the image.
    rim
        For each axis, how many pixels beyond either side of the image are smoothed with it.
    """

    def __init__(self, levels: Levels, spread: Spread, coverage: Tensor, rim: list[int]) -> None:
        self._photon, self._background = levels.photon, levels.background - levels.zero
        self._solid_share, self._rim = spread.solid_share, rim
        sharpest = max(spread.sharpness[-2:])
        self._rates = [_FLOW * min(max(s / sharpest, _LEAST_AXIS), 1) for s in spread.sharpness]
        self._exposure = torch.rsub(coverage, 1)
        self._knee_per_light = coverage.new_zeros(())

    def repel_haze(
        self, factor: Tensor, scene: Tensor, expected: Tensor, done: int, scratch: list[Tensor]
    ) -> None:
        """Lower a round's `factor` for voxels near the border that are fainter than their haze.

        Noise hides whether such light is inside the image or beyond it. As the scene cannot be
        negative, that doubt would always add light inside. The push fades with the rounds `done`,
        so that it cannot go on to drive out light that belongs there.
        """
        faintness, noise = neighbours.shaped(scratch[:2], scene.shape)
        haze = torch.sub(expected, self._background, out=faintness).clamp_(min=1e-7)
        torch.div(scene, haze, out=faintness).sub_(1).clamp_(max=0).mul_(self._exposure)
        push = _REPULSION * self._photon**0.5 / (1 + (done / _REPELLING_ROUNDS) ** 2)
        factor.addcmul_(faintness, torch.rsqrt(expected, out=noise), value=push)

    def flatten(self, scene: Tensor, expected: Tensor, done: int, scratch: list[Tensor]) -> None:
        """Take a step down the total variation of `scene`, which includes the rim, in place."""
        if done < _FIRST_ROUND:  # the start is smooth
            return
        if (done - _FIRST_ROUND) % _ROUNDS_PER_JUDGEMENT == 0:
            inside = [slice(r, r + n) for r, n in zip(self._rim, expected.shape, strict=True)]
            solidity = self._solidity(scene[*inside], expected, scratch)
            knee = solidity.mul_(_KNEE).square_().mul_(self._photon)
            self._knee_per_light = self._enlarged(knee, scene.shape)
        knee, slopes, flow, shared = neighbours.shaped(scratch, scene.shape)
        torch.add(scene, self._background, out=knee).mul_(self._knee_per_light).add_(_TINY)
        slopes.copy_(knee)
        for axis, rate in enumerate(self._rates):
            step = neighbours.steps(scene, axis, flow)
            for side in neighbours.pairs(slopes, axis):
                side.addcmul_(step, step, value=rate / _FLOW / 2)
        openness = slopes.div_(knee).rsqrt_()
        for axis, rate in enumerate(self._rates):
            both = neighbours.combined(torch.add, openness, axis, shared)
            neighbours.exchange(
                scene, axis, neighbours.steps(scene, axis, flow).mul_(both), rate / 2
            )

    def _solidity(self, scene: Tensor, expected: Tensor, scratch: list[Tensor]) -> Tensor:
        """Return a coarse map, from 1 for solid or empty parts to about 0 for thin ones.

        Points, filaments and membranes lose most of their brightness to the blur.
        """
        blurred, sharp = neighbours.shaped(scratch[:2], scene.shape)
        torch.sub(expected, self._background, out=blurred).mul_(scene)
        torch.mul(scene, scene, out=sharp)
        noise = 0.1 * self._photon * self._background + _TINY
        kept = _local_means(blurred).add_(noise).div_(_local_means(sharp).add_(noise))
        least = _SMOOTHING_PER_HAZE * (1 - self._solid_share)
        return kept.div_(self._solid_share).pow_(_SELECTIVITY).clamp_(least, 1)

    def _enlarged(self, coarse: Tensor, shape: torch.Size) -> Tensor:
        """Interpolate a coarse map, one axis at a time, to the image with its rim."""
        for axis in reversed(range(coarse.ndim)):
            places = torch.arange(shape[axis], device=coarse.device) - self._rim[axis]
            last = coarse.shape[axis] - 1
            cells = ((places + 0.5) / _CELL - 0.5).clamp_(0, last)
            before, after = (
                coarse.index_select(axis, n.long()) for n in (cells.floor(), cells.ceil())
            )
            coarse = before.lerp_(after, cells.frac().view(-1, *[1] * (coarse.ndim - 1 - axis)))
        return coarse


def _local_means(values: Tensor) -> Tensor:
    *depth, down, across = (min(n, _CELL) for n in values.shape)
    means = functional.avg_pool2d(values[None], (down, across), ceil_mode=True)
    if depth:  # older versions of MPS cannot pool a volume
        slices = functional.avg_pool2d(means.flatten(2), (depth[0], 1), ceil_mode=True)
        means = slices.view(1, -1, *means.shape[2:])
    return neighbours.smooth(means[0], torch.empty_like(means[0]))
