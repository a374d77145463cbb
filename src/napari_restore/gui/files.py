"""Opening files in napari: the reader, and the commands in the File menu."""

from collections.abc import Callable, Iterable
from contextlib import suppress
from functools import partial
from pathlib import Path

from napari.viewer import Viewer
from qtpy.QtWidgets import QApplication, QFileDialog

from napari_restore import io
from napari_restore.gui.file_layers import LayerData, file_layers
from napari_restore.gui.parts import notify, notifying
from napari_restore.params import RestoreError


def reader(path: str | list[str]) -> Callable[[str], list[LayerData]] | None:
    """Offer to read a DICOM file, a folder of DICOM files or a NIfTI file, and nothing else."""
    if isinstance(path, list) or not io.is_medical(Path(path)):
        return None
    return lambda path: file_layers(Path(path), partial(notify, Path(path)))


def open_files(viewer: Viewer) -> None:
    """Ask for image files, and open them with their axes, scale and units."""
    names, _ = QFileDialog.getOpenFileNames(QApplication.activeWindow(), "Open with calibration")
    open_paths(viewer, map(Path, names))


def open_folder(viewer: Viewer) -> None:
    """Ask for a Zarr store or a folder of DICOM files, and open it in the same way."""
    title = "Open a Zarr store or a DICOM folder"
    if name := QFileDialog.getExistingDirectory(QApplication.activeWindow(), title):
        open_paths(viewer, [Path(name)])


def open_paths(viewer: Viewer, paths: Iterable[Path]) -> None:
    """Add a layer for each series. A file that cannot be read gets a notification."""
    for path in _as_wholes(list(paths)):
        with notifying(path):
            for data, settings, _ in file_layers(path, partial(notify, path)):
                viewer.add_image(data, **settings)


def _as_wholes(paths: list[Path]) -> list[Path]:
    """Put a DICOM folder in place of its slices if all were chosen, and list no TIFF set twice."""
    folder = paths[0].parent if paths[1:] else None
    with suppress(RestoreError):
        if folder and set(io.files_of(folder)) == set(paths) and folder in io.images_in(folder):
            return [folder]
    return io.distinct_images(paths)
