"""Wavelet features of log spectra: the paper's 18, and more for each direction."""

from collections.abc import Sequence
from functools import cache
from typing import Any

import numpy as np
import pywt
from numpy.typing import NDArray
from scipy import fft, sparse

from napari_restore.algorithms.blur_classifier.spectra import (
    FREQUENCY,
    SIDE,
    Spectrum,
    centred,
    hann,
)
from napari_restore.contract import Pixels

DIRECTIONS = 36  # over half a turn, anticlockwise from X as an image is shown
BAND_NAMES = tuple(
    f"{band}{level}_{statistic}"
    for statistic in ("mean", "sd")
    for level in (3, 2, 1)
    for band in "HVD"
)

_FREQUENCIES = np.r_[1:33, 33.5:64:2]  # in cycles per window; blur says most at the low ones
_LAGS = np.r_[2:26, 26:50:1.5]  # in pixels
_ROUNDING = np.float32(1e-8)  # keeps the logarithm finite
_MOST_WINDOWS = 36  # as many as the network meets in training
_CEPSTRUM_BANDS = (0.5, 0.2)  # in cycles per pixel; noise leaves only the narrow one
_AXIAL = np.cos(4 * np.pi * np.arange(DIRECTIONS)[:, None] / DIRECTIONS).astype(np.float32)


def band_features(log_spectra: Pixels) -> Pixels:
    """Return the mean size, then its spread, of the nine detail bands of a 3-level Haar transform.

    The spectra are centred and lie on the last two axes. `BAND_NAMES` names the 18 values.
    """
    leading, low = log_spectra.shape[:-2], log_spectra
    means, squares = np.empty((2, *leading, 3, 3), np.float32)
    for level in (2, 1, 0):
        half = low.shape[-1] // 2
        corners = np.einsum("...yaxb->...abyx", low.reshape(*leading, half, 2, half, 2))
        bands = _square_haar() @ corners.reshape(*leading, 4, -1)
        low, sizes = bands[..., 0, :].reshape(*leading, half, half), np.abs(bands[..., 1:, :])
        means[..., level, :] = sizes.sum(-1) / half**2
        squares[..., level, :] = np.einsum("...n,...n", sizes, sizes) / half**2
    spreads = np.sqrt(np.maximum(squares - means**2, 0))
    return np.concatenate([means, spreads], -2).reshape(*leading, -1)


def paper_features(image: Pixels) -> Pixels:
    """Return Tiwari's 18 features of a grey image, 0 to 1, with even sides of 128 or more."""
    spectrum = centred(np.log(np.abs(fft.rfft2(image * hann(*image.shape))) + _ROUNDING))
    middle = (slice((n - SIDE) // 2, (n + SIDE) // 2) for n in spectrum.shape)
    return band_features(spectrum[*middle])


def features(spectra: Sequence[Spectrum]) -> tuple[Pixels, Pixels]:
    """Return what the shipped network reads. None of it depends on the image's contrast.

    Returns
    -------
    overall
        ``(spectra, 19)``: `band_features`, and the logarithm of the number of windows.
    directional
        ``(spectra, DIRECTIONS, n)``: the Haar coefficients of the log spectrum along each
        direction; the cepstrum along it, which dips at a motion's length and at a disc's
        diameter; and its nearness to the image's axes, on which JPEG blocks and scan lines lie.
    """
    halves = np.stack([spectrum.logarithm for spectrum in spectra])
    wholes, count = centred(halves), len(spectra)
    windows = np.log([[min(s.windows, _MOST_WINDOWS)] for s in spectra], dtype=np.float32)
    overall = np.concatenate([band_features(wholes), windows], axis=1)

    rays = _along(wholes, _spectrum_rays())
    rays -= rays[..., 8:24].mean(axis=(1, 2), keepdims=True)
    weights, shares = _band_weights()
    levels = halves.reshape(count, -1) @ shares
    cepstra = fft.irfft2((halves[:, None] - levels[..., None, None]) * weights)
    dips = np.arcsinh(200 * _along(cepstra, _cepstrum_rays()))
    axial = np.broadcast_to(_AXIAL, (count, DIRECTIONS, 1))
    return overall, np.concatenate([rays @ _ray_haar(), dips[:, 0], dips[:, 1], axial], axis=-1)


def _along(planes: Pixels, rays: Any) -> Pixels:
    values = np.array([rays @ plane for plane in planes.reshape(-1, SIDE**2)])
    return values.reshape(*planes.shape[:-2], DIRECTIONS, -1)


# On arrays this small, a transform by PyWavelets costs several times a product with its matrix.
@cache
def _square_haar() -> Pixels:
    """Return the matrix from the corners of a 2×2 cell to its approximation, H, V and D."""
    low, details = pywt.dwt2(np.eye(4).reshape(4, 2, 2), "haar")
    return np.array([low, *details], np.float32).reshape(4, 4)


@cache
def _ray_haar() -> Pixels:
    return np.hstack(pywt.wavedec(np.eye(len(_FREQUENCIES)), "haar", level=3), dtype=np.float32)


@cache
def _spectrum_rays() -> Any:
    """Average over each direction's wedge, which steadies the high frequencies."""
    wedge = (-1 / 3, 0, 1 / 3)
    return sum(_ray_matrix(_FREQUENCIES, SIDE // 2, turn) for turn in wedge) * np.float32(1 / 3)


@cache
def _cepstrum_rays() -> Any:
    return _ray_matrix(_LAGS, 0, 0)


def _ray_matrix(radii: NDArray[np.float64], origin: int, turn: float) -> Any:
    """Return the matrix that interpolates a periodic plane along the directions."""
    angles = np.pi * (np.arange(DIRECTIONS) + turn) / DIRECTIONS
    y, x = (origin + np.outer(t, radii).ravel() for t in (-np.sin(angles), np.cos(angles)))
    rows, columns = np.floor([y, x])[:, None] + np.indices((2, 2)).reshape(2, 4, 1)
    shares = (1 - np.abs(rows - y)) * (1 - np.abs(columns - x))
    places = (
        np.tile(np.arange(y.size), 4),
        (rows % SIDE * SIDE + columns % SIDE).astype(int).ravel(),
    )
    return sparse.csr_array((shares.ravel(), places), (y.size, SIDE**2), np.float32)


@cache
def _band_weights() -> tuple[Pixels, Pixels]:
    """Return each band's weights, and the matrix that takes the weighted means of a spectrum."""
    above_scene = 1 - np.exp(-((FREQUENCY / 0.02) ** 2))
    tapers = [np.cos(np.pi / 2 * np.minimum(FREQUENCY / band, 1)) for band in _CEPSTRUM_BANDS]
    weights = above_scene * np.array(tapers)
    flat = weights.reshape(len(weights), -1).T
    return weights, flat / flat.sum(axis=0)
