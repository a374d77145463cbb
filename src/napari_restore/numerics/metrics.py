"""Scores against a known truth."""

import numpy as np
from numpy.typing import ArrayLike
from skimage.metrics import structural_similarity


def psnr(image: ArrayLike, truth: ArrayLike, peak: float) -> float:
    """Return the peak signal-to-noise ratio in decibels; infinite for equal images."""
    error = np.mean(np.square(np.subtract(image, truth, dtype=np.float64)))
    return float(20 * np.log10(float(peak)) - 10 * np.log10(error)) if error else np.inf


def ssim(image: ArrayLike, truth: ArrayLike, peak: float) -> float:
    """Return the structural similarity, with the Gaussian window of its original definition."""
    pair = np.asarray(image, np.float64), np.asarray(truth, np.float64)
    return float(
        structural_similarity(
            *pair, data_range=peak, gaussian_weights=True, use_sample_covariance=False
        )
    )
