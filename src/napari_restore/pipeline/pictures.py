"""The part of a PSF or a region that belongs to one independent image."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from napari_restore.attachments import Picture
from napari_restore.params import RestoreError
from napari_restore.pipeline.axes import Layout, Position, unnamed

_AXIS_NAMES = {"T": "frames", "C": "channels", "Z": "slices"}


def part(
    picture: Picture, layout: Layout, position: Position
) -> tuple[NDArray[Any], dict[str, float]]:
    """Index `picture` along the looped axes, and order what is left as the image's own axes are.

    Returns
    -------
    values, steps
        The part, and its spacing by axis letter if it has any.
    """
    grey, noun = layout.without_samples(), type(picture).__name__
    axes = picture.axes_beside(grey.axes, grey.shape)
    spacing = picture.spacing or ()
    spatial = [a for a in axes if a in "ZYX"[3 - len(spacing) :]]
    steps = dict(zip(spatial, spacing[len(spacing) - len(spatial) :], strict=True))
    places = [
        (layout.axes[n], at, layout.shape[n]) for n, at in zip(layout.looped, position, strict=True)
    ]
    index: list[int | slice] = []
    kept = ""
    for letter, length in zip(axes, picture.values.shape, strict=True):
        match = next((p for p in places if p[0] == letter or unnamed(p[0] + letter) == 2), None)
        if match is not None:
            places.remove(match)
        is_lone_slice = letter == "Z" and (match is None or match[2] == 1)
        if letter in layout.inner or is_lone_slice:
            index.append(slice(None))
            kept += letter
        elif length == 1:
            index.append(0)
        elif match is not None and match[2] == length:
            index.append(match[1])
        else:
            things = _AXIS_NAMES.get(letter, "planes")
            raise RestoreError(
                f"The {noun} has {length} {things}, but the image has {match[2] if match else 1}; "
                f"give one {noun} for all of them, or one for each."
            )
    order = [kept.index(letter) for letter in "TZYX" if letter in kept]
    return np.transpose(picture.values[*index], order), steps
