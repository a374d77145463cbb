"""Restore microscopy and medical images. Start at `run`."""

from napari_restore.algorithms import CSR, LPGPCA, MQDP, BlindDeblur, BlurClassifier, PMNet
from napari_restore.api import Result, run
from napari_restore.attachments import PSF
from napari_restore.contract import Cancelled
from napari_restore.params import RestoreError

__all__ = [
    "CSR",
    "LPGPCA",
    "MQDP",
    "PSF",
    "BlindDeblur",
    "BlurClassifier",
    "Cancelled",
    "PMNet",
    "RestoreError",
    "Result",
    "run",
]
