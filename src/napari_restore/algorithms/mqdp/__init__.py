"""Edge-preserving smoothing by multi-quadratic dynamic programming."""

from napari_restore.algorithms.mqdp.method import MQDP

__all__ = ["MQDP"]
