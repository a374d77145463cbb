"""Spatial correlation of noise.

The power of image structure keeps rising towards low frequencies, at least twofold in each
octave. The power of noise, however it was filtered, levels off. So noise is the highest plateau
in the spectrum of the flattest blocks, together with whatever lies at higher frequencies.
"""

from functools import cache
from statistics import NormalDist

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels
from napari_restore.numerics.noise.blocks import (
    Blocks,
    Floats,
    cosine_basis,
    lag_response,
    quantile,
    radii,
)

SIDE = 16
_LAGS = 7
WHITE = np.ones((1, 1))

_RINGS = np.arange(1, 19)
_FLATTEST_SHARE = 0.2
_FEWEST_BLOCKS = 5
_BLOCKS_TO_TRUST = 30
_FEWEST_FOR_PLATEAUS = 5
_PLATEAU_FALL = 1.85  # the most that power may fall over an octave of noise


def autocorrelation(blocks: Blocks, levels: Pixels) -> Floats | None:
    """Estimate the autocorrelation of noise, at lags from 0 up along Y and X.

    Parameters
    ----------
    blocks
        Blocks of side `SIDE`.
    levels
        The noise variance that each block's intensity suggests, up to a common factor.

    Returns
    -------
    numpy.ndarray or None
        `WHITE` if the noise is white. None if structure hides it at every frequency.
    """
    power = blocks.power / levels[:, None]
    rings = power @ _ring_averaging().astype(np.float32)
    # Dense, bright spots resemble photon noise, so the dim parts get the benefit of the doubt.
    doubt = np.maximum(levels / quantile(levels, 0.2), 1)[:, None] ** 0.5
    spectrum, count = _flattest(power, _over_floor(rings * doubt), blocks.independence)
    profile = np.maximum(spectrum @ _ring_averaging(), 1e-30)
    independent = len(power) * blocks.independence
    is_small = independent < _BLOCKS_TO_TRUST
    is_doubtful = independent < _FEWEST_FOR_PLATEAUS or (is_small and not _is_gaussian(blocks))
    noise = _noise_profile(profile, is_doubtful)
    if noise is None:  # a spectrum that is bending towards a floor still shows white noise
        return WHITE if profile[8] < 3 * profile[-1] else None
    covariance = _covariance(noise, spectrum)
    chance = 3 / np.sqrt(count * blocks.independence * SIDE**2)
    least = max(chance, 0.04 if profile[3] < 1.5 * noise[3] else 0.12)  # structure imitates it
    if np.abs(covariance[:2, :2].ravel()[1:]).max() < least * covariance[0, 0]:
        return WHITE
    if (
        noise.max() > 4 * profile[-4:].mean()
        and _is_specimen(blocks, rings * doubt, profile)
        and not (_is_fine(spectrum, profile) and _counts_photons(blocks) and not is_small)
    ):
        return WHITE if profile[12] < 2 * profile[-1] else None
    if _is_texture(blocks.pixels, _over_floor(rings), covariance):
        return WHITE if noise.max() < 2 * noise[-4:].mean() else None
    # The direction of streaks can change across the image, as in CT. It matters most where they
    # are strong, so it is taken from all blocks that look like noise, not just the quietest.
    streaked = blocks.power[_noise_like(power, covariance)]
    covariance = _covariance(noise, streaked.sum(axis=1) ** -0.25 @ streaked)
    return covariance / float(covariance[0, 0])


def _noise_like(power: Pixels, covariance: Floats) -> NDArray[np.bool_]:
    """Mark the blocks whose spectrum has the noise's shape, whatever its level."""
    expected = np.maximum(coefficient_variances(covariance, SIDE), 0.01 * covariance[0, 0])
    radius = radii(SIDE)
    bands = np.array([(radius > 0) & (radius < 2.5), radius >= 2.5])
    low, high = (power @ (bands.T / (bands @ expected))).T
    tilt = low / (high + 1e-30)
    return np.asarray(tilt <= max(2, quantile(tilt, _FLATTEST_SHARE)))


def _covariance(profile: Floats, spectrum: Floats) -> Floats:
    """Return the autocovariance with the rings of `profile` and the directions of `spectrum`."""
    ring_of = _ring_of()
    ratios = spectrum / (spectrum @ _ring_averaging() + 1e-30)[ring_of]
    ratios = np.where(radii(SIDE) < 1.9, 1, ratios).reshape(SIDE, SIDE)
    around, inverse = _three_point_means(), _lags_from_variances()
    variances: Floats = around @ ratios @ around.T * profile[ring_of].reshape(SIDE, SIDE)
    return inverse @ variances @ inverse.T


