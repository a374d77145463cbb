"""Which paths are images, and which module handles each."""

import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Protocol, cast

from napari_restore.io.errors import while_reading
from napari_restore.io.folders import is_zarr, visible_entries
from napari_restore.io.header import Header, Series
from napari_restore.params import RestoreError
from napari_restore.pipeline.source import Array

TIFF_SUFFIXES = (".tif", ".tiff", ".btf", ".tf8", ".lsm", ".stk")
DICOM_INDEX = "DICOMDIR"
VENDOR_PLUGINS = {
    ".czi": "bioio-czi",
    ".nd2": "bioio-nd2",
    ".lif": "bioio-lif",
    **dict.fromkeys((".dv", ".r3d"), "bioio-dv"),
    **dict.fromkeys(
        (".oib", ".oif", ".oir", ".vsi", ".ims", ".zvi", ".ics", ".lof"), "bioio-bioformats"
    ),
}
_READERS = {
    **dict.fromkeys(TIFF_SUFFIXES, "tiff_reader"),
    **dict.fromkeys((".png", ".jpg", ".jpeg", ".bmp"), "picture_reader"),
    **dict.fromkeys((".nii", ".nii.gz"), "nifti_reader"),
    **dict.fromkeys((".dcm", ".dicom", ".ima"), "dicom_reader"),
    **dict.fromkeys(VENDOR_PLUGINS, "vendor_reader"),
}
_WRITERS = {
    **dict.fromkeys((".tif", ".tiff", ".btf", ".tf8"), "tiff_writer"),
    **dict.fromkeys((".nii", ".nii.gz"), "nifti_writer"),
    ".zarr": "zarr_writer",
    ".png": "png_writer",
}


class Reader(Protocol):
    """What the module that reads a format provides."""

    def series_labels(self, path: Path) -> list[str]:
        """Return a few words on each separate image, none of them about a patient."""

    def open_series(self, path: Path, index: int) -> Series:
        """Return one of them, in real units."""

    def description(self, path: Path) -> str | None:
        """Return the text in the place where the format's writer puts the recipe."""


class Writer(Protocol):
    """What the module that writes a format provides."""

    def objection(self, header: Header) -> str | None:
        """Say why the format cannot hold such an image, and what to do."""

    def save(self, path: Path, pixels: Array, header: Header, recipe: str, labels: bool) -> None:
        """Write pixels of the header's type, reading each of them once."""


def split_name(path: Path) -> tuple[str, str]:
    """Split a name into stem and suffix. ``.ome.tif`` and ``.nii.gz`` count as one suffix.

    What follows the last dot of a folder's name or of a DICOM UID is no suffix.
    """
    name, suffix = path.name, _suffix(path)
    if suffix not in (*_READERS, *_WRITERS):
        return (name, "") if path.is_dir() or suffix[1:].isdigit() else (path.stem, path.suffix)
    length = len(suffix) + len(".ome") * name.lower().endswith(f".ome{suffix}")
    return name[:-length], name[-length:]


def images_in(folder: Path) -> list[Path]:
    """Return the images directly in a folder, sorted, without hidden files and drafts.

    A Zarr store is one image, and so is a folder of DICOM files. If `folder` is itself a Zarr
    store or a DICOM disc, it is the only entry. If it holds a DICOM series, it stands for the
    slices.
    """
    with while_reading(folder):
        if is_zarr(folder) or (folder / DICOM_INDEX).is_file():
            return [folder]
        images = {entry for entry in visible_entries(folder) if _reader_name(entry)}
        if dicom_files := set(filter(is_dicom, images)):
            from napari_restore.io.dicom_stacks import images_among

            images = images - dicom_files | set(images_among(sorted(dicom_files)))
        return sorted(images)


def is_dicom(path: Path) -> bool:
    """Tell whether a path is a DICOM file. Scanners often give them no suffix."""
    if _suffix(path) in _READERS:
        return _READERS[_suffix(path)] == "dicom_reader" and path.is_file()
    from pydicom.misc import is_dicom as has_preamble

    return path.is_file() and has_preamble(path)


def is_medical(path: Path) -> bool:
    """Tell whether a path is a NIfTI file, a DICOM file or a folder of DICOM files."""
    return _reader_name(path) in ("dicom_reader", "nifti_reader")


def reader_for(path: Path) -> Reader:
    """Return the module that reads `path`, or raise `RestoreError`."""
    if not path.exists():
        raise RestoreError(f"{path} does not exist; check the path.")
    if path.is_file() and path.stat().st_size == 0:
        raise RestoreError(f"{path} cannot be read (it is empty); copy or export it again.")
    if not os.access(path, os.R_OK):
        raise PermissionError(path)
    name = _reader_name(path)
    if not name and path.is_dir():
        raise RestoreError(
            f"{path} is a folder, but neither a Zarr store nor a DICOM series; name an image in it."
        )
    if not name and not find_spec("bioio"):
        raise RestoreError(
            f"{path} is not a TIFF, PNG, JPEG, BMP, Zarr, DICOM or NIfTI image; convert it to "
            "TIFF, or for a microscope's own format, install bioio and its plugin for that format."
        )
    return cast(Reader, import_module(f"{__package__}.{name or 'vendor_reader'}"))


def writer_for(path: Path) -> Writer:
    """Return the module that writes `path`, or raise `RestoreError`."""
    if _suffix(path) not in _WRITERS:
        raise RestoreError(
            f"{path} has no format that can be written; "
            "end the name with .ome.tif, .ome.zarr, .nii.gz or .png."
        )
    return cast(Writer, import_module(f"{__package__}.{_WRITERS[_suffix(path)]}"))


def _suffix(path: Path) -> str:
    return ".nii.gz" if path.name.lower().endswith(".nii.gz") else path.suffix.lower()


def _reader_name(path: Path) -> str | None:
    try:
        if not path.is_dir():
            return "dicom_reader" if is_dicom(path) else _READERS.get(_suffix(path))
        if is_zarr(path) or _suffix(path) == ".zarr":
            return "zarr_reader"
        return "dicom_reader" if any(map(is_dicom, visible_entries(path))) else None
    except PermissionError:  # such as lost+found, which must not stop a batch
        return None
