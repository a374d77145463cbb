"""The geometry of patch groups."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from napari_restore.contract import Footprint

_WIDEST_PATCH = 16
_PATCH_DEPTH = 10  # in X steps
_MOST_SLICES = 4
_REACH_IN_VOLUMES = 7


@dataclass(frozen=True)
class Grouping:
    """How patches are grouped. Each tuple has an entry for each axis.

    Parameters
    ----------
    patch
        The sides of a patch, at most 16 along X.
    stride
        The step between reference patches, each of which starts a group.
    reach
        How far from its reference a member may lie; a multiple of 8 along X.
    size
        The number of patches in a group, a multiple of 16.
    """

    patch: tuple[int, ...]
    stride: tuple[int, ...]
    reach: tuple[int, ...]
    size: int

    @property
    def halo(self) -> tuple[int, ...]:
        """How far a pixel's influence goes: from one end of a search to the other."""
        return tuple(2 * far + side - 1 for far, side in zip(self.reach, self.patch, strict=True))


@dataclass(frozen=True)
class Geometry:
    """Adapts a grouping that was designed for sharp planes to the image at hand.

    Parameters
    ----------
    depths
        The length and the step (in X steps) of each axis before Y and X.
    zoom
        How much larger than usual patches should be.
    """

    depths: tuple[tuple[int, float], ...] = ()
    zoom: float = 1.0

    def grouping(self, side: int, stride: int, reach: int, size: int) -> Grouping:
        """Return the grouping for square patches of `side` pixels in a plane."""
        thick = tuple(
            min(max(round(_PATCH_DEPTH / step), 1), _MOST_SLICES, length)
            for length, step in self.depths
        )
        # What a patch gains in depth, it gives up in width.
        width = min(max(round(side * self.zoom / math.prod(thick) ** 0.28), 3), _WIDEST_PATCH)
        across = min(max(round(stride * width / side), 2), width)
        far = tuple(
            min(3 if step < 4 else 2, length - slices)
            for slices, (length, step) in zip(thick, self.depths, strict=True)
        )
        if sum(far) > 1:  # near patches of other slices match better than far ones of this slice
            reach = _REACH_IN_VOLUMES
        return Grouping(
            patch=(*thick, width, width),
            stride=(*(max(slices - 1, 1) for slices in thick), across, across),
            reach=(*far, reach, math.ceil(reach / 8) * 8),
            size=size,
        )

    def footprint(self, passes: Sequence[Grouping], margin: int) -> Footprint:
        """Return the tiling for `passes` in turn, with filters of `margin` pixels between them.

        Tiles of a plane are exact. In a volume, such a halo would outweigh the tile, so it
        covers one pass, beyond which a pixel's influence is far below the noise.
        """
        if self.depths:
            halo = tuple(map(max, zip(*(each.halo for each in passes), strict=True)))
            deep = (48,) if len(self.depths) == 1 else (8, 16)
            return Footprint(halo, (*deep, 512, 512))
        halo = tuple(sum(h) + margin for h in zip(*(each.halo for each in passes), strict=True))
        return Footprint(halo, (2048, 2048), math.lcm(*(each.stride[-1] for each in passes)))
