"""One-click restoration: a diagnosis, and the methods that it calls for."""

from dataclasses import dataclass
from typing import ClassVar

from napari_restore import algorithms
from napari_restore.algorithms import CSR
from napari_restore.contract import Method, Task
from napari_restore.pipeline.advice import Adviser
from napari_restore.pipeline.execute import Input


@dataclass(frozen=True, kw_only=True)
class AutoRestore(Adviser):
    """Find out what is wrong with the image, say so, and put it right."""

    name: ClassVar[str] = "auto-restore"
    title: ClassVar[str] = "Auto restore"

    def advise(self, given: Input, task: Task) -> tuple[list[Method], list[str]]:
        return [CSR()], ["Denoising."]


METHODS: tuple[type[Method], ...] = (AutoRestore, *algorithms.METHODS)
