"""Tile geometry. It depends on the image and the method alone, never on the computer."""

import itertools
import math
from collections.abc import Sequence
from dataclasses import dataclass

from napari_restore.contract import Footprint, Window


@dataclass(frozen=True)
class Tile:
    """A window to restore (`core`) and the larger one to read for it (`padded`)."""

    core: Window
    padded: Window

    @property
    def core_in_padded(self) -> Window:
        """The core, counted from the corner of the padded window."""
        return tuple(
            slice(core.start - padded.start, core.stop - padded.start)
            for core, padded in zip(self.core, self.padded, strict=True)
        )


def grid(shape: Sequence[int], largest: Sequence[int]) -> list[Window]:
    """Cover `shape` with the fewest near-equal windows that are no larger than `largest`."""
    cuts = []
    for length, limit in zip(shape, largest, strict=True):
        count = math.ceil(length / limit)
        cuts.append([slice(n * length // count, (n + 1) * length // count) for n in range(count)])
    return list(itertools.product(*cuts))


def with_halo(core: Window, halo: Sequence[int], shape: Sequence[int], align: int = 1) -> Tile:
    """Add a halo to `core`, as far as the image goes, starting at a multiple of `align`."""
    padded = tuple(
        slice(max((span.start - reach) // align * align, 0), min(span.stop + reach, length))
        for span, reach, length in zip(core, halo, shape, strict=True)
    )
    return Tile(core, padded)


def tiles(shape: Sequence[int], footprint: Footprint) -> list[Tile]:
    """Return the tiles of an image."""
    cores = grid(shape, footprint.tile)
    return [with_halo(core, footprint.halo, shape, footprint.align) for core in cores]
