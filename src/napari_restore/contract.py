"""What a method implements, and what the pipeline hands to it."""

from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Callable, Hashable, Iterator, Mapping, Sequence
from concurrent.futures import Executor, Future
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import Any, ClassVar, Generic, Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from napari_restore.attachments import Picture, Region
from napari_restore.params import Settings

Pixels = NDArray[np.float32]
Labels = NDArray[np.uint8]
Window = tuple[slice, ...]
Row = dict[str, Any]

FitT = TypeVar("FitT")
ItemT = TypeVar("ItemT")
ResultT = TypeVar("ResultT")


class Cancelled(Exception):
    """Raised from a progress callback to stop a run."""


@dataclass(frozen=True)
class Task:
    """A piece of work's link to the run: progress, cancellation and threads.

    Parameters
    ----------
    report
        Takes the fraction done, 0 to 1, and raises `Cancelled` to stop the run. Call it at
        least every few tenths of a second.
    pool, threads
        The threads that this work may use, and how many there are. With no pool, the work
        stays on the calling thread.
    """

    report: Callable[[float], None] = lambda fraction: None
    pool: Executor | None = None
    threads: int = 1

    def part(self, start: float, stop: float) -> "Task":
        """Return the task of a step that takes this one from `start` to `stop`."""
        return Task(
            lambda done: self.report(start + done * (stop - start)), self.pool, self.threads
        )

    def split(self, costs: Sequence[float]) -> list["Task"]:
        """Return the tasks of steps that follow each other, given their relative costs."""
        ends = [end / sum(costs) for end in accumulate(costs, initial=0.0)]
        return [self.part(start, stop) for start, stop in pairwise(ends)]

    def map(
        self,
        work: Callable[[ItemT, "Task"], ResultT],
        items: Sequence[ItemT],
        share: bool | None = None,
    ) -> Iterator[ResultT]:
        """Yield ``work(item, task)`` for each item in order, reporting progress.

        The threads share the items. Where there are too few items to keep them busy, the items
        take turns instead and each one's task has all the threads. `share` forces either way.
        """
        count, shared = len(items), 0
        if self.pool is not None and (count >= self.threads if share is None else share):
            shared = count if share or count >= 4 * self.threads else count - count % self.threads
            yield from self.part(0, shared / count)._share(self.pool, work, items[:shared])
        for index in range(shared, count):
            task = self.part(index / count, (index + 1) / count)
            result = work(items[index], task)
            task.report(1)
            yield result

    def _share(
        self, pool: Executor, work: Callable[[ItemT, "Task"], ResultT], items: Sequence[ItemT]
    ) -> Iterator[ResultT]:
        running: dict[int, float] = {}
        pending: deque[Future[ResultT]] = deque()
        finished = 0

        def start(index: int) -> ResultT:
            def report(done: float) -> None:
                running[index] = done
                self.report(min((finished + sum(running.copy().values())) / len(items), 1))

            report(0)
            return work(items[index], Task(report))

        try:
            while finished < len(items):
                # A short queue bounds the memory that waiting results hold.
                while len(pending) < min(2 * self.threads, len(items) - finished):
                    pending.append(pool.submit(start, finished + len(pending)))
                result = pending.popleft().result()
                del running[finished]
                finished += 1
                yield result
        finally:
            for future in pending:
                future.cancel()


class Sample(Protocol):
    """Read access to one image for `Filter.fit`, in the same units as the tiles.

    A value ``v`` stands for ``offset + scale * v`` in the user's units. Nearly all values lie
    between 0 and 1; none is clipped.
    """

    @property
    def axes(self) -> str:
        """The axes after the leading colour axis: ``"YX"``, ``"ZYX"``, ``"TYX"``, ``"TZYX"``."""

    @property
    def shape(self) -> tuple[int, ...]:
        """The number of colours (1 or 3), then the length of each of `axes`."""

    @property
    def spacing(self) -> tuple[float, ...]:
        """The step along each of `axes`, as a multiple of the step along X."""

    @property
    def steps(self) -> Mapping[str, float]:
        """The micrometres per pixel of each spatial axis, by letter. Empty if they are unknown."""

    @property
    def position(self) -> tuple[int, ...]:
        """The image's place along the axes that are looped over."""

    @property
    def offset(self) -> float:
        """The user's value at 0."""

    @property
    def scale(self) -> float:
        """The user's units per unit."""

    def read(self, window: Window) -> Pixels:
        """Return all colours of a window (a slice for each of `axes`), missing pixels filled."""

    def measured(self, window: Window) -> NDArray[np.bool_]:
        """Return which pixels of a window are not missing in any colour."""

    def unfilled(self, window: Window) -> Pixels:
        """Return all colours of a window, with NaN for missing pixels."""

    def part(self, picture: Picture) -> tuple[NDArray[Any], dict[str, float]]:
        """Return the part of a PSF or region for this image's channel and frame, and its `steps`.

        The part has those of `axes` that the picture has, and keeps a Z that the image lacks.
        """

    def mask(self, region: Region | None) -> NDArray[np.bool_]:
        """Return a region, or all of the image, in the image's shape without its colours."""

    def remembered(self, key: Hashable, compute: Callable[[], ResultT]) -> ResultT:
        """Return ``compute()``, or what it gave for this image and key before.

        A preview fits again at each change of a parameter; this spares it the slow estimates.
        """

    def crops(self) -> list[Pixels]:
        """Return ``(colours, y, x)`` crops from all over the image, with NaN where missing.

        They total about a million pixels, or the whole of a smaller image. Constant crops
        are left out, so a constant image gives none. Callers share them, and must not change them.
        """


