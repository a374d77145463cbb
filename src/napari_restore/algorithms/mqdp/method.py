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
_LEAST_EDGE = 0.08  # of the image's range, or every slope of a clean image would be an edge
# Noise that is not plain marks a microscope or a scanner, whose images have less fine detail.
_EXTRA_FOR_DETECTORS = 0.2


@dataclass(frozen=True)
class Smoothing:
    """The noise that sets the potential's scale, and the rest of what `Lattice` needs."""

    noise: "NoiseModel"
    steps: tuple[float, ...]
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
        drops to the next weight.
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
    fewest_shared: ClassVar[int] = 128**2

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
        flat = 0.0
        if noise.stabilisers:
            flat = sample.remembered(("flat", self.sigma), lambda: flatness(sample.crops(), noise))
        noise = noise.scaled(
            self.strength * (1 if noise.is_plain else 1 + _EXTRA_FOR_DETECTORS * (1 - flat))
        )
        steps = tuple(step / min(sample.spacing[-2:]) for step in sample.spacing)
        return Smoothing(noise, steps, flat)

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
        if len(fit.steps) == 2:
            return Footprint((_HALO, _HALO), (768, 768))
        depth = int(np.clip(_HALO / 2 / fit.steps[0], 2, _HALO))
        return Footprint((depth, _HALO, _HALO), (64, 384, 384))

    def apply(self, tile: Pixels, fit: Smoothing, task: Task) -> Pixels:
        from napari_restore.algorithms.mqdp.trees import Lattice

        lattice = Lattice(
            self.pair_potential(), self.quadratics, self.guidance, fit.steps, fit.flatness
        )

        def smooth(components: Pixels) -> Pixels:
            steps = zip(components, fit.noise.levels, task.split([1] * len(tile)), strict=True)
            return np.stack([lattice.smoothed(each, level, part) for each, level, part in steps])

        return fit.noise.denoised(tile, smooth, task)

    @property
    def gives_labels(self) -> bool:
        return self.edges

    def labels(self, restored: Pixels, fit: Smoothing) -> Labels:
        """Mark the brighter pixel at the steepest place of each edge, along each axis."""
        marked = np.zeros(restored.shape[1:], np.uint8)
        ranges = self.pair_potential().ranges
        if not ranges:
            return marked
        in_noise = np.full_like(restored, np.nan)
        if fit.noise.stabilisers:
            in_noise = (fit.noise.components(restored).T / np.array(fit.noise.levels, "f4")).T
        for axis in range(marked.ndim):
            values, scaled = (np.moveaxis(image, axis + 1, 1) for image in (restored, in_noise))
            slope = np.pad(_rise(values, 0), [(1, 1)] + [(0, 0)] * (marked.ndim - 1))
            is_edge = (slope[1:-1] > slope[:-2]) & (slope[1:-1] >= slope[2:])
            is_edge &= (_rise(values, 1) > _LEAST_EDGE) & ~(_rise(scaled, 1) < ranges[-1] / 2)
            rises = np.diff(values.sum(axis=0), axis=0) > 0
            lines = np.moveaxis(marked, axis, 0)
            lines[1:] |= is_edge & rises
            lines[:-1] |= is_edge & ~rises
        return marked


def _rise(image: Pixels, reach: int) -> Pixels:
    """Return the largest change of a colour across each gap of axis 1, `reach` pixels wider."""
    gaps = np.arange(image.shape[1] - 1)
    after, before = (image.take(n, axis=1, mode="clip") for n in (gaps + 1 + reach, gaps - reach))
    return np.asarray(np.abs(after - before).max(axis=0))
