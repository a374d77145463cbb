"""The blur classifier's examples: grey images with one kind of blur all over."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator
from scipy.ndimage import affine_transform
from scipy.signal import fftconvolve

from napari_restore.algorithms.blur_classifier.method import (
    DEFOCUS,
    JOINT,
    MOTION,
    SHARP,
    UNDETERMINED,
)
from napari_restore.contract import Pixels
from napari_restore.numerics import degradations
from napari_restore.training import imaging
from napari_restore.training.chance import log_uniform, one_of, smooth_field
from napari_restore.training.pictures import Picture, view
from napari_restore.training.sources import Sources

_SIDES = (64, 96, 128, 128, 192, 192, 192, 256, 256, 256, 256, 256, 320, 320, 384, 448)
_CLASS_SHARES = (0.03, 0.19, 0.24, 0.25, 0.29)
_GAMMA = np.float32(2.2)
_TRIES = 5


class Truth(NamedTuple):
    """A label, and the blur's measures in pixels and degrees. NaN where there is none to learn."""

    label: int
    length: float = math.nan
    degrees: float = math.nan
    radius: float = math.nan


def example(sources: Sources, rng: Generator) -> tuple[Pixels, Truth]:
    """Return a plane with values of about 0 to 1, and its blur."""
    side, label = one_of(_SIDES, rng), int(rng.choice(len(_CLASS_SHARES), p=_CLASS_SHARES))
    if label == UNDETERMINED:
        return _nothing(side, rng)[0], Truth(label)
    if label == DEFOCUS and sources.masked and side <= 256 and rng.random() < 0.08:
        cut = _best_view(sources.masked, side, 1, rng, wanted=1, enough=0.999)
        if cut[-1].mean() > 0.999:  # the defocus of a real lens
            return imaging.grey(cut[:-1])[0], Truth(label)
    is_photograph = bool(sources.masked or sources.photographs) and rng.random() < 0.58
    # A narrow Gaussian is what a microscope in focus gives, but not a camera.
    kernel, truth = _blur(label, 3.2 if is_photograph else 5, rng)
    make = _photograph if is_photograph else _micrograph
    return make(sources, side, kernel, rng)[0], truth


def widefield_example(sources: Sources, rng: Generator) -> tuple[Pixels, Truth]:
    """Return an `example` from a microscope whose band limit could pass for a disc's first zero."""
    side = max(one_of(_SIDES, rng) for _ in range(2))
    label = one_of(
        [SHARP, SHARP, SHARP, MOTION, MOTION, MOTION, DEFOCUS, DEFOCUS, JOINT, JOINT], rng
    )
    kernel, truth = _blur(label, 7, rng)
    padded, kind = side + len(kernel) - 1, rng.random()
    if kind < 0.2 and (sources.masked or sources.photographs):  # a richer texture than any made
        image = _scene(sources, padded, rng) ** 2
    else:
        picture, zoom = one_of(sources.specimens, rng), one_of([1, rng.uniform(1, 1.7)], rng)
        image = np.maximum(imaging.grey(view(picture, padded, zoom, rng)), 0)
    image = imaging.in_widefield(image, rng.uniform(3, 6.8), rng)
    image = degradations.with_gaussian_noise(image, log_uniform(0.001, 0.02, rng), rng)
    return _recorded(_convolved(image, kernel), rng)[0], truth


def _blur(label: int, least_gaussian_radius: float, rng: Generator) -> tuple[Pixels, Truth]:
    kernel, truth = np.ones((1, 1), np.float32), Truth(label)
    is_wide = rng.random() < 0.23
    if label in (DEFOCUS, JOINT):
        radius = log_uniform(6, 20, rng) if is_wide else rng.uniform(2.2, 7)
        kernel = imaging.defocus_kernel(radius, rng, 0.2 * (radius > least_gaussian_radius))
        truth = truth._replace(radius=radius)
    if label in (MOTION, JOINT):
        length = log_uniform(20, 60, rng) if is_wide else rng.uniform(6, 24)
        path = imaging.motion_kernel(max(length, 1.5 * np.nan_to_num(truth.radius)), rng)
        kernel, truth = fftconvolve(kernel, path), Truth(label, *_main_axis(path), truth.radius)
    return kernel, truth