@dataclass(frozen=True)
class Footprint:
    """How a method is tiled. Each tuple has one entry for each of `Sample.axes`.

    Parameters
    ----------
    halo
        How far beyond a pixel the input affects its result.
    tile
        Largest size of a tile without its halo.
    align
        Tiles start at multiples of this, so that strided grids agree between them.
    """

    halo: tuple[int, ...]
    tile: tuple[int, ...]
    align: int = 1


@dataclass(frozen=True)
class Findings:
    """What a fit found, for the user.

    Parameters
    ----------
    estimates
        JSON values in the user's units. An estimate of a parameter takes that parameter's name.
    kernel
        The blur kernel, if there is one: odd-sized, centred and summing to 1.
    """

    estimates: dict[str, Any]
    kernel: Pixels | None = None


@dataclass(frozen=True)
class Measurement:
    """What a `Measure` found in one plane. Rows hold JSON values.

    Parameters
    ----------
    row
        The plane's row of the table.
    tiles
        For each tile: its window, its label (an index of `Method.label_names`) and its row.
    picture
        An 8-bit picture of what the method looked at.
    """

    row: Row
    tiles: Sequence[tuple[Window, int, Row]]
    picture: NDArray[np.uint8]


class Method(Settings, ABC):
    """What `napari_restore.run` runs. Its fields are its parameters.

    Attributes
    ----------
    name
        The subcommand, and the method's name in recipes.
    title
        The method's name in the viewer.
    label_names
        What the labels mean, from 0 up, where they are classes.
    gives_kernel
        Whether the findings hold a kernel.
    fewest_slices
        A Z stack with fewer is taken plane by plane.
    fewest_shared
        Images with fewer pixels stay on one thread. Their time goes to Python's own code, where
        threads only hold each other up.
    """

    name: ClassVar[str]
    title: ClassVar[str]
    label_names: ClassVar[tuple[str, ...]] = ()
    gives_kernel: ClassVar[bool] = False
    fewest_slices: ClassVar[int] = 2
    fewest_shared: ClassVar[int] = 32**2

    @property
    def joint_axes(self) -> str:
        """The axes besides Y and X along which the method reads. It is looped over the rest."""
        return ""

    @property
    def assumed_role(self) -> str:
        """The letter, if any, that the parameters imply for an image's only unnamed axis."""
        return ""

    @property
    def gives_labels(self) -> bool:
        """Whether a run gives labels."""
        return bool(self.label_names)


class Measure(Method):
    """A method that turns each plane into records."""

    @abstractmethod
    def measure(self, sample: Sample, task: Task) -> Measurement:
        """Measure one plane."""


class Filter(Method, Generic[FitT]):
    """A method that turns pixels into pixels.

    Attributes
    ----------
    fit_share
        The part of the progress bar that `fit` takes.
    turns_from
        With at least so many spatial axes, the tiles of a large image take turns, each with all
        threads, to bound memory.
    batch_pixels
        Small images go to `apply_batch` in groups of up to so many pixels.
    takes_missing
        Whether `apply` gets NaN for missing pixels, which are otherwise filled.
    """

    fit_share: ClassVar[float] = 0.05
    turns_from: ClassVar[int | None] = None
    batch_pixels: ClassVar[int] = 0
    takes_missing: ClassVar[bool] = False

    @property
    def confined_to(self) -> Region | None:
        """The region outside of which pixels stay as they are, if there is one."""
        return None

    def spared(self, tile: Pixels, fit: FitT) -> NDArray[np.bool_] | None:
        """Return the pixels of a tile, without the colour axis, that are to stay as they are."""
        return None

    def degraded(self, tile: Pixels, fit: FitT) -> Pixels:
        """Return a tile with the fault that the method undoes.

        `apply` sees this in place of the pixels that stay as they are, which would upset it.
        """
        return tile

    def labels(self, restored: Pixels, fit: FitT) -> Labels:
        """Return a label for each pixel of a restored tile, without the colour axis."""
        raise NotImplementedError

    @abstractmethod
    def fit(self, sample: Sample, task: Task) -> FitT:
        """Make the decisions that need the whole image."""

    @abstractmethod
    def findings(self, fit: FitT, sample: Sample) -> Findings:
        """Say what `fit` found."""

    @abstractmethod
    def footprint(self, fit: FitT) -> Footprint:
        """Say how far the method reaches."""

    @abstractmethod
    def apply(self, tile: Pixels, fit: FitT, task: Task) -> Pixels:
        """Return a finite, restored copy of a contiguous tile of shape ``(colours, *axes)``."""

    def apply_batch(
        self, tiles: Sequence[Pixels], fits: Sequence[FitT], task: Task
    ) -> Sequence[Pixels]:
        """Return what `apply` gives for each of several tiles of one shape."""
        parts = task.split([1] * len(tiles))
        return [self.apply(*given) for given in zip(tiles, fits, parts, strict=True)]


class Map(Filter[FitT]):
    """A filter whose result is a map, not intensities, with labels and a row for each image.

    `apply` returns any number of planes in place of the colours. The first is the map, and
    `labels` and `tally` see them all.
    """

    @abstractmethod
    def tally(self, planes: Pixels, labels: Labels) -> NDArray[np.float64]:
        """Return sums over the core of a tile. The label of a missing pixel is 0."""

    @abstractmethod
    def rows(self, tallies: Sequence[NDArray[np.float64]], scales: Sequence[float]) -> list[Row]:
        """Return the rows of a Z stack, or else a channel, from each image's totals and scale."""
