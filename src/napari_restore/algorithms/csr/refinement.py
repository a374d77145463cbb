"""The refinement after sparse coding: group Wiener filters that remove the noise by degrees.

The coded image is the first pilot. Each round filters a target whose noise is lower than the
last one's, with the last estimate as pilot, so errors of one pilot do not decide the result.
"""

from typing import NamedTuple

import numpy as np

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.patch_denoising import PatchFit, shrink_components
from napari_restore.numerics.shrinkage import Gain


class _Round(NamedTuple):
    side: int
    stride: int
    size: int
    knee: float
    noise_kept: float  # in the next round's target, as a share of the input's


# Patches of different sizes make different errors.
_ROUNDS = (
    _Round(side=10, stride=5, size=64, knee=0.3, noise_kept=0.52),
    _Round(side=5, stride=3, size=32, knee=1.7, noise_kept=0.35),
    _Round(side=8, stride=4, size=64, knee=2.0, noise_kept=0.22),
    _Round(side=6, stride=3, size=32, knee=2.0, noise_kept=0.1),
    _Round(side=4, stride=3, size=48, knee=2.5, noise_kept=0.0),
)
_REACH = 22
_GUIDE_NOISE = np.float32(2.4)
_RESIDUAL_WINDOW = 21
_CODED_SHARE = np.float32(0.15)


def refined(noisy: Pixels, coded: Pixels, fit: PatchFit, task: Task) -> Pixels:
    """Improve the sparse-coded components of a tile."""
    whitened = fit.noise.whitened
    estimate, target, level = coded, noisy, np.ones_like(noisy)
    costs = [(each.size / each.stride) ** 2 for each in _ROUNDS]
    for each, part in zip(_ROUNDS, task.split(costs), strict=True):
        pilot = whitened(estimate)
        # Groups found on the pilot alone would confirm its errors, so noise is added back.
        guide = pilot if estimate is coded else pilot + _GUIDE_NOISE * (whitened(target) - pilot)
        grouping = fit.geometry.grouping(each.side, each.stride, _REACH, each.size)
        groups = fit.groups(guide, grouping, part.part(0, 0.25), soften=fit.few_photons)
        gain = Gain(each.knee)
        estimate = shrink_components(groups, target, pilot, level**2, gain, part.part(0.25, 1))
        if each.noise_kept:
            target = estimate + np.minimum(each.noise_kept / level, 1) * (target - estimate)
            taken = fit.noise.share_in(whitened(noisy - target), _RESIDUAL_WINDOW)
            level = np.maximum(1 - np.sqrt(taken), each.noise_kept)
    return estimate + _CODED_SHARE * (coded - estimate)
