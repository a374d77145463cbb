"""PM-Net's examples: real and simulated images that are blurred in part, wholly or not at all."""

import math
from typing import NamedTuple

import numpy as np
from numpy.random import Generator

from napari_restore.contract import Pixels
from napari_restore.numerics.degradations import blurred, with_gaussian_noise
from napari_restore.training import imaging
from napari_restore.training.chance import log_uniform, one_of, smooth_field
from napari_restore.training.pictures import view
from napari_restore.training.sources import Sources

_SMALL_SIDE = 256  # up to this size, examples show photographs at about half their size
_LEAST_ZOOM = 0.18  # bounds the time that a view of a huge photograph takes


class Example(NamedTuple):
    """An image ``(1 or 3, y, x)``; where it is blurred and how much each pixel counts, 0 to 1."""

    image: Pixels
    mask: Pixels
    weight: Pixels


def example(sources: Sources, side: int, rng: Generator, subtle: bool) -> Example:
    """Return a square example of a random kind. The `subtle` kinds are smooth even in focus."""
    shares = {
        _real: 0.38 * bool(sources.masked),
        _real_with_more_blur: 0.06 * bool(sources.masked),
        _collage: 0.1 * bool(sources.masked and sources.photographs),
        _photograph: 0.18 * bool(sources.photographs),
        _micrograph: 0.06 * bool(sources.micrographs),
        _specimen: 0.09,
        _nothing: 0.01,
        _widefield: 0.12 * subtle,
    }
    chances = np.array(list(shares.values()))
    return list(shares)[rng.choice(len(shares), p=chances / chances.sum())](sources, side, rng)


def region(side: int, rng: Generator) -> Pixels:
    """Return a mask: nothing, everything, blobs, one side of a line, or an island."""
    kind = rng.choice(5, p=(0.13, 0.12, 0.2, 0.2, 0.35))
    if kind < 2:
        return np.full((side, side), kind, np.float32)
    y, x = (np.arange(side, dtype=np.float32) - side * rng.uniform(0.25, 0.75) for _ in range(2))
    angle = rng.uniform(0, np.pi) if rng.random() < 0.7 else np.pi / 2 * rng.integers(2)
    across = np.add.outer(y * math.sin(angle), x * math.cos(angle))
    if kind == 2:
        scale = side * rng.uniform(0.3, 1)
        distance = scale * smooth_field((side, side), scale, rng) / 1.5
    elif kind == 3:
        distance = one_of([1, -1], rng) * across
    else:
        along = np.add.outer(y * math.cos(angle), -x * math.sin(angle)) * log_uniform(0.6, 1.6, rng)
        is_box = rng.random() < 0.25
        reach = np.maximum(np.abs(along), np.abs(across)) if is_box else np.hypot(along, across)
        # Real photographs mostly have a sharp island in blur, which the network must not rely on.
        distance = one_of([1, 1, 1, -1], rng) * (side * rng.uniform(0.18, 0.48) - reach)
    return np.asarray(np.clip(0.5 + distance / log_uniform(0.5, 12, rng), 0, 1), np.float32)


def _real(sources: Sources, side: int, rng: Generator) -> Example:
    image, mask = _masked_view(sources, side, rng)
    if rng.random() < 0.25:  # the sharp subject of another photograph
        other, background = _masked_view(sources, side, rng)
        image, mask = other + background * (image - other), mask * background
    if rng.random() < 0.2:
        image = imaging.photographed(image, log_uniform(0.003, 0.06, rng), rng)
    return Example(image, mask, np.ones_like(mask))


def _real_with_more_blur(sources: Sources, side: int, rng: Generator) -> Example:
    views = [_masked_view(sources, side, rng) for _ in range(2)]
    image, mask = min(views, key=lambda cut: float(cut[1].mean()))
    return _with_camera_blur(image, mask, np.ones_like(mask), rng)


