"""Run one method over an array."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import DTypeLike, NDArray

from napari_restore.contract import Filter, Findings, Labels, Map, Measure, Pixels, Row, Task
from napari_restore.params import RestoreError
from napari_restore.pipeline.axes import Layout, Position
from napari_restore.pipeline.source import Array, Source
from napari_restore.pipeline.tiles import Tile, tiles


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


def filtered(
    method: Filter[Any], array: Array, layout: Layout, steps: Mapping[str, float], task: Task
) -> Outcome:
    """Fit and apply `method` to each independent image of `array`."""
    grey, is_map = layout.without_samples(), isinstance(method, Map)
    out = _allocated(grey.shape if is_map else layout.shape, np.float32)
    labels = _allocated(grey.shape, np.uint8) if method.gives_labels else None
    if not is_map and (alpha := layout.alpha_index()) is not None:
        out[alpha] = array[alpha]

    def filter_image(position: Position, task: Task) -> tuple[Report, Any]:
        source = Source(array, layout, position, steps)
        fit = method.fit(source, task.part(0, method.fit_share))
        footprint = method.footprint(fit)

        def filter_tile(tile: Tile, task: Task) -> Any:
            pixels, core = source.read(tile.padded), (slice(None), *tile.core_in_padded)
            restored = method.apply(pixels, fit, task)
            if not np.isfinite(restored[core]).all():
                raise RestoreError(
                    f"{method.title} overflowed on this image; "
                    "set any extreme no-data values to NaN and run it again."
                )
            if not is_map:
                source.write(restored[core] - pixels[core], tile.core, out)
            if labels is None:
                return 0
            measured = source.measured(tile.core)
            found = method.labels(restored, fit)[tile.core_in_padded] * measured
            grey.view(labels, position, tile.core)[0] = found
            if not isinstance(method, Map):
                return 0
            grey.view(out, position, tile.core)[0] = np.where(measured, restored[core][0], np.nan)
            return method.tally(restored[core], found)

        rest = task.part(method.fit_share, 1)
        tally = sum(rest.map(filter_tile, tiles(source.shape[1:], footprint)))
        return Report(position, method.findings(fit, source), footprint.tile), tally

    reports, tallies = zip(*task.map(filter_image, layout.positions()), strict=True)
    rows = _map_rows(method, layout, tallies) if isinstance(method, Map) else []
    return Outcome(list(reports), out, labels, rows)


def measured(
    method: Measure, array: Array, layout: Layout, steps: Mapping[str, float], task: Task
) -> Outcome:
    """Measure each plane of `array`."""
    grey, positions = layout.without_samples(), layout.positions()
    labels = _allocated(grey.shape, np.uint8)
    outcome = Outcome([], labels=labels)
    found = task.map(lambda at, t: method.measure(Source(array, layout, at, steps), t), positions)
    for position, measurement in zip(positions, found, strict=True):
        place = layout.place(position)
        outcome.reports.append(Report(position, Findings(measurement.row), ()))
        outcome.rows.append(place | measurement.row)
        outcome.pictures.append(measurement.picture)
        for (down, across), label, row in measurement.tiles:
            grey.view(labels, position, (down, across))[...] = label
            corners = {"top": down.start, "bottom": down.stop}
            corners |= {"left": across.start, "right": across.stop}
            outcome.tile_rows.append(place | corners | row)
    return outcome


def _map_rows(method: Map[Any], layout: Layout, tallies: tuple[Any, ...]) -> list[Row]:
    rows: list[Row] = [dict(layout.place(position)) for position in layout.positions()]
    # A series is a Z stack, or else all of a channel's planes.
    apart = set(rows[0]) - {"Z"} if layout.length("Z") > 1 else set(rows[0]) & {"C"}
    series: dict[tuple[int, ...], list[int]] = {}
    for n, row in enumerate(rows):
        series.setdefault(tuple(row[letter] for letter in apart), []).append(n)
    for members in series.values():
        for n, row in zip(members, method.rows([tallies[n] for n in members]), strict=True):
            rows[n] |= row
    return rows


def _allocated(shape: tuple[int, ...], dtype: DTypeLike) -> NDArray[Any]:
    try:
        return np.zeros(shape, dtype)
    except MemoryError:
        raise RestoreError(
            f"A result of shape {shape} does not fit in memory; "
            "crop the image or restore it in parts."
        ) from None
