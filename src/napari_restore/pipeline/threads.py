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


def _usable_cores() -> int:
    """Count the cores that this process may use: on a cluster, a few of the computer's."""
    return len(os.sched_getaffinity(0)) if sys.platform == "linux" else os.cpu_count() or 1


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")


@contextmanager
def _brief_spinning() -> Iterator[None]:
    """Have torch's threads sleep soon while they wait, if this run is the one that loads torch.

    With its default, one other busy process made a network 17 times slower.
    """
    is_ours = "torch" not in sys.modules and not {"GOMP_SPINCOUNT", "OMP_WAIT_POLICY"} & {
        *os.environ
    }
    if is_ours:
        os.environ["GOMP_SPINCOUNT"] = "3000"
    try:
        yield
    finally:
        if is_ours:
            os.environ.pop("GOMP_SPINCOUNT", None)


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
        _brief_spinning(),
        ThreadPoolExecutor(threads, "napari-restore") as pool,
    ):
        try:
            report(0)
            yield Task(report, pool if threads > 1 else None, threads)
            report(1)
        finally:
            ended.set()
