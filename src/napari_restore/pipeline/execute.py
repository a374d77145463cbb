"""Run one method over an array."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from itertools import chain
from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import (
    Filter,
    Findings,
    Labels,
    Map,
    Measure,
    Method,
    Pixels,
    Row,
    Task,
)
from napari_restore.pipeline.axes import Layout, Position, spatial_axes
from napari_restore.pipeline.cluster import Here
from napari_restore.pipeline.pieces import pieces
from napari_restore.pipeline.source import Array, Source
from napari_restore.pipeline.storage import Target
from napari_restore.pipeline.tiles import Tile, grid, tiles

_LARGE_IMAGE = 2**22  # pixels
_COPY_SIDE = 2048
_MOST_KEPT = 6

_Totals = tuple[NDArray[np.float64], float]  # an image's tally and its scale


@dataclass(frozen=True)
class Report:
    """What happened to one independent image: its place, the findings and the tile size."""

    position: Position
    findings: Findings
    tile: tuple[int, ...]


@dataclass(frozen=True)
class Outcome:
    """What one method gave for a whole array. Rows start with their position."""

    reports: list[Report]
    image: Pixels | None = None
    labels: Labels | None = None
    rows: list[Row] = field(default_factory=list)
    tile_rows: list[Row] = field(default_factory=list)
    pictures: list[NDArray[np.uint8]] = field(default_factory=list)


@dataclass(frozen=True)
class Input:
    """An array with its layout and the spacing of its spatial axes, by letter.

    It keeps the few images that were last asked for with ``keep``, and so their estimates.
    """

    array: Array
    layout: Layout
    steps: Mapping[str, float]
    kept: dict[tuple[Layout, Position], Source] = field(default_factory=dict)

    @property
    def is_lazy(self) -> bool:
        """Whether the array is not held in memory."""
        return not isinstance(self.array, np.ndarray) or isinstance(self.array, np.memmap)

    def seen_by(self, method: Method) -> "Input":
        """Return the input in the layout that `method` needs."""
        return replace(self, layout=self.layout.for_method(method))

    def source(self, position: Position, keep: bool = False) -> Source:
        """Return one independent image."""
        key = (self.layout, position)
        source = self.kept.get(key) or Source(self.array, self.layout, position, self.steps)
        if keep:
            self.kept[key] = source
            for oldest in list(self.kept)[:-_MOST_KEPT]:
                self.kept.pop(oldest, None)
        return source


def filtered(method: Filter[Any], given: Input, out: Any, workers: Here, task: Task) -> Outcome:
    """Fit and apply `method` to each independent image, writing to `out` unless it is None."""
    layout, grey = given.layout, given.layout.without_samples()
    image = Target(grey if isinstance(method, Map) else layout, np.float32, given.is_lazy, out)
    labels = Target(grey, np.uint8, given.is_lazy) if method.gives_labels else None
    if not isinstance(method, Map) and (alpha := layout.alpha_index()) is not None:
        _copy(given, image, alpha)
    shape = layout.inner_shape
    task = _worthwhile(method, layout, workers, task)
    share_images, share_tiles = _sharing(method, layout, workers)

    def fit_image(position: Position, task: Task) -> tuple[Source, Any]:
        source = given.source(position)
        fitter = workers if source.is_loaded else Here()
        return source, source.remembered(method, lambda: fitter.call(method.fit, task, source))

    def filter_batch(positions: list[Position], task: Task) -> list[tuple[Report, _Totals]]:
        fitted = list(task.part(0, method.fit_share).map(fit_image, positions, share=False))
        footprint = method.footprint(fitted[0][1])

        def filter_tile(tile: Tile, task: Task) -> NDArray[np.float64]:
            done = pieces(method, fitted, tile, workers, task)
            for position, piece in zip(positions, done, strict=True):
                image.store(position, tile.core, piece.values)
                if labels is not None and piece.labels is not None:
                    labels.store(position, tile.core, piece.labels)
            return np.array([piece.tally for piece in done])

        rest = task.part(method.fit_share, 1)
        tallies = np.sum(list(rest.map(filter_tile, tiles(shape, footprint), share_tiles)), axis=0)
        return [
            (Report(s.position, method.findings(fit, s), footprint.tile), (tally, s.scale))
            for (s, fit), tally in zip(fitted, tallies, strict=True)
        ]

    positions, size = layout.positions(), max(method.batch_pixels // math.prod(shape), 1)
    batches = [positions[span] for (span,) in grid([len(positions)], [size])]
    reports, totals = zip(*chain(*task.map(filter_batch, batches, share_images)), strict=True)
    rows = _map_rows(method, layout, totals) if isinstance(method, Map) else []
    return Outcome(list(reports), image.array, labels.array if labels else None, rows)


def measured(method: Measure, given: Input, workers: Here, task: Task) -> Outcome:
    """Measure each plane."""
    layout, positions = given.layout, given.layout.positions()
    labels, outcome = Target(layout.without_samples(), np.uint8, given.is_lazy), Outcome([])

    def measure_plane(position: Position, task: Task) -> Any:
        source = given.source(position)
        return (workers if source.is_loaded else Here()).call(method.measure, task, source)

    measurements = _worthwhile(method, layout, workers, task).map(measure_plane, positions)
    for position, measurement in zip(positions, measurements, strict=True):
        place = layout.place(position)
        outcome.reports.append(Report(position, Findings(measurement.row), ()))
        outcome.rows.append(place | measurement.row)
        outcome.pictures.append(measurement.picture)
        for (down, across), label, row in measurement.tiles:
            labels.store(position, (down, across), np.array(label))
            corners = {"top": down.start, "bottom": down.stop}
            corners |= {"left": across.start, "right": across.stop}
            outcome.tile_rows.append(place | corners | row)
    return replace(outcome, labels=labels.array)


def copied(given: Input, out: Any) -> Any:
    """Return the input as float32."""
    image = Target(given.layout, np.float32, given.is_lazy, out)
    _copy(given, image, (slice(None),) * len(given.layout.shape))
    return image.array


def _copy(given: Input, image: Target, part: tuple[slice, ...]) -> None:
    """Copy block by block. `part` may narrow the axis of the samples."""
    axes = given.layout.axes
    for window in grid(given.layout.shape, [_COPY_SIDE if a in "YXS" else 1 for a in axes]):
        index = tuple(p if a == "S" else w for a, p, w in zip(axes, part, window, strict=True))
        with np.errstate(over="ignore"):  # a no-data marker may not fit in float32
            image[index] = np.asarray(given.array[index], np.float32)


def _worthwhile(method: Method, layout: Layout, workers: Here, task: Task) -> Task:
    """Return the task, without its threads if the images are too small to gain from them."""
    is_tiny = math.prod(layout.inner_shape) < method.fewest_shared
    return Task(task.report) if is_tiny and not workers.slots else task


def _sharing(method: Filter[Any], layout: Layout, workers: Here) -> tuple[bool | None, bool | None]:
    """Return `Task.map`'s ``share`` for the images and for the tiles."""
    is_large = math.prod(layout.inner_shape) > _LARGE_IMAGE
    if workers.slots:
        return not is_large, True
    in_turn = (
        is_large and method.turns_from and len(spatial_axes(layout.inner)) >= method.turns_from
    )
    return (False, False) if in_turn else (None, None)


def _map_rows(method: Map[Any], layout: Layout, totals: tuple[_Totals, ...]) -> list[Row]:
    rows: list[Row] = [dict(layout.place(position)) for position in layout.positions()]
    # A series is a Z stack, or else all of a channel's planes.
    apart = set(rows[0]) - {"Z"} if layout.length("Z") > 1 else set(rows[0]) & {"C"}
    series: dict[tuple[int, ...], list[int]] = {}
    for n, row in enumerate(rows):
        series.setdefault(tuple(row[letter] for letter in apart), []).append(n)
    for members in series.values():
        tallies, scales = zip(*(totals[n] for n in members), strict=True)
        for n, row in zip(members, method.rows(tallies, scales), strict=True):
            rows[n] |= row
    return rows
