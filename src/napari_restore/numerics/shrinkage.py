"""Wiener shrinkage of patch groups in their own principal components.

Scaling each component of a group by a function of its variance equals multiplying the group by
that function of its Gram matrix. The functions here are rational, so one small inverse and a
few products do the work of an eigendecomposition.
"""

from typing import NamedTuple

import numpy as np

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.groups import Groups
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.matrices import invert, matrix, multiply, transpose, whole_vectors
from napari_restore.numerics.patches import (
    Canvas,
    Indices,
    Patch,
    centre,
    gather,
    mean_at,
    scatter,
    squared_length,
)
from napari_restore.numerics.simd import LANES, item, load, put, splat, store

# float32 cannot invert a Gram matrix whose ridge is a smaller share of its trace than this.
_LEAST_RIDGE = 4e-6


class Gain(NamedTuple):
    """The gain of a component whose variance is λ times the noise's.

    Attributes
    ----------
    knee
        The gain is ``w = λ / (λ + knee)``: Wiener's, if the basis is free of noise.
    cuts
        For a noisy basis, a number above 0. `w` is steepened into a step by that many rounds of
        ``3w² − 2w³``, which removes the components that noise alone explains. Those that pass
        get ``1 − 1 / (λ + knee)``.
    """

    knee: float
    cuts: int = 0


def shrink(
    groups: Groups, target: Pixels, basis: Pixels, variance: Pixels | float, gain: Gain, task: Task
) -> Pixels:
    """Filter every group, and average the estimates.

    Parameters
    ----------
    groups
        Matched groups.
    target
        The image to filter.
    basis
        The image whose patches give the principal components. It may be `target`.
    variance
        The noise variance in the units of `basis`: a number, or an image of it.
    gain
        What each component is multiplied by.
    task
        Progress and threads.
    """
    flat_target = groups.flat(target)
    flat_basis = flat_target if basis is target else groups.flat(basis)
    variances = groups.flat(np.broadcast_to(np.float32(variance), target.shape))

    def estimate(members: Indices, canvas: Canvas) -> None:
        _shrink_groups(flat_target, flat_basis, variances, members, groups.patch, gain, canvas)

    # Averaging the changes, not the estimates, keeps float32 rounding far below the noise.
    return target + groups.average(estimate, task)


@kernel
def _shrink_groups(
    target: Pixels,
    basis: Pixels,
    variances: Pixels,
    groups: Indices,
    patch: Patch,
    gain: Gain,
    canvas: Canvas,
) -> None:
    count, pixels = groups.shape[1], len(patch.rows) * patch.width
    pitch = whole_vectors(pixels)
    side = max(count, pitch)
    patches, work, spare = matrix(count, pitch), matrix(count, side), matrix(count, side)
    gram, mixing = matrix(count, count), matrix(count, count)
    mean, weights = matrix(1, pitch), matrix(1, count)
    for members in groups:
        gather(basis, members, patch, patches)
        centre(patches, count, pitch, mean)
        transpose(patches, count, pitch, work)
        multiply(patches, work, count, pitch, count, gram)
        noise = pixels * float(mean_at(variances, members, patch))
        _mixing_matrix(gram, count, noise, gain, mixing, work, spare)
        if basis.ctypes.data != target.ctypes.data:
            gather(target, members, patch, patches)
            centre(patches, count, pitch, mean)
        for n in range(count):
            # An estimate that lets less noise through counts for more.
            passed = squared_length(mixing, n * count, count) + 1 / count
            put(weights, n, 1 if gain.cuts else 1 / (passed * passed))
            put(mixing, n * count + n, item(mixing, n * count + n) - 1)
        multiply(mixing, patches, count, count, pitch, work)
        scatter(work, weights, members, patch, canvas)


@kernel
def _mixing_matrix(
    gram: Pixels, size: int, noise: float, gain: Gain, out: Pixels, square: Pixels, cube: Pixels
) -> None:
    """Set `out` to the gain as a function of `gram`, which is overwritten."""
    trace = 0.0
    for i in range(size):
        trace += item(gram, i * size + i)
    ridge = max(gain.knee * noise, _LEAST_RIDGE * trace)
    _affine(gram, size, 1 / ridge, 1.0, gram)
    invert(gram, size, square)
    _affine(gram, size, -1.0, 1.0, out)
    if gain.cuts:
        for _ in range(gain.cuts):
            multiply(out, out, size, size, size, square)
            multiply(square, out, size, size, size, cube)
            for i in range(0, size * size, LANES):
                store(out, i, splat(3) * load(square, i) - splat(2) * load(cube, i))
        _affine(gram, size, -1 / gain.knee, 1.0, square)
        multiply(out, square, size, size, size, cube)
        _affine(cube, size, 1.0, 0.0, out)
    if ridge > gain.knee * noise:
        # The raised ridge would remove more than noise, so take only the noise's share of it.
        share = gain.knee * noise / ridge
        _affine(out, size, share, 1 - share, out)


@kernel
def _affine(a: Pixels, size: int, factor: float, diagonal: float, out: Pixels) -> None:
    """Set `out` to ``factor * a + diagonal * I``."""
    for i in range(0, size * size, LANES):
        store(out, i, load(a, i) * splat(factor))
    for i in range(0, size * size, size + 1):
        put(out, i, item(out, i) + diagonal)
