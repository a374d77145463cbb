"""Deconvolution of volumes, beside RedLionfish and scikit-image."""

import time
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import tifffile
from scipy import ndimage
from scipy.signal import fftconvolve
from skimage.restoration import richardson_lucy

import napari_restore as nr
from benchmarks.common import Image, Row
from napari_restore import io
from napari_restore.numerics import phantoms
from napari_restore.numerics.metrics import psnr

_SCENE, _CROP = (64, 192, 192), np.s_[16:48, 32:160, 32:160]
_SPACING = (0.2, 0.1, 0.1)
_PHOTONS, _BACKGROUND = 1000, 10
_COUNTS = (1, 2, 3, 4, 6, 8, 12, 16, 24, 36)

Solver = Callable[[Image, Image, int], Image]


def red_lionfish(image: Image, psf: Image, rounds: int) -> Image:
    """Run RedLionfish on the CPU."""
    from RedLionfishDeconv import doRLDeconvolutionFromNpArrays

    return doRLDeconvolutionFromNpArrays(image, psf, niter=rounds, method="cpu")


def scikit_image(image: Image, psf: Image, rounds: int) -> Image:
    """Run scikit-image's Richardson-Lucy."""
    return richardson_lucy(image, psf, rounds, clip=False)


def ours(image: Image, psf: Image, rounds: int | None = None) -> Image:
    """Run Deconvolve through `napari_restore.run`."""
    return nr.run(image, nr.Deconvolve(psf=psf, iterations=rounds), axes="ZYX").image


def _cases() -> Iterator[tuple[str, Image, Image, Image]]:
    rng = np.random.default_rng(2027)
    points = np.zeros(_SCENE)
    points[*rng.integers(0, _SCENE, (900, 3)).T] = rng.uniform(0.3, 1, 900)
    filaments = sum(phantoms.filaments(_SCENE, _SPACING, rng) for _ in range(3))
    scenes = {
        "spots": ndimage.gaussian_filter(points, 1.0),
        "filaments": ndimage.gaussian_filter(filaments, 0.8),
        "nuclei": phantoms.nuclei(_SCENE, _SPACING, rng),
    }
    widefield = nr.Optics(na=1.1, immersion_index=1.33).psf(_SPACING).values
    psfs = {
        "Gaussian": ndimage.gaussian_filter(np.pad(np.ones((1, 1, 1)), 15), (3.5, 1.5, 1.5)),
        "widefield": widefield[*(slice(n // 2 - 15, n // 2 + 16) for n in widefield.shape)],
    }
    for scene_name, scene in scenes.items():
        for psf_name, raw in psfs.items():
            psf = np.float32(raw / raw.sum())
            light = fftconvolve(scene, psf, "same")[_CROP].clip(0)
            gain = _PHOTONS / light.max()
            image = np.float32(rng.poisson(gain * light + _BACKGROUND))
            yield f"{scene_name}, {psf_name}", image, psf, gain * scene[_CROP] + _BACKGROUND


def _seconds(work: Callable[[], Image]) -> float:
    times = []
    for _ in range(3):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return min(times)


def _best(
    solve: Solver, image: Image, psf: Image, score: Callable[[Image], float]
) -> tuple[float, int]:
    scores = []
    for rounds in _COUNTS:
        scores.append((score(solve(image, psf, rounds)), rounds))
        if len(scores) > 2 and scores[-1] < scores[-2] < scores[-3]:
            break
    return max(scores)


def crops(data: Path) -> list[Row]:
    """Gain over the input on crops of larger scenes, and the time to match each peer's best."""
    rows = []
    for name, image, psf, truth in _cases():

        def gain(result: Image, image: Image = image, truth: Image = truth) -> float:
            return psnr(result, truth, 1) - psnr(image, truth, 1)

        ours(image, psf, 1)
        start = time.perf_counter()
        result = ours(image, psf)
        row: Row = {"scene, PSF": name, "ours, dB": f"{gain(result):+.1f}"}
        row["seconds"] = f"{time.perf_counter() - start:.1f}"
        flux = (result - _BACKGROUND).sum() / (truth - _BACKGROUND).sum()
        row["flux"] = f"{100 * (flux - 1):+.1f} %"
        for peer, solve in (("RedLionfish", red_lionfish), ("scikit-image", scikit_image)):
            best, rounds = _best(solve, image, psf, gain)
            needed = next(n for n in range(1, 99) if gain(ours(image, psf, n)) >= best)
            share = _seconds(partial(ours, image, psf, needed))
            share /= _seconds(partial(solve, image, psf, rounds))
            row |= {f"{peer}, dB": f"{best:+.1f}", f"time against {peer}": f"{share:.2f}"}
        row["blind, dB"] = f"{gain(nr.run(image, nr.BlindDeblur(), axes='ZYX').image):+.1f}"
        rows.append(row)
    return rows


def epfl_bars(data: Path) -> list[Row]:
    """PSNR on the bars, after fitting a gain, as their truth is on another scale."""
    image, psf, truth = (
        tifffile.imread(data / "epfl-bars" / f"{name}.tif") for name in ("data", "kernel", "actual")
    )

    def score(result: Image) -> float:
        return psnr(result * np.vdot(result, truth) / np.vdot(result, result), truth, truth.max())

    scores = {"input": score(image), "Deconvolve": score(ours(image, psf))}
    for peer, solve in (("RedLionfish", red_lionfish), ("scikit-image", scikit_image)):
        best, rounds = _best(solve, image, psf / psf.sum(), score)
        scores[f"{peer}, {rounds} rounds"] = best
    return [{name: f"{value:.2f}" for name, value in scores.items()}]


def real_beads(data: Path) -> list[Row]:
    """Measure the widths of real beads before and after deconvolution."""
    rows = []
    for name in ("Bead_Image1_crop", "lattice_lightsheet_psf"):
        stack, header = io.read(data / "beads" / f"{name}.tif")
        spacing = header.spacing if "Z" in header.axes else None
        psf, _ = nr.psf_from_beads(stack, axes="ZYX", spacing=spacing)
        result = nr.run(stack, nr.Deconvolve(psf=psf), axes="ZYX", spacing=spacing).image
        row: Row = {"stack": name, "unit": "µm" if spacing else "voxels"}
        for label, volume in (("before, Z × Y × X", stack), ("after", result)):
            widths = nr.fwhm(nr.PSF(volume, "ZYX", spacing))[0]
            row[label] = " × ".join(f"{width:.3g}" for width in widths.values())
        rows.append(row)
    return rows
