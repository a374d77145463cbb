"""Training images: reading folders, holding some back, and cutting views from them."""

from collections.abc import Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch.nn import functional

from napari_restore import io
from napari_restore.contract import Pixels, Task
from napari_restore.params import RestoreError
from napari_restore.pipeline.axes import Layout
from napari_restore.pipeline.source import Source
from napari_restore.training.chance import one_of

Picture = NDArray[np.float16]  # (channels, y, x), at half precision to save memory
ItemT = TypeVar("ItemT")

_SUFFIXES = (*io.TIFF_SUFFIXES, ".png", ".jpg", ".jpeg")
_VALIDATION_STEP = 15
_SMALLEST_SIDE = 32


def normalised(image: NDArray[np.generic]) -> Pixels:
    """Return a ``(y, x)`` or ``(y, x, samples)`` image as the pipeline hands it to a method."""
    source = Source(image, Layout("YXS"[: image.ndim], image.shape, ""), (), {})
    return source.read((slice(None),) * 2)


def read_pictures(folders: Sequence[Path], task: Task) -> list[Picture]:
    """Return the normalised images of some folders."""
    paths = [path for folder in folders for path in image_files(folder)]
    return list(task.map(lambda path, _: normalised(_plane(path)).astype(np.float16), paths))


def read_masked(folder: Path, task: Task) -> list[Picture]:
    """Return the images of ``folder/image``, each with its mask as a last channel."""
    masks = {path.stem: path for path in image_files(folder / "mask")}

    def with_mask(path: Path, _: Task) -> Picture:
        if path.stem not in masks:
            raise RestoreError(f"{path} has no mask; put one of the same name in {folder}/mask.")
        image, mask = normalised(_plane(path)), np.atleast_3d(_plane(masks[path.stem]))[..., 0]
        if mask.shape != image.shape[1:]:
            raise RestoreError(f"{masks[path.stem]} and {path} differ in size; make them equal.")
        return np.concatenate([image, [mask > mask.max() / 2]], dtype=np.float16)

    return list(task.map(with_mask, image_files(folder / "image")))


def image_files(folder: Path) -> list[Path]:
    """Return the images in a folder, by name."""
    paths = sorted(p for p in folder.glob("[!.]*") if p.suffix.lower() in _SUFFIXES)
    if not paths:
        raise RestoreError(f"There is no TIFF, PNG or JPEG file in {folder}; check the path.")
    return paths


def _plane(path: Path) -> NDArray[np.generic]:
    stored, header = io.read(path)
    sides = [n for letter, n in zip(header.axes, header.shape, strict=True) if letter != "S"]
    if header.axes not in ("YX", "YXS", "SYX") or min(sides) < _SMALLEST_SIDE:
        raise RestoreError(
            f"{path} has axes {header.axes} and shape {header.shape}; train on single planes, "
            f"grey or RGB, of at least {_SMALLEST_SIDE} pixels a side."
        )
    pixels = np.asarray(stored[...])
    return np.moveaxis(pixels, 0, -1) if header.axes == "SYX" else pixels


def split(items: Sequence[ItemT]) -> tuple[list[ItemT], list[ItemT]]:
    """Return the items to train on, and every fifteenth to validate on, from the second."""
    kept = [item for n, item in enumerate(items) if n % _VALIDATION_STEP != 1]
    return kept, list(items[1::_VALIDATION_STEP])


def view(picture: Picture, side: int, zoom: float, rng: Generator, upright: bool = False) -> Pixels:
    """Return a random square of a picture, magnified by `zoom` and mirrored at random.

    A picture that is too small is continued by its mirror images. An `upright` view is mirrored
    only from left to right.
    """
    spans = [min(round(side / zoom), length) for length in picture.shape[1:]]
    y, x = (rng.integers(n - span + 1) for n, span in zip(picture.shape[1:], spans, strict=True))
    cut = torch.from_numpy(picture[None, :, y : y + spans[0], x : x + spans[1]]).float()
    size = [min(max(round(span * zoom), 1), side) for span in spans]
    if size != spans:
        mode = one_of(["bilinear", "bicubic", "bicubic"], rng)
        cut = functional.interpolate(cut, size, mode=mode, antialias=zoom < 1)
    square = cut[0].numpy()
    if min(size) < side:
        square = np.pad(square, [(0, 0), *((0, side - n) for n in size)], "symmetric")
    if not upright:
        square = np.rot90(square, int(rng.integers(4)), (1, 2))
    return np.ascontiguousarray(square[..., :: one_of([1, -1], rng)])
