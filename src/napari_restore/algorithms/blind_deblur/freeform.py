"""A kernel of any shape: several starts compete on their way up the pyramid."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.evidence import Evidence
from napari_restore.algorithms.blind_deblur.phase import phase_gain
from napari_restore.algorithms.blind_deblur.pyramid import (
    ZOOM,
    Attempt,
    advanced,
    annealed,
    seeded,
    thinned,
)
from napari_restore.algorithms.blind_deblur.view import View
from napari_restore.contract import Pixels, Task

# A support that is far too large takes part of the scene for blur, and any one start can settle
# on the wrong edges. Each is tried on images with at least the given side.
_SUPPORTS = ((380, 141), (280, 71), (160, 45), (100, 31), (90, 27), (44, 15))
_LEAST_SEPARATE_SUPPORT = 45
_STRONG_EDGES, _FAINT_EDGES = (0.06, 0.004), (0.003, 0.0003)
_LEAST_SIDE_FOR_RIVALS = 90
_GROWTH = 16  # taps
# The starts are compared at half resolution, since the finer levels take most of the time.
_HEAT_LEVEL = 2
_ALIKE = 0.93
_COARSE_WORTH = 0.5
_PHASE_WORTH = 0.3
_MOST_FROM_PHASE = 2.0  # times the rest; a scene that is lit from one side has a phase too
_CONVINCING = 100.0
_CONVINCING_PER_FREEDOM = 0.05
_CONVINCING_PHASE = 0.04
_WHOLE = 0.9
_PIECES_PRICE = 0.5
_TAP_PRICE = 0.05
_FAINT = 0.04  # of the peak; fainter taps are free


class _Field(NamedTuple):
    """The starts that rival the widest ones.

    Attributes
    ----------
    starts, reserves
        Those that always run, and those that join in where the best two disagree.
    places
        How many go on to each finer level.
    """

    starts: tuple[Attempt, ...]
    reserves: tuple[Attempt, ...]
    places: dict[int, int]


_FIELD = _Field(
    (Attempt(31, (0.025, 0.001)), Attempt(31, _STRONG_EDGES)),
    (
        Attempt(27, (0.006, 0.0004)),
        Attempt(23, (0.06, 0.002)),
        Attempt(33, _FAINT_EDGES),
        Attempt(15),
    ),
    {1: 4, 0: 2},
)
_SMALL_FIELD = _Field((_FIELD.starts[0], Attempt(15)), (), {1: 2, 0: 1})


def widest(side: int) -> int:
    """Return the largest support that is tried on an image, or 0 if the image is too small."""
    return next((size for least, size in _SUPPORTS if least <= side), 0)


class Entry(NamedTuple):
    """An attempt, as judged at the level that it has reached.

    Attributes
    ----------
    score
        Its evidence, less a price for its taps and pieces.
    phase_gain
        How much its phase sharpens the edges.
    merit
        Both together. The power spectrum alone cannot tell a kernel from its mirror image.
    """

    attempt: Attempt
    score: float
    phase_gain: float
    merit: float


class FreeForm:
    """The search for a kernel of at most `size` taps a side.

    Attributes
    ----------
    leader
        The best attempt so far.
    """

    leader: Entry

    def __init__(self, view: View, evidence: Evidence, size: int, log_weight: float) -> None:
        self._size, self._log_weight = size, log_weight
        self._views = [view.reduced(ZOOM**-level) for level in range(Attempt(size).depth + 1)]
        self._evidences = {0: evidence}
        has_room = min(view.plane.shape) >= _LEAST_SIDE_FOR_RIVALS or size > _SUPPORTS[-1][1]
        self._has_rivals = has_room and Attempt(size).depth >= _HEAT_LEVEL
        self._entries: list[Entry] = []
        self._coarse_score = 0.0

    @property
    def kernel(self) -> Pixels:
        """The leader's kernel."""
        return self.leader.attempt.blur

    @property
    def support(self) -> float:
        """The evidence for the finished `kernel`.

        A camera's sharpening can spoil the finest scale. A kernel that it does not contradict
        may draw on the evidence at half resolution, and on that of its phase: the faint tail of a
        shake that mostly rested hardly shows in the power spectrum.
        """
        _, score, _, merit = self.leader
        if score <= 0:
            return score
        of_power = max(score, _COARSE_WORTH * self._coarse_score)
        return of_power + min(_PHASE_WORTH * (merit - score), _MOST_FROM_PHASE * of_power)

    @property
    def promise(self) -> float:
        """The support, or what half resolution offers a kernel that the finest scale rejects."""
        return max(self.support, _COARSE_WORTH * self._coarse_score)

    @property
    def is_convincing(self) -> bool:
        """Whether the kernel is in one piece, and explains too much to be far from the truth."""
        enough = _CONVINCING + _CONVINCING_PER_FREEDOM * self._evidences[0].freedom
        is_whole = kernels.cohesion(self.kernel) > _WHOLE
        return is_whole and self.support > enough and self.leader.phase_gain > _CONVINCING_PHASE

    def search(self, least_merit: float, task: Task) -> bool:
        """Take all starts through the coarse levels, and the best that differ through the rest.

        Give up and return false if none reaches `least_merit` at half resolution.
        """
        starts, parts = [Attempt(self._size)], task.split([2, 1, 1, 2])
        if not self._has_rivals:
            self._advance(starts, 0, task)
            return True
        field = _SMALL_FIELD if self._views[0].is_small else _FIELD
        starts += [Attempt(n) for _, n in _SUPPORTS if _LEAST_SEPARATE_SUPPORT <= n < self._size]
        self._advance(starts + self._fitting(field.starts), _HEAT_LEVEL, parts[0])
        if self.leader.merit < least_merit:
            return False
        if kernels.likeness(self.kernel, self._entries[1].attempt.blur) < _ALIKE:
            self._advance(self._fitting(field.reserves), _HEAT_LEVEL, parts[1])
        self._coarse_score = self.leader.score
        for (level, most), part in zip(field.places.items(), parts[2:], strict=True):
            distinct: list[Attempt] = []
            for attempt, *_ in self._entries:
                if all(kernels.likeness(attempt.blur, each.blur) < _ALIKE for each in distinct):
                    distinct.append(attempt)
            self._entries = []
            self._advance(distinct[:most], level, part)
        return True

    def search_nearby(self, task: Task) -> None:
        """Try the finished kernel's neighbourhood: thinner, and grown again along other edges."""
        if not self._has_rivals or self._views[0].is_small:
            return
        views, (start, *_), weight = self._views, self.leader, self._log_weight
        size = min(max(_LEAST_SEPARATE_SUPPORT, len(start.blur) + _GROWTH), self._size)
        joined = annealed(views, start.blur, self._size, weight, task.part(0, 0.3))
        thin = thinned(views[0], joined, self._size, weight, task.part(0.3, 0.4))
        self._enter([self._judged(replace(start, blur=blur), 0) for blur in (joined, thin)])
        seeds = [
            seeded(Attempt(size, _STRONG_EDGES), joined, level=3),
            seeded(Attempt(size, _FAINT_EDGES), start.blur, level=4),
        ]
        self._advance(seeds, 0, task.part(0.4, 1))

    def _fitting(self, starts: tuple[Attempt, ...]) -> list[Attempt]:
        return [replace(each, size=min(each.size, self._size)) for each in starts]

    def _advance(self, attempts: list[Attempt], level: int, task: Task) -> None:
        if level not in self._evidences:
            self._evidences[level] = Evidence(self._views[level], self._evidences[0].luminous)

        def advance(attempt: Attempt, task: Task) -> Entry:
            return self._judged(
                advanced(self._views, level, self._log_weight, attempt, task), level
            )

        self._enter(list(task.map(advance, attempts, share=len(attempts) > 1)))

    def _judged(self, attempt: Attempt, level: int) -> Entry:
        evidence, blur = self._evidences[level], attempt.blur
        # A real blur is one path or patch. Scattered pieces can fit a spectrum with a wrong phase.
        score = evidence(blur)
        score -= abs(score) * _PIECES_PRICE * (1 - kernels.cohesion(blur))
        score -= _TAP_PRICE * int(np.count_nonzero(blur > _FAINT * blur.max()))
        gain = phase_gain(self._views[level], blur)
        return Entry(attempt, score, gain, score + evidence.freedom * gain)

    def _enter(self, entries: list[Entry]) -> None:
        self._entries = sorted(self._entries + entries, key=lambda entry: -entry.merit)
        self.leader = self._entries[0]
