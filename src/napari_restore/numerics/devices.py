"""Where torch computes."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from napari_restore.contract import Task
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
