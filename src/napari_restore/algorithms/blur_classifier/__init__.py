"""The wavelet blur classifier."""

from napari_restore.algorithms.blur_classifier.method import BlurClassifier

__all__ = ["BlurClassifier"]
