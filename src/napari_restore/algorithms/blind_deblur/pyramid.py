"""Estimation of the kernel from coarse to fine, one level at a time."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np
from scipy import ndimage

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.edges import fit_to_edges
from napari_restore.algorithms.blind_deblur.marginal import fit_to_marginal
from napari_restore.algorithms.blind_deblur.texture import fit_to_texture
from napari_restore.algorithms.blind_deblur.view import View
from napari_restore.contract import Pixels, Task

ZOOM = math.sqrt(2)
_COARSEST_SIZE = 5
_LAST_ALTERNATIONS = 2
_FIRST_PROFILE = np.array([0.18, 0.64, 0.18], np.float32)
_SLACK = 4.5  # taps
_SMEAR, _SMEAR_REACH = 1.5, 5
_ANNEALING_ROUNDS = 18
_THINNING_ROUNDS = 8
_SEED_ROOM = 8  # taps


class _Effort(NamedTuple):
    alternations: int
    marginal_rounds: tuple[int, ...]  # for each level that has any


# A small plane holds too little evidence to gain from more rounds.
_FULL, _BRIEF = _Effort(6, (12, 6, 5)), _Effort(3, (6,))


@dataclass(frozen=True)
class Attempt:
    """One way up the pyramid, and how far it has come.

    Attributes
    ----------
    size
        The support at full resolution.
    edge_costs
        The cost of an edge at the coarsest and the finest level. It falls, so that the strongest
        edges decide first and finer ones join in.
    blur, level
        The kernel so far, and its level if it has begun. Full resolution is level 0.
    """

    size: int
    edge_costs: tuple[float, float] = (0.01, 0.0005)
    blur: Pixels = field(default_factory=lambda: np.outer(_FIRST_PROFILE, _FIRST_PROFILE))
    level: int | None = None

    @property
    def depth(self) -> int:
        """The coarsest level."""
        return max(int(math.log(self.size / _COARSEST_SIZE, ZOOM)), 0)


def advanced(
    views: Sequence[View], goal: int, log_weight: float, attempt: Attempt, task: Task
) -> Attempt:
    """Take an attempt as far as the level `goal`, given the view at each level.

    At level 0 the kernel is finished: centred, and in as few taps as hold it.
    """
    levels = range(attempt.depth if attempt.level is None else attempt.level - 1, goal - 1, -1)
    effort = _BRIEF if views[0].is_small else _FULL
    for level, part in zip(levels, task.split([0.5**n for n in levels]), strict=True):
        blur = _improved(attempt, level, views[level], effort, log_weight, part)
        attempt = replace(attempt, blur=blur, level=level)
    return attempt if goal else replace(attempt, blur=kernels.trimmed(attempt.blur, attempt.size))


def annealed(
    views: Sequence[View], blur: Pixels, size: int, log_weight: float, task: Task
) -> Pixels:
    """Smear a kernel, which joins its pieces, and thin it again without the help of edges."""
    blur = ndimage.gaussian_filter(np.pad(blur, _SMEAR_REACH), _SMEAR)
    size, zoom = min(size, len(blur)), ZOOM**-2
    for level, part in zip((2, 1, 0), task.split([1, 2, 4]), strict=True):
        view, side = views[level], math.ceil(size * ZOOM**-level) | 1
        blur, zoom = kernels.centred(blur, side, zoom), ZOOM
        blur = fit_to_marginal(
            view.trusted_plane, blur, view.sigma_at_edges, log_weight, _ANNEALING_ROUNDS, part
        )
    return kernels.trimmed(blur, size)


def thinned(view: View, blur: Pixels, size: int, log_weight: float, task: Task) -> Pixels:
    """Fit a finished kernel to the texture again, which annealing can leave too thick."""
    plane, sigma = view.trusted_plane, view.sigma_at_edges
    blur = fit_to_texture(plane, np.pad(blur, 2), sigma, log_weight, task.part(0, 0.3))
    blur = fit_to_marginal(plane, blur, sigma, log_weight, _THINNING_ROUNDS, task.part(0.3, 1))
    return kernels.trimmed(blur, size)


def seeded(start: Attempt, blur: Pixels, level: int) -> Attempt:
    """Take a finished kernel back to a coarse level, from where a missing tail can grow."""
    level = min(level, start.depth + 1)
    blur, zoom = ndimage.gaussian_filter(np.pad(blur, _SEED_ROOM), 1), ZOOM**-level
    return replace(start, blur=kernels.centred(blur, int(len(blur) * zoom) | 1, zoom), level=level)


def _improved(
    attempt: Attempt, level: int, view: View, effort: _Effort, log_weight: float, task: Task
) -> Pixels:
    plane, sigma = view.trusted_plane, view.sigma_at_edges
    side = math.ceil(attempt.size * ZOOM**-level) | 1
    if attempt.level is None:
        blur = kernels.centred(attempt.blur, side)
    else:
        # Taps far from the path found so far could only fit noise.
        side = min(side, 2 * math.ceil(kernels.reach(attempt.blur) * ZOOM + _SLACK) + 1)
        blur = kernels.centred(attempt.blur, side, ZOOM)
    ends = np.geomspace(*attempt.edge_costs, attempt.depth + 2)[attempt.depth - level :]
    costs = np.geomspace(ends[0], ends[1], effort.alternations if level else _LAST_ALTERNATIONS)
    steps = task.split([1, 1, 2])
    blur = fit_to_edges(plane, blur, sigma, costs, steps[0])
    # Interpolation thickens the kernel, so it is centred before the steps that thin it.
    blur = fit_to_texture(plane, kernels.centred(blur, side), sigma, log_weight, steps[1])
    if level >= len(effort.marginal_rounds):
        return blur
    return fit_to_marginal(plane, blur, sigma, log_weight, effort.marginal_rounds[level], steps[2])
