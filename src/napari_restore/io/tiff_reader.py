"""Reading TIFF files."""

import math
import struct
import weakref
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from tifffile import PHOTOMETRIC, TiffFile, TiffPage, TiffPageSeries

from napari_restore.contract import Window
from napari_restore.io.folders import remembered
from napari_restore.io.header import Header, Series
from napari_restore.io.lazy import LazyArray, is_large, mapped, rescaled
from napari_restore.io.tiff_metadata import header_of, ome_facts
from napari_restore.io.tiff_sets import missing_files, open_tiff
from napari_restore.params import RestoreError
from napari_restore.pipeline.source import Array

_DESCRIPTION = 270


def series_labels(path: Path) -> list[str]:
    """Return the size of each image. Their names may be those of patients."""
    with open_tiff(path) as tiff:
        _check_directory(tiff)
        return [" × ".join(map(str, tiff.series[n].shape)) for n in _images(tiff)]


def open_series(path: Path, index: int) -> Series:
    """Return one of them, in real units."""
    with ExitStack() as opened:
        tiff = opened.enter_context(open_tiff(path))
        number = _images(tiff)[index]
        series, header = tiff.series[number], header_of(tiff, number)
        _check_complete(path, tiff, series, header)
        if is_large(header.nbytes):
            stored: list[Array] = [_lazy(tiff, level, opened) for level in series.levels]
            _close_after(stored, opened.pop_all())
        else:
            stored = [level.asarray() for level in series.levels]
        levels = [_in_real_units(level, tiff, series) for level in stored]
    return Series(levels, replace(header, axes=f"{header.axes}S"[: len(levels[0].shape)]))


def description(path: Path) -> str | None:
    """Return the description of the first image."""
    with open_tiff(path) as tiff:
        return str(ome_facts(tiff, 0).get("Description", ""))


@remembered
def stored_header(path: Path) -> Header:
    """Describe the first image as it is stored."""
    with open_tiff(path) as tiff:
        return header_of(tiff, 0)


def _images(tiff: TiffFile) -> list[int]:
    """Return the numbers of the series that are not thumbnails."""
    numbers = range(len(tiff.series))
    return [n for n in numbers if not tiff.series[n].keyframe.is_reduced] or list(numbers)


def _check_directory(tiff: TiffFile) -> None:
    """Refuse a file whose list of pages or description is cut off, which tifffile only logs."""
    file, layout = tiff.filehandle, tiff.tiff

    def number(offset: int, code: str) -> int:
        file.seek(offset)
        data = file.read(struct.calcsize(code))
        return struct.unpack(code, data)[0] if len(data) == struct.calcsize(code) else file.size

    if not len(tiff.pages):
        return
    page, link = tiff.pages.first, tiff.pages.next_page_offset
    listed = [
        number(page.offset + layout.tagnosize + n * layout.tagsize, f"{tiff.byteorder}H")
        for n in range(number(page.offset, layout.tagnoformat))
    ]
    # OME's description comes last in a file, and without it the axes and steps would be lost.
    if (_DESCRIPTION in listed and _DESCRIPTION not in page.tags) or (
        link is not None and number(link, layout.offsetformat) + layout.tagsize > file.size
    ):
        raise ValueError("it is cut off")


def _check_complete(path: Path, tiff: TiffFile, series: TiffPageSeries, header: Header) -> None:
    promised = (tiff.imagej_metadata or {}).get("images", 0)
    plane = header.length("Y") * header.length("X")
    if series.dataoffset is not None:
        is_cut = series.dataoffset + series.nbytes > series.keyframe.parent.filehandle.size
    else:
        is_cut = any(
            page is None
            or max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=True)))
            > page.parent.filehandle.size
            for page in series
        )
    if is_cut and (absent := missing_files(tiff)):
        raise RestoreError(
            f"{path} is one of a set of files, of which {len(absent)} are missing, such as "
            f"{absent[0]}; put them beside it, under their first names."
        )
    if is_cut or math.prod(header.shape) < promised * plane:
        raise ValueError("planes are missing or cut off")


def _lazy(tiff: TiffFile, level: TiffPageSeries, opened: ExitStack) -> LazyArray:
    if level.dataoffset is None:
        import zarr

        tiff.filehandle.set_lock(True)
        chunks = zarr.open_array(level.aszarr(level=0), mode="r")
        return LazyArray(level.shape, level.dtype, chunks.__getitem__)
    # By its name, a file that was replaced meanwhile would be read at the old one's offsets.
    file = opened.enter_context(Path(level.keyframe.parent.filehandle.path).open("rb"))  # noqa: SIM115
    offset = level.dataoffset
    dtype = level.dtype.newbyteorder(tiff.byteorder)

    def read(window: Window) -> NDArray[Any]:
        # A map that stayed open would keep every page that was ever read in our memory.
        return np.array(np.memmap(file, dtype, "r", offset, level.shape)[window])

    return LazyArray(level.shape, dtype, read)


def _close_after(levels: list[Array], opened: ExitStack) -> None:
    """Keep a file open until the last of its levels is dropped."""
    remaining = set(range(len(levels)))

    def drop(number: int) -> None:
        remaining.discard(number)
        if not remaining:
            opened.close()

    for number, level in enumerate(levels):
        weakref.finalize(level, drop, number)


def _in_real_units(stored: Array, tiff: TiffFile, series: TiffPageSeries) -> Array:
    page = series.keyframe
    if (imagej := tiff.imagej_metadata) and imagej.get("cf") == 0:
        # ImageJ's straight-line calibration, which also stores signed data.
        return rescaled(stored, imagej.get("c1", 1), imagej.get("c0", 0))
    if stored.dtype == bool:
        stored = mapped(stored, np.asarray, np.uint8)
    if tiff.is_imagej or tiff.is_ome or tiff.is_lsm:
        return stored  # their values are measurements, and a lookup table only displays them
    if page.photometric == PHOTOMETRIC.PALETTE:
        return _with_palette(stored, page)
    if page.photometric == PHOTOMETRIC.MINISWHITE and stored.dtype.kind == "u":
        white = 2**page.bitspersample - 1
        return mapped(stored, lambda values: white - values, stored.dtype)
    return stored


def _with_palette(indices: Array, page: TiffPage) -> Array:
    palette = np.asarray(page.colormap).T
    high, low = np.divmod(palette, 256)
    if not high.any():  # 8-bit colours, which programs widen to 16 bits in three ways
        palette = low.astype(np.uint8)
    elif not low.any() or (low == high).all():
        palette = high.astype(np.uint8)
    if (palette == palette[:, :1]).all():
        return mapped(indices, palette[:, 0].take, palette.dtype)
    return LazyArray(
        (*indices.shape, 3),
        palette.dtype,
        lambda window: palette[:, window[-1]][indices[window[:-1]]],
    )
