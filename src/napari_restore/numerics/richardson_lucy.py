"""Accelerated Richardson-Lucy deconvolution, with a background and an unknown boundary."""

from functools import reduce

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from napari_restore.contract import Pixels, Task
from napari_restore.numerics import neighbours
from napari_restore.numerics.convolver import Convolver
from napari_restore.numerics.gaps import bridged
from napari_restore.numerics.levels import Levels
from napari_restore.numerics.psf.spread import Spread
from napari_restore.numerics.scene_prior import ScenePrior, hold_slices, holding_rounds

_TINY = 1e-7
# Voxels of the margin that shed less of their light on the image than this stay as they are.
_LEAST_SENSITIVITY = 1e-3
_LEAST_FACTOR = 0.3  # a voxel that one round took to 0 could not come back
_RIM = 6  # pixels of the margin that are smoothed along with the image
# Shares of the greatest boost that is stable for any scene. In the long run, more would fit
# the noise before the haze is in its place.
_BOOST = 0.12
_FIRST_BOOST, _MOST_FIRST_BOOST, _BOOST_DECAY = 1.4, 4, 0.5
_NOISY = 0.04  # of the image's range
_START_SMOOTHINGS = {2: 2, 3: 1}
_INNER_POWER = 4  # of the share of a pixel's light that comes from within the image


def restored(
    image: Pixels, psf: Pixels, levels: Levels, rounds: int, device: torch.device, task: Task
) -> Pixels:
    """Return a plane or a volume after so many rounds."""
    unseen = levels.unseen(image)
    solver = Solver(image, psf, levels, unseen, device)
    for done in range(rounds):
        task.report(done / rounds)
        solver.step()
    scene = solver.result()
    return np.where(unseen & (image < levels.ceiling), image, scene) if unseen.any() else scene


def _first_boost(spread: Spread, sigma: float) -> float:
    """Return the extra boost of a volume's first round, which saves several rounds.

    While the scene is still smooth, haze leaves room for far more than it does later.
    """
    room = min(_FIRST_BOOST / spread.solid_share, _MOST_FIRST_BOOST)
    return room / (1 + (sigma / _NOISY) ** 2)


