"""Image files."""

from napari_restore.io.header import Header
from napari_restore.io.reading import TIFF_SUFFIXES, read, read_tiff_header
from napari_restore.io.writing import check_writable, write

__all__ = ["TIFF_SUFFIXES", "Header", "check_writable", "read", "read_tiff_header", "write"]
