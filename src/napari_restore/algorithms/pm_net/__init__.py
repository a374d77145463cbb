"""PM-Net: maps of blur from a pyramid of M-shaped networks."""

from napari_restore.algorithms.pm_net.method import PMNet

__all__ = ["PMNet"]
