"""Scores against a known truth."""

import math
from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np
from numpy.typing import ArrayLike, NDArray
from scipy.ndimage import maximum_filter
from skimage.metrics import structural_similarity

_WINDOW = 11

Pairs = Iterable[tuple[NDArray[np.float64], NDArray[np.float64]]]


def psnr(image: ArrayLike, truth: ArrayLike, peak: float) -> float:
    """Return the peak signal-to-noise ratio in decibels; infinite for equal images."""
    return _decibels(float(np.mean(np.square(np.subtract(image, truth, dtype=np.float64)))), peak)


def ssim(image: ArrayLike, truth: ArrayLike, peak: float) -> float:
    """Return the structural similarity, with the Gaussian window of its original definition."""
    return float(
        _similarities(np.asarray(image, np.float64), np.asarray(truth, np.float64), peak).mean()
    )


def _decibels(mean_square: float, peak: float) -> float:
    if mean_square == 0:
        return math.inf
    return 20 * math.log10(peak) - 10 * math.log10(mean_square) if peak else math.nan


def _similarities(
    image: NDArray[np.float64], truth: NDArray[np.float64], peak: float
) -> NDArray[np.float64]:
    """Return the similarity of each window that lies inside the images and misses no pixel."""
    _, local = structural_similarity(
        *map(np.nan_to_num, (image, truth)),
        data_range=peak,
        gaussian_weights=True,
        use_sample_covariance=False,
        full=True,
    )
    is_spoilt = maximum_filter(np.isnan(image + truth), _WINDOW, mode="constant", cval=True)
    return np.asarray(local[~is_spoilt])


@dataclass(frozen=True)
class Agreement:
    """Scores of an image that comes in ``(colours, y, x)`` blocks, each beside the truth's.

    Attributes
    ----------
    peak
        The truth's range.
    gain, offset
        What the image is multiplied by, and what is added to it then.
    """

    peak: float
    gain: float = 1.0
    offset: float = 0.0

    @classmethod
    def of(cls, pairs: Pairs, fit: bool) -> "Agreement":
        """Measure the truth's range, and if asked, fit gain and offset by least squares."""
        moments, low, high, origin = np.zeros((3, 3)), math.inf, -math.inf, None
        for image, truth in pairs:
            known = ~np.isnan(image + truth)
            if known.any():
                values = np.stack([image[known], truth[known], np.ones(known.sum())])
                low, high = min(low, values[1].min()), max(high, values[1].max())
                # Around a typical value, a small signal on a large offset survives.
                origin = values.mean(axis=1) * (1, 1, 0) if origin is None else origin
                moments += (values.T - origin).T @ (values.T - origin)
        if origin is None or not fit:
            return cls(max(float(high - low), 0))
        gain, rest = np.linalg.lstsq(moments[::2, ::2], moments[::2, 1])[0]
        return cls(float(high - low), float(gain), float(rest + origin[1] - gain * origin[0]))

    def scores(self, pairs: Pairs) -> dict[str, float]:
        """Return PSNR, SSIM, and the RMS error as a share of the truth's RMS."""
        errors = energy = count = similarity = windows = 0.0
        for raw, truth in pairs:
            image = self.gain * raw + self.offset
            known = ~np.isnan(image + truth)
            errors += np.sum((image - truth)[known] ** 2)
            energy, count = energy + np.sum(truth[known] ** 2), count + known.sum()
            if self.peak and min(truth.shape[1:]) >= _WINDOW:
                for local in map(_similarities, image, truth, [self.peak] * len(truth)):
                    similarity, windows = similarity + local.sum(), windows + local.size
        return {
            "psnr": _decibels(errors / count, self.peak) if count else math.nan,
            "ssim": similarity / windows if windows else math.nan,
            "nrmse": math.sqrt(errors / energy) if energy else math.nan,
        }
