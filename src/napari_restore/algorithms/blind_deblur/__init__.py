"""Blind deblurring with a Laplacian-of-Gaussian prior."""

from napari_restore.algorithms.blind_deblur.method import BlindDeblur

__all__ = ["BlindDeblur"]
