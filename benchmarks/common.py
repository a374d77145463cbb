"""Loading and timing."""

import time
import timeit
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import imageio.v3 as iio
import numpy as np
from numpy.typing import NDArray
from skimage.util import img_as_float32

import napari_restore as nr

Image = NDArray[np.float32]
Case = tuple[Image, Image]  # degraded, true
Row = dict[str, Any]
Restorer = Callable[[Image], Image]


def grey(path: Path) -> Image:
    """Read a picture as grey values from 0 to 1."""
    return np.atleast_3d(img_as_float32(iio.imread(path)))[..., :3].mean(axis=-1)


def centre(image: Image, side: int) -> Image:
    """Return the middle of an image, at most `side` pixels along each axis."""
    return image[tuple(slice(max(n - side, 0) // 2, (n + side) // 2) for n in image.shape)]


def ours(method: Any, **options: Any) -> Restorer:
    """Return a function that restores an image through `napari_restore.run`."""
    return lambda image: nr.run(image, method, **options).image


def timed(restore: Restorer, cases: Sequence[Case]) -> tuple[list[float], list[Image]]:
    """Return the wall time and the result of each case, after a run that pays for compiling."""
    restore(centre(cases[0][0], 128))
    seconds, results = [], []
    for image, _ in cases:
        start = time.perf_counter()
        results.append(restore(image))
        seconds.append(time.perf_counter() - start)
    return seconds, results


def median_seconds(work: Callable[[], object], repeats: int) -> float:
    """Return the median wall time of some runs, after one that pays for loading."""
    work()
    return float(np.median(timeit.repeat(work, number=1, repeat=repeats)))


def unseen_images(data: Path) -> dict[str, list[Image]]:
    """Return grey images, without added blur, from sets that no model is trained on."""
    folders = {"photographs": ("kodak", "set12"), "microscopy": ("fmd/gt", "w2s/gt")}
    return {
        kind: [grey(path) for name in names for path in sorted(data.glob(f"{name}/*"))]
        for kind, names in folders.items()
    }
