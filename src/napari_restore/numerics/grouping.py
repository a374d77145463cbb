"""The geometry of patch groups."""

from dataclasses import dataclass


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