def _over_floor(rings: Pixels) -> Pixels:
    """Divide each ring by its noise floor, which shows if a tenth of the image is flat."""
    floor = quantile(rings, 0.1) / _chance_quantile(0.1)
    return np.asarray(rings / np.maximum(floor, 1e-30), np.float32)


def _flattest(power: Pixels, rings: Pixels, independence: float) -> tuple[Floats, float]:
    """Return the mean power in the flattest blocks, and their number.

    `rings` is each ring's power over its noise floor. Each ring's blocks are chosen by the other
    rings, since choosing by its own would bias it.
    """
    weights = (_RINGS**-0.5).astype(np.float32)
    evidence = rings * weights
    scores = (evidence.sum(axis=1, keepdims=True) - evidence) / (weights.sum() - weights)
    share = min(max(_FEWEST_BLOCKS / independence / len(power), 0.05), 1)
    chosen = (scores <= np.maximum(quantile(scores, share), 1.2)).astype(np.float32)
    counts = chosen.sum(axis=0)
    sums = (chosen.T @ power)[_ring_of(), np.arange(SIDE**2)]
    return np.asarray(sums / counts[_ring_of()], np.float64), float(counts.mean())


def _is_specimen(blocks: Blocks, rings: Pixels, profile: Floats) -> bool:
    """Tell whether a high plateau comes from dense spots or filaments, seen through the optics.

    They only add light or only take it, so they are lopsided. Little of that is enough if they are
    most of the image's contrast and as smooth as behind a lens, or if the spectrum ends in a white
    floor, which is then the detector's noise. A floor alone is proof only if it is far above
    rounding, since CT has a low one.
    """
    flat = np.argsort(rings[:, :6].sum(axis=1))[: len(rings) // 2 + 1]
    variances, skews = blocks.moments(flat)
    skew = abs(np.median(skews))
    if profile[-6:].max() > 1.6 * profile[-6:].min():
        fills_image = variances.mean() > 0.4 * blocks.pixels.var()
        return bool(skew > (0.15 if fills_image and profile[2] > 100 * profile.min() else 0.6))
    pixels, means = blocks.pixels[flat[:16]], blocks.means[flat[:16], None]
    levels = np.unique(pixels[pixels != means])  # a missing pixel holds its block's mean
    rounding = np.diff(levels).min() ** 2 / 12
    return bool(skew > 0.15 or blocks.power[flat][:, radii(SIDE) > 13].mean() > 300 * rounding)


def _counts_photons(blocks: Blocks) -> bool:
    """Tell whether a grain grows with the light, to at least a grain in every four pixels.

    So do photons that registration has interpolated, or a slow detector has smeared along the
    scan. They are lopsided like spots, but spots that crowded would not be seen as such.
    """
    order = np.argsort(blocks.means)
    dim, bright = order[: len(order) // 5 + 1], order[-len(order) // 100 - 3 :]
    grain = blocks.power[:, abs(radii(SIDE) - 6) < 2].mean(axis=1)
    low, high = np.median(grain[dim]), np.median(grain[bright])
    light = np.median(blocks.means[bright]) - np.median(blocks.means[dim])
    return bool(high > 2 * low and light**2 > high / 4)


def _is_gaussian(blocks: Blocks) -> bool:
    """Tell whether the steps between neighbours are as free of edges and spots as noise's."""
    pixels = blocks.pixels.reshape(-1, SIDE, SIDE)
    squares = np.square([np.diff(each).reshape(len(each), -1) for each in (pixels, pixels.mT)])
    kurtosis = np.square(squares).mean(axis=2) / (squares.mean(axis=2) ** 2 + 1e-30)
    return bool(np.median(kurtosis) < 3.1)


def _is_fine(spectrum: Floats, profile: Floats) -> bool:
    """Tell whether the grain is at most a Gaussian of 0.6 pixels, or nearly white along an axis."""
    grain, rings = spectrum.reshape(SIDE, SIDE) - profile.min(), profile - profile.min()
    is_streaked = any(
        each[10:14, :3].mean() > each[3:7, :3].mean() / 2 for each in (grain, grain.T)
    )
    return bool(is_streaked or rings[8] > rings[2] / 3)


def _is_texture(pixels: Pixels, rings: Pixels, covariance: Floats) -> bool:
    """Tell a texture with a plateau from noise, which is even across the image or else Gaussian."""
    quiet, typical = np.quantile(rings[:, 5:12].mean(axis=1), (0.1, 0.5))
    unevenness = np.log(typical / (quiet + 1e-30) + 1e-30)
    if unevenness < 0.48:
        return False
    flat = pixels[np.argsort(rings[:, :3].sum(axis=1))[: len(rings) * 3 // 10 + 1]]
    variances, basis = coefficient_variances(covariance, SIDE), cosine_basis(SIDE)
    response = np.maximum(variances, 0.02 * variances.max()) ** -0.5 * (radii(SIDE) > 3.5)
    coefficients = basis @ flat.reshape(-1, SIDE, SIDE) @ basis.T * response.reshape(SIDE, SIDE)
    squares = np.square(basis.T @ coefficients @ basis)[:, 1:-1, 1:-1].reshape(len(flat), -1)
    kurtosis = np.median(np.square(squares).mean(axis=1) / (squares.mean(axis=1) ** 2 + 1e-60))
    return bool(kurtosis > (3.15 if unevenness < 2 else 3.03))


@cache
def _chance_quantile(share: float) -> Floats:
    """Return a quantile of each ring's power in unit white noise (Wilson and Hilferty)."""
    spread = 2 / 9 * _ring_averaging().max(axis=0)
    return np.asarray((1 - spread + NormalDist().inv_cdf(share) * np.sqrt(spread)) ** 3)


def _noise_profile(profile: Floats, is_doubtful: bool) -> Floats | None:
    """Return the part of each ring's power that is noise."""
    # A periodic pattern makes a peak that would pass for the far end of a plateau.
    around = profile.take(_RINGS + np.arange(-3, 2)[:, None], mode="clip")
    smooth = np.log(np.minimum(profile, quantile(around, 0.5)))
    starts = np.arange(2, len(_RINGS) // 2 + 1)
    below, here, above, beyond = np.exp(np.interp(np.outer((0.5, 1, 2, 4), starts), _RINGS, smooth))
    falls = here / above
    # Noise that was smoothed or enlarged starts to fall early, then drops off a cliff.
    on_cliff = (starts <= 3) & (profile[-1] < 0.003 * here)
    lenient = np.where(on_cliff, np.clip(np.sqrt(above / beyond), 3, 4), 2.6)
    strict = np.full(len(starts), _PLATEAU_FALL)
    if (
        is_doubtful
    ):  # the lowest rings of a small image hold so few values that they level off by chance
        strict = lenient = np.where(starts <= 4, 1.3, _PLATEAU_FALL)
    plateaus = np.flatnonzero(falls < np.where(on_cliff, lenient, strict))
    n = plateaus[0] if plateaus.size else np.argmin(falls)
    if not plateaus.size and falls[n] > lenient[n]:
        return None
    # What structure remains falls with the square of the frequency.
    structure = np.clip((below[n] - here[n]) / 3, 0, here[n] - 0.9 * min(here[n], above[n]))
    noise: Floats = np.maximum(profile - structure * (starts[n] / _RINGS) ** 2, profile / 2)
    noise[: starts[n] - 1] = noise[starts[n] - 1]
    return noise


@cache
def _ring_of() -> NDArray[np.intp]:
    return np.clip(np.rint(radii(SIDE)).astype(np.intp) - 1, 0, len(_RINGS) - 1)


@cache
def _ring_averaging() -> Floats:
    members = (_ring_of()[:, None] == _RINGS - 1) & (radii(SIDE)[:, None] > 0)
    return np.asarray(members / members.sum(axis=0))


@cache
def _three_point_means() -> Floats:
    mirrored = np.pad(np.eye(SIDE), ((1, 1), (0, 0)), "reflect")
    return (mirrored[:-2] + mirrored[1:-1] + mirrored[2:]) / 3


@cache
def _lags_from_variances() -> Floats:
    return np.asarray(np.linalg.pinv(lag_response(SIDE, _LAGS)))


def coefficient_variances(covariance: Floats, side: int) -> Floats:
    """Return the noise variance of each cosine coefficient of a block."""
    response = lag_response(side, len(covariance))
    return np.asarray(response @ covariance @ response.T).ravel()
