"""The MQDP method, as the pipeline sees it."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import numpy as np

from napari_restore.algorithms.mqdp.potential import Potential
from napari_restore.contract import Filter, Findings, Footprint, Labels, Pixels, Sample, Task
from napari_restore.params import Advanced, Range

if TYPE_CHECKING:
    from napari_restore.numerics.noise.model import NoiseModel

_HALO = 32
# Noise that is not plain marks a microscope or a scanner, whose images have less fine detail.
_EXTRA_FOR_DETECTORS = 0.2


@dataclass(frozen=True)
class Smoothing:
    """The noise that sets the potential's scale, and the rest of what `Lattice` needs."""

    noise: "NoiseModel"
    slice_step: float | None
    flatness: float


@dataclass(frozen=True, kw_only=True)
class MQDP(Filter[Smoothing]):
    """Smooth very fast, and keep the position and the contrast of edges.

    Parameters
    ----------
    sigma
        Standard deviation of white Gaussian noise, in the image's own units. When left out, the
        noise is measured, with its dependence on intensity and its correlation.
    strength
        Multiplies the noise level. Above 1, fainter edges are smoothed away.
    potential
        What a difference between neighbours costs. multi-range suits most images,
        blake-zisserman those made of flat regions, and quadratic keeps no edges.
    edges
        Also give the detected edges as labels.
    ranges
        The differences between neighbours, in noise standard deviations, at which the smoothing
        drops to the next weight. Beyond the last, a difference is an edge.
    weights
        How strongly neighbours are tied in each range, from the smallest differences on.
    quadratics
        How many quadratics stand for each Bellman function. More than 1 follows the dynamic
        programme more exactly, and is over a hundred times slower.
    guidance
        How much a smoothed copy of the image helps to choose the range. 0 is the plain method.
    """

    name: ClassVar[str] = "mqdp"
    title: ClassVar[str] = "MQDP"
    fit_share: ClassVar[float] = 0.2

    sigma: Annotated[float | None, Range(0)] = None
    strength: Annotated[float, Range(0, 10)] = 1.0
    potential: Literal["multi-range", "blake-zisserman", "quadratic"] = "multi-range"
    edges: bool = False
    ranges: Annotated[tuple[float, ...] | None, Range(0, 1e3), Advanced()] = None
    weights: Annotated[tuple[float, ...] | None, Range(0, 1e4), Advanced()] = None
    quadratics: Annotated[int, Range(1, 8), Advanced()] = 1
    guidance: Annotated[float, Range(0, 10), Advanced()] = 1.0

    def __post_init__(self) -> None:
        super().__post_init__()
        self.pair_potential()

    def pair_potential(self) -> Potential:
        """Return the potential that the parameters describe."""
        return Potential.of(self.potential, self.ranges, self.weights)

    @property
    def joint_axes(self) -> str:
        return "Z"

    def fit(self, sample: Sample, task: Task) -> Smoothing:
        from napari_restore.algorithms.mqdp.flatness import flatness
        from napari_restore.numerics.noise.estimate import noise_model

        noise = noise_model(sample, self.sigma)
        flat = flatness(sample.crops(), noise) if noise.stabilisers else 0.0
        noise = noise.scaled(
            self.strength * (1 if noise.is_plain else 1 + _EXTRA_FOR_DETECTORS * (1 - flat))
        )
        return Smoothing(noise, sample.spacing[0] if "Z" in sample.axes else None, flat)

    def findings(self, fit: Smoothing, sample: Sample) -> Findings:
        potential = self.pair_potential()
        weights = potential.weights[:1] if self.potential != "multi-range" else potential.weights
        used = {
            "flatness": fit.flatness,
            "ranges": list(potential.ranges),
            "weights": list(weights),
        }
        return Findings(fit.noise.estimates(sample) | used)

    def footprint(self, fit: Smoothing) -> Footprint:
        if fit.slice_step is None:
            return Footprint((_HALO, _HALO), (768, 768))
        depth = int(np.clip(_HALO / 2 / fit.slice_step, 2, _HALO))
        return Footprint((depth, _HALO, _HALO), (64, 384, 384))

    def apply(self, tile: Pixels, fit: Smoothing, task: Task) -> Pixels:
        from napari_restore.algorithms.mqdp.trees import Lattice

        lattice = Lattice(
            self.pair_potential(), self.quadratics, self.guidance, fit.slice_step, fit.flatness
        )

        def smooth(components: Pixels) -> Pixels:
            steps = zip(components, fit.noise.levels, task.split([1] * len(tile)), strict=True)
            return np.stack([lattice.smoothed(each, level, part) for each, level, part in steps])

        return fit.noise.denoised(tile, smooth)

    @property
    def gives_labels(self) -> bool:
        return self.edges

    def labels(self, restored: Pixels, fit: Smoothing) -> Labels:
        """Mark the pixels that exceed a neighbour by more than the last range."""
        marked = np.zeros(restored.shape[1:], np.uint8)
        ranges = self.pair_potential().ranges
        if not (ranges and fit.noise.stabilisers):
            return marked
        steps = (fit.slice_step or 1, 1, 1)[-marked.ndim :]
        # The components' signs are arbitrary, so the brighter side is that of the colours' sum.
        brightness, components = restored.sum(axis=0), fit.noise.components(restored)
        for axis, step in enumerate(steps):
            jumps = np.abs(np.diff(components, axis=axis + 1)).T / fit.noise.levels
            is_edge = jumps.T.max(axis=0) > ranges[-1] * step**0.5
            rises = np.diff(brightness, axis=axis) > 0
            marked[(slice(None),) * axis + (slice(1, None),)] |= is_edge & rises
            marked[(slice(None),) * axis + (slice(-1),)] |= is_edge & ~rises
        return marked
