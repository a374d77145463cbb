"""Image files. The library of each format is imported when the format is first used."""

from napari_restore.io.drafts import Draft, drafting, write
from napari_restore.io.formats import TIFF_SUFFIXES, images_in, is_medical, split_name
from napari_restore.io.header import Affine, Header, Series
from napari_restore.io.reading import (
    distinct_images,
    files_of,
    read,
    read_recipe,
    read_series,
    read_tiff_header,
    series_count,
)
from napari_restore.io.writable import check_writable

__all__ = [
    "TIFF_SUFFIXES",
    "Affine",
    "Draft",
    "Header",
    "Series",
    "check_writable",
    "distinct_images",
    "drafting",
    "files_of",
    "images_in",
    "is_medical",
    "read",
    "read_recipe",
    "read_series",
    "read_tiff_header",
    "series_count",
    "split_name",
    "write",
]
