"""Restore microscopy and medical images. Start at `run`."""

from napari_restore.algorithms import (
    CSR,
    LPGPCA,
    MQDP,
    BlindDeblur,
    BlurClassifier,
    Deconvolve,
    PMNet,
    Simulate,
)
from napari_restore.api import Result, run
from napari_restore.attachments import PSF
from napari_restore.auto import AutoRestore
from napari_restore.batch import run_batch
from napari_restore.comparison import compare
from napari_restore.contract import Cancelled
from napari_restore.jobs import Options
from napari_restore.params import RestoreError
from napari_restore.psfs import Optics, fwhm, psf_from_beads
from napari_restore.recipes import Recipe

__all__ = [
    "CSR",
    "LPGPCA",
    "MQDP",
    "PSF",
    "AutoRestore",
    "BlindDeblur",
    "BlurClassifier",
    "Cancelled",
    "Deconvolve",
    "Optics",
    "Options",
    "PMNet",
    "Recipe",
    "RestoreError",
    "Result",
    "Simulate",
    "compare",
    "fwhm",
    "psf_from_beads",
    "run",
    "run_batch",
]
