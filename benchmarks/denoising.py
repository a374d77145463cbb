"""Benchmarks of the denoisers. Each takes the data folder and returns the rows of a table."""

import gzip
from collections.abc import Sequence
from functools import partial
from pathlib import Path

import bm3d
import bm4d
import imageio.v3 as iio
import numpy as np
from scipy.ndimage import gaussian_filter
from skimage.restoration import estimate_sigma

import napari_restore as nr
from benchmarks.common import Case, Image, Restorer, Row, centre, grey, ours, timed
from napari_restore.numerics import phantoms
from napari_restore.numerics.metrics import psnr, ssim

# From Babu, Subramanyam and Giri Prasad: LPG-PCA's stages one and two, then CSR.
_PAPER = {
    ("01_cameraman", 10): (33.51, 33.61, 34.05),
    ("02_house", 10): (35.89, 36.12, 36.83),
    ("05_monarch", 10): (33.83, 34.07, 34.44),
    ("03_peppers", 10): (33.98, 34.08, 34.65),
    ("01_cameraman", 20): (29.51, 29.72, 30.45),
    ("02_house", 20): (32.22, 33.08, 33.86),
    ("05_monarch", 20): (29.67, 30.04, 30.62),
    ("03_peppers", 20): (30.19, 30.53, 31.19),
}
_CT_WINDOW = 400


def with_noise(images: Sequence[Image], sigma: float) -> list[Case]:
    """Add white Gaussian noise, without clipping or rounding."""
    rng = np.random.default_rng(0)
    return [(x + sigma * rng.standard_normal(x.shape, np.float32), x) for x in images]


def set12_images(data: Path) -> list[Image]:
    """Return Set12, with values from 0 to 255."""
    return [255 * grey(path) for path in sorted(data.glob("set12/*"))]


def set12(data: Path) -> list[Row]:
    """Score Set12 at σ = 20, and time its 512 × 512 images."""
    restorers = {
        "`bm3d`": partial(bm3d.bm3d, sigma_psd=20),
        "LPG-PCA, stage one": ours(nr.LPGPCA(sigma=20, stages=1)),
        "LPG-PCA": ours(nr.LPGPCA(sigma=20)),
        "LPG-PCA, σ estimated": ours(nr.LPGPCA()),
        "CSR, not refined": ours(nr.CSR(sigma=20, refine=False)),
        "CSR": ours(nr.CSR(sigma=20)),
        "CSR, σ estimated": ours(nr.CSR()),
    }
    return set12_against(restorers, data)


def set12_against(restorers: dict[str, Restorer], data: Path) -> list[Row]:
    """Give a row for each restorer on Set12 at σ = 20, with its speed against the first."""
    cases = with_noise(set12_images(data), 20)
    rows, peer = [], 0.0
    for name, restore in restorers.items():
        seconds, results = timed(restore, cases)
        large = np.mean([s for s, x in zip(seconds, results, strict=True) if len(x) == 512])
        peer = peer or large
        rows.append(
            {
                "method": name,
                "dB": f"{_mean(psnr, results, cases):.2f}",
                "SSIM": f"{_mean(ssim, results, cases):.3f}",
                "seconds at 512²": f"{large:.3g}",
                f"speed against {next(iter(restorers))}": f"{peer / large:.3g}×",
            }
        )
    return rows


def paper_images(data: Path) -> list[Row]:
    """Give dB / SSIM over three noise draws, and in brackets the paper's dB."""
    rows = []
    for (name, sigma), published in _PAPER.items():
        cases = with_noise([255 * grey(data / "set12" / f"{name}.png")] * 3, sigma)
        row: Row = {"image": name[3:].title(), "σ": sigma}
        columns = [
            ("LPG-PCA, stage one", nr.LPGPCA(sigma=sigma, stages=1), 216, published[0]),
            ("LPG-PCA", nr.LPGPCA(sigma=sigma), 216, published[1]),
            ("CSR, not refined", nr.CSR(sigma=sigma, refine=False), 256, published[2]),
            ("CSR", nr.CSR(sigma=sigma), 256, published[2]),
        ]
        for title, method, side, paper in columns:
            pairs = [(centre(ours(method)(y), side), centre(x, side)) for y, x in cases]
            db, similarity = (np.mean([f(*pair, 255) for pair in pairs]) for f in (psnr, ssim))
            row[title] = f"{db:.2f} / {similarity:.3f} ({paper:.2f})"
        rows.append(row)
    return rows


def noise_levels(data: Path) -> list[Row]:
    """Score photographs on which no constant was tuned, at known noise levels."""
    paths = sorted(data.glob("clean/clic25/*"))[2::8] + sorted(data.glob("clean/gb82/*"))[2::5]
    images = [255 * centre(grey(path), 256) for path in paths]
    rows = []
    for sigma in (5, 15, 30, 50):
        restorers = {
            "`bm3d`": partial(bm3d.bm3d, sigma_psd=sigma),
            "LPG-PCA": ours(nr.LPGPCA(sigma=sigma)),
            "CSR, not refined": ours(nr.CSR(sigma=sigma, refine=False)),
            "CSR": ours(nr.CSR(sigma=sigma)),
        }
        rows.append({"σ": sigma} | _scores(restorers, with_noise(images, sigma), 255))
    return rows


