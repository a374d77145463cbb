"""Restore microscopy and medical images. Start at `run`."""

from napari_restore.api import Result, run
from napari_restore.contract import Cancelled
from napari_restore.params import RestoreError

__all__ = ["Cancelled", "RestoreError", "Result", "run"]
