"""Figures of an image that need no truth."""

import numpy as np
from scipy import ndimage

from napari_restore.contract import Pixels
from napari_restore.numerics.noise.model import NoiseModel
from napari_restore.numerics.optics import Floats
from napari_restore.numerics.periodic import Grid

_RADII = 100
_HIGH_PASSES = 24
_LEAST_PEAK = 0.05
_TAPER = 20
_STEP = 0.1
# The width of a Gaussian, and the side of the blocks in which the smoothed power is judged.
_SCALES = ((0.0, 16), (1.0, 24), (2.0, 48))
_FREEDOM_PER_BLOCK = (256, 90, 90)


def sharpness(crops: list[Pixels]) -> float | None:
    """Return how much steeper the strongest edges are at a fine scale than at a coarse one.

    It is 1 for a wide ramp and about 2.2 for a perfect step. Noise hardly counts, since only the
    steepest 2 % of the coarse slopes are looked at.
    """
    planes = [crop.mean(axis=0) for crop in crops if min(crop.shape[1:]) >= 8]
    if not planes:
        return None
    fine, coarse = (
        np.concatenate([ndimage.gaussian_gradient_magnitude(p, width).ravel() for p in planes])
        for width in (0.8, 2.0)
    )
    known = np.isfinite(coarse)
    if not known.any():
        return None
    edges = coarse >= np.quantile(coarse[known], 0.98)
    return float(np.sqrt(np.mean(fine[edges] ** 2) / (np.mean(coarse[edges] ** 2) + 1e-20)))


def resolution(plane: Floats) -> float | None:
    """Return the finest period with signal, in pixels, by Descloux's decorrelation analysis."""
    if min(plane.shape) < 4 * _TAPER or not np.isfinite(plane).any():
        return None
    ramps = (np.minimum(np.arange(n), np.arange(n)[::-1]).clip(max=_TAPER) for n in plane.shape)
    taper = np.outer(*(np.sin(np.pi / 2 * ramp / _TAPER) ** 2 for ramp in ramps))
    grid = Grid(plane.shape, 0)
    tapered = np.nan_to_num(plane - np.nanmean(plane)) * taper
    amplitude = abs(grid.forward(tapered.astype(np.float32))).astype(np.float64)
    radius = 2 * np.hypot(*grid.cycles)
    inside = (radius > 0) & (radius < 1)
    rings = (radius[inside] * _RADII).astype(int)
    counts, sums, squares = (np.bincount(rings, amplitude[inside] ** n, _RADII) for n in range(3))
    if not sums.any():
        return None
    radii = (np.arange(_RADII) + 0.5) / _RADII

    def peak(passed: Floats) -> float:
        norm = np.sqrt(np.maximum(np.cumsum(counts), 1) * np.sum(passed**2 * squares))
        curve = np.cumsum(passed * sums) / norm
        # A curve that rises to its end has its peak, if any, before that rise.
        while curve.size > 1 and curve.max() - curve[curve.argmax() :].min() < 1e-3:
            curve = curve[:-1]
        return float(curve.argmax() + 1) / _RADII if curve.max() > _LEAST_PEAK else 0.0

    first = peak(np.ones(_RADII))
    widths = [min(plane.shape) / 4, *np.geomspace(2 / max(first, 0.02), 0.15, _HIGH_PASSES)]
    cutoff = max(first, *(peak(1 - np.exp(-2 * (width * radii) ** 2)) for width in widths))
    return 2 / cutoff if cutoff > 1 / _RADII else None


def removed_structure(sources: list[Pixels], results: list[Pixels], noise: NoiseModel) -> float:
    """Return the share of the area where more was removed than noise could account for."""
    flagged = total = 0
    for source, result in zip(sources, results, strict=True):
        if min(source.shape[1:]) < 8:
            continue
        if noise.stabilisers:
            # A small step, since the transform is curved, and would bias a whole one.
            nudged = result + np.float32(_STEP) * (source - result)
            removed = noise.whitened(noise.components(nudged) - noise.components(result))[0] / _STEP
        else:  # without noise, whatever is visible counts
            removed = (source - result).mean(axis=0) / 0.002
        removed, excess = np.nan_to_num(removed), np.zeros(source.shape[1:], bool)
        for (width, side), freedom in zip(_SCALES, _FREEDOM_PER_BLOCK, strict=True):
            passed = 1 / (4 * np.pi * width**2) if width else 1
            smooth = ndimage.gaussian_filter(removed, width)
            limit = 1.3 + 4 * np.sqrt(2 / freedom)
            excess |= ndimage.uniform_filter(smooth**2, side) > limit * passed
        flagged, total = flagged + int(excess.sum()), total + excess.size
    return flagged / max(total, 1)
