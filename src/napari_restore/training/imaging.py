"""Random optics and detectors, in the variety that the models must cope with."""

import numpy as np
from numpy.random import Generator
from scipy.ndimage import gaussian_filter

from napari_restore.contract import Pixels
from napari_restore.numerics import blurs, degradations
from napari_restore.training.chance import log_uniform, smooth_field

_GAUSSIAN_LIMIT = 30  # photons at full scale, above which a normal draw stands in for Poisson's


def defocus_kernel(radius: float, rng: Generator, gaussian_share: float) -> Pixels:
    """Return a disc, a defocused pupil, or a Gaussian that is as wide as they are."""
    if rng.random() < gaussian_share:
        return blurs.gaussian(radius / 2)
    if rng.random() < 0.3:
        return blurs.pupil(rng.uniform(0.8, min(0.7 * radius, 3.5)), radius)
    return blurs.disc(radius)


def motion_kernel(length: float, rng: Generator) -> Pixels:
    """Return straight motion or a camera shake."""
    if rng.random() < 0.4:
        return blurs.shake(round(length), rng)
    # Stages and scanners move along the axes.
    degrees = 90.0 * rng.integers(2) if rng.random() < 0.15 else rng.uniform(0, 180)
    return blurs.line(length, degrees)


def softened(image: Pixels, sigma: float) -> Pixels:
    """Return an image as a lens in focus shows it, with a spot of `sigma` pixels."""
    result: Pixels = gaussian_filter(image, sigma, axes=(-2, -1), truncate=3.5)
    return result


def in_widefield(specimen: Pixels, airy_radius: float, rng: Generator) -> Pixels:
    """Return a specimen in focus in a finely sampling microscope: smooth, hazy and band-limited."""
    shape = specimen.shape[1:]
    if rng.random() < 0.6:  # inside glowing cells of uneven thickness
        cells = np.logaddexp(0, 4 * smooth_field(shape, rng.uniform(80, 250), rng) + 2)
        clouds = np.exp(smooth_field(shape, rng.uniform(10, 40), rng) * rng.uniform(0.02, 0.2))
        specimen = cells * clouds * (specimen + specimen.std() * log_uniform(0.3, 10, rng))
    spot = blurs.pupil(airy_radius, airy_radius * rng.uniform(0, 0.5))
    haze = blurs.gaussian(airy_radius * rng.uniform(1.2, 2))
    kernel = np.pad(spot, (len(haze) - len(spot)) // 2) + log_uniform(0.05, 2, rng) * haze
    image = degradations.blurred(specimen, kernel)
    return image / np.float32(max(image.max(), 1e-6))


def grey(image: Pixels) -> Pixels:
    """Return the mean of the colours, keeping their axis."""
    mean: Pixels = image.mean(axis=0, keepdims=True)
    return mean


def photographed(image: Pixels, noise: float, rng: Generator) -> Pixels:
    """Return an image with noise of size `noise`, as an 8-bit file or a JPEG holds it."""
    if noise:
        image = image + noise * _grain(image.shape, rng)
    if rng.random() < 0.4:
        return degradations.jpeg_compressed(image, int(rng.integers(65, 98)))
    return degradations.quantised(image, 8)


def detected(image: Pixels, noise: float, rng: Generator) -> Pixels:
    """Return an image as a microscope records it, with noise of about `noise` at a value of 1."""
    photons, dark = noise**-2, log_uniform(0.005, 1, rng)
    light = np.maximum(image, 0)
    if photons < _GAUSSIAN_LIMIT:
        background = np.float32(dark / 4)
        image = degradations.with_photon_noise(light + background, photons, rng) - background
    else:
        sigma = np.asarray(noise * np.sqrt((light + dark) / (1 + dark)), np.float32)
        image = image + sigma * _grain(image.shape, rng)
    if rng.random() < 0.1:  # hot pixels
        places = rng.integers(0, image.size, int(log_uniform(1, 40, rng)))
        image.flat[places] += rng.uniform(0.1, 1.5, len(places))
    if rng.random() < 0.5:  # the offset and the gain waste some levels, or clip the black
        gain, offset = log_uniform(0.15, 1.1, rng), rng.uniform(-0.01, 0.05)
        recorded = image * gain + offset
        if rng.random() < 0.2:
            recorded = degradations.jpeg_compressed(recorded, int(rng.integers(70, 98)))
        image = (degradations.quantised(recorded, 8) - np.float32(offset)) / np.float32(gain)
    return image


def _grain(shape: tuple[int, ...], rng: Generator) -> Pixels:
    """Return noise of unit variance. Some is correlated, as after demosaicing or resampling."""
    noise = rng.standard_normal(shape, np.float32)
    if rng.random() < 0.2:
        noise = softened(noise, rng.uniform(0.4, 0.8))
        noise /= noise.std()
    return noise
