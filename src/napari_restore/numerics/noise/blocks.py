"""Square blocks of an image in the cosine basis, where noise and structure part ways."""

import math
from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from napari_restore.contract import Pixels

Floats = NDArray[np.float64]


@dataclass(frozen=True)
class Blocks:
    """Blocks that hold noise.

    Attributes
    ----------
    pixels, power
        A row for each block: its pixels, and its squared cosine coefficients.
    means
        The mean of each block.
    independence
        The share of a block that no other block covers.
    """

    pixels: Pixels
    power: Pixels
    means: Pixels
    independence: float


def cut_blocks(planes: list[Pixels], side: int, wanted: int) -> Blocks:
    """Take about `wanted` blocks from the planes.

    Blocks with missing or hot pixels are left out. So are constant blocks and their neighbours,
    which are padding, saturation or drawing, and would pass for quiet.
    """
    stride = max(round(math.sqrt(sum(plane.size for plane in planes) / wanted)), side // 4)
    kept, seen = [np.empty((0, side, side), np.float32)], 0
    for plane in planes:
        if min(plane.shape) >= side:
            windows = sliding_window_view(plane, (side, side))[::stride, ::stride]
            seen += windows.shape[0] * windows.shape[1]
            kept.append(windows[~_spoilt(plane, side, stride, windows.shape[:2])])
    pixels = np.concatenate(kept).reshape(-1, side**2)
    means = pixels.mean(axis=1)
    detail = pixels - means[:, None]
    squares = np.square(detail)
    usable = squares.max(axis=1) < 0.4 * squares.sum(axis=1)
    if np.count_nonzero(usable) < 0.01 * seen:  # the odd corner of a drawing
        usable[:] = False
    basis = cosine_basis(side).astype(np.float32)
    coefficients = basis @ detail[usable].reshape(-1, side, side) @ basis.T
    power = np.square(coefficients).reshape(-1, side**2)
    return Blocks(pixels[usable], power, means[usable], min(stride / side, 1) ** 2)


def _spoilt(plane: Pixels, side: int, stride: int, shape: tuple[int, ...]) -> NDArray[np.bool_]:
    spoilt = np.isnan(plane)
    same = (plane[:-1, :-1] == plane[1:, :-1]) & (plane[:-1, :-1] == plane[:-1, 1:])
    for shift in (1, 2, 3):  # leaves the corners of constant squares of 8 × 8
        same = same[shift:] & same[:-shift]
        same = same[:, shift:] & same[:, :-shift]
    if not (same.any() or spoilt.any()):
        return np.zeros(shape, bool)
    from scipy.ndimage import maximum_filter

    spoilt[4 : 4 + same.shape[0], 4 : 4 + same.shape[1]] |= same
    near = maximum_filter(spoilt, side + 8 * same.any())
    return np.asarray(near[side // 2 :: stride, side // 2 :: stride][: shape[0], : shape[1]])


@cache
def cosine_basis(side: int) -> Floats:
    """Return the orthonormal DCT-II, a row for each frequency."""
    basis = np.cos(np.outer(np.arange(side), np.arange(side) + 0.5) * np.pi / side)
    return np.asarray(basis / np.linalg.norm(basis, axis=1, keepdims=True))


@cache
def radii(side: int) -> Floats:
    """Return the frequency of each coefficient of a block, in half cycles across it."""
    return np.asarray(np.hypot(*np.mgrid[:side, :side])).ravel()


@cache
def lag_response(side: int, lags: int) -> Floats:
    """Return the matrix that turns an autocovariance into the variances of cosine coefficients."""
    basis, distance = cosine_basis(side), np.abs(np.subtract.outer(range(side), range(side)))
    return np.stack([((basis @ (distance == d)) * basis).sum(axis=1) for d in range(lags)], axis=1)