def real_noise(data: Path) -> list[Row]:
    """Score the defaults on real pairs and simulated CT, against ``bm3d`` told the truth."""
    sets = {name: (_pairs(data / name), 255) for name in ("fmd", "w2s", "oct")}
    sets["low-dose CT"] = _ct_scans(data), _CT_WINDOW
    rows = []
    for name, (cases, peak) in sets.items():
        tuned = [_bm3d(y, 1.4 * np.std(y - x, axis=(0, 1))) for y, x in cases]
        restorers = {
            "input": lambda y: y,
            "`bm3d`, `estimate_sigma`": lambda y: _bm3d(
                y, estimate_sigma(np.atleast_3d(y), channel_axis=-1)
            ),
            "LPG-PCA": partial(_default, nr.LPGPCA()),
            "CSR, not refined": partial(_default, nr.CSR(refine=False)),
            "CSR": partial(_default, nr.CSR()),
        }
        oracle = {"`bm3d`, 1.4 × true SD": f"{_mean(psnr, tuned, cases, peak):.2f}"}
        rows.append({"images": f"{name} ({len(cases)})"} | _scores(restorers, cases, peak) | oracle)
    return rows


def volumes(data: Path) -> list[Row]:
    """Score volumes at σ = 20, in dB and seconds."""
    rng, spacing, shape = np.random.default_rng(7), (0.2, 0.1, 0.1), (32, 128, 128)
    cells = phantoms.nuclei(shape, spacing, rng) + 8 * phantoms.filaments(shape, spacing, rng)
    nifti = gzip.decompress((data / "files" / "someones_anatomy.nii.gz").read_bytes())
    brain = np.frombuffer(nifti, np.uint8, offset=352).reshape(56, 67, 57)
    rows = []
    for name, truth, steps in (
        ("simulated cells", 200 * gaussian_filter(cells, 1), spacing),
        ("brain MRI", brain, (1, 1, 1)),
    ):
        cases = with_noise([np.float32(truth)], 20)
        restorers = {
            "`bm4d`": partial(bm4d.bm4d, sigma_psd=20),
            "LPG-PCA by slice": ours(nr.LPGPCA(), axes="QYX"),
            "LPG-PCA": ours(nr.LPGPCA(), axes="ZYX", spacing=steps),
            "CSR by slice": ours(nr.CSR(), axes="QYX"),
            "CSR": ours(nr.CSR(), axes="ZYX", spacing=steps),
        }
        row = {"volume": f"{name}, {' × '.join(map(str, truth.shape))}"}
        for title, restore in restorers.items():
            seconds, results = timed(restore, cases)
            row[title] = f"{_mean(psnr, results, cases):.2f} dB, {seconds[0]:.2f} s"
        rows.append(row)
    return rows


def flat_regions(data: Path) -> list[Row]:
    """Give the change in the mean of flat regions of one camera image."""
    levels = np.array([[0.2, 2], [20, 200]])
    counts = np.random.default_rng(0).poisson(np.kron(levels, np.ones((384, 384))))
    results = {m.title: (ours(m)(100 + 2 * counts) - 100) / 2 for m in (nr.LPGPCA(), nr.CSR())}
    rows = []
    for place, photons in np.ndenumerate(levels):
        inner = tuple(slice(384 * n + 16, 384 * n + 368) for n in place)
        errors = {name: x[inner].mean() / counts[inner].mean() - 1 for name, x in results.items()}
        rows.append(
            {"photons": f"{photons:g}"} | {n: f"{100 * e:+.2f} %" for n, e in errors.items()}
        )
    return rows


def clean_images(data: Path) -> list[Row]:
    """Score the defaults' result against a clean input."""
    rows = []
    for folder in ("set12", "kodak", "clean/gb82"):
        images = [centre(grey(path), 512) for path in sorted((data / folder).iterdir())]
        row = {"images": f"{folder} ({len(images)})"}
        for method in (nr.LPGPCA(), nr.CSR()):
            scores = [psnr(ours(method)(image), image, 1) for image in images]
            row[f"{method.title}: median, worst dB"] = f"{np.median(scores):.1f}, {min(scores):.1f}"
        rows.append(row)
    return rows


def _default(method: nr.LPGPCA | nr.CSR, image: Image) -> Image:
    return nr.run(image, method, axes="YXS"[: image.ndim]).image


def _bm3d(image: Image, sigmas: Sequence[float]) -> Image:
    if image.ndim == 2:
        return bm3d.bm3d(image, np.ravel(sigmas)[0])
    return np.dstack([bm3d.bm3d(image[..., n], sigma) for n, sigma in enumerate(sigmas)])


def _mean(score, results: Sequence[Image], cases: Sequence[Case], peak: float = 255) -> float:
    return np.mean([score(x, true, peak) for x, (_, true) in zip(results, cases, strict=True)])


def _scores(restorers: dict[str, Restorer], cases: Sequence[Case], peak: float) -> Row:
    return {
        name: f"{_mean(psnr, [restore(y) for y, _ in cases], cases, peak):.2f}"
        for name, restore in restorers.items()
    }


def _pairs(folder: Path) -> list[Case]:
    cases = []
    for path in sorted((folder / "noisy").iterdir()):
        noisy, true = (
            np.float32(iio.imread(folder / kind / path.name)) for kind in ("noisy", "gt")
        )
        if folder.name == "w2s":  # each of its images was stretched on its own
            true = np.polyval(np.polyfit(true.ravel(), noisy.ravel(), 1), true)
        cases.append((noisy, true))
    return cases


def _ct_scans(data: Path) -> list[Case]:
    """Scan a phantom with a photograph's texture, at four doses and with four filters."""
    rng, cases = np.random.default_rng(11), []
    settings = ((2e4, "hann"), (5e4, "cosine"), (1e5, "hamming"), (2e5, "ramp"))
    for texture, (photons, window) in zip(set12_images(data)[-4:], settings, strict=True):
        body = phantoms.abdomen(384, rng)
        body += (body > -500) * (centre(texture, 384) - 128) / 2
        cases.append(phantoms.ct_scan(body, 0.9, photons, rng, window))
    return cases
