"""Generated planes that look like micrographs before the microscope's blur and noise.

`numerics.phantoms` has a few fixed volumes; training needs thousands of unlike planes, cheaply.
Each function returns ``(side, side)`` or ``(3, side, side)`` values from 0 to about 1.
"""

import numpy as np
from numpy.random import Generator
from numpy.typing import NDArray
from scipy import fft
from scipy.ndimage import gaussian_filter
from scipy.spatial import KDTree

from napari_restore.contract import Pixels
from napari_restore.training.chance import log_uniform, one_of, smooth_field

Floats = NDArray[np.floating]

_HAEMATOXYLIN, _EOSIN = (0.65, 0.70, 0.29), (0.07, 0.99, 0.11)  # absorbance of red, green, blue


def specimen(side: int, rng: Generator) -> Pixels:
    """Return a specimen of a random kind, as ``(1 or 3, side, side)``."""
    kinds = [_fluorescent] * 5 + [_stained] * 2 + [_unstained, _sectioned, _patterned, _channels]
    values = one_of(kinds, rng)(side, rng).reshape(-1, side, side)
    top = float(np.quantile(values[:, ::2, ::2], 0.9995))
    return np.asarray(values / max(top, 1e-3), np.float32)


def _fluorescent(side: int, rng: Generator) -> Floats:
    kinds = [_nuclei, _nuclei, _nuclei, _filaments, _filaments, _spots, _membranes]
    light = one_of(kinds, rng)(side, rng)
    if rng.random() < 0.3:
        light = light + rng.uniform(0.2, 1) * one_of(kinds, rng)(side, rng)
    if rng.random() < 0.5:  # the haze of other planes, in a widefield microscope
        light = light + log_uniform(0.2, 3, rng) * gaussian_filter(light, rng.uniform(4, 14))
    return light


def _channels(side: int, rng: Generator) -> Floats:
    return np.stack([_fluorescent(side, rng) * rng.uniform(0.1, 1) for _ in range(3)])


def _stained(side: int, rng: Generator) -> Floats:
    tissue = smooth_field((side, side), rng.uniform(20, 120), rng) + 0.5 * _texture(side, rng)
    fibres = 0.6 + 0.25 * _texture(side, rng) + one_of([_filaments, _membranes], rng)(side, rng)
    stroma = (tissue > rng.uniform(-2, 0)) * np.maximum(fibres, 0)
    amounts = _nuclei(side, rng, crowding=4) * rng.uniform(1, 3), stroma * rng.uniform(0.3, 1.2)
    colours = np.abs(rng.normal((_HAEMATOXYLIN, _EOSIN), 0.15))
    return np.asarray(np.exp(-np.tensordot(colours.T, amounts, 1)))


def _unstained(side: int, rng: Generator) -> Floats:
    """Return cells in phase contrast or in differential interference contrast."""
    phase = _nuclei(side, rng, crowding=2) + 0.5 * _spots(side, rng)
    if rng.random() < 0.5:
        relief = gaussian_filter(phase, rng.uniform(2, 8)) - phase
    else:
        relief = phase - np.roll(phase, (1, rng.integers(-1, 2)), (0, 1))
    return np.asarray(np.maximum(1 + rng.uniform(0.3, 1) * relief, 0))


def _sectioned(side: int, rng: Generator) -> Floats:
    """Return a section in an electron microscope."""
    density = _membranes(side, rng) + _nuclei(side, rng, 2) * rng.random() + _spots(side, rng)
    return np.asarray(np.exp(-density - rng.uniform(0.03, 0.25) * _texture(side, rng)))


def _patterned(side: int, rng: Generator) -> Floats:
    """Return overlapping flat shapes, as on manufactured or polished surfaces."""
    plane, angle = np.full((side, side), rng.random()), rng.uniform(0, np.pi) * rng.integers(2)
    y, x = np.indices((side, side), np.float32) - side / 2
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    for _ in range(int(log_uniform(8, 80, rng))):
        u, v = (
            np.abs(places - rng.uniform(-0.5, 0.5) * side) - log_uniform(1, side / 3, rng)
            for places in (along, across)
        )
        plane += np.clip(0.5 - np.maximum(u, v), 0, 1) * (rng.random() - plane)
    return np.asarray(plane * np.exp(log_uniform(0.003, 0.1, rng) * _texture(side, rng)))


