"""Time and memory of the command line on Zarr arrays of growing size."""

from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import tifffile
import zarr

import napari_restore as nr
from benchmarks.common import Row
from benchmarks.speed import commanded, shaken


def _tiled(path: Path, block: np.ndarray, repeats: tuple[int, ...]) -> None:
    shape = tuple(np.multiply(block.shape, repeats).tolist())
    chunks = (32, 256, 256) if block.ndim == 3 else (1024, 1024)
    array = zarr.create_array(path, shape=shape, chunks=chunks, dtype=block.dtype)
    for place in np.ndindex(repeats):
        array[*(slice(p * n, (p + 1) * n) for p, n in zip(place, block.shape, strict=True))] = block


def _row(title: str, source: Path, pixels: int, *arguments: object) -> Row:
    with TemporaryDirectory() as folder:
        seconds, peak = commanded(*arguments, source, "-o", Path(folder, "out.ome.zarr"))
    figures = {"seconds": seconds, "per megapixel": seconds / pixels * 1e6, "peak GB": peak}
    return {"run": title} | {name: f"{value:.3g}" for name, value in figures.items()}


def large_planes(data: Path) -> list[Row]:
    """Denoise 16-bit planes of 4096² and 16384²."""
    rows, block = [], shaken(data, "YX", (4096, 4096))
    for repeats in (1, 4):
        with TemporaryDirectory() as folder:
            _tiled(source := Path(folder, "in.zarr"), block, (repeats, repeats))
            for name in ("mqdp", "lpg-pca"):
                rows.append(
                    _row(f"`{name}`, {4096 * repeats}²", source, block.size * repeats**2, name)
                )
    return rows


def large_stack(data: Path) -> list[Row]:
    """Deconvolve a 16-bit stack of 4.3 GB, for one round: more rounds take no more memory."""
    block = shaken(data, "ZYX", (32, 1024, 1024))
    with TemporaryDirectory() as folder:
        _tiled(source := Path(folder, "in.zarr"), block, (16, 2, 2))
        psf = nr.Optics(microscope="confocal").psf((0.2, 0.06, 0.06)).values
        tifffile.imwrite(Path(folder, "psf.tif"), psf)
        options = ("--axes=ZYX", "--iterations=1", "--psf", Path(folder, "psf.tif"))
        return [_row("`deconvolve`, 512 × 2048²", source, 64 * block.size, "deconvolve", *options)]
