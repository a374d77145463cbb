"""What is wrong with an image: its noise, its saturation, and where and how it is blurred."""

import math
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from napari_restore.algorithms import BlindDeblur, BlurClassifier, PMNet
from napari_restore.attachments import BLURRED, Region
from napari_restore.contract import Pixels, Task
from napari_restore.pipeline.axes import Layout, Position, spread
from napari_restore.pipeline.cluster import Here
from napari_restore.pipeline.execute import Input, filtered, measured

BLUR_TYPES = ("motion", "defocus", "joint")

_MOST_CHANNELS, _FRAMES_PER_CHANNEL, _MOST_IMAGES = 6, 3, 6
_MOST_MAPPED = 2**25  # pixels
_SHARP_SHARES = (0.15, 0.75)  # of the judged area, in an image that is partly blurred
_LEAST_BLURRED = 0.3  # less is usually depth of field, which no single kernel describes
_SURE = 0.9
_DARK = 0.3
_LEAST_CONFIRMED = 0.5
_TILE = 128
_SHARP = 1


@dataclass(frozen=True)
class Symptoms:
    """The findings for one independent image.

    Attributes
    ----------
    sigma, relative_sigma
        The noise, in the user's units and as a share of the image's range.
    is_photon_noise, is_correlated
        Whether it grows with intensity, and whether neighbours share it.
    is_dark
        Whether most of the image lies at the dark end of its range.
    blur
        The estimates of blind deblurring.
    """

    sigma: float
    relative_sigma: float
    is_photon_noise: bool
    is_correlated: bool
    is_dark: bool
    blur: dict[str, Any]


@dataclass(frozen=True)
class Diagnosis:
    """The findings for an array.

    Attributes
    ----------
    images
        For a few of its independent images.
    deblur
        The method that found the blur in them, or failed to.
    blur_type, confidence
        The classifier's answer for the middle plane.
    blurred_share
        The blurred share of the area with structure, if only a part is blurred.
    """

    images: list[Symptoms]
    deblur: BlindDeblur
    blur_type: str
    confidence: float
    blurred_share: float | None

    @property
    def looks_sharp(self) -> bool:
        """Whether the classifier is sure of that, and no part stands out as blurred."""
        return self.blur_type == "sharp" and self.confidence > _SURE and self.blurred_share is None

    @classmethod
    def of(cls, given: Input, task: Task) -> "Diagnosis":
        """Examine an array. The fits stay with `given`, so that a run does not repeat them."""
        deblur, share = BlindDeblur(), None
        if (parts := _parts(given, task.part(0, 0.05))) is not None:
            sharp, blurred = parts
            # A blur map takes some blurred textures for sharp, and a kernel there shows that.
            check = _examined(given, BlindDeblur(region=sharp), task.part(0.05, 0.4))
            if not any(each.blur["blur_found"] for each in check):
                deblur = replace(deblur, region=blurred, region_only=True)
                share = float(blurred.values.sum() / (blurred.values | sharp.values).sum())
        images = _examined(given, deblur, task.part(0.4, 0.98))
        positions = given.layout.positions()
        middle = given.source(positions[len(positions) // 2])
        row = BlurClassifier().measure(middle, task.part(0.98, 1)).row
        return cls(images, deblur, row["blur_type"], row["confidence"], share)


def _parts(given: Input, task: Task) -> tuple[Region, Region] | None:
    """Return the sharp and the blurred part, if each channel's planes hold enough of both.

    A Z stack is left out: what is blurred in one of its planes is sharp in another.
    """
    grey = given.layout.without_samples()
    if grey.length("Z") > 1 or math.prod(grey.shape) > _MOST_MAPPED:
        return None
    outcome = filtered(PMNet(), given, None, Here(), task)
    fractions = np.array([row["sharp_fraction"] for row in outcome.rows])
    if outcome.labels is None or not np.all(np.digitize(fractions, _SHARP_SHARES) == 1):
        return None
    # The map takes some smooth things for blurred, so the classifier has to agree.
    classes = measured(BlurClassifier(tile_size=_TILE), given, Here(), task.part(1, 1)).labels
    named = BlurClassifier.label_names
    mapped = outcome.labels == BLURRED
    confirmed = mapped & np.isin(np.asarray(classes), [named.index(name) for name in BLUR_TYPES])
    sharp, is_called_sharp = outcome.labels == _SHARP, classes == named.index("sharp")
    shares = confirmed.sum() / max(mapped.sum(), 1), np.mean(is_called_sharp, where=sharp)
    if min(shares) <= _LEAST_CONFIRMED:
        return None
    # The map follows objects across a border of blur; the classifier's tiles do not.
    blurred = mapped & ~is_called_sharp
    if blurred.sum() < _LEAST_BLURRED * (blurred | sharp).sum():
        return None
    return Region(sharp, grey.axes), Region(blurred, grey.axes)


def _examined(given: Input, deblur: BlindDeblur, task: Task) -> list[Symptoms]:
    from napari_restore.numerics.noise.estimate import noise_model

    seen, found = given.seen_by(deblur), []
    positions = _some(seen.layout)
    for position, part in zip(positions, task.split([1] * len(positions)), strict=True):
        sample = seen.source(position, keep=True)
        noise, fit = (
            noise_model(sample),
            sample.remembered(deblur, partial(deblur.fit, sample, part)),
        )
        found.append(
            Symptoms(
                noise.sigma * sample.scale,
                noise.sigma,
                any(curve.gain for curve in noise.curves),
                not noise.is_white,
                _is_dark(sample.crops()),
                deblur.findings(fit, sample).estimates,
            )
        )
    return found


def _is_dark(crops: list[Pixels]) -> bool:
    return bool(crops) and bool(np.mean([np.mean(crop < _DARK) for crop in crops]) > 0.5)


def _some(layout: Layout) -> list[Position]:
    """Return images from each of the first channels, spread over the frames."""
    channels = layout.channels()[:_MOST_CHANNELS]
    most = min(_FRAMES_PER_CHANNEL, _MOST_IMAGES // len(channels))
    return [position for frames in channels for position in spread(frames, most)]
