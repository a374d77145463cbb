"""The restoration methods. Their compiled parts load on first use."""

from napari_restore.algorithms.blind_deblur import BlindDeblur
from napari_restore.algorithms.blur_classifier import BlurClassifier
from napari_restore.algorithms.csr import CSR
from napari_restore.algorithms.deconvolve import Deconvolve
from napari_restore.algorithms.lpg_pca import LPGPCA
from napari_restore.algorithms.mqdp import MQDP
from napari_restore.algorithms.pm_net import PMNet
from napari_restore.algorithms.simulate import Simulate
from napari_restore.contract import Method

METHODS: tuple[type[Method], ...] = (
    LPGPCA,
    CSR,
    MQDP,
    BlindDeblur,
    Deconvolve,
    PMNet,
    BlurClassifier,
    Simulate,
)

__all__ = [
    "CSR",
    "LPGPCA",
    "METHODS",
    "MQDP",
    "BlindDeblur",
    "BlurClassifier",
    "Deconvolve",
    "PMNet",
    "Simulate",
]
