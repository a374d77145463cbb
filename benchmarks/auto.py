"""Auto restore against the single methods."""

from collections.abc import Iterator
from pathlib import Path

import numpy as np
from scipy.signal import fftconvolve
from skimage import data as skimage_data

import napari_restore as nr
from benchmarks.common import Case, Image, Row, centre, grey
from benchmarks.deblurring import aligned
from napari_restore.numerics import blurs
from napari_restore.numerics.metrics import psnr

_SIDE = 384


def _photographs() -> list[Image]:
    names = ("astronaut", "camera", "cat", "coffee", "coins", "immunohistochemistry", "rocket")
    pictures = (np.atleast_3d(getattr(skimage_data, name)()).mean(axis=-1) / 255 for name in names)
    return [np.float32(centre(picture, _SIDE)) for picture in pictures]


def _spoilt(kind: str, noise: float) -> Iterator[Case]:
    rng = np.random.default_rng(11)
    for truth in _photographs():
        kernel = {
            "noise": np.ones((1, 1)),
            "shake": blurs.shake(int(rng.integers(9, 22)), rng),
            "defocus": blurs.disc(rng.uniform(2.5, 4.5)),
        }[kind]
        image, rim = fftconvolve(truth, kernel, "valid"), len(kernel) // 2
        image = np.float32(image + rng.normal(0, noise, image.shape))
        yield image, truth[rim : len(truth) - rim, rim : truth.shape[1] - rim]


def _real(data: Path, name: str) -> Iterator[Case]:
    for path in sorted((data / name / "noisy").iterdir()):
        noisy, truth = (centre(grey(p), _SIDE) for p in (path, data / name / "gt" / path.name))
        if name == "w2s":  # each picture was stretched on its own
            truth = np.float32(np.polyval(np.polyfit(truth.ravel(), noisy.ravel(), 1), truth))
        yield noisy, truth


def auto_restore(data: Path) -> list[Row]:
    """Give the gain over the input, and the loss against the best single method for each image."""
    sets = {
        "noise of 8 %": _spoilt("noise", 0.08),
        "shake, noise of 1 %": _spoilt("shake", 0.01),
        "defocus, noise of 3 %": _spoilt("defocus", 0.03),
    } | {name: _real(data, name) for name in ("fmd", "w2s", "oct")}
    rows = []
    for name, cases in sets.items():
        gains, losses = [], []
        for image, truth in cases:
            methods = (nr.AutoRestore(), nr.CSR(), nr.LPGPCA(), nr.BlindDeblur())
            results = (image, *(nr.run(image, method).image for method in methods))
            score = (
                (lambda a, b: psnr(*aligned(a, b), 1))
                if "shake" in name
                else (lambda a, b: psnr(a, b, 1))
            )
            before, auto, *singles = (score(result, truth) for result in results)
            gains.append(auto - before)
            losses.append(max(singles) - auto)
        figures = {"mean gain": np.mean(gains), "least gain": min(gains)}
        figures |= {"mean loss": np.mean(losses), "largest loss": max(losses)}
        rows.append(
            {"images": f"{name} ({len(gains)})"} | {k: f"{v:+.2f}" for k, v in figures.items()}
        )
    return rows


def auto_on_clean(data: Path) -> list[Row]:
    """Give the PSNR of clean images against themselves."""
    sets = {name: [grey(p) for p in sorted((data / name).iterdir())] for name in ("set12", "kodak")}
    rows = []
    for name, images in (sets | {"scikit-image": _photographs()}).items():
        scores = [psnr(nr.run(image, nr.AutoRestore()).image, image, 1) for image in images]
        same = sum(np.isinf(scores))
        rows.append(
            {
                "images": f"{name} ({len(images)})",
                "unchanged": same,
                "worst dB": f"{min(scores):.1f}",
            }
        )
    return rows
