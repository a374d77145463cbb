"""Turning a PSF as users have it into a kernel: odd-sized, centred and summing to 1."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from numpy.typing import NDArray
from scipy import ndimage

from napari_restore.contract import Pixels
from napari_restore.numerics.optics import Floats
from napari_restore.numerics.psf.shape import centre_of, peak, resampled
from napari_restore.params import RestoreError

_NEGLIGIBLE = 1e-4  # of the light, along each axis
_SAME_STEP = 0.02
# A larger factor between two voxel sizes is a mistake in the units.
_MOST_ZOOM = 20
_SMALLEST_WITH_BACKGROUND = 7


def repaired(
    psf: NDArray[np.floating],
    psf_steps: Mapping[str, float],
    shape: Sequence[int],
    steps: Mapping[str, float],
) -> tuple[Pixels, list[str]]:
    """Fit a PSF to an image.

    Parameters
    ----------
    psf, psf_steps
        A plane or a volume, and its voxel size by axis letter, if it is known.
    shape, steps
        The same for the image.

    Returns
    -------
    kernel, repairs
        The kernel, and a phrase for each thing that was put right.
    """
    repairs: list[str] = []
    light = _unwrapped(np.asarray(psf, np.float64), repairs)
    light = without_background(light, repairs)
    if light.max() <= 0:
        raise RestoreError("The PSF holds no light; choose an image of a bright point.")
    total = light.sum()
    if light.ndim > len(shape):
        if len(light) > 1:
            repairs.append("took its focal plane, as the image has no Z axis")
        light = light[peak(light)[0]]
    centre = _centre(light, repairs)
    zooms = _zooms("ZYX"[-light.ndim :], psf_steps, steps, repairs)
    reach = _reach(light, centre, zooms, shape[-light.ndim :], repairs)
    kernel = np.maximum(resampled(light, centre, zooms, reach), 0)
    if abs(total - 1) > 0.01:
        repairs.append("scaled it to a sum of 1")
    return np.asarray(kernel / kernel.sum(), np.float32), repairs


def without_background(psf: Floats, repairs: list[str]) -> Floats:
    """Subtract a flat background, and clear the voxels that hold only its noise."""
    # Zeros around a PSF that has none at its own rim are padding.
    box = next(iter(ndimage.find_objects((psf != 0).astype(np.uint8))), ())
    if psf[box].size < psf.size and _rim(psf[box], 0).all():
        padded = np.zeros_like(psf)
        padded[box] = without_background(psf[box], repairs)
        return padded
    level, noise = _background(psf)
    if level:
        repairs.append(f"subtracted a background of {level:.4g}")
        psf = psf - level
    if noise < 1e-5 * psf.max():
        return np.maximum(psf, 0)
    # Noise that is merely clipped at 0 would be a haze that outweighs the PSF.
    smooth = ndimage.uniform_filter(psf, (3, 5, 5)[-psf.ndim :])
    pieces, _ = ndimage.label(smooth > 3 * _spread(_rim(smooth, 0)))
    kept = pieces == pieces[peak(smooth)]
    repairs.append("cleared the noise around it")
    return np.where(kept, np.where(smooth > 2 * noise, psf, smooth).clip(0), 0)


def _background(psf: Floats) -> tuple[float, float]:
    """Return the level and the noise of the rim near focus, where a PSF itself is darkest."""
    if min(psf.shape[-2:]) < _SMALLEST_WITH_BACKGROUND:
        return 0.0, 0.0
    outer, inner = _rim(psf, 0), _rim(psf, max(min(psf.shape[-2:]) // 12, 1))
    level, noise = _level(outer), _spread(outer)
    height = psf.max() - level
    slack = 0.15 * min(abs(level), height / 4) + 5 * noise / math.sqrt(len(outer))
    is_flat = abs(_level(inner) - level) <= slack and height > 5 * noise
    # The faint rings of a computed PSF are neither background nor noise.
    is_even = noise < 0.4 * level and level * psf.size > 0.02 * psf.sum()
    is_rings = psf.min() >= 0 and level < 3e-4 * height and not is_even
    return (level, noise) if is_flat and not is_rings else (0.0, 0.0)


def _rim(psf: Floats, inset: int) -> Floats:
    if psf.ndim == 3:
        focus = peak(psf)[0]
        psf = psf[max(focus - 2, 0) : focus + 3]
    box = psf[..., inset : psf.shape[-2] - inset, inset : psf.shape[-1] - inset]
    sides = box[..., 0, :], box[..., -1, :], box[..., 0], box[..., -1]
    return np.concatenate([side.ravel() for side in sides])


def _core(values: Floats) -> Floats:
    """Return `values` with outliers pulled in. A median would not do for a few counts."""
    return values.clip(*np.quantile(values, (0.08, 0.92)))


def _level(values: Floats) -> float:
    return float(_core(values).mean())


def _spread(values: Floats) -> float:
    return float(1.16 * _core(values).std())


def _unwrapped(psf: Floats, repairs: list[str]) -> Floats:
    """Undo the layout of a Fourier transform, which has the centre in the corners."""
    in_corner = not any(peak(psf)) and min(psf.shape[-2:]) >= _SMALLEST_WITH_BACKGROUND
    opposite, middle = psf[(0,) * (psf.ndim - 1)][-1], psf[*(n // 2 for n in psf.shape)]
    if not (in_corner and opposite > middle):
        return psf
    repairs.append("moved it from the corners to the centre")
    return np.fft.fftshift(psf)


def _centre(psf: Floats, repairs: list[str]) -> Floats:
    middle, is_odd = (np.array(psf.shape) - 1) / 2, all(n % 2 for n in psf.shape)
    # An optical PSF is centred on its core, and a path of motion on its mass.
    core, mass = centre_of(psf, 0.5), centre_of(psf, 0)
    centres = (core, mass) if psf.ndim == 2 else (core,)
    if is_odd and min(abs(centre - middle).max() for centre in centres) < 0.5:
        return np.asarray(middle)
    centre = core if psf.ndim == 3 else centre_of(psf * (psf > 0.05 * psf.max()), 0)
    centre = np.where(abs(centre - centre.round()) < 0.15, centre.round(), centre)
    if abs(centre - middle).max() > 0.6:
        repairs.append(f"moved it to the centre by {_listed(middle - centre, '+.1f')} voxels")
    if not is_odd:
        repairs.append("made its size odd")
    return np.asarray(centre)


def _zooms(
    axes: str, psf_steps: Mapping[str, float], steps: Mapping[str, float], repairs: list[str]
) -> list[float]:
    known = [a for a in axes if a in steps and a in psf_steps]
    ratios = [steps[a] / psf_steps[a] if a in known else 1.0 for a in axes]
    zooms = [ratio if abs(ratio - 1) > _SAME_STEP else 1.0 for ratio in ratios]
    old, new = (_listed([each[a] for a in known], ".3g") for each in (psf_steps, steps))
    if not all(1 / _MOST_ZOOM <= zoom <= _MOST_ZOOM for zoom in zooms):
        raise RestoreError(
            f"The PSF has voxels of {old} µm, and the image of {new} µm; check their units."
        )
    if any(zoom != 1 for zoom in zooms):
        repairs.append(f"resampled it from {old} to {new} µm")
        if len(known) < len(axes):
            repairs.append("took the steps along Z to be equal, as one is unknown")
    return zooms


def _reach(
    psf: Floats, centre: Floats, zooms: list[float], shape: Sequence[int], repairs: list[str]
) -> list[int]:
    needed = []
    for axis, (middle, zoom) in enumerate(zip(centre, zooms, strict=True)):
        profile = np.moveaxis(psf, axis, 0).reshape(psf.shape[axis], -1).sum(axis=1)
        distances = abs(np.arange(len(profile)) - middle)
        outermost_first = np.argsort(-distances)
        lost = np.cumsum(profile[outermost_first]) / profile.sum()
        furthest = distances[outermost_first][lost > _NEGLIGIBLE][0]
        needed.append(math.ceil((furthest + 0.5) / zoom - 0.5 - 1e-6))
    # Light from far above and below is the haze of a thin stack, so more is kept along Z.
    allowed = [*(n - 1 for n in shape[:-2]), *(n // 2 for n in shape[-2:])]
    if any(np.greater(needed, allowed)):
        repairs.append("cut it down to the image's size")
    return [int(n) for n in np.minimum(needed, allowed)]


def _listed(values: Sequence[float] | Floats, style: str) -> str:
    return " × ".join(format(value, style) for value in values)
