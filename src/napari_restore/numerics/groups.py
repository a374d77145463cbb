"""Groups of similar patches: finding them, and averaging their estimates into an image."""

import math
from collections.abc import Callable, Iterable, Sequence
from functools import cache, reduce

import numpy as np

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.grouping import Grouping
from napari_restore.numerics.patches import BARRED, RUNS_AT_ONCE, Canvas, Indices, Patch, match
from napari_restore.numerics.planes import along
from napari_restore.numerics.simd import LANES

_GROUPS_PER_JOB = 512
_KAISER_BETA = 2.0


@cache
def _taper(side: int) -> Pixels:
    return np.kaiser(side, _KAISER_BETA).astype(np.float32)


class Groups:
    """The patch groups of an image.

    Kernels work on flat copies of the image (see `flat`), whose margins keep every search and
    every vector inside the array.

    Parameters
    ----------
    shape
        The image's shape, without colours. It is at least as large as a patch.
    grouping
        Patch size, stride, search reach and group size.

    Attributes
    ----------
    patch
        The shape of a patch, as the kernels need it.
    members
        A row of patches for each group, the reference first. `match` fills it.
    """

    def __init__(self, shape: Sequence[int], grouping: Grouping) -> None:
        sides, reach = grouping.patch, grouping.reach
        margins = (*reach[:-1], reach[-1] + LANES)
        self._shape = [length + 2 * margin for length, margin in zip(shape, margins, strict=True)]
        self._inside = tuple(slice(margin, -margin or None) for margin in margins)
        last_corners = [length - side for length, side in zip(shape, sides, strict=True)]

        self._tapers = [_taper(side) for side in sides]
        window = reduce(np.multiply.outer, self._tapers).reshape(-1, sides[-1])
        self.patch = Patch(
            rows=self._offsets([*map(range, sides[:-1]), [0]]),
            width=sides[-1],
            middle=self._offsets([side // 2] for side in sides).item(),
            window=np.pad(window, ((0, 0), (0, LANES - sides[-1]))).ravel(),
        )
        self._pixels = self._offsets(map(range, sides))
        self._references = self._offsets(
            margin + np.append(np.arange(0, last, stride), last)
            for margin, last, stride in zip(margins, last_corners, grouping.stride, strict=True)
        )
        across = range(-reach[-1], reach[-1], LANES)
        runs = self._offsets([*(range(-far, far + 1) for far in reach[:-1]), across])
        runs = runs[np.argsort(np.abs(2 * runs + LANES - 1.5))]  # the reference's own run first
        self._runs = runs[: len(runs) // RUNS_AT_ONCE * RUNS_AT_ONCE]
        self._barrier = np.full(self._shape, BARRED)
        self._barrier[self._inside][tuple(slice(last + 1) for last in last_corners)] = 0

        count = len(self._references)
        self.members = np.empty((count, grouping.size), np.int32)
        # In fours, so that a few threads finish together.
        jobs = 4 * math.ceil(count / _GROUPS_PER_JOB / 4) if count > _GROUPS_PER_JOB // 2 else 1
        self._jobs = [slice(n * count // jobs, (n + 1) * count // jobs) for n in range(jobs)]

    def flat(self, image: Pixels) -> Pixels:
        """Return a flat copy of an image, or of several one after another, with margins."""
        out = np.zeros((*image.shape[: -len(self._shape)], *self._shape), np.float32)
        out[..., *self._inside] = image
        return out.ravel()

    def match(self, guides: Pixels, task: Task) -> None:
        """Group the patches by their distance, summed over a stack of images."""
        image, barrier = self.flat(guides), self._barrier.ravel()
        starts = np.arange(0, image.size, barrier.size, dtype=np.int32)
        pixels = np.add.outer(starts, self._pixels).ravel()

        def search(job: slice, _: Task) -> None:
            match(image, barrier, self._references[job], pixels, self._runs, self.members[job])

        list(task.map(search, self._jobs))

    def average(self, estimate: Callable[[Indices, Canvas], None], task: Task) -> Pixels:
        """Return the weighted mean of the patches that ``estimate(members, canvas)`` scatters."""

        # Each job has a canvas of its own, and they are added in order, so that the sum does
        # not depend on the threads.
        def paint(job: slice, _: Task) -> Canvas:
            members = self.members[job]
            origin = int(members.min())
            span = int(members.max()) - origin + int(self.patch.rows[-1]) + LANES
            canvas = Canvas(np.zeros(span, np.float32), np.zeros(span, np.float32), origin)
            estimate(members, canvas)
            return canvas

        sums, masses = np.zeros((2, self._barrier.size), np.float32)
        for canvas in task.map(paint, self._jobs):
            span = slice(canvas.origin, canvas.origin + len(canvas.sums))
            sums[span] += canvas.sums
            masses[span] += canvas.masses
        cover: Pixels = masses.reshape(self._shape)[self._inside]
        for axis, taper in enumerate(self._tapers):
            if len(taper) > 1:
                # No patch starts near the far end, so wrapping brings in zeros.
                cover = along(cover, np.append(taper, 0 * taper[1:]), axis, "wrap")
        return sums.reshape(self._shape)[self._inside] / cover

    def _offsets(self, places: Iterable[Iterable[int]]) -> Indices:
        """Return the flat offset of every combination of places along the axes."""
        steps = [
            np.fromiter(p, int) * math.prod(self._shape[n + 1 :]) for n, p in enumerate(places)
        ]
        return np.asarray(reduce(np.add.outer, steps), np.int32).ravel()
