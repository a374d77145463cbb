"""Write the files in sample_data/: ``python scripts/make_samples.py``."""

from pathlib import Path

import numpy as np
import tifffile
from scipy.ndimage import gaussian_filter
from scipy.signal import fftconvolve
from skimage import data

from napari_restore.numerics import phantoms

FOLDER = Path(__file__).parents[1] / "sample_data"


def save(name: str, pixels: np.ndarray, axes: str, spacing: tuple[float, ...]) -> None:
    """Write a compressed OME-TIFF file with its spacing in micrometres."""
    sizes = {f"PhysicalSize{a}": s for a, s in zip(axes[-len(spacing) :], spacing, strict=True)}
    tifffile.imwrite(
        FOLDER / f"{name}.ome.tif",
        pixels,
        photometric="minisblack",
        compression="zlib",
        metadata={"axes": axes, **sizes},
    )


def cells(rng: np.random.Generator) -> None:
    """Image nuclei and filaments through a Gaussian PSF, with photon and read noise."""
    shape, spacing = (20, 160, 160), (0.3, 0.1, 0.1)
    point = np.pad(np.ones((1, 1, 1)), 7)
    widths_um = ((0.33, 0.1, 0.1), (0.38, 0.115, 0.115))
    psfs = [gaussian_filter(point, np.divide(width, spacing)) for width in widths_um]
    scenes = phantoms.nuclei(shape, spacing, rng), phantoms.filaments(shape, spacing, rng)
    light = [
        fftconvolve(scene, psf, "same").clip(0) for scene, psf in zip(scenes, psfs, strict=True)
    ]
    photons = rng.poisson([2 + 60 * channel / channel.max() for channel in light])
    counts = 100 + 2 * photons + rng.normal(0, 2, photons.shape)
    save("cells", counts.round().astype(np.uint16), "CZYX", spacing)
    save("cells_psf", np.float32(psfs), "CZYX", spacing)


def ct_phantom(rng: np.random.Generator) -> None:
    """Scan the abdomen phantom at a low dose."""
    noisy, _ = phantoms.ct_scan(phantoms.abdomen(320, rng), 1.1, 4e4, rng)
    y, x = np.ogrid[-160:160, -160:160]
    padded = np.where(np.hypot(y, x) < 159, noisy, -2000)
    save("ct_phantom", padded.round().astype(np.int16), "YX", (1100, 1100))


def shaken(rng: np.random.Generator) -> None:
    """Drag scikit-image's camera photograph along a hook-shaped path."""
    time = np.linspace(0, 1, 2000)
    path = np.stack([5 * np.sin(5 * time), 16 * time**1.3])
    path -= path.mean(axis=1, keepdims=True)
    kernel = np.histogram2d(*path, bins=[np.arange(-11.5, 12)] * 2)[0]
    kernel = gaussian_filter(kernel / kernel.sum(), 0.4)
    blurred = fftconvolve(data.camera().astype(float), kernel, "valid")[30:414, 50:434]
    blurred += rng.normal(0, 1, blurred.shape)
    save("shaken", blurred.round().clip(0, 255).astype(np.uint8), "YX", (5, 5))


if __name__ == "__main__":
    for make in (cells, ct_phantom, shaken):
        make(np.random.default_rng(0))
