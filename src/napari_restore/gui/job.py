"""A run in the background."""

from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from napari_restore.api import Result
from napari_restore.contract import Cancelled

# Each run uses every core, so the runs of all widgets take turns.
_QUEUE = ThreadPoolExecutor(1, "napari-restore-job")


class Job:
    """Calls ``work(progress)`` off the GUI thread. The widget polls it.

    Nothing calls back into Qt, so a job can outlive its widget.

    Attributes
    ----------
    fraction
        How much is done, from 0 to 1.
    future
        The result or the error, once there is one.
    """

    def __init__(self, work: Callable[[Callable[[float], None]], Result]) -> None:
        self.fraction = 0.0
        self._cancelled = False
        self.future = _QUEUE.submit(work, self._progress)

    def cancel(self, *_: object) -> None:
        """Stop the work at its next report."""
        self._cancelled = True

    def _progress(self, fraction: float) -> None:
        if self._cancelled:
            raise Cancelled
        self.fraction = fraction
