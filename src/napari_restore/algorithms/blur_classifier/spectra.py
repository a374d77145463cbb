"""Power spectra of Hann windows, averaged over parts of a plane."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import product

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_restore.contract import Pixels

SIDE = 128
_STEP = 64
# White noise of this variance is added, so that noiseless floats look like 10-bit data.
_LEAST_POWER = 3e-4**2

FREQUENCY = np.hypot.outer(fft.fftfreq(SIDE), fft.rfftfreq(SIDE)).astype(np.float32)
"""The cycles per pixel at each place of a spectrum."""
_BANDS = np.reshape([(FREQUENCY > 0.015) & (FREQUENCY < 0.09), FREQUENCY > 0.3], (2, -1))
_BAND_MEANS = np.float32(_BANDS / _BANDS.sum(axis=1, keepdims=True))
_FLAT_RATIO = 1.5  # white noise gives 1.0 ± 0.1 in a single window


@dataclass(frozen=True)
class Spectrum:
    """The summed power of some windows, laid out as `rfft2` gives it.

    Attributes
    ----------
    power
        In units of variance: white noise gives its variance for each window.
    windows
        How many windows were summed. Those of an image smaller than a window count as a fraction.
    """

    power: Pixels
    windows: float

    @cached_property
    def logarithm(self) -> Pixels:
        """The logarithm of the mean amplitude."""
        return np.asarray(np.log(self.power / self.windows + _LEAST_POWER) / 2, np.float32)

    @property
    def is_flat(self) -> bool:
        """Whether it has no more power at low frequencies than white noise would have."""
        low, high = _BAND_MEANS @ self.power.ravel()
        return bool(low <= _FLAT_RATIO * high)


def spectrum_of(plane: Pixels) -> Spectrum:
    """Return the sum over windows that cover a plane and overlap by at least half."""
    shape = min(plane.shape[0], SIDE), min(plane.shape[1], SIDE)
    corners = product(*map(_window_starts, plane.shape))
    windows = np.array([plane[top : top + SIDE, left : left + SIDE] for top, left in corners])
    taper = hann(*shape)
    # Without its mean, a window leaks nothing from zero frequency.
    windows -= (windows.reshape(len(windows), -1) @ taper.ravel() / taper.sum())[:, None, None]
    windows *= taper
    power = np.square(np.abs(fft.rfft2(windows, (SIDE, SIDE)))).sum(axis=0)
    share = taper.size / SIDE**2
    return Spectrum(power * np.float32(share), len(windows) * share)


def _window_starts(length: int) -> list[int]:
    count = math.ceil(max(length - SIDE, 0) / _STEP)
    return [(length - SIDE) * n // count for n in range(count + 1)] if count else [0]


def total(spectra: Iterable[Spectrum]) -> Spectrum:
    """Return the sum of spectra."""
    power, windows = np.zeros((SIDE, SIDE // 2 + 1), np.float32), 0.0
    for spectrum in spectra:
        power += spectrum.power
        windows += spectrum.windows
    return Spectrum(power, windows)


@lru_cache(8)
def hann(height: int, width: int) -> Pixels:
    """Return a Hann window whose squares sum to 1."""
    taper = np.outer(*(np.hanning(length + 2)[1:-1] for length in (height, width)))
    return np.asarray(taper / np.linalg.norm(taper), np.float32)


def centred(halves: Pixels) -> Pixels:
    """Return whole spectra with zero frequency in the middle, from the halves of `rfft2`."""
    return halves.reshape(*halves.shape[:-2], -1).take(_centred_places(*halves.shape[-2:]), -1)


@lru_cache(2)
def _centred_places(height: int, width: int) -> NDArray[np.intp]:
    right = fft.fftshift(np.arange(height * width).reshape(height, width), axes=0)
    return np.hstack([np.roll(right[::-1, :0:-1], 1, axis=0), right[:, :-1]])
