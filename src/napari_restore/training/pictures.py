"""Training images: reading folders, holding some back, and cutting views from them."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import torch
from numpy.random import Generator
from numpy.typing import NDArray
from torch.nn import functional

from napari_restore import io
from napari_restore.attachments import BLURRED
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
_LARGEST_VALUE = 1e3  # a hot pixel can be too large for half precision


def normalised(image: NDArray[np.generic]) -> Pixels:
    """Return a ``(y, x)`` or ``(y, x, samples)`` image as the pipeline hands it to a method."""
    source = Source(image, Layout("YXS"[: image.ndim], image.shape, ""), (), {})
    return np.clip(source.read((slice(None),) * 2), -_LARGEST_VALUE, _LARGEST_VALUE)


def read_pictures(folders: Sequence[Path], task: Task) -> list[Picture]:
    """Return the normalised images of some folders."""
    paths = [path for folder in folders for path in image_files(folder)]
    return list(task.map(lambda path, _: normalised(_plane(path)).astype(np.float16), paths))


def read_masked(folder: Path, task: Task) -> list[Picture]:
    """Return the images of ``folder/image``, each with its mask as a last channel."""
    paths, found = image_files(folder / "image"), {p.stem: p for p in image_files(folder / "mask")}
    for path in paths:
        if path.stem not in found:
            raise RestoreError(f"{path} has no mask; put one of the same name in {folder}/mask.")
    masks = {path: _mask_values(found[path.stem]) for path in paths}
    # Among corrected labels of PM-Net, those of a wholly sharp image go up to 1 only.
    are_labels = max(mask.max() for mask in masks.values()) == BLURRED

    def with_mask(path: Path, _: Task) -> Picture:
        image, mask = normalised(_plane(path)), masks[path]
        if mask.shape != image.shape[1:]:
            raise RestoreError(f"{found[path.stem]} and {path} differ in size; make them equal.")
        is_blurred = mask == BLURRED if are_labels else mask > mask.max() / 2
        return np.concatenate([image, [is_blurred]], dtype=np.float16)

    return list(task.map(with_mask, paths))


def _mask_values(path: Path) -> NDArray[Any]:
    """Return the largest of each pixel's colours, so that a mask may be painted in any."""
    samples = np.atleast_3d(_plane(path))
    values: NDArray[Any] = samples[..., : 3 if samples.shape[-1] >= 3 else 1].max(axis=-1)
    if not np.isfinite(values).all():
        raise RestoreError(f"{path} has missing values; mark each pixel as sharp or blurred.")
    return values


def image_files(folder: Path) -> list[Path]:
    """Return the images in a folder, by name."""
    paths = sorted(p for p in folder.glob("[!.]*") if p.suffix.lower() in _SUFFIXES)
    if not paths:
        raise RestoreError(f"There is no TIFF, PNG or JPEG file in {folder}; check the path.")
    return paths


def _plane(path: Path) -> NDArray[np.generic]:
    stored, header = io.read(path)
    # Microscopes and OME-TIFF store one plane with a T, C or Z of length 1.
    lengths = {a: n for a, n in zip(header.axes, header.shape, strict=True) if n > 1}
    axes = "".join(lengths)
    if axes not in ("YX", "YXS", "SYX") or min(lengths["Y"], lengths["X"]) < _SMALLEST_SIDE:
        raise RestoreError(
            f"{path} has axes {header.axes} and shape {header.shape}; train on single planes, "
            f"grey or RGB, of at least {_SMALLEST_SIDE} pixels a side."
        )
    pixels = np.asarray(stored[...]).squeeze()
    return np.moveaxis(pixels, 0, -1) if axes == "SYX" else pixels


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
