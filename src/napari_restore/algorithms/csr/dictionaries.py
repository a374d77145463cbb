"""Clusters of patches, each with a dictionary of its principal components."""

import math
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from napari_restore.contract import Pixels
from napari_restore.numerics.noise.blocks import Floats
from napari_restore.numerics.simd import LANES

_MOST_CLUSTERS = 32
_PATCHES_PER_CLUSTER = 32  # for each of their pixels; more clusters only slow a small image
_ROUNDS = 5
_TRAINING_PATCHES = 8000
_TRAINING_SHARE = 1 / 6  # at most, since patches that overlap repeat each other's noise
_PRIOR_WEIGHT = 20  # in patches


class Dictionaries(NamedTuple):
    """Flat matrices, padded with zeros to whole vectors.

    Attributes
    ----------
    centres
        A column for each cluster. The first is 0, and gathers the smooth patches.
    half_energies
        Half the squared length of each centre; infinite for padding.
    analysis, synthesis
        A row for each cluster: its orthonormal basis with the atoms as columns, and as rows.
    noise
        A row for each cluster: the noise variance of each atom.
    """

    centres: Pixels
    half_energies: Pixels
    analysis: Pixels
    synthesis: Pixels
    noise: Pixels


def learn(image: Pixels, patch: tuple[int, ...], noise_covariance: Floats) -> Dictionaries:
    """Cluster patches by k-means, and find each cluster's principal components.

    Parameters
    ----------
    image, patch
        The image to learn from, and the sides of a patch.
    noise_covariance
        The covariance of the noise between the pixels of a patch.
    """
    windows = sliding_window_view(image, patch)
    corners = windows.shape[: image.ndim]
    count = min(math.ceil(math.prod(corners) * _TRAINING_SHARE), _TRAINING_PATCHES)
    # Steps of the golden ratio spread evenly over an image of any shape.
    chosen = (np.arange(count) * 0.6180339887 % 1 * math.prod(corners)).astype(np.intp)
    patches = windows[np.unravel_index(np.sort(chosen), corners)].reshape(count, -1)
    size = patches.shape[1]
    detail = patches - patches.mean(axis=1, keepdims=True)
    number = min(max(math.prod(corners) // (_PATCHES_PER_CLUSTER * size), 2), _MOST_CLUSTERS)
    centres, labels = _k_means(detail, number)
    clusters = (detail[labels == n] for n in range(number))
    moments = np.array([members.T @ members for members in clusters], np.float64)
    moments += _PRIOR_WEIGHT * moments.sum(axis=0) / count  # for clusters with few members
    # This makes the constant patch the last atom, which carries the brightness.
    moments += np.trace(moments, axis1=1, axis2=2)[:, None, None] / size + 1
    atoms = np.linalg.eigh(moments)[1]
    noise = (atoms * (noise_covariance @ atoms)).sum(axis=1)
    spare = -size % LANES
    analysis = np.pad(atoms.astype(np.float32), ((0, 0), (0, spare), (0, spare)))
    return Dictionaries(
        np.pad(centres, ((0, -number % LANES), (0, 0))).T.ravel(),
        np.pad(np.square(centres).sum(axis=1) / 2, (0, -number % LANES), constant_values=np.inf),
        analysis.reshape(number, -1),
        analysis.transpose(0, 2, 1).reshape(number, -1),
        np.pad(np.maximum(noise, 1e-4).astype(np.float32), ((0, 0), (0, spare)), "edge"),
    )


def _k_means(detail: Pixels, number: int) -> tuple[Pixels, NDArray[np.intp]]:
    # Seeds are spread evenly over the cumulative contrast, so no random numbers are needed.
    contrast = np.cumsum(np.linalg.norm(detail, axis=1), dtype=np.float64)
    centres = detail[np.searchsorted(contrast, np.arange(number) / number * contrast[-1])]
    for _ in range(_ROUNDS):
        centres[0] = 0
        labels = np.argmax(detail @ centres.T - np.square(centres).sum(axis=1) / 2, axis=1)
        members = (labels == np.arange(number)[:, None]).astype(np.float32)
        centres = members @ detail / np.maximum(members.sum(axis=1, keepdims=True), 1)
    centres[0] = 0
    return centres, labels
