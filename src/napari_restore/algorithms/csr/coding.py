"""The core of CSR: two-term ℓ1 shrinkage in clustered dictionaries, iteratively regularised."""

import numpy as np

from napari_restore.algorithms.csr.dictionaries import Dictionaries, learn
from napari_restore.contract import Pixels, Task
from napari_restore.numerics.grouping import Grouping
from napari_restore.numerics.groups import Groups
from napari_restore.numerics.jit import kernel
from napari_restore.numerics.matrices import matrix, multiply, whole_vectors
from napari_restore.numerics.patch_denoising import PatchFit
from napari_restore.numerics.patches import Canvas, Indices, Patch, centre, gather, mean_at, scatter
from napari_restore.numerics.simd import (
    LANES,
    Vector,
    item,
    load,
    maximum,
    minimum,
    put,
    splat,
    sqrt,
    store,
    total,
)

_OUTER_ROUNDS = 2  # each learns the dictionaries and finds the groups anew
_INNER_ROUNDS = 2
_FEEDBACK = np.float32(0.1)  # δ: the share of the residual that is fed back
_NOISE_LEFT = np.float32(0.35)  # γ
_RESIDUAL_WINDOW = 21
# An atom keeps whatever exceeds its expected noise, and streaks of correlated noise often do.
_CAUTION = 1.8
_SPARSITY = 0.05  # √2·c₁
_CLUSTERING = 0.85  # √2·c₂


def grouping(fit: PatchFit) -> Grouping:
    """Return the groups whose centroids the codes are drawn to."""
    return fit.geometry.grouping(side=7, stride=4, reach=14, size=16)


def sparse_code(noisy: Pixels, fit: PatchFit, task: Task) -> Pixels:
    """Denoise the components of a tile."""
    shape, noise = grouping(fit), fit.noise
    estimate = noisy.copy()

    def learnt(n: int, _: Task) -> Dictionaries:
        return learn(estimate[n], shape.patch, noise.patch_covariance(n, shape.patch))

    for outer in range(_OUTER_ROUNDS):
        part = task.part(outer / _OUTER_ROUNDS, (outer + 1) / _OUTER_ROUNDS)
        groups = fit.groups(noise.whitened(estimate), shape, part.part(0, 0.2), soften=outer == 0)
        dictionaries = list(part.part(0.2, 0.3).map(learnt, range(len(noisy))))
        steps = iter(part.part(0.3, 1).split([1] * (_INNER_ROUNDS * len(noisy))))
        for inner in range(_INNER_ROUNDS):
            variance = np.full_like(noisy, 1 if noise.is_white else _CAUTION)
            if outer or inner:
                estimate += _FEEDBACK * (noisy - estimate)
                taken = noise.share_in(noise.whitened(noisy - estimate), _RESIDUAL_WINDOW)
                variance = _NOISE_LEFT**2 * np.maximum(1 - taken, 0.05)
            for n, each in enumerate(dictionaries):
                estimate[n] += _correction(groups, estimate[n], variance[n], each, next(steps))
    return estimate


def _correction(
    groups: Groups, image: Pixels, variance: Pixels, dictionaries: Dictionaries, task: Task
) -> Pixels:
    flat, variances = groups.flat(image), groups.flat(variance)

    def estimate(members: Indices, canvas: Canvas) -> None:
        _code_groups(flat, variances, members, groups.patch, dictionaries, canvas)

    return groups.average(estimate, task)


@kernel
def _code_groups(
    image: Pixels,
    variances: Pixels,
    groups: Indices,
    patch: Patch,
    dictionaries: Dictionaries,
    canvas: Canvas,
) -> None:
    """Scatter the change that shrinkage makes to each patch of each group."""
    count, size = groups.shape[1], len(patch.rows) * patch.width
    pitch = whole_vectors(size)
    patches, codes = matrix(count + 4, pitch), matrix(count + 4, pitch)
    mean, weights = patches[count * pitch :], matrix(1, count)
    scores = matrix(1, len(dictionaries.half_energies))
    sparsity = np.full(pitch, _SPARSITY, np.float32)
    sparsity[size - 1] = 0  # the brightness is not drawn towards 0
    for members in groups:
        gather(image, members, patch, patches)
        centre(patches, count, pitch, mean)
        cluster = _nearest_cluster(mean, size, dictionaries, scores)
        # The rows of `codes` are departures from the centroid, and then the centroid.
        multiply(patches, dictionaries.analysis[cluster], count + 4, pitch, pitch, codes)
        atom_noise, level = dictionaries.noise[cluster], splat(mean_at(variances, members, patch))
        kept = splat(0)
        for j in range(0, pitch, LANES):
            noise, centroid = load(atom_noise, j) * level, load(codes, count * pitch + j)
            scatter_sum = splat(0)
            for i in range(j, count * pitch, pitch):
                scatter_sum += load(codes, i) * load(codes, i)
            spread = maximum(scatter_sum / splat(count - 1) - noise, splat(0))
            power = maximum(centroid * centroid - splat(0.5) * noise, splat(0)) + spread
            # Each threshold is the noise variance over the scale of a Laplacian prior.
            to_zero = load(sparsity, j) * noise / sqrt(power + splat(0.003) * noise)
            to_centroid = splat(_CLUSTERING) * noise / sqrt(spread + splat(0.002) * noise)
            for i in range(j, count * pitch, pitch):
                code = load(codes, i) + centroid
                store(codes, i, two_term_shrink(code, to_zero, to_centroid, centroid) - code)
            kept += spread / (spread + noise)
        multiply(codes, dictionaries.synthesis[cluster], count, pitch, pitch, patches)
        for n in range(count):
            put(weights, n, 1 / (1 + total(kept)))
        scatter(patches, weights, members, patch, canvas)


@kernel
def two_term_shrink(
    value: Vector, to_zero: Vector, to_centroid: Vector, centroid: Vector
) -> Vector:
    """Return the a that minimises ½(a − value)² + to_zero·|a| + to_centroid·|a − centroid|."""
    zero, both = splat(0), to_zero + to_centroid
    low, high = minimum(centroid, zero), maximum(centroid, zero)
    sign = centroid / (high - low + splat(1e-30))
    between = minimum(maximum(value + sign * (to_centroid - to_zero), low), high)
    return minimum(value + both - low, zero) + between + maximum(value - both - high, zero)


@kernel
def _nearest_cluster(patch: Pixels, size: int, dictionaries: Dictionaries, scores: Pixels) -> int:
    clusters = len(dictionaries.half_energies)
    for j in range(0, clusters, LANES):
        score = load(dictionaries.half_energies, j)
        for p in range(size):
            score -= splat(item(patch, p)) * load(dictionaries.centres, p * clusters + j)
        store(scores, j, score)
    nearest = 0
    for n in range(clusters):
        if item(scores, n) < item(scores, nearest):
            nearest = n
    return nearest
