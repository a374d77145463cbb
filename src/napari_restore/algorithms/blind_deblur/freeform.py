"""A kernel of any shape: several starts compete on their way up the pyramid."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.evidence import Evidence
from napari_restore.algorithms.blind_deblur.phase import phase_gain
from napari_restore.algorithms.blind_deblur.pyramid import ZOOM, Attempt, advanced, annealed
from napari_restore.algorithms.blind_deblur.view import View
from napari_restore.contract import Pixels, Task

# A support that is far too large takes part of the scene for blur, and any one start can settle
# on the wrong edges. Each is tried on images with at least the given side.
_STARTS = (
    (380, Attempt(141)),
    (280, Attempt(71)),
    (160, Attempt(45)),
    (100, Attempt(31, (0.025, 0.001))),
    (90, Attempt(27, (0.006, 0.0004))),
    (44, Attempt(15)),
)
# Where those leave doubt, these begin with only the very strongest edges, or with faint ones too.
_RESERVES = (Attempt(31, (0.06, 0.004)), Attempt(23, (0.06, 0.002)), Attempt(33, (0.003, 0.0003)))
_LEAST_SIDE_FOR_RESERVES = 100
# The starts are compared at half resolution, since the finer levels take most of the time.
_HEAT_LEVEL = 2
_ALIKE = 0.93
_COARSE_WORTH = 0.5
_PHASE_WORTH = 0.3
_CONVINCING = 100.0
_CONVINCING_PER_FREEDOM = 0.05
_WHOLE = 0.9
_PIECES_PRICE = 0.5
_TAP_PRICE = 0.05
_FAINT = 0.04  # of the peak; fainter taps are free


def widest(side: int) -> int:
    """Return the largest support that is tried on an image, or 0 if the image is too small."""
    return next((start.size for least, start in _STARTS if least <= side), 0)


class FreeForm:
    """The search for a kernel of at most `size` taps a side.

    Attributes
    ----------
    kernel, phase_gain
        The best kernel so far, and how much its phase sharpens the edges.
    """

    def __init__(self, view: View, evidence: Evidence, size: int, log_weight: float) -> None:
        self._evidence, self._size, self._log_weight = evidence, size, log_weight
        depth = max(Attempt(size).depth, _HEAT_LEVEL)
        self._views = [view.reduced(ZOOM**-level) for level in range(depth + 1)]
        self.kernel, self._score = kernels.identity(), -math.inf
        self._coarse_score = self.phase_gain = 0.0

    @property
    def support(self) -> float:
        """The evidence for `kernel`, less a price for its taps and pieces.

        A camera's sharpening can spoil the finest scale. A kernel that it does not contradict
        may draw on the evidence at half resolution, and on that of its phase: the faint tail of a
        shake that mostly rested hardly shows in the power spectrum.
        """
        if self._score <= 0:
            return self._score
        of_phase = _PHASE_WORTH * self._evidence.freedom * self.phase_gain
        return max(self._score, _COARSE_WORTH * self._coarse_score) + of_phase

    @property
    def is_convincing(self) -> bool:
        """Whether the kernel is in one piece, and explains too much to be far from the truth."""
        enough = _CONVINCING + _CONVINCING_PER_FREEDOM * self._evidence.freedom
        return self.support > enough and kernels.cohesion(self.kernel) > _WHOLE

    def search(self, task: Task) -> None:
        """Take all starts through the coarse levels, and the best through the fine ones."""
        attempts = [start for _, start in _STARTS if start.size < self._size]
        attempts.insert(0, Attempt(self._size))
        parts = task.split([len(attempts) / 3, 1, 1])
        if len(attempts) > 1:
            ranked = self._ranked(self._advanced(attempts, _HEAT_LEVEL, parts[0]), _HEAT_LEVEL)
            (self._coarse_score, leader), *others = ranked
            attempts = [leader]
            attempts += [a for _, a in others[:1] if kernels.likeness(a.blur, leader.blur) < _ALIKE]
        if len(attempts) > 1:
            attempts = [self._ranked(self._advanced(attempts, 1, parts[1]), 1)[0][1]]
        self._consider(self._advanced(attempts, 0, parts[2])[0].kernel)

    def search_again(self, task: Task) -> None:
        """Try further starts, then the best kernel's neighbourhood."""
        if min(self._views[0].plane.shape) < _LEAST_SIDE_FOR_RESERVES:
            return
        reserves = [replace(each, size=min(each.size, self._size)) for each in _RESERVES]
        for attempt in self._advanced(reserves, 0, task.part(0, 0.75)):
            self._consider(attempt.kernel)
        self._consider(
            annealed(self._views, self.kernel, self._size, self._log_weight, task.part(0.75, 1))
        )

    def _advanced(self, attempts: list[Attempt], level: int, task: Task) -> list[Attempt]:
        return list(task.map(partial(advanced, self._views, level, self._log_weight), attempts))

    def _ranked(self, attempts: list[Attempt], level: int) -> list[tuple[float, Attempt]]:
        evidence = Evidence(self._views[level], self._evidence.luminous)
        scored = [(_score(evidence, attempt.blur), attempt) for attempt in attempts]
        return sorted(scored, key=lambda each: -each[0])

    def _consider(self, blur: Pixels) -> None:
        if (score := _score(self._evidence, blur)) > self._score:
            self.kernel, self._score = blur, score
            self.phase_gain = phase_gain(self._views[0], blur)


def _score(evidence: Evidence, blur: Pixels) -> float:
    # A real blur is one path or patch. Scattered pieces can fit the spectrum with a wrong phase.
    score = evidence(blur)
    score -= abs(score) * _PIECES_PRICE * (1 - kernels.cohesion(blur))
    return score - _TAP_PRICE * int(np.count_nonzero(blur > _FAINT * blur.max()))
