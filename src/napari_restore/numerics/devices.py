"""Where torch computes."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch

from napari_restore.contract import ResultT, Task
from napari_restore.params import RestoreError


def chosen_device(name: str) -> torch.device:
    """Return the device for ``"cpu"``, ``"cuda"``, ``"mps"`` or ``"auto"``, the fastest present."""
    present = {"cuda": torch.cuda.is_available(), "mps": torch.backends.mps.is_available()}
    usable = [*(kind for kind, is_present in present.items() if is_present), "cpu"]
    if name != "auto" and name not in usable:
        raise RestoreError(f"torch finds no {name} device here; set device to auto or cpu.")
    return torch.device(usable[0] if name == "auto" else name)


@contextmanager
def computing(task: Task) -> Iterator[None]:
    """Give torch the task's threads and no gradients, on the calling thread."""
    before = torch.get_num_threads()
    torch.set_num_threads(task.threads)
    try:
        with torch.inference_mode():
            yield
    finally:
        torch.set_num_threads(before)


class Device:
    """The device of a run, which hands a tile to the CPU when a GPU has no memory for it.

    Parameters
    ----------
    name
        As for `chosen_device`.
    """

    def __init__(self, name: str) -> None:
        self._chosen = chosen_device(name)
        self._fell_back = False

    def run(self, work: Callable[[torch.device], ResultT], task: Task) -> ResultT:
        """Return ``work(device)``."""
        with computing(task):
            try:
                return work(self._chosen)
            except RuntimeError as error:  # MPS has no class of its own for this
                if self._chosen.type == "cpu" or "out of memory" not in str(error):
                    raise
            self._fell_back = True
            return work(torch.device("cpu"))

    def __str__(self) -> str:
        return self._chosen.type + ", then the CPU, as its memory ran out" * self._fell_back
