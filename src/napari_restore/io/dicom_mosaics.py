"""Siemens mosaics, in which the slices of a volume lie side by side in one picture."""

import math
from collections.abc import Iterator
from contextlib import suppress

import numpy as np
from pydicom import Dataset

from napari_restore.contract import Window


def tiles_of(dataset: Dataset) -> list[tuple[Window, tuple[float, ...]]]:
    """Return each slice's window and position, or nothing if the private header is gone."""
    from nibabel.nicom.csareader import CSAError

    with suppress(CSAError, AttributeError, KeyError, TypeError, ValueError):
        return list(_tiles(dataset))
    return []


def _tiles(dataset: Dataset) -> Iterator[tuple[Window, tuple[float, ...]]]:
    from nibabel.nicom import csareader

    private = csareader.get_csa_header(dataset)
    count, normal = csareader.get_n_mosaic(private), csareader.get_slice_normal(private)
    across = math.ceil(math.sqrt(count))
    whole = np.array([dataset.Rows, dataset.Columns])
    height, width = tile = whole // max(across, 1)
    down_and_right = np.reshape(np.array(dataset.ImageOrientationPatient, float), (2, 3))[::-1]
    # The file states the corner of a slice as large as the whole mosaic, with the same centre.
    inset = (whole - tile) / 2 * np.array(dataset.PixelSpacing, float) @ down_and_right
    corner = np.array(dataset.ImagePositionPatient, float) + inset
    stride = float(dataset.get("SpacingBetweenSlices") or dataset.SliceThickness) * normal
    for number in range(count):
        row, column = divmod(number, across)
        window = np.s_[row * height : (row + 1) * height, column * width : (column + 1) * width]
        yield window, tuple((corner + number * stride).tolist())
