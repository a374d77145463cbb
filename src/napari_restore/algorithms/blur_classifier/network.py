"""The shipped network, written once for NumPy (to run) and for torch (to train).

Every direction passes through the same layers, so the network learns each blur once, whatever its
angle.
"""

from collections.abc import Mapping
from itertools import pairwise
from typing import Any, NamedTuple

import numpy as np

from napari_restore.algorithms.blur_classifier.features import DIRECTIONS

_OVERALL_FEATURES, _DIRECTIONAL_FEATURES = 19, 129
_CLASSES = 5
# The directions that each one compares itself with, as steps from it.
_NEIGHBOURS = (np.arange(DIRECTIONS)[:, None] + [0, -1, 1, -3, 3, -8, 8, 18]) % DIRECTIONS


class Outputs(NamedTuple):
    """For each spectrum: logits of the classes and directions; logarithms of the sizes."""

    classes: Any
    directions: Any
    log_length: Any
    log_radius: Any


def shapes(width: int) -> dict[str, tuple[int, ...]]:
    """Return the shape of each array of a network with `width` hidden units for each direction."""
    sizes = {
        "ray": (_DIRECTIONAL_FEATURES, width),
        "ring": (_DIRECTIONAL_FEATURES + _OVERALL_FEATURES, 2 * width),
        "ring_to_ray": (2 * width, width),
        "narrow": (width, width // 3),
        "compare": (width // 3 * _NEIGHBOURS.shape[1], width),
        "refine": (width, width),
        "motion": (width, 2),
    }
    widths = pairwise((5 * width, 2 * width, _CLASSES + 1))
    sizes |= dict(zip(("pooled", "answer"), widths, strict=True))
    arrays: dict[str, tuple[int, ...]] = {"temperature": ()}
    for name, size in sizes.items():
        arrays |= {f"{name}_weight": size, f"{name}_bias": size[1:]}
    for name, count in (("overall", _OVERALL_FEATURES), ("directional", _DIRECTIONAL_FEATURES)):
        arrays |= {f"{name}_low": (count,), f"{name}_span": (count,)}
    return arrays


def forward(arrays: Mapping[str, Any], overall: Any, directional: Any, xp: Any = np) -> Outputs:
    """Run the network on `features.features`. `xp` is the arrays' library, NumPy or torch."""

    def scaled(name: str, values: Any) -> Any:
        """Map the training range to 0..1, as the paper does, and then centre it."""
        unit = (values - arrays[f"{name}_low"]) / arrays[f"{name}_span"]
        return 6 * unit.clip(-0.5, 1.5) - 3

    def linear(name: str, values: Any) -> Any:
        return values @ arrays[f"{name}_weight"] + arrays[f"{name}_bias"]

    def hidden(name: str, values: Any) -> Any:
        return linear(name, values).clip(0)

    overall, directional = scaled("overall", overall), scaled("directional", directional)
    mean = directional.mean(1)
    ring = hidden("ring", xp.concatenate([mean, overall], 1))
    rays = linear("ray", directional - mean[:, None]) + linear("ring_to_ray", ring)[:, None]
    rays = rays.clip(0)
    neighbours = linear("narrow", rays)[:, _NEIGHBOURS].reshape(len(rays), DIRECTIONS, -1)
    rays = rays + hidden("compare", neighbours)
    rays = hidden("refine", rays)
    motion = linear("motion", rays)
    attention = softmax(motion[..., 0], xp)
    pools = [ring, rays.mean(1), xp.amax(rays, 1), (attention[..., None] * rays).sum(1)]
    answer = linear("answer", hidden("pooled", xp.concatenate(pools, 1)))
    log_length = 2.7 + (attention * motion[..., 1]).sum(1)
    return Outputs(answer[:, :-1], motion[..., 0], log_length, 1.5 + answer[:, -1])


def softmax(logits: Any, xp: Any = np) -> Any:
    """Return probabilities along the second axis."""
    odds = xp.exp(logits - xp.amax(logits, 1)[:, None])
    return odds / odds.sum(1)[:, None]