def _collage(sources: Sources, side: int, rng: Generator) -> Example:
    """Return a subject before a scene. Either may be blurred, so the layout tells nothing."""
    subject, behind = _masked_view(sources, side, rng)
    scene, trust = _sharp_view(sources, side, rng)
    if len(scene) == 1:
        subject = imaging.grey(subject)
    layer, kind = np.concatenate([subject * (1 - behind), [1 - behind]]), rng.random()
    if kind < 0.4:
        layer = blurred(layer, _camera_kernel(rng))
        mask = layer[-1]
    elif kind < 0.8:
        scene = blurred(scene, imaging.defocus_kernel(log_uniform(2, 6, rng), rng, 0.35))
        mask, trust = behind, np.ones_like(trust)
    else:
        mask = np.zeros_like(behind)
    image = _from_camera(layer[:-1] + (1 - layer[-1]) * scene, rng)
    return Example(image, np.clip(mask, 0, 1), np.maximum(trust, layer[-1]))


def _photograph(sources: Sources, side: int, rng: Generator) -> Example:
    image, trust = _sharp_view(sources, side, rng)
    if rng.random() < 0.2:  # makes new scenes from few, with seams that are no borders of blur
        (other, other_trust), part = _sharp_view(sources, side, rng), region(side, rng)
        image, trust = image + part * (other - image), trust + part * (other_trust - trust)
    if rng.random() < 0.5:
        image = imaging.softened(image, rng.uniform(0.3, 0.95))
    return _with_camera_blur(image, np.zeros_like(trust), trust, rng)


def _with_camera_blur(image: Pixels, mask: Pixels, trust: Pixels, rng: Generator) -> Example:
    added = region(len(mask), rng)
    image = _from_camera(_blended(image, _camera_kernel(rng), added), rng)
    return Example(image, np.maximum(mask, added), np.maximum(trust, added))


def _camera_kernel(rng: Generator) -> Pixels:
    if rng.random() < 0.7:
        return imaging.motion_kernel(log_uniform(7, 30, rng), rng)
    return imaging.defocus_kernel(log_uniform(2.5, 9, rng), rng, 0.35)


def _from_camera(image: Pixels, rng: Generator) -> Pixels:
    return imaging.photographed(image, log_uniform(0.003, 0.08, rng) * (rng.random() < 0.7), rng)


def _micrograph(sources: Sources, side: int, rng: Generator) -> Example:
    picture, zoom = one_of(sources.micrographs, rng), log_uniform(0.6, 1.25, rng)
    views = [view(picture, side, zoom, rng) for _ in range(2)]
    image = _recoloured(max(views, key=lambda cut: float(cut[:, ::4, ::4].std())), rng)
    if rng.random() < 0.1:
        image = 1 - image
    return _with_microscope_blur(image, max(3.5 * zoom, 3), rng)


def _specimen(sources: Sources, side: int, rng: Generator) -> Example:
    image = _recoloured(view(one_of(sources.specimens, rng), side, 1, rng), rng)
    spot = log_uniform(0.5, 1.9, rng)
    return _with_microscope_blur(imaging.softened(image, spot), max(3 * spot, 3), rng)


def _widefield(sources: Sources, side: int, rng: Generator) -> Example:
    image = view(one_of(sources.specimens, rng), side, log_uniform(0.9, 1.8, rng), rng)
    image, airy_radius = np.maximum(image, 0), rng.uniform(2.5, 6.5)
    sharp = imaging.in_widefield(imaging.grey(image), airy_radius, rng)
    return _with_microscope_blur(sharp, max(0.75 * airy_radius, 3), rng, most_noise=0.08)


