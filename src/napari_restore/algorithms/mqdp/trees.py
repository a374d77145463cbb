"""Smoothing a lattice through trees of lines: the marginals of each pass feed the next."""

from dataclasses import dataclass
from functools import lru_cache, partial

import numpy as np

from napari_restore.algorithms.mqdp import sweeps
from napari_restore.algorithms.mqdp.potential import Potential
from napari_restore.contract import Pixels, Task
from napari_restore.numerics.planes import along, at_least, gaussian, gaussian_taps
from napari_restore.numerics.simd import LANES

# The passes of a tree: down the columns, along the two diagonals, and through the slices. A turn
# swaps rows and columns. Each tree also runs on the turned image, so no direction is favoured.
_COLUMNS, _FALLING, _RISING, _SLICES, _TURN = "columns", "falling", "rising", "slices", "turn"
_SHIFTS = {_COLUMNS: 0, _FALLING: 1, _RISING: -1, _SLICES: 0}
# A diagonal is longer than a side, and ties pixels that rows and columns tie already.
_DIAGONAL_SLACK = 4.7
_GUIDE_WIDTH = 1.2


@dataclass(frozen=True)
class _Round:
    passes: tuple[str, ...]
    stiffness: float  # multiplies the weights
    trust: float  # in the differences of the round before, against the round's own


_ROWS_FIRST = (_COLUMNS, _TURN, _COLUMNS, _FALLING, _RISING, _SLICES)
_ROWS_LAST = (_SLICES, _RISING, _FALLING, _COLUMNS, _TURN, _COLUMNS)
_PLAIN = _Round(_ROWS_FIRST, 1.0, 0.0)
_OPENING = _Round(_ROWS_FIRST, 0.25, 2.7)
_FOR_TEXTURE = _Round(_ROWS_LAST, 1.0, 10.0)
# The first finds the outlines, the second flattens, and the third gives faint steps their height.
_FOR_FLAT_REGIONS = (
    _Round(_ROWS_LAST, 0.25, 0.2),
    _Round(_ROWS_FIRST, 2.6, 5.8),
    _Round(_ROWS_LAST, 2.2, 8.0),
)


@dataclass(frozen=True)
class Lattice:
    """The smoothing problem, apart from the data.

    Parameters
    ----------
    potential, quadratics, guidance
        As in `MQDP`.
    steps
        The spacing along each axis, relative to the finer of Y and X.
    flatness
        From 0 for a textured image to 1 for one that consists of flat regions.
    """

    potential: Potential
    quadratics: int
    guidance: float
    steps: tuple[float, ...]
    flatness: float

    def smoothed(self, noisy: Pixels, level: float, task: Task) -> Pixels:
        """Smooth a plane or a volume whose noise has the standard deviation `level`."""
        height, width = noisy.shape[-2:]
        volume = np.ascontiguousarray(at_least(noisy.reshape(-1, height, width), LANES))
        return self._solved(volume, level, task)[:, :height, :width].reshape(noisy.shape)

    def _solved(self, noisy: Pixels, level: float, task: Task) -> Pixels:
        """Run rounds that guide each other, and mix their results by the image's flatness."""
        if self.guidance == 0 or not self.potential.ranges:
            return self._round(noisy, noisy, level, _PLAIN, task)
        flat = self.flatness
        parts = task.split([1, flat < 1, *[flat > 0] * len(_FOR_FLAT_REGIONS)])
        opening = self._round(noisy, self._blurred(noisy), level, _OPENING, parts[0])
        result = opening
        if flat < 1:
            result = self._round(noisy, opening, level, _FOR_TEXTURE, parts[1])
            result += opening
            result *= 0.5
        if flat > 0:
            stiff = opening
            for plan, part in zip(_FOR_FLAT_REGIONS, parts[2:], strict=True):
                stiff = self._round(noisy, stiff, level, plan, part)
            result += np.float32(flat) * (stiff - result)
        return result

    def _blurred(self, volume: Pixels) -> Pixels:
        if len(self.steps) == 3:
            volume = along(volume, gaussian_taps(_GUIDE_WIDTH / self.steps[0], 3), 0, "edge")
        # Both orders, so that not even rounding favours a direction.
        blur, turn = partial(gaussian, sigma=_GUIDE_WIDTH, reach=3, edge="edge"), sweeps.transposed
        return (blur(volume) + turn(blur(turn(volume)))) / 2

    def _round(
        self, noisy: Pixels, guide: Pixels, level: float, plan: _Round, task: Task
    ) -> Pixels:
        """Return the mean of a tree's solution and that of its mirror image."""
        guides = guide, sweeps.transposed(guide)

        def solve(turned: int, task: Task) -> Pixels:
            nodes = self._nodes(sweeps.transposed(noisy) if turned else noisy, level)
            for name, part in zip(plan.passes, task.split([1] * len(plan.passes)), strict=True):
                if name == _TURN:
                    nodes, turned = sweeps.transposed(nodes), 1 - turned
                elif name != _SLICES or len(self.steps) == 3:
                    branches = self._branches(name, turned, level, plan)
                    self._pass(nodes, guides[turned], name, branches, part)
            best: Pixels = nodes[0]
            return sweeps.transposed(best) if turned else best

        one, other = task.map(solve, (0, 1))
        one += other
        one *= 0.5
        return one

    def _nodes(self, noisy: Pixels, level: float) -> Pixels:
        """Return each pixel's function, as `sweeps` or `bellman` stores it."""
        nodes = sweeps.aligned((2 if self.quadratics == 1 else 3 * self.quadratics, *noisy.shape))
        nodes[0], nodes[1], nodes[2:] = noisy, level**2, np.inf
        nodes[2:3] = 0
        return nodes

    def _branches(self, name: str, turned: int, level: float, plan: _Round) -> Pixels:
        straight = {_COLUMNS: self.steps[turned - 2], _SLICES: self.steps[0]}
        slack = straight.get(name, _DIAGONAL_SLACK * max(self.steps[-2:]))
        scale = plan.stiffness / slack / level**2
        return _scaled_branches(self.potential, scale, self.guidance * plan.trust)

    def _pass(self, nodes: Pixels, guide: Pixels, name: str, branches: Pixels, task: Task) -> None:
        """Replace each node's function by its marginal on a line."""
        if name == _SLICES:
            guide = guide.reshape(1, len(guide), -1)
            nodes = nodes.reshape(len(nodes), *guide.shape)
        if self.quadratics == 1:
            sweeps.marginals(nodes, guide, _SHIFTS[name], branches)
        else:
            from napari_restore.algorithms.mqdp import bellman

            bellman.marginals(nodes, guide, _SHIFTS[name], branches, task)


@lru_cache(64)
def _scaled_branches(potential: Potential, scale: float, trust: float) -> Pixels:
    ties = scale * np.array(potential.weights)
    columns = 1 / np.maximum(ties, 1 / sweeps.UNBOUND), potential.constants, trust * ties
    return np.array(columns, np.float32).T.ravel()
