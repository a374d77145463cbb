"""The search for an image's kernel: where to look, at which sizes, and which answer to trust."""

import itertools

import numpy as np

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.evidence import Evidence
from napari_restore.algorithms.blind_deblur.grain import unexplained
from napari_restore.algorithms.blind_deblur.pyramid import estimate_kernel
from napari_restore.contract import Pixels, Sample, Task
from napari_restore.numerics.deconvolution import despiked

_SIZES = (71, 31, 11)
_SMALLEST_SIDE = 16
_WINDOW = 512
_WINDOWS_PER_AXIS = 5
_BINNING = 4
# The edges of a sharp image are soft too, and give a kernel more concentrated than this.
_SHARP = 0.62
_LEAST_ISOTROPY = 0.05
# A real blur is one path or patch. A kernel in scattered pieces has fitted the scene.
_LEAST_COHESION = 0.7


def find_kernel(
    sample: Sample, size: int | None, noise: float, log_weight: float, task: Task
) -> Pixels:
    """Return the best supported of several estimates, or the identity if none beats "no blur"."""
    sizes = _sizes(size, min(sample.shape[1:]))
    if not sizes:
        return kernels.identity()
    plane = _richest_window(sample, max(_WINDOW, 6 * sizes[0]), task.part(0, 0.02))
    if plane.min() == plane.max():
        return kernels.identity()
    plane = despiked(plane)
    # The finest texture counts as noise here, or it would be read as a sign of blur.
    sigma = max(noise / sample.shape[0] ** 0.5, unexplained([plane]))
    # Noise alone shows no blur, and a scene that runs one way looks like a streak along it.
    weakest, strongest = _edge_energies(plane)
    if sigma > 0.8 * plane.std() or weakest < _LEAST_ISOTROPY * strongest:
        return kernels.identity()
    evidence = Evidence(plane, sigma)

    def attempt(size: int, task: Task) -> tuple[float, Pixels]:
        blur = estimate_kernel(plane, size, sigma, log_weight, task)
        return evidence(blur) if kernels.cohesion(blur) > _LEAST_COHESION else -np.inf, blur

    candidates = [(evidence(kernels.identity()), kernels.identity())]
    candidates += task.part(0.02, 1).map(attempt, sizes)
    _, best = max(candidates, key=lambda candidate: candidate[0])
    return best if kernels.concentration(best) < _SHARP else kernels.identity()


def _sizes(largest: int | None, side: int) -> list[int]:
    """Return the supports to try. One that is far too large takes part of the scene for blur."""
    if largest is None:
        return [size for size in _SIZES if 4 * size <= side]
    if side < _SMALLEST_SIDE:
        return []
    return [largest, *(size for size in _SIZES if 1.5 * size <= largest)]


def _richest_window(sample: Sample, side: int, task: Task) -> Pixels:
    """Return, in grey, the window with the most edges in all directions."""
    spans = []
    for length in sample.shape[1:]:
        spare = max(length - side, 0)
        count = min(4 * spare // side, _WINDOWS_PER_AXIS) | 1
        starts = np.linspace(0, spare, count, dtype=int) if count > 1 else [spare // 2]
        spans.append([slice(start, min(start + side, length)) for start in starts])
    windows = list(itertools.product(*spans))

    def grey(index: int) -> Pixels:
        task.report(index / len(windows))
        # A few extreme pixels would outweigh all the edges.
        plane: Pixels = sample.read(windows[index]).mean(axis=0).clip(-1, 2)
        return plane

    return max(map(grey, range(len(windows))), key=lambda plane: _edge_energies(plane)[0])


def _edge_energies(plane: Pixels) -> list[float]:
    """Return the gradient energy in its weakest and strongest direction, above most noise."""
    height, width = (length // _BINNING for length in plane.shape)
    blocks = plane[: height * _BINNING, : width * _BINNING].reshape(height, _BINNING, width, -1)
    slopes = np.reshape(np.gradient(blocks.mean(axis=(1, 3))), (2, -1))
    return [float(energy) for energy in np.linalg.eigvalsh(slopes @ slopes.T)]
