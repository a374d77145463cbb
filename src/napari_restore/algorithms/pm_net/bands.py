"""Layers near full size, run on bands of rows so that their maps stay small."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

_BAND_PIXELS = 2**20
_LEAST_ROWS = 256


def in_bands(
    layers: Callable[[Tensor], Sequence[Tensor]],
    image: Tensor,
    reach: int,
    report: Callable[[float], None],
) -> Sequence[Tensor]:
    """Return ``layers(image)``.

    Parameters
    ----------
    layers
        Gives maps at powers of two of the image's scale.
    image
        Of shape ``(n, colours, y, x)``.
    reach
        How far the layers read, rounded up to the step of their coarsest map.
    report
        Takes the fraction done.
    """
    height, width = image.shape[-2:]
    rows = max(_BAND_PIXELS // width, _LEAST_ROWS) // reach * reach
    if height <= rows + reach:
        return layers(image)
    wholes: list[Tensor] = []
    for top in range(0, height, rows):
        report(top / height)
        start = max(top - reach, 0)
        parts = layers(image[..., start : top + rows + reach, :])
        if not wholes:
            steps = [(rows + reach) // part.shape[-2] for part in parts]
            wholes = [_taller(p, -(-height // s)) for p, s in zip(parts, steps, strict=True)]
        for whole, part, step in zip(wholes, parts, steps, strict=True):
            core = part.narrow(2, (top - start) // step, -(-min(rows, height - top) // step))
            whole.narrow(2, top // step, core.shape[2]).copy_(core)
    return wholes


def _taller(maps: Tensor, height: int) -> Tensor:
    shape = (*maps.shape[:2], height, maps.shape[3])
    return torch.empty(
        shape, dtype=maps.dtype, device=maps.device, memory_format=torch.channels_last
    )
