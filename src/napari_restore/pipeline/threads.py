"""The threads and the progress of a whole run."""

import os
import sys
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cache

from threadpoolctl import ThreadpoolController

from napari_restore.contract import Cancelled, Task
from napari_restore.params import RestoreError

_MOST_THREADS = 32  # each may hold a tile, so this bounds memory on large servers
_TORCH_SETTINGS = {
    "GOMP_SPINCOUNT": "3000",  # with longer spinning, one busy core made a network 17 times slower
    "THP_MEM_ALLOC_ENABLE": "1",  # huge pages for large tensors, as NumPy has by default
}


def _usable_cores() -> int:
    """Count the cores that this process may use: on a cluster, a few of the computer's."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _torch_settings() -> Iterator[None]:
    """Set what torch reads once, if this run is the one that loads it and the user has not."""
    theirs = {*os.environ} | ({"GOMP_SPINCOUNT"} if "OMP_WAIT_POLICY" in os.environ else set())
    ours = [] if "torch" in sys.modules else _TORCH_SETTINGS.keys() - theirs
    os.environ.update({name: _TORCH_SETTINGS[name] for name in ours})
    try:
        yield
    finally:
        for name in ours:
            os.environ.pop(name, None)


@contextmanager
def running(progress: Callable[[float], None] | None, threads: int | None) -> Iterator[Task]:
    """Provide the task of a whole run. When the block ends, its threads stop promptly."""
    if threads is None:
        threads = min(_usable_cores(), _MOST_THREADS)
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
    with (
        _blas().limit(limits=1),
        _torch_settings(),
        ThreadPoolExecutor(threads, "napari-restore") as pool,
    ):
        try:
            report(0)
            yield Task(report, pool if threads > 1 else None, threads)
            report(1)
        finally:
            ended.set()