def _coverage(psf: Pixels, axis: int, length: int) -> Pixels:
    """Return, along one axis, the share of a pixel's light that comes from within the image."""
    taps = np.moveaxis(psf, axis, 0).reshape(psf.shape[axis], -1).sum(axis=1)
    return np.convolve(np.ones(length, np.float32), taps)[len(taps) // 2 :][:length]


class Solver:
    """The rounds of Richardson-Lucy on one image.

    The momentum follows Nesterov's fixed schedule. It is as fast as that of Biggs and Andrews,
    and the same in every tile, so tiles converge alike.

    Parameters
    ----------
    image, psf
        A plane or a volume, and a kernel with as many axes: odd-sized, centred, summing to 1.
    levels
        Of the whole image.
    hidden
        The pixels to do without, which include any NaN.
    device
        Where to compute.

    Attributes
    ----------
    scene
        The light above the background, on a periodic grid.
    inside
        The image's part of the scene.
    """

    def __init__(
        self,
        image: Pixels,
        psf: Pixels,
        levels: Levels,
        hidden: NDArray[np.bool_],
        device: torch.device,
    ) -> None:
        spread = Spread.of(psf)
        rim = [min(margin // 2, _RIM) for margin in spread.margins]
        self.inside = tuple(slice(r, r + n) for r, n in zip(rim, image.shape, strict=True))
        self._with_rim = tuple(slice(each.stop + each.start) for each in self.inside)
        # The grid has the image in its corner. A PSF that is off centre moves the scene inwards.
        shifted = np.pad(psf, [(0, 2 * r) for r in rim])
        self._convolver = convolver = Convolver(image.shape, shifted, spread.margins, device)
        self._levels, self._background, self._done = levels, levels.background - levels.zero, 0
        self._greatest_boosts = [max(1 / each - 1 / 4, 0) for each in spread.sharpness]
        self._first_boost = _first_boost(spread, levels.sigma) if image.ndim == 3 else 0.0
        self._coverages = [_coverage(psf, axis, n) for axis, n in enumerate(image.shape)]
        self._holding_rounds = holding_rounds(image.shape, psf.shape)

        self._counts = convolver.tensor(bridged(image) - np.float32(levels.zero))
        self._expected = torch.empty_like(self._counts)
        sensitivity = convolver.coverage([np.ones(n, np.float32) for n in image.shape])
        self._prior = ScenePrior(levels, spread, sensitivity[self.inside], rim)
        self._scratch = list(sensitivity.new_empty(4, sensitivity[self._with_rim].numel()))
        self._seen = None
        if hidden.any():
            self._seen = convolver.tensor(~hidden).float()
            convolver.filtered(self._seen, convolver.transfer.conj(), sensitivity)
            self._conceal(self._seen, convolver.tensor(np.isnan(image)))
        self._sensitivity = sensitivity.clamp_(min=_LEAST_SENSITIVITY)

        self._factor = convolver.extended(self._start())
        self.scene = self._factor.roll(rim, list(range(image.ndim)))
        self._guess = self.scene.clone()
        self._counts.clamp_(min=0)

    def step(self) -> Tensor:
        """Do one round, and return the image that it expected to see, until the next round."""
        convolver, scene, inside = self._convolver, self._guess, self.inside
        expected = convolver.filtered(scene, convolver.transfer, self._expected)
        expected.clamp_(min=0).add_(self._background)
        factor = convolver.filtered(self._misfit(), convolver.transfer.conj(), self._factor)
        factor.div_(self._sensitivity).add_(1)
        self._prior.repel_haze(factor[inside], scene[inside], expected, self._done, self._scratch)
        factor.clamp_(min=_LEAST_FACTOR)
        if self._done < 3 * self._holding_rounds:
            strength = 1 / (1 + (self._done / self._holding_rounds) ** 4)
            hold_slices(factor, scene * self._sensitivity, strength)
        scene.mul_(factor)
        self._prior.flatten(scene[self._with_rim], expected, self._done, self._scratch)
        self._done += 1
        self._guess = self.scene.lerp_(scene, 1 + self._done / (self._done + 3)).clamp_(min=_TINY)
        self.scene = scene
        return expected

    def result(self) -> Pixels:
        """Return the image's part of the scene, less the light that it has beyond the measured.

        A scene that cannot be negative gains light from the noise of the background. The margin
        gains more than the image does, so the excess is taken where the margin matters least.
        """
        convolver = self._convolver
        profiles = [each**_INNER_POWER for each in self._coverages]
        weight = convolver.tensor(reduce(np.multiply.outer, profiles))
        if self._seen is None:
            shed = convolver.coverage(profiles)
        else:
            shed = convolver.filtered(
                weight.mul_(self._seen), convolver.transfer.conj(), self._factor
            )
        light = torch.sub(self._counts, self._background, out=self._expected).mul_(weight)
        # NumPy adds in the same order whatever the number of threads.
        predicted, measured, count = (
            float(each.cpu().numpy().sum()) for each in (shed.mul_(self.scene), light, weight)
        )
        level = self._levels.background - ((predicted - measured) / count if count else 0.0)
        return torch.add(self.scene[self.inside], level, out=weight).cpu().numpy()

    def _start(self) -> Pixels:
        """Return the smoothed image. A voxel at 0 would stay there, so each gets some light."""
        light = self._counts - self._background
        for _ in range(_START_SMOOTHINGS[light.ndim]):
            neighbours.smooth(light, self._expected)
        return light.clamp_(min=0.1 * min(self._levels.sigma, 1) + 1e-4).cpu().numpy()

    def _misfit(self) -> Tensor:
        """Return measured over expected, less 1, with its fine detail boosted.

        The blur weakens detail twice in a round, and the boost makes up for some of that. Up to
        the inverse of the PSF's sharpness, no detail overshoots.
        """
        expected, seen = self._expected, self._seen
        misfit, ratio, flow, shared = neighbours.shaped(self._scratch, expected.shape)
        torch.div(torch.sub(self._counts, expected, out=misfit), expected, out=ratio)
        share = _BOOST + self._first_boost * _BOOST_DECAY**self._done
        for axis, greatest in enumerate(self._greatest_boosts):
            weight = neighbours.combined(torch.minimum, expected, axis, shared)
            for side in () if seen is None else neighbours.pairs(seen, axis):
                weight.mul_(side)
            step = neighbours.steps(ratio, axis, flow).mul_(weight)
            neighbours.exchange(misfit, axis, step, -share * greatest)
        misfit.div_(expected)
        return misfit if seen is None else misfit.mul_(seen)

    def _conceal(self, seen: Tensor, missing: Tensor) -> None:
        """Replace hidden pixels by the mean around them, unless they are saturated or bridged."""
        light, weight = self._counts * seen, seen.clone()
        for values in (light, weight) * 2:
            neighbours.smooth(values, self._expected)
        mean = light.add_(0.02 * self._background).div_(weight.add_(0.02))
        is_kept = (seen > 0) | missing | (self._counts >= self._levels.ceiling - self._levels.zero)
        self._counts = torch.where(is_kept, self._counts, mean)
