"""CSR: clustering-based sparse representation."""

from napari_restore.algorithms.csr.method import CSR

__all__ = ["CSR"]
