"""Blocks grouped by intensity, and the statistics of each group."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Pixels
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.noise.blocks import Blocks, Floats

_MOST_BINS = 14
_FEWEST_BLOCKS = 12


class Bins(NamedTuple):
    """The blocks in `order` of intensity, and where in it each bin `starts` and the last ends."""

    order: NDArray[np.intp]
    starts: NDArray[np.intp]


def bins_of(blocks: Blocks) -> Bins:
    """Split the blocks by intensity, half by count and half by range, so rare levels get bins."""
    order = np.argsort(blocks.means)
    fewest = int(_FEWEST_BLOCKS / blocks.independence**0.5)
    return Bins(order, _starts(blocks.means[order], fewest))


@kernel
def _starts(means: Pixels, fewest: int) -> NDArray[np.intp]:
    size, made, wanted, first_equal = len(means), 1, 1, 0
    starts = np.zeros(_MOST_BINS + 1, np.intp)
    if size >= 4 * fewest:
        low, high, count = means[fewest], means[-fewest], min(_MOST_BINS, size // (2 * fewest))
        for n in range(size):
            if means[n] != means[first_equal]:  # equal blocks stay together
                first_equal = n
            place = n / (size - 1) + min(max((means[n] - low) / max(high - low, 1e-30), 0), 1)
            while wanted < count and place >= wanted * 2 / count:
                wanted += 1
                if starts[made - 1] + fewest <= first_equal <= size - fewest:
                    starts[made], made = first_equal, made + 1
    starts[made] = size
    return starts[: made + 1]


@kernel
def quiet_levels(means: Pixels, power: Pixels, bins: Bins) -> tuple[Floats, Floats]:
    """Return each bin's median intensity, and the power that a fifth of its blocks stay below."""
    count = len(bins.starts) - 1
    levels, quiet = np.empty(count), np.empty(count)
    for n in range(count):
        members = bins.order[bins.starts[n] : bins.starts[n + 1]]
        levels[n], quiet[n] = (
            means[members[len(members) // 2]],
            _ranked(power, members, 0.2) + 1e-30,
        )
    return levels, quiet


@kernel
def flat_means(means: Pixels, bands: Pixels, bins: Bins) -> Floats:
    """Average the blocks of each bin that hold neither structure nor hot pixels.

    `bands` has a row for each band, of which the last shows structure and the one before it hot
    pixels. The result has a row for each band, one for the intensity and one for the count.
    """
    found = np.zeros((len(bands) + 2, len(bins.starts) - 1))
    for n in range(found.shape[1]):
        members = bins.order[bins.starts[n] : bins.starts[n + 1]]
        members = _below(bands[-1], members, 2.5, 1 / 6)
        members = _below(bands[-2], members, 3.0, 0.75)
        for member in members:
            for band in range(len(bands)):
                found[band, n] += bands[band, member] / len(members)
            found[-2, n] += means[member] / len(members)
        found[-1, n] = len(members)
    return found


@kernel
def _below(
    values: Pixels, members: NDArray[np.intp], factor: float, share: float
) -> NDArray[np.intp]:
    """Return the members whose values are at most a multiple of a quantile of theirs."""
    limit, kept, count = (
        factor * _ranked(values, members, share),
        np.empty(len(members), np.intp),
        0,
    )
    for member in members:
        kept[count] = member
        count += values[member] <= limit
    return kept[:count]


@kernel
def _ranked(values: Pixels, members: NDArray[np.intp], share: float) -> float:
    """Return a quantile of the members' values, by quickselect. numba's own is slow to compile."""
    pool, size, rank = np.empty(len(members), np.float32), len(members), int(share * len(members))
    for n in range(size):
        pool[n] = values[members[n]]
    while size:
        pivot, lower, higher, kept = pool[size // 2], 0, 0, 0
        for n in range(size):
            lower += pool[n] < pivot
            higher += pool[n] > pivot
        if lower <= rank < size - higher:
            return float(pivot)
        is_lower = rank < lower
        for n in range(size):
            pool[kept] = value = pool[n]
            kept += value < pivot if is_lower else value > pivot
        size, rank = kept, rank if is_lower else rank - (size - higher)
    return np.nan
