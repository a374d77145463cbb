"""A window of the result, without the rest."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from napari_restore.api import checked_input
from napari_restore.contract import Filter, Method, Pixels, Task, Window
from napari_restore.params import RestoreError
from napari_restore.pipeline.advice import Adviser
from napari_restore.pipeline.axes import Spacing
from napari_restore.pipeline.cluster import Here
from napari_restore.pipeline.pieces import pieces
from napari_restore.pipeline.threads import running
from napari_restore.pipeline.tiles import with_halo


class Previewer:
    """Restores windows of one array, and remembers the whole-image estimates in between.

    Parameters
    ----------
    image, axes, spacing
        As in `napari_restore.run`. The image must not change meanwhile.
    """

    def __init__(self, image: Any, axes: str | None = None, spacing: Spacing | None = None) -> None:
        self._given = checked_input(image, axes, spacing)
        self._advice: dict[Method, list[Method]] = {}

    def window(
        self, method: Method, index: Window, progress: Callable[[float], None] | None = None
    ) -> Pixels:
        """Return what ``run(image, method).image[index]`` would be.

        Parameters
        ----------
        method
            A method that restores intensities.
        index
            A slice for each axis, which takes all RGB(A) samples.
        progress
            As in `napari_restore.run`.
        """
        shape = self._given.layout.shape
        spans = tuple(slice(*s.indices(n)[:2]) for s, n in zip(index, shape, strict=True))
        out = np.array(self._given.array[spans], np.float32)
        with running(progress, None) as task:
            if isinstance(method, Adviser) and method not in self._advice:
                self._advice[method], _ = method.advise(self._given, task)
            if len(methods := self._advice.get(method, [method])) > 1:
                raise RestoreError("This image needs two steps, which have no preview; press Run.")
            for each in methods:
                assert isinstance(each, Filter)
                self._fill(out, each, spans, task)
        return out

    def _fill(self, out: Pixels, method: Filter[Any], spans: Window, task: Task) -> None:
        given = self._given.seen_by(method)
        layout = given.layout
        core = tuple(spans[layout.axes.index(letter)] for letter in layout.inner)
        places = list(np.ndindex(*(out.shape[n] for n in layout.looped)))
        for place, part in zip(places, task.split([1] * len(places)), strict=True):
            position = tuple(spans[n].start + p for n, p in zip(layout.looped, place, strict=True))
            source = given.source(position, keep=True)
            fit = source.remembered(method, partial(method.fit, source, part))
            footprint = method.footprint(fit)
            tile = with_halo(core, footprint.halo, source.shape[1:], footprint.align)
            (done,) = pieces(method, [(source, fit)], tile, Here(), part)
            layout.view(out, place, ())[...] = done.values
