"""Benchmarks of blind deblurring. Each takes the data folder and returns the rows of a table."""

import itertools
from collections.abc import Iterator
from functools import partial
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from scipy import signal
from skimage.feature import match_template
from skimage.util import img_as_float32

import napari_restore as nr
from benchmarks.common import Case, Image, Row, centre, grey, ours, timed
from napari_restore.numerics.blurs import disc, gaussian, line, pupil, shake
from napari_restore.numerics.metrics import psnr, ssim

_centre = partial(centre, side=320)
_psnr = partial(psnr, peak=1)
# The estimator's and the solver's constants were not fitted to these photographs.
_HELD_OUT = {
    "clean/clic25/*": slice(32, None),
    "clean/gb82/*": slice(16, None),
    "kodak/*": slice(None),
    "set12/*": slice(1, None, 2),
}


def levin(data: Path) -> list[Row]:
    """Score the 32 captures of Levin et al. 2009, and time ``bm3d`` on the same images."""
    import bm3d

    cases = _levin_cases(data)
    peer_seconds = np.mean(timed(partial(bm3d.bm3d, sigma_psd=0.01), cases)[0])
    rows = []
    for method in (nr.BlindDeblur(kernel_size=31), nr.BlindDeblur()):
        times, results = timed(ours(method), cases)
        seconds = np.mean(times)
        pairs = [aligned(result, true) for result, (_, true) in zip(results, cases, strict=True)]
        scores = [_psnr(*pair) for pair in pairs]
        rows.append(
            {
                "kernel_size": method.kernel_size or "auto",
                "mean dB": round(np.mean(scores), 2),
                "worst dB": round(min(scores), 2),
                "SSIM": round(np.mean([ssim(*pair, 1) for pair in pairs]), 3),
                "seconds": round(seconds, 3),
                "bm3d seconds": round(peer_seconds, 3),
                "share of bm3d's time": round(seconds / peer_seconds, 2),
            }
        )
    return rows


def log_ablation(data: Path) -> list[Row]:
    """Compare the default run with one that has no Laplacian-of-Gaussian term."""
    sets = {
        "Levin": _levin_cases(data),
        "photographs, shake": _simulated(_photographs(data)[::3], _shakes(), 0.01),
        "fluorescence, shake": _simulated(_fluorescence(data), _shakes(), 0.01),
    }
    return [
        {
            "images": f"{name} ({len(cases)})",
            "input dB": round(np.mean([_psnr(*aligned(*case)) for case in cases]), 2),
            "without LoG": round(np.mean(_scores(nr.BlindDeblur(log_weight=0), cases)), 2),
            "with LoG": round(np.mean(_scores(nr.BlindDeblur(), cases)), 2),
        }
        for name, cases in sets.items()
    ]


def held_out(data: Path) -> list[Row]:
    """Give the gains of the default setting on other photographs and other blur than Levin's."""
    photographs = _photographs(data)
    sets = {
        "shake of 9 to 25 px, 1 % noise": (photographs, _shakes(), 0.01),
        "line of 9 to 25 px, 1 % noise": (photographs[::2], _lines(), 0.01),
        "disc of radius 2 to 5 px, 1 % noise": (photographs[1::2], _discs(), 0.01),
        "shake of 9 to 25 px, 4 % noise": (photographs[::2], _shakes(), 0.04),
    }
    return [_gains("photographs", name, *each) for name, each in sets.items()]


def fluorescence_defocus(data: Path) -> list[Row]:
    """Give the gains on fluorescence images with optical blur and 1000 photons at white."""
    cells = _fluorescence(data)
    sets = {
        "disc of radius 3 to 6 px": map(disc, itertools.cycle(range(3, 7))),
        "Gaussian of sigma 2 to 3 px": map(gaussian, itertools.cycle((2, 2.5, 3))),
        "pupil, Airy radius 3 px, defocus 4 to 8 px": map(
            partial(pupil, 3), itertools.cycle((4, 6, 8))
        ),
    }
    return [_gains("blur", name, cells, blurs, 0.002, 1000) for name, blurs in sets.items()]


def kohler(data: Path) -> list[Row]:
    """Give the gains on Köhler et al.'s captures, restored in grey and scored in the middle."""
    rows = []
    for scene in (1, 2):
        true = grey(data / f"kohler12/Sharp{scene}.jpg")
        row: Row = {"scene": scene}
        for path in (1, 2, 4, 8):
            image = grey(data / f"kohler12/Blurry{scene}_{path}.png")
            before, after = (
                _psnr(*_registered(centre(each, 400), true))
                for each in (image, ours(nr.BlindDeblur())(image))
            )
            row[f"path {path} gain dB"] = round(after - before, 2)
        rows.append(row)
    return rows


