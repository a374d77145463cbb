"""A volume's own PSF: the microscope that best explains its power spectrum."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache

import numpy as np
from scipy import ndimage, optimize

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.optics import Floats, Lens
from napari_restore.numerics.periodic import Grid, power
from napari_restore.numerics.psf.microscope import Microscope

_KINDS = ("widefield", "confocal", "gaussian")
# Scaled to its own widths, a PSF hardly depends on the aperture, so one lens serves for all.
_LENS = Lens(1.0, 1.0, 1.33, 1.33)
_WIDTHS = {"widefield": (1.0, 1.0), "confocal": (0.83, 0.8)}  # relative to that lens's
_SIGMAS_PER_WIDTH = 0.4247
_RINGS = 32
_LEAST_WIDTH, _MOST_WIDTH = 0.8, 30.0
# A PSF that is narrower along every axis cannot be told from the sampling of a sharp scene.
_LEAST_BLUR = 2.2
_LEAST_ADVANTAGE = 1.35
# A fit takes the size of the smallest objects for blur too, and too wide a PSF does far more
# harm than too narrow a one.
_CAUTION = {"widefield": 0.78, "confocal": 0.87, "gaussian": 0.87}
_MISFIT = 0.3  # in the logarithm of the power; what is worse counts for less
# The scene's power falls with about this power of the frequency, give or take the second value.
_SLOPE = (-3.5, 1.2)


@dataclass(frozen=True)
class Model:
    """A kind of PSF, and its full widths at half maximum in voxels."""

    kind: str
    axial: float
    lateral: float

    def psf(self, shape: tuple[int, ...]) -> Pixels:
        """Return the kernel, no larger than `shape`."""
        limit = [(n - 1) // 2 for n in shape]
        if self.kind == "gaussian":
            sigmas = _SIGMAS_PER_WIDTH * np.array([self.axial, self.lateral, self.lateral])
            reach = np.minimum(np.ceil(4 * sigmas), limit).astype(int)
            point = np.pad(np.ones((1, 1, 1), np.float32), [(n, n) for n in reach])
            volume = ndimage.gaussian_filter(point, sigmas, mode="constant")
            return np.asarray(volume / volume.sum())
        axial, lateral = _WIDTHS[self.kind]
        side = lateral * 0.53 * _LENS.wavelength / _LENS.aperture / self.lateral
        voxel = (axial * _LENS.axial_width / self.axial, side, side)
        microscope = Microscope(self.kind, _LENS, _LENS)
        return microscope.psf(voxel, tuple(np.minimum(microscope.reach(voxel), limit)))


def fitted_model(volume: Pixels, noise: Floats, slice_step: float, task: Task) -> Model | None:
    """Return a cautious estimate of the PSF of a volume, or None if it looks sharp.

    Parameters
    ----------
    volume
        A block of several slices, and at least 32 pixels a side.
    noise
        The noise's autocovariance within a plane at lags from 0 up, at any scale.
    slice_step
        The distance between slices, in pixels.
    task
        Progress and threads.
    """
    spectrum = _Spectrum(volume, noise, slice_step)
    sharp_misfit, _ = spectrum.fit(None, task)
    misfit, model = min(task.map(spectrum.fit, _KINDS), key=lambda fit: fit[0])
    if max(model.axial, model.lateral) < _LEAST_BLUR or sharp_misfit < _LEAST_ADVANTAGE * misfit:
        return None
    return Model(model.kind, *(_CAUTION[model.kind] * w for w in (model.axial, model.lateral)))


class _Spectrum:
    """A volume's power, averaged in rings around the Z axis."""

    def __init__(self, volume: Pixels, noise: Floats, slice_step: float) -> None:
        self._grid = Grid((min(len(volume), 48), *np.minimum(volume.shape[1:], 64)), 0)
        shape, (deep, down, across) = self._grid.shape, self._grid.cycles
        rings = np.minimum(np.rint(np.hypot(down, across) * 2 * _RINGS), _RINGS + 1)
        levels = np.rint(abs(deep) * shape[0])
        self._bins = (
            np.broadcast_to(levels * (_RINGS + 2) + rings, self._grid.laplacian.shape)
            .astype(int)
            .ravel()
        )
        counts = np.bincount(self._bins)
        self._counts = np.maximum(counts, 1)
        measured = self._binned(self._mean_periodogram(volume))
        self._squares = (
            self._binned(deep**2 / slice_step**2 + 0 * rings),
            self._binned(down**2 + across**2 + 0 * deep),
        )
        # The first rings hold what the taper leaks from the mean, and haze from outside.
        self._used = (counts > 0) & (self._squares[1] > (2.5 / shape[-1]) ** 2)
        self._logs = np.log(measured + 1e-14)
        self._floor = float(np.log(np.quantile(measured[self._used], 0.1) + 1e-14))
        mirrored = np.pad(noise / noise[0, 0], (len(noise) - 1, 0), "reflect")[np.newaxis]
        self._noise = np.maximum(self._binned(self._grid.transfer(mirrored).real), 0.01)
        # Most rings hold only noise, and the few near the origin say the most.
        self._weights = (self._squares[1] + self._binned(deep**2 + 0 * rings) + 0.01) ** -0.25
        self._weights /= self._weights[self._used].mean()

    def _mean_periodogram(self, volume: Pixels) -> Pixels:
        sizes = np.minimum(self._grid.shape, volume.shape)
        starts = [
            np.linspace(0, n - size, math.ceil(2 * n / size) - 1, dtype=int)
            for n, size in zip(volume.shape, sizes, strict=True)
        ]
        corners = np.stack(np.meshgrid(*starts), -1).reshape(-1, 3)
        blocks = (volume[*map(slice, corner, corner + sizes)] for corner in corners)
        return np.asarray(sum(map(self._grid.periodogram, blocks)) / len(corners))

    def _binned(self, values: Floats | Pixels) -> Floats:
        return np.asarray(np.bincount(self._bins, values.ravel()) / self._counts)

    def fit(self, kind: str | None, task: Task) -> tuple[float, Model]:
        """Fit the scene, the noise and a PSF of the given kind, and return the misfit too."""

        @cache
        def passed(log_axial: float, log_lateral: float) -> Floats:
            task.report(0)
            if kind is None:
                return np.ones(len(self._counts))
            psf = Model(kind, math.exp(log_axial), math.exp(log_lateral)).psf(self._grid.shape)
            return self._binned(power(self._grid.transfer(psf)))

        def residuals(terms: Floats) -> Floats:
            *widths, level, slope, stretch, floor = terms
            squares = math.exp(2 * stretch) * self._squares[0] + self._squares[1] + 1e-6
            signal = math.exp(level) * (squares / 0.01) ** (slope / 2) * passed(*widths)
            expected = np.log(self._smeared(signal) + math.exp(floor) * self._noise)
            misfits = (self._weights * (expected - self._logs))[self._used]
            return np.append(misfits, [2 * (slope - _SLOPE[0]) / _SLOPE[1], 2 * stretch])

        fit = min((self._descended(residuals, w) for w in self._starts(kind)), key=lambda f: f.cost)
        return float(fit.cost), Model(kind or "none", *map(float, np.exp(fit.x[:2])))

    def _smeared(self, values: Floats) -> Floats:
        """Spread power along Z as the taper does, which fills a widefield PSF's missing cone."""
        rows = np.resize(values, (self._grid.shape[0] // 2 + 1, _RINGS + 2))
        return np.asarray(ndimage.convolve1d(rows, [1 / 6, 2 / 3, 1 / 6], 0, mode="mirror").ravel())

    @staticmethod
    def _starts(kind: str | None) -> list[tuple[float, float]]:
        return [(3, 2.5), (8, 6)] if kind else [(1, 1)]

    def _descended(
        self, residuals: Callable[[Floats], Floats], widths: tuple[float, float]
    ) -> optimize.OptimizeResult:
        level = np.quantile(self._logs[self._used], 0.97)
        low, high = math.log(_LEAST_WIDTH), math.log(_MOST_WIDTH)
        return optimize.least_squares(
            residuals,
            [*np.log(widths) + 0.01, level, _SLOPE[0], 0.01, self._floor],
            bounds=([low, low, -60, -6, -3, -40], [high, high, 60, 0, 3, 20]),
            loss="soft_l1",
            f_scale=_MISFIT,
            diff_step=5e-3,
            ftol=3e-3,
            max_nfev=15,
        )
