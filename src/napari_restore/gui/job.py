"""Work in the background."""

import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from napari_restore.contract import Cancelled

# Each run uses every core, so the runs of all widgets take turns.
_QUEUE = ThreadPoolExecutor(1, "napari-restore-job")
_SECONDS_TO_JUDGE = 3


class Job:
    """Calls ``work(job)`` off the GUI thread. The widget polls it.

    Nothing calls back into Qt, so a job can outlive its widget.

    Attributes
    ----------
    fraction
        How much is done, from 0 to 1.
    news
        What the work has to say so far.
    future
        The result or the error, once there is one.
    """

    def __init__(self, work: Callable[["Job"], Any]) -> None:
        self.fraction, self.news = 0.0, ""
        self._cancelled = False
        self._first_report: tuple[float, float] | None = None
        self.future = _QUEUE.submit(work, self)

    def cancel(self, *_: object) -> None:
        """Stop the work at its next report."""
        self._cancelled = True
        self.future.cancel()

    def progress(self, fraction: float) -> None:
        """Take the work's report."""
        if self._cancelled:
            raise Cancelled
        self.fraction = fraction
        if fraction > 0 and self._first_report is None:
            self._first_report = time.monotonic(), fraction

    def seconds_left(self) -> float | None:
        """Estimate the rest from the pace since the first progress, which leaves out waiting."""
        if self._first_report is None:
            return None
        seconds = time.monotonic() - self._first_report[0]
        done = self.fraction - self._first_report[1]
        is_known = done > 0 and seconds > _SECONDS_TO_JUDGE
        return seconds * (1 - self.fraction) / done if is_known else None

    def announce(self, sentences: list[str]) -> None:
        """Take the work's news."""
        self.news = " ".join(sentences)
