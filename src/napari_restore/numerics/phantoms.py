"""Simulated specimens and detectors, for samples, tests and benchmarks with a known truth."""

import numpy as np
from numpy.typing import NDArray
from scipy.ndimage import gaussian_filter
from skimage.transform import iradon, radon

Floats = NDArray[np.float64]

_WATER_PER_MM = 0.02


def nuclei(shape: tuple[int, ...], spacing: tuple[float, ...], rng: np.random.Generator) -> Floats:
    """Return a volume of textured nuclei, with values from 0 to about 1. Spacing is in µm."""
    extent = np.multiply(shape, spacing)
    places = np.ogrid[tuple(slice(0, e, complex(n)) for e, n in zip(extent, shape, strict=True))]
    volume, centres = np.zeros(shape), list[Floats]()
    for centre in rng.uniform((0.35, 0.1, 0.1), (0.65, 0.9, 0.9), (40, 3)) * extent:
        if all(np.linalg.norm(centre - other) > 5.5 for other in centres):
            centres.append(centre)
            radii = rng.uniform((1.6, 2, 2), (2.2, 3, 3))
            distance = sum(
                ((p - c) / r) ** 2 for p, c, r in zip(places, centre, radii, strict=True)
            )
            volume = np.maximum(volume, (distance < 1) * rng.uniform(0.5, 0.8))
    chromatin = gaussian_filter(rng.standard_normal(shape), 0.2 / np.array(spacing))
    return np.asarray(volume * np.exp(0.35 * chromatin / chromatin.std()))


def filaments(
    shape: tuple[int, ...], spacing: tuple[float, ...], rng: np.random.Generator
) -> Floats:
    """Return a volume of thin, curved filaments, with values from 0 to 1. Spacing is in µm."""
    volume = np.zeros(shape)
    steps, step_um = 600, 0.04
    for _ in range(40):
        heading = rng.normal(0, (0.15, 1, 1))
        heading /= np.linalg.norm(heading)
        headings = heading + np.cumsum(rng.normal(0, (0.005, 0.025, 0.025), (steps, 3)), axis=0)
        path = np.cumsum(headings / np.linalg.norm(headings, axis=1, keepdims=True), axis=0)
        voxels = (path - path[steps // 2]) * step_um / spacing + rng.uniform(0, shape)
        inside = ((voxels >= 0) & (voxels < shape)).all(axis=1)
        np.add.at(volume, tuple(voxels[inside].astype(int).T), rng.uniform(0.5, 1))
    return volume / float(volume.max())


def abdomen(side: int, rng: np.random.Generator) -> Floats:
    """Return a slice through a body, in Hounsfield units, with faint lesions and vessels."""
    y, x = np.mgrid[-1 : 1 : side * 1j, -1 : 1 : side * 1j]
    # Centre, radii and value of skin, fat, muscle, liver, spleen, kidneys, aorta, gas and spine.
    organs = [
        (0, 0, 0.68, 0.9, 30),
        (0, 0, 0.66, 0.88, -100),
        (0, 0, 0.58, 0.79, 45),
        (-0.02, 0, 0.5, 0.72, -80),
        (-0.1, -0.36, 0.34, 0.32, 100),
        (-0.02, 0.52, 0.22, 0.14, 110),
        (0.3, -0.3, 0.1, 0.13, 170),
        (0.28, 0.3, 0.1, 0.13, 170),
        (0.12, 0.06, 0.05, 0.05, 220),
        (-0.26, 0.2, 0.09, 0.14, -950),
        (0.35, 0, 0.13, 0.14, 800),
        (0.35, 0, 0.1, 0.11, 250),
    ]
    for row, column, radius in rng.uniform((-0.3, -0.55, 0.008), (0.1, -0.17, 0.04), (14, 3)):
        organs.append((row, column, radius, radius, 170 if radius < 0.022 else 70))
    units = np.full((side, side), -1000.0)
    for row, column, height, width, value in organs:
        units[((y - row) / height) ** 2 + ((x - column) / width) ** 2 < 1] = value
    return np.asarray(gaussian_filter(units, 0.6))


def ct_scan(
    units: Floats, pixel_mm: float, photons: float, rng: np.random.Generator, window: str = "hann"
) -> tuple[Floats, Floats]:
    """Scan a square slice, and reconstruct it by filtered back-projection.

    Parameters
    ----------
    units
        The slice in Hounsfield units. What lies outside its inscribed circle is dropped.
    pixel_mm, photons
        The pixel size, and the photons per ray before the body.
    rng
        The source of the photon noise, which is added to the projections.
    window
        The reconstruction filter, as `skimage.transform.iradon` names it.

    Returns
    -------
    noisy, clean
        The reconstructions with and without noise, in Hounsfield units.
    """
    side = len(units)
    y, x = np.ogrid[:side, :side]
    in_view = (y - side // 2) ** 2 + (x - side // 2) ** 2 <= (side // 2) ** 2
    water = _WATER_PER_MM * pixel_mm
    angles = np.linspace(0, 180, 3 * side // 2, endpoint=False)
    paths = radon(np.maximum(1 + units / 1000, 0) * water * in_view, angles)
    counted = -np.log(np.maximum(rng.poisson(photons * np.exp(-paths)), 1) / photons)
    noisy, clean = (
        iradon(p, angles, filter_name=window) / water * 1000 - 1000 for p in (counted, paths)
    )
    return noisy, clean


def flat_shapes(shape: tuple[int, ...], rng: np.random.Generator) -> Floats:
    """Return ellipsoids and boxes at any angle, each of one value, on a background of 60."""
    places, scene = np.indices(shape).T, np.full(shape, 60.0)
    for n in range(12):
        rotation = np.linalg.qr(rng.normal(size=(len(shape),) * 2))[0]
        radii = rng.uniform(0.07, 0.22, len(shape)) * max(shape)
        offsets = (places - rng.uniform(0.1, 0.9, len(shape)) * shape) @ rotation / radii
        inside = np.linalg.norm(offsets, np.inf if n % 2 else 2, axis=-1) < 1
        scene[inside.T] = (20, 110, 160, 220)[n // 3 % 4]
    return scene
