"""Known blur and noise, to try a method against a truth."""

import zlib
from dataclasses import dataclass
from typing import Annotated, ClassVar, Literal

import numpy as np

from napari_restore.contract import Filter, Findings, Footprint, Pixels, Sample, Task
from napari_restore.params import Advanced, Range

_TILE = 2048


@dataclass(frozen=True)
class Degradation:
    """The kernel, and the image's place, which gives each plane its own noise."""

    kernel: Pixels
    position: tuple[int, ...]


@dataclass(frozen=True, kw_only=True)
class Simulate(Filter[Degradation]):
    """Add known blur and noise to a good image, to test a method against the truth.

    Parameters
    ----------
    blur
        The shape of the blur in each plane: a disc, a straight line, a random path or a Gaussian.
    blur_size
        In pixels: the disc's diameter, the line's length, the path's extent, or the Gaussian's
        full width at half maximum.
    noise
        Standard deviation of white Gaussian noise, in percent of the image's range.
    photons
        Photons at the bright end of the image's range, for Poisson noise. 0 adds none.
    angle
        Direction of the motion, in degrees anticlockwise from X.
    seed
        The same seed gives the same path and the same noise.
    """

    name: ClassVar[str] = "simulate"
    title: ClassVar[str] = "Simulate"
    gives_kernel: ClassVar[bool] = True

    blur: Literal["none", "defocus", "motion", "shake", "gaussian"] = "none"
    blur_size: Annotated[float, Range(2, 100)] = 9.0
    noise: Annotated[float, Range(0, 100)] = 5.0
    photons: Annotated[float, Range(0)] = 0.0
    angle: Annotated[float, Range(-180, 180), Advanced()] = 30.0
    seed: Annotated[int, Range(0), Advanced()] = 0

    def fit(self, sample: Sample, task: Task) -> Degradation:
        from napari_restore.numerics import blurs

        shapes = {
            "none": lambda: np.ones((1, 1), np.float32),
            "defocus": lambda: blurs.disc(self.blur_size / 2),
            "motion": lambda: blurs.line(self.blur_size, self.angle),
            "shake": lambda: blurs.shake(round(self.blur_size), np.random.default_rng(self.seed)),
            "gaussian": lambda: blurs.gaussian(self.blur_size / 2.355),
        }
        return Degradation(shapes[self.blur](), sample.position)  # type: ignore[no-untyped-call]

    def findings(self, fit: Degradation, sample: Sample) -> Findings:
        return Findings({"sigma": self.noise / 100 * sample.scale}, fit.kernel)

    def footprint(self, fit: Degradation) -> Footprint:
        return Footprint((len(fit.kernel) // 2,) * 2, (_TILE,) * 2)

    def apply(self, tile: Pixels, fit: Degradation, task: Task) -> Pixels:
        from napari_restore.numerics import degradations

        rng = np.random.default_rng([self.seed, zlib.crc32(tile.tobytes()), *fit.position])
        if fit.kernel.size > 1:
            tile = degradations.blurred(tile, fit.kernel)
        if 0 < self.photons < 1e12:
            tile = degradations.with_photon_noise(tile, self.photons, rng) + np.minimum(tile, 0)
        return degradations.with_gaussian_noise(tile, self.noise / 100, rng)
