"""Exchanges between neighbouring pixels, on a torch device. Nothing crosses the border.

Results go into scratch tensors, since fresh memory takes longer than the arithmetic.
"""

import math
from collections.abc import Callable, Sequence

import torch
from torch import Tensor


def shaped(scratch: Sequence[Tensor], shape: Sequence[int]) -> list[Tensor]:
    """Return views of the starts of flat tensors."""
    return [each[: math.prod(shape)].view(shape) for each in scratch]


def pairs(values: Tensor, axis: int) -> tuple[Tensor, Tensor]:
    """Return views of the first and of the second of all neighbours along an axis."""
    count = values.shape[axis] - 1
    return values.narrow(axis, 0, count), values.narrow(axis, 1, count)


def combined(combine: Callable[..., Tensor], values: Tensor, axis: int, scratch: Tensor) -> Tensor:
    """Return ``combine(second, first)`` for all neighbours, as a view of `scratch`."""
    first, second = pairs(values, axis)
    return combine(second, first, out=pairs(scratch, axis)[0])


def steps(values: Tensor, axis: int, scratch: Tensor) -> Tensor:
    """Return the differences between neighbours, as a view of `scratch`."""
    return combined(torch.sub, values, axis, scratch)


def exchange(values: Tensor, axis: int, flow: Tensor, rate: float) -> None:
    """Move `rate` times `flow` to the first of each pair of neighbours, from the second."""
    first, second = pairs(values, axis)
    first.add_(flow, alpha=rate)
    second.sub_(flow, alpha=rate)


def smooth(values: Tensor, scratch: Tensor) -> Tensor:
    """Convolve `values` in place with (1, 2, 1) / 4 along each axis, and return them."""
    for axis in range(values.ndim):
        exchange(values, axis, steps(values, axis, scratch), 0.25)
    return values
