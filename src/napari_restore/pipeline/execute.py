"""Run one method over an array."""

import os
import threading
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cache
from typing import Any

import numpy as np
from threadpoolctl import ThreadpoolController

from napari_restore.contract import Cancelled, Filter, Findings, Labels, Pixels, Task
from napari_restore.params import RestoreError
from napari_restore.pipeline.axes import Layout, Position
from napari_restore.pipeline.source import Array, Source
from napari_restore.pipeline.tiles import Tile, tiles

_MOST_THREADS = 32  # each may hold a tile, so this bounds memory on large servers


@dataclass(frozen=True)
class Report:
    """What happened to one independent image: its place, the findings and the tile size."""

    position: Position
    findings: Findings
    tile: tuple[int, ...]


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def running(progress: Callable[[float], None] | None, threads: int | None) -> Iterator[Task]:
    """Provide the task of a whole run. When the block ends, its threads stop promptly."""
    if threads is None:
        threads = min(os.cpu_count() or 1, _MOST_THREADS)
    if threads < 1:
        raise RestoreError(f"threads is {threads}; it must be at least 1, or left out to use all.")
    ended, lock, furthest = threading.Event(), threading.Lock(), 0.0

    def report(done: float) -> None:
        nonlocal furthest
        if ended.is_set():
            raise Cancelled
        if progress is not None:
            with lock:
                furthest = min(max(furthest, done), 1.0)
                progress(furthest)

    # Idle BLAS threads spin, and would take the cores from ours.
    with _blas().limit(limits=1), ThreadPoolExecutor(threads, "napari-restore") as pool:
        try:
            report(0)
            yield Task(report, pool if threads > 1 else None, threads)
            report(1)
        finally:
            ended.set()


def execute(
    method: Filter[Any], array: Array, layout: Layout, steps: Mapping[str, float], task: Task
) -> tuple[Pixels, Labels | None, list[Report]]:
    """Fit and apply `method` to each independent image of `array`."""
    try:
        out = np.empty(array.shape, np.float32)
    except MemoryError:
        raise RestoreError(
            f"A float32 result of shape {array.shape} does not fit in memory; "
            "crop the image or restore it in parts."
        ) from None
    grey = layout.without_samples()
    labels = np.empty(grey.shape, np.uint8) if method.gives_labels else None
    if (alpha := layout.alpha_index()) is not None:
        out[alpha] = array[alpha]

    def restore_image(position: Position, task: Task) -> Report:
        source = Source(array, layout, position, steps)
        fit = method.fit(source, task.part(0, method.fit_share))
        footprint = method.footprint(fit)

        def restore_tile(tile: Tile, task: Task) -> None:
            pixels, core = source.read(tile.padded), (slice(None), *tile.core_in_padded)
            restored = method.apply(pixels, fit, task)
            change = restored[core] - pixels[core]
            if not np.isfinite(change).all():
                raise RestoreError(
                    f"{method.title} overflowed on this image; "
                    "set any extreme no-data values to NaN and run it again."
                )
            source.write(change, tile.core, out)
            if labels is not None:
                measured = np.isfinite(layout.view(out, position, tile.core)).all(axis=0)
                found = method.labels(restored, fit)[tile.core_in_padded]
                grey.view(labels, position, tile.core)[0] = found * measured

        list(task.part(method.fit_share, 1).map(restore_tile, tiles(source.shape[1:], footprint)))
        return Report(position, method.findings(fit, source), footprint.tile)

    return out, labels, list(task.map(restore_image, layout.positions()))