def sharp_inputs(data: Path) -> list[Row]:
    """Count how often an image without added blur comes back as it was."""
    photographs, no_blur = _photographs(data), itertools.repeat(np.ones((1, 1), np.float32))
    sets = {
        "photographs": photographs,
        "photographs, 4 % noise": [image for image, _ in _simulated(photographs, no_blur, 0.04)],
        "fluorescence, means of many frames": _fluorescence(data),
        "fluorescence, single frames": _fluorescence(data, "noisy"),
        "nuclei and histology": [grey(p) for p in sorted(data.glob("clean/bbbc038/*"))[2::3]],
        "partly defocused photographs": [
            grey(p) for p in sorted(data.glob("cuhk/train/image/*"))[3::15]
        ],
    }
    rows = []
    for name, images in sets.items():
        results = [(ours(nr.BlindDeblur())(crop), crop) for crop in map(_centre, images)]
        changed = [_psnr(*pair) for pair in results if not np.allclose(*pair, atol=1e-6)]
        rows.append(
            {
                "images": f"{name} ({len(images)})",
                "unchanged": len(images) - len(changed),
                "worst dB against the input": round(min(changed, default=np.inf), 1),
            }
        )
    return rows


def _gains(
    column: str,
    name: str,
    images: list[Image],
    blurs: Iterator[Image],
    sigma: float,
    photons: float = 0,
) -> Row:
    """Compare blind deblurring with its own last step, given the true kernel."""
    kernels = list(itertools.islice(blurs, len(images)))
    cases = _simulated(images, iter(kernels), sigma, photons)
    before = np.array([_psnr(*aligned(*case)) for case in cases])
    gains = _scores(nr.BlindDeblur(), cases) - before
    known = [
        _psnr(*aligned(ours(nr.Deconvolve(psf=kernel))(image), true))
        for kernel, (image, true) in zip(kernels, cases, strict=True)
    ]
    return {
        column: f"{name} ({len(cases)})",
        "mean gain dB": round(gains.mean(), 2),
        "least gain dB": round(gains.min(), 2),
        "under 2 dB": int((gains < 2).sum()),
        "mean gain with the true kernel": round((known - before).mean(), 2),
    }


def _registered(image: Image, scene: Image) -> Case:
    """Find a crop in the whole scene, and align the two."""
    scores = match_template(scene, image)
    top, left = np.unravel_index(scores.argmax(), scores.shape)
    return aligned(image, scene[top:, left:][: image.shape[0], : image.shape[1]])


def _scores(method: nr.BlindDeblur, cases: list[Case]) -> NDArray[np.float64]:
    return np.array([_psnr(*aligned(ours(method)(image), true)) for image, true in cases])


def aligned(image: Image, true: Image, border: int = 15) -> Case:
    """Crop both, with `image` at the best quarter-pixel shift within 5 px, as Levin et al. do."""
    true = true[border:-border, border:-border]
    height, width = true.shape

    def shifted(shift: tuple[float, float]) -> Image:
        (y, down), (x, right) = (divmod(border + along, 1) for along in shift)
        block = image[int(y) : int(y) + height + 1, int(x) : int(x) + width + 1]
        block = (1 - down) * block[:-1] + down * block[1:]
        return (1 - right) * block[:, :-1] + right * block[:, 1:]

    def best(*places: list[float]) -> tuple[float, float]:
        return max(itertools.product(*places), key=lambda shift: _psnr(shifted(shift), true))

    whole = best(*[list(range(-5, 6))] * 2)
    near = (
        [n + quarter / 4 for quarter in range(-4, 5) if abs(n + quarter / 4) <= 5] for n in whole
    )
    return shifted(best(*near)), true


def _levin_cases(data: Path) -> list[Case]:
    files = [np.load(path) for path in sorted(data.glob("levin09/*.npz"))]
    return [(img_as_float32(file["blurred"]), img_as_float32(file["sharp"])) for file in files]


def _photographs(data: Path) -> list[Image]:
    return [
        grey(p) for pattern, part in _HELD_OUT.items() for p in sorted(data.glob(pattern))[part]
    ]


def _fluorescence(data: Path, kind: str = "gt") -> list[Image]:
    return [grey(p) for name in ("fmd", "w2s") for p in sorted(data.glob(f"{name}/{kind}/*"))]


def _lines() -> Iterator[Image]:
    rng = np.random.default_rng(2009)
    return (line(length, rng.uniform(0, 180)) for length in itertools.cycle(range(9, 26, 2)))


def _shakes() -> Iterator[Image]:
    rng = np.random.default_rng(2009)
    return (shake(extent, rng) for extent in itertools.cycle(range(9, 26, 2)))


def _discs() -> Iterator[Image]:
    return map(disc, itertools.cycle(range(2, 6)))


def _simulated(
    images: list[Image], blurs: Iterator[Image], sigma: float, photons: float = 0
) -> list[Case]:
    """Blur before cropping, so that the border depends on pixels outside, as in a real image."""
    rng = np.random.default_rng(2012)
    cases = []
    for image, blur in zip(images, blurs, strict=False):
        around = np.pad(centre(image, 400), len(blur) // 2, "symmetric")
        blurred = _centre(signal.fftconvolve(around, blur, "valid"))
        if photons:
            blurred = (rng.poisson(photons * blurred.clip(0)) / photons).astype(np.float32)
        noise = sigma * rng.standard_normal(blurred.shape, np.float32)
        cases.append((blurred + noise, _centre(centre(image, 400))))
    return cases
