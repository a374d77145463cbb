"""What optics, detectors and files do to an image. The last two axes are Y and X."""

import io

import numpy as np
from PIL import Image
from scipy import fft

from napari_restore.contract import Pixels


def blurred(planes: Pixels, kernel: Pixels) -> Pixels:
    """Return the planes convolved with an odd-sized kernel, and mirrored at their borders."""
    reach = [side // 2 for side in kernel.shape]
    padded = np.pad(planes, [(0, 0)] * (planes.ndim - 2) + [(r, r) for r in reach], "symmetric")
    shape = [fft.next_fast_len(length, real=True) for length in padded.shape[-2:]]
    full = fft.irfft2(fft.rfft2(padded, shape) * fft.rfft2(kernel, shape), shape)
    window = (slice(2 * r, 2 * r + n) for r, n in zip(reach, planes.shape[-2:], strict=True))
    return np.asarray(full[..., *window], np.float32)


def with_gaussian_noise(values: Pixels, sigma: float, rng: np.random.Generator) -> Pixels:
    """Return the values plus white noise with a standard deviation of `sigma`."""
    return values + np.float32(sigma) * rng.standard_normal(values.shape, np.float32)


def with_photon_noise(values: Pixels, photons: float, rng: np.random.Generator) -> Pixels:
    """Return the values with Poisson noise, where a value of 1 stands for `photons` photons."""
    return np.asarray(rng.poisson(np.maximum(values, 0) * photons) / photons, np.float32)


def quantised(values: Pixels, bits: int) -> Pixels:
    """Return the values clipped to 0..1 and rounded to the levels of a bit depth."""
    top = np.float32(2**bits - 1)
    levels: Pixels = np.rint(np.clip(values, 0, 1) * top)
    return levels / top


def jpeg_compressed(image: Pixels, quality: int) -> Pixels:
    """Return a ``(1 or 3, y, x)`` image with values 0..1 as it comes back from a JPEG file."""
    samples = np.rint(np.clip(image, 0, 1) * 255).astype(np.uint8)
    file = io.BytesIO()
    picture = Image.fromarray(samples[0] if len(image) == 1 else np.moveaxis(samples, 0, -1))
    picture.save(file, "JPEG", quality=quality)
    decoded = np.moveaxis(np.atleast_3d(np.asarray(Image.open(file))), -1, 0)
    return np.ascontiguousarray(decoded, np.float32) / np.float32(255)