def _main_axis(kernel: Pixels) -> tuple[float, float]:
    """Return the length and angle of the straight motion that spreads light most like a kernel."""
    places = np.indices(kernel.shape).reshape(2, -1)
    variances, axes = np.linalg.eigh(np.cov(places, aweights=kernel.ravel(), bias=True))
    degrees = math.degrees(math.atan2(-axes[0, 1], axes[1, 1])) % 180
    return math.sqrt(12 * variances[1] - 2), degrees  # sharing among pixels adds the 2


def _photograph(sources: Sources, side: int, kernel: Pixels, rng: Generator) -> Pixels:
    padded = side + len(kernel) - 1
    image = _mosaic(padded, rng) if rng.random() < 0.15 else _scene(sources, padded, rng)
    if rng.random() < 0.35:
        image = imaging.softened(image, rng.uniform(0.3, 1))
    if rng.random() < 0.5:
        return _recorded(_convolved(image, kernel), rng)
    return _through_camera(image, kernel, rng)


def _scene(sources: Sources, side: int, rng: Generator) -> Pixels:
    zoom = one_of([1, 1, log_uniform(0.6, 1.5, rng)], rng)
    if sources.masked and (not sources.photographs or rng.random() < 0.55):
        cut = _best_view(sources.masked, side, zoom, rng, wanted=0, enough=0.4)
    else:
        cut = _best_view(sources.photographs, side, zoom, rng, wanted=1, enough=0.6)
    return np.clip(imaging.grey(cut[:-1]), 0, 1)


def _mosaic(side: int, rng: Generator) -> Pixels:
    """Return a code, a grid or a grating, seen at a slant.

    Equal cells leave zeros in the spectrum, which must not pass for those of motion.
    """
    cells = np.round(rng.random((64, 64)) ** log_uniform(0.5, 2, rng), one_of([0, 0, 2], rng))
    if rng.random() < 0.3:
        cells = cells[np.ix_(*(np.arange(64) % rng.integers(2, 9) for _ in range(2)))]
        cells[0] = 1 - cells[1]  # so that no pattern is constant
    angle = rng.uniform(0, np.pi) if rng.random() < 0.6 else rng.normal(0, 0.05)
    turn = np.array([[np.cos(angle), np.sin(angle)], [-np.sin(angle), np.cos(angle)]])
    slant = np.diag([1, log_uniform(1, 4, rng) if rng.random() < 0.4 else 1])
    matrix = (turn @ slant + rng.normal(0, 0.04, (2, 2))) / log_uniform(4, 20, rng)
    fine = affine_transform(cells, matrix / 2, 0, (2 * side,) * 2, np.float32, 0, "grid-wrap")
    pattern = imaging.softened(fine[None], rng.uniform(0.7, 1.5))[:, ::2, ::2]
    if rng.random() < 0.5:  # a plain surround
        inside = smooth_field((side, side), side / 2, rng) > -0.3
        pattern = 1 + imaging.softened(inside.astype(np.float32), 0.6) * (pattern - 1)
    image = np.asarray(rng.uniform(0.05, 0.25) + rng.uniform(0.3, 0.7) * pattern, np.float32)
    return degradations.with_gaussian_noise(image, log_uniform(0.002, 0.02, rng), rng).clip(0, 1)