def _nuclei(side: int, rng: Generator, crowding: float = 1) -> Floats:
    radius, plane = log_uniform(4, 32, rng), np.zeros((side, side))
    rim = 1 + rng.uniform(0.02, 0.2) * smooth_field((side, side), radius, rng)
    count = 2 + crowding * log_uniform(0.02, 0.5, rng) * (side / radius) ** 2 / np.pi
    dome, spread = rng.uniform(0.05, 0.5), rng.uniform(0.05, 0.5)
    for row, column in rng.integers(0, side, (min(int(count), 600), 2)):
        axes, angle = radius * rng.uniform(0.6, 1.4, 2), rng.uniform(0, np.pi)
        window = tuple(
            slice(max(n - int(2 * radius), 0), min(n + int(2 * radius), side))
            for n in (row, column)
        )
        y, x = np.ogrid[window]
        turned = ((x - column) + 1j * (y - row)) * np.exp(1j * angle)
        inside = rim[window] - (turned.real / axes[0]) ** 2 - (turned.imag / axes[1]) ** 2
        body = np.maximum(inside, 0) ** dome * rng.lognormal(-0.7, spread)
        plane[window] = np.maximum(plane[window], body)
    return np.asarray(plane * np.exp(rng.uniform(0.03, 0.35) * _texture(side, rng)))


def _filaments(side: int, rng: Generator) -> Floats:
    count, steps = int(log_uniform(8, 400, rng)), int(log_uniform(60, 900, rng))
    heading = rng.normal(rng.uniform(0, np.pi), log_uniform(0.2, 4, rng), (count, 1))
    bends = np.cumsum(rng.normal(0, log_uniform(0.005, 0.1, rng), (count, steps)), axis=1)
    starts = rng.uniform(0, side, (count, 1)) + 1j * rng.uniform(0, side, (count, 1))
    paths = starts + np.cumsum(0.5 * np.exp(1j * (heading + bends)), axis=1)
    return _deposited(paths.ravel(), np.repeat(rng.lognormal(0, 0.5, count), steps), side, rng)


def _spots(side: int, rng: Generator) -> Floats:
    count = int(log_uniform(25, 4000, rng))
    places = rng.uniform(0, side, count) + 1j * rng.uniform(0, side, count)
    return _deposited(places, rng.lognormal(0, 0.6, count), side, rng)


def _deposited(places: NDArray[np.complex128], light: Floats, side: int, rng: Generator) -> Floats:
    """Return the light of points, which lie everywhere or only inside large cells."""
    fine = np.histogram2d(places.imag, places.real, 2 * side, [(0, side)] * 2, weights=light)[0]
    plane = gaussian_filter(fine, log_uniform(0.6, 1.6, rng))[::2, ::2]
    plane /= max(plane.max(), 1e-9)
    if rng.random() < 0.5:
        cells = np.clip(4 * smooth_field((side, side), rng.uniform(50, 150), rng) + 1, 0, 1)
        plane = cells * (plane + log_uniform(0.003, 0.1, rng))
    return np.asarray(plane)


def _membranes(side: int, rng: Generator) -> Floats:
    size = log_uniform(12, 90, rng)
    centres = rng.uniform(0, side, (int((side / size) ** 2) + 3, 2))
    warp = [0.12 * size * smooth_field((side, side), size / 2, rng) for _ in range(2)]
    distances, cells = KDTree(centres).query((np.indices((side, side)) + warp).T, 2)
    walls = np.exp(-(((distances[..., 1] - distances[..., 0]) / rng.uniform(1, 3)) ** 2))
    interiors = rng.uniform(0, rng.uniform(0, 0.6), len(centres))[cells[..., 0]]
    return np.asarray(0.6 * (walls + interiors) * np.exp(0.25 * _texture(side, rng)))


def _texture(side: int, rng: Generator) -> Floats:
    """Return a random field of unit variance whose spectrum falls by a random power."""
    frequency = np.hypot.outer(fft.fftfreq(side), fft.rfftfreq(side))
    gain = (frequency + log_uniform(0.01, 0.1, rng)) ** -rng.uniform(0.9, 2)
    field = fft.irfft2(fft.rfft2(rng.standard_normal((side, side))) * gain, (side, side))
    return np.asarray(field / field.std())
