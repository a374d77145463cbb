"""The shipped models, their cards, and the file format that they share."""

from napari_restore.weights.files import Stored, read, shipped, write

__all__ = ["Stored", "read", "shipped", "write"]
