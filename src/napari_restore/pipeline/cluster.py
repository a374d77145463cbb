"""Running the pieces of a job on the workers of dask.distributed."""

import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from napari_restore.contract import ResultT, Task
from napari_restore.params import RestoreError
from napari_restore.pipeline.threads import running

_CONNECT_SECONDS = 10
_POLL_SECONDS = 0.2
_MOST_IN_FLIGHT = 128


class Here:
    """Does each piece on the calling thread."""

    slots: int | None = None

    def call(self, work: Callable[..., ResultT], task: Task, *arguments: Any) -> ResultT:
        """Return ``work(*arguments, task)``."""
        return work(*arguments, task)


class Cluster(Here):
    """Sends each piece to a worker with its pixels, so that any other worker can redo it.

    Attributes
    ----------
    slots
        How many pieces to keep in flight.
    """

    def __init__(self, client: Any) -> None:
        self._client = client
        threads = sum(client.nthreads().values())
        # Workers from a queueing system may still be on their way.
        self.slots = min(max(2 * threads, 8), _MOST_IN_FLIGHT)

    def call(self, work: Callable[..., ResultT], task: Task, *arguments: Any) -> ResultT:
        from distributed import KilledWorker

        future = self._client.submit(_Piece(work, arguments), pure=False)
        done = threading.Event()
        future.add_done_callback(lambda _: done.set())
        try:
            while not done.wait(_POLL_SECONDS):
                task.report(0)
            result: ResultT = future.result()
            return result
        except KilledWorker:
            raise RestoreError(
                "Several workers died on one tile; give each worker at least 4 GB per thread."
            ) from None
        finally:
            future.release()


class _Piece:
    """Hides the arguments from dask, which would search tuples and lists for keys."""

    def __init__(self, work: Callable[..., Any], arguments: tuple[Any, ...]) -> None:
        self._work, self._arguments = work, arguments

    def __call__(self) -> Any:
        with running(None, 1) as task:
            return self._work(*self._arguments, task)


@contextmanager
def workers(scheduler: str | None) -> Iterator[Here]:
    """Provide the workers behind a scheduler's address, or this process if there is none."""
    if scheduler is None:
        yield Here()
        return
    import dask
    from distributed import Client

    try:
        client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
    except (OSError, ValueError) as error:
        raise RestoreError(
            f"No dask scheduler answers at {scheduler} ({error}); check the address."
        ) from error
    with client, dask.config.set({"distributed.admin.large-graph-warning-threshold": "2GB"}):
        yield Cluster(client)
