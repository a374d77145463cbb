"""Benchmarks of MQDP. Each takes the data folder and returns the rows of a table."""

from functools import partial
from pathlib import Path

import numpy as np
from scipy.ndimage import maximum_filter, minimum_filter
from skimage.restoration import denoise_bilateral, denoise_nl_means, denoise_tv_chambolle

import napari_restore as nr
from benchmarks.common import Image, Row, ours
from benchmarks.denoising import set12_against, with_noise
from napari_restore.numerics.metrics import psnr
from napari_restore.numerics.phantoms import flat_shapes


def accuracy_and_time(data: Path) -> list[Row]:
    """Score Set12 at σ = 20, and time its 512 × 512 images."""
    total_variation = partial(denoise_tv_chambolle, weight=14)
    restorers = {
        "TV": lambda y: total_variation(np.float64(y)),
        "TV in float32": total_variation,
        "bilateral": lambda y: denoise_bilateral(y - y.min(), 7, 50, 1.8, mode="edge") + y.min(),
        "NL-means": partial(denoise_nl_means, patch_size=5, patch_distance=6, h=12, sigma=20),
        "MQDP, K = 1": ours(nr.MQDP(sigma=20)),
        "MQDP, K = 1, σ estimated": ours(nr.MQDP()),
        "MQDP, K = 2": ours(nr.MQDP(sigma=20, quadratics=2)),
        "MQDP, K = 3": ours(nr.MQDP(sigma=20, quadratics=3)),
    }
    return set12_against(restorers, data)


def flat_phantoms(data: Path) -> list[Row]:
    """Score the defaults on piecewise-constant scenes, against TV at its best weight."""
    rows = []
    for shape in ((256, 256), (64, 96, 96)):
        for sigma in (10, 20, 40):
            scene = np.float32(flat_shapes(shape, np.random.default_rng(sigma)))
            ((noisy, _),) = with_noise([scene], sigma)
            tried = (denoise_tv_chambolle(noisy, sigma * w) for w in np.arange(0.4, 3, 0.2))
            peer = max(tried, key=lambda result: psnr(result, scene, 255))
            smooth = nr.run(noisy, nr.MQDP(), axes="ZYX"[-len(shape) :]).image
            row = {"phantom": " × ".join(map(str, shape)), "σ": sigma}
            for name, result in (("best TV", peer), ("MQDP", smooth)):
                row[f"{name}, dB"] = f"{psnr(result, scene, 255):.2f}"
                errors = (_worst_step_error(result, scene, rim) for rim in (2, 0))
                row[f"{name}, worst step"] = " / ".join(f"{100 * e:.1f} %" for e in errors)
            rows.append(row)
    return rows


def _worst_step_error(result: Image, scene: Image, rim: int) -> float:
    """Compare the mean of each value's pixels with the background's, leaving out their rims."""
    inner = maximum_filter(scene, 2 * rim + 1) == minimum_filter(scene, 2 * rim + 1)
    means = {value: result[inner & (scene == value)].mean() for value in np.unique(scene[inner])}
    return max(abs((means[v] - means[60]) / (v - 60) - 1) for v in means if v != 60)
