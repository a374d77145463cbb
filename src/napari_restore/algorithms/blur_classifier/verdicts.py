"""From spectra to named answers."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from napari_restore import weights
from napari_restore.algorithms.blur_classifier import network
from napari_restore.algorithms.blur_classifier.features import BAND_NAMES, DIRECTIONS, features
from napari_restore.algorithms.blur_classifier.spectra import Spectrum
from napari_restore.attachments import Weights
from napari_restore.contract import Pixels
from napari_restore.params import RestoreError

_MODEL = "blur-classifier"


@dataclass(frozen=True)
class Verdict:
    """What the network makes of a spectrum.

    Attributes
    ----------
    chances
        The probability of each class, in the order of the labels.
    length, degrees, radius
        The motion and the defocus, should there be any.
    bands
        The 18 wavelet features, by name.
    """

    chances: Pixels
    length: float
    degrees: float
    radius: float
    bands: dict[str, float]


@lru_cache(4)
def stored_arrays(file: Weights | None) -> Mapping[str, Pixels]:
    """Return the network in a file, or the shipped one."""
    file = file or weights.shipped(_MODEL)
    arrays = weights.read(file, _MODEL).arrays
    width = np.size(arrays.get("ray_bias", ()))
    if {name: array.shape for name, array in arrays.items()} != network.shapes(width):
        raise RestoreError(f"{file.name} does not fit the blur classifier; train it again.")
    return arrays


def verdicts(spectra: Sequence[Spectrum], arrays: Mapping[str, Pixels]) -> list[Verdict]:
    """Run the network on each spectrum."""
    overall, directional = features(spectra)
    outputs = network.forward(arrays, overall, directional)
    chances = network.softmax(outputs.classes / arrays["temperature"])
    # Directions repeat after half a turn, so they are averaged at twice their angle.
    doubled = np.exp(2j * np.pi * np.arange(DIRECTIONS) / DIRECTIONS)
    degrees = np.angle(network.softmax(outputs.directions) ** 2 @ doubled, deg=True) / 2 % 180
    return [
        Verdict(
            chances[n],
            math.exp(outputs.log_length[n]),
            float(degrees[n]),
            math.exp(outputs.log_radius[n]),
            dict(zip(BAND_NAMES, overall[n].tolist(), strict=False)),
        )
        for n in range(len(spectra))
    ]