def _through_camera(scene: Pixels, kernel: Pixels, rng: Generator) -> Pixels:
    """Blur light rather than grey levels, and not quite evenly; then sharpen and compress."""
    light = scene**_GAMMA
    light += log_uniform(0.1, 20, rng) * np.maximum(light - 0.9, 0)
    if rng.random() < 0.15:  # lamps and glints, which leave thin streaks
        lamps = np.zeros_like(light)
        lamps.flat[rng.integers(0, lamps.size, int(log_uniform(2, 40, rng)))] = log_uniform(
            5, 300, rng
        )
        light += imaging.softened(lamps, rng.uniform(0.5, 1.5))
    image = _convolved(light, kernel)
    if len(kernel) > 1 and rng.random() < 0.5:  # depth varies, and cameras roll
        share = np.clip(0.5 + smooth_field(image.shape[1:], image.shape[1], rng), 0, 1)
        image += share * (_convolved(light, _distorted(kernel, rng)) - image)
    image = np.clip(image, 0, 1) ** (1 / _GAMMA)
    image = degradations.with_gaussian_noise(image, log_uniform(0.001, 0.02, rng), rng)
    if rng.random() < 0.5:
        image = image + rng.uniform(-1, 1.2) * (
            image - imaging.softened(image, rng.uniform(0.6, 2))
        )
    image = image * log_uniform(0.4, 1, rng)
    return degradations.jpeg_compressed(image, int(rng.integers(70, 99)))


def _distorted(kernel: Pixels, rng: Generator) -> Pixels:
    matrix = rng.uniform(1, 1.4) * np.eye(2) + rng.normal(0, 0.12, (2, 2))
    centre = np.full(2, len(kernel) // 2)
    taps = affine_transform(kernel, matrix, centre - matrix @ centre, order=1) + 1e-9
    return np.asarray(taps / taps.sum(), np.float32)


def _micrograph(sources: Sources, side: int, kernel: Pixels, rng: Generator) -> Pixels:
    padded = side + len(kernel) - 1
    if sources.micrographs and rng.random() < 0.35:
        picture, zoom = one_of(sources.micrographs, rng), one_of([1, rng.uniform(0.6, 1)], rng)
        views = [imaging.grey(view(picture, padded, zoom, rng)) for _ in range(2)]
        image = max(views, key=lambda cut: float(cut[:, ::4, ::4].std()))
    else:
        image = imaging.grey(view(one_of(sources.specimens, rng), padded, 1, rng))
        image = imaging.softened(image, rng.uniform(0.5, 2))
        if rng.random() < 0.5:
            image = degradations.with_gaussian_noise(image, log_uniform(0.002, 0.03, rng), rng)
    image = _convolved(image, kernel)
    if rng.random() < 0.5:
        return _recorded(image, rng)
    return imaging.detected(image, log_uniform(0.002, 0.1, rng), rng)


def _nothing(side: int, rng: Generator) -> Pixels:
    """Return a constant, a slope or uneven light, with or without noise."""
    slope = np.linspace(-0.5, 0.5, side, dtype=np.float32)
    shading = one_of([0 * slope, 0 * slope, slope, 0.1 * smooth_field((side, side), 400, rng)], rng)
    image = np.full((1, side, side), 0.5, np.float32) + log_uniform(0.01, 1, rng) * shading
    if rng.random() < 0.1:
        return image
    return imaging.detected(image, log_uniform(0.001, 0.6, rng), rng)


def _recorded(image: Pixels, rng: Generator) -> Pixels:
    """Add a little white noise, and mostly round to 8 bits."""
    sigma = one_of([0, rng.uniform(0, 0.012), rng.uniform(0, 0.012), rng.uniform(0, 0.04)], rng)
    image = image * log_uniform(0.5, 1, rng)
    if sigma:
        image = degradations.with_gaussian_noise(image, sigma, rng)
    return degradations.quantised(image, 8) if rng.random() < 0.85 else image


def _convolved(image: Pixels, kernel: Pixels) -> Pixels:
    """Return the part of the blurred image that needs nothing from beyond its borders."""
    return np.asarray(fftconvolve(image, kernel[None], "valid", axes=(1, 2)), np.float32)


def _best_view(
    pictures: list[Picture], side: int, zoom: float, rng: Generator, wanted: int, enough: float
) -> Pixels:
    """Look for a view of which a share `enough` has the `wanted` value in its last channel."""
    best: tuple[float, Pixels] | None = None
    for _ in range(_TRIES):
        cut = view(one_of(pictures, rng), side, zoom, rng)
        share = 1 - abs(float(cut[-1, ::4, ::4].mean()) - wanted)
        if best is None or share > best[0]:
            best = share, cut
        if share >= enough:
            break
    assert best is not None
    return best[1]