def _with_microscope_blur(
    sharp: Pixels, least_radius: float, rng: Generator, most_noise: float = 0.25
) -> Example:
    mask = region(sharp.shape[-1], rng)
    # Slight defocus shows only beside a part that is in focus.
    radii = (1.2 * least_radius, 18) if mask.all() else (least_radius, 13)
    radius = log_uniform(*radii, rng)
    if rng.random() < 0.15:
        kernel = imaging.motion_kernel(2.8 * radius, rng)
    else:
        kernel = imaging.defocus_kernel(radius, rng, 0.35)
    image = _blended(sharp, kernel, mask)
    if rng.random() < 0.7:  # blur smooths the source's own noise, which real defocus does not
        own_noise = float(np.median(np.abs(np.diff(sharp[:, ::8], 2)))) / 1.65
        image = image + mask * with_gaussian_noise(np.zeros_like(image), own_noise, rng)
    image = _stretched(image)
    if rng.random() < 0.9:
        image = _stretched(imaging.detected(image, log_uniform(0.004, most_noise, rng), rng))
    if rng.random() < 0.4:  # something brighter lies elsewhere in the plane
        gain, is_dark = log_uniform(0.2, 1.2, rng), np.median(image[:, ::8, ::8]) < 0.3
        image = gain * image + (0 if is_dark else (1 - gain) * rng.random())
    return Example(image, mask, np.ones_like(mask))


def _nothing(sources: Sources, side: int, rng: Generator) -> Example:
    """Return noise on uneven light, which must not pass for sharpness."""
    light = 0.5 + log_uniform(0.001, 0.1, rng) * smooth_field((side, side), side, rng)
    image = np.repeat(light[None], one_of([1, 1, 3], rng), axis=0)
    image = _stretched(imaging.detected(image, log_uniform(0.01, 0.6, rng), rng))
    return Example(image, np.ones_like(light), np.ones_like(light))


def _masked_view(sources: Sources, side: int, rng: Generator) -> tuple[Pixels, Pixels]:
    zoom = log_uniform(0.42, 0.75, rng) if side <= _SMALL_SIDE else log_uniform(0.75, 1.25, rng)
    zoom = 1 if zoom > 0.8 and rng.random() < 0.4 else zoom
    cut = view(one_of(sources.masked, rng), side, zoom, rng, upright=rng.random() < 0.7)
    return _recoloured(cut[:-1], rng), np.clip(cut[-1], 0, 1)


def _sharp_view(sources: Sources, side: int, rng: Generator) -> tuple[Pixels, Pixels]:
    """Return anything from a detail of a photograph to all of it, and how surely it is sharp."""
    picture = one_of(sources.photographs, rng)
    whole = float(np.clip(side / min(picture.shape[1:]), _LEAST_ZOOM, 1))
    cut = view(picture, side, log_uniform(whole, 1.3, rng), rng, upright=rng.random() < 0.6)
    image = _recoloured(cut[:-1], rng)
    if len(image) == 1 and rng.random() < 0.25:  # or grey would be a sign of simulated blur
        tints = [smooth_field((side, side), side / 2, rng) for _ in range(3)]
        image = image * (1 + 0.12 * np.stack(tints))
    if rng.random() < 0.15:
        image = 1 - image
    return image, np.clip(cut[-1], 0, 1)


def _recoloured(image: Pixels, rng: Generator) -> Pixels:
    if len(image) == 3 and rng.random() < 0.2:
        image = imaging.grey(image)
    elif rng.random() < 0.15:
        image = image[rng.permutation(len(image))]
    if rng.random() < 0.4:
        image = np.maximum(image, 0) ** np.float32(log_uniform(0.7, 1.4, rng))
    gains = rng.uniform(0.8, 1.1) * rng.uniform(0.93, 1.07, (len(image), 1, 1))
    return image * gains.astype(np.float32) + np.float32(rng.uniform(-0.02, 0.04))


def _blended(image: Pixels, kernel: Pixels, mask: Pixels) -> Pixels:
    return image + mask * (blurred(image, kernel) - image) if mask.any() else image


def _stretched(image: Pixels) -> Pixels:
    """Map the extreme percentiles to 0 and 1, as the pipeline does."""
    low, high = map(float, np.quantile(image[:, ::3, ::3], (0.001, 0.999)))
    return (image - low) / max(high - low, 1e-3)
