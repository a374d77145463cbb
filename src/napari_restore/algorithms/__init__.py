"""The restoration methods. Their compiled parts load on first use."""

from typing import Any

from napari_restore.algorithms.blind_deblur import BlindDeblur
from napari_restore.algorithms.lpg_pca import LPGPCA
from napari_restore.contract import Filter

METHODS: tuple[type[Filter[Any]], ...] = (LPGPCA, BlindDeblur)

__all__ = ["LPGPCA", "METHODS", "BlindDeblur"]
