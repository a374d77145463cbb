"""The noise of one image, and the change of variables that makes it simple."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

import numpy as np

from napari_restore.contract import Pixels, Sample, Task
from napari_restore.numerics.noise.blocks import Floats, radii, settled
from napari_restore.numerics.noise.curve import Curve
from napari_restore.numerics.noise.padding import Padding
from napari_restore.numerics.noise.spectrum import WHITE, coefficient_variances
from napari_restore.numerics.noise.stabiliser import Stabiliser
from napari_restore.numerics.noise.whitening import (
    slice_whitening_filter,
    whitened_power,
    whitening_filter,
)
from napari_restore.numerics.planes import along, correlated, local_mean


@dataclass(frozen=True)
class NoiseModel:
    """Noise whose variance depends on intensity, and which is correlated in space and colour.

    Each colour is stabilised, and the colours are then rotated into *components*, whose noise is
    stationary and independent of the others'.

    Attributes
    ----------
    curves, stabilisers
        For each colour. A model without any stands for an image without noise.
    rotation
        A row of colour weights for each component, the most informative first.
    covariances
        For each component: the autocovariance within a plane, at lags from 0 up.
    slice_correlation
        The correlation between neighbours along Z.
    padding
        What marks pixels outside the field of view, if anything does.
    """

    curves: tuple[Curve, ...] = ()
    stabilisers: tuple[Stabiliser, ...] = ()
    rotation: Floats = field(default_factory=WHITE.copy)
    covariances: tuple[Floats, ...] = ()
    slice_correlation: float = 0.0
    padding: Padding | None = None

    @cached_property
    def sigma(self) -> float:
        """The root mean square of the noise, over the image and its colours."""
        return float(np.sqrt(np.mean([curve.mean_variance for curve in self.curves] or [0])))

    @cached_property
    def levels(self) -> list[float]:
        """For each component, the white noise that is as strong at periods of 3 to 10 pixels."""
        band = abs(radii(8) - 3.5) < 2
        powers = [coefficient_variances(c, 8)[band].mean() for c in self.covariances]
        return [float(level) for level in settled(np.sqrt(np.maximum(powers, 1e-12)))]

    @property
    def white_sigma(self) -> float:
        """The white noise that deconvolution would amplify as much as this."""
        return self.sigma * max(self.levels, default=0)

    @property
    def is_white(self) -> bool:
        """Whether the noise of neighbours in a plane is independent."""
        return all(covariance.size == 1 for covariance in self.covariances)

    @property
    def is_plain(self) -> bool:
        """Whether the noise is white and the same at every intensity."""
        return self.is_white and not any(curve.gain for curve in self.curves)

    def scaled(self, strength: float) -> "NoiseModel":
        """Return the model with which filters assume `strength` times the standard deviation."""
        if strength == 0:
            return replace(self, stabilisers=())
        return replace(self, covariances=tuple(c * strength**2 for c in self.covariances))

    def components(self, colours: Pixels) -> Pixels:
        """Return the components of an image of shape ``(colours, ...)``."""
        return _rotated(self.rotation, self._stabilised(colours))

    def _stabilised(self, colours: Pixels) -> Pixels:
        return np.stack(
            [s.forward(each) for s, each in zip(self.stabilisers, colours, strict=True)]
        )

    def denoised(self, colours: Pixels, denoise: Callable[[Pixels], Pixels], task: Task) -> Pixels:
        """Apply a denoiser of components, which must leave its input as it is, to an image."""
        if not self.stabilisers:
            return colours
        stable = self._stabilised(colours)
        estimates = _rotated(self.rotation.T, denoise(_rotated(self.rotation, stable)))
        steps = zip(self.stabilisers, estimates, colours, stable, strict=True)
        last = task.part(1, 1)
        out = np.stack([each.inverse(new, noisy, even, last) for each, new, noisy, even in steps])
        # A ground that is as dark as the scene takes up the light that leaves its objects.
        if self.padding is not None and self.padding.is_apart:
            np.copyto(out, colours, where=self.padding.mask(colours))
        return out

    def whitened(self, components: Pixels) -> Pixels:
        """Filter components so that their noise is white, with unit variance."""
        out = np.empty_like(components)
        for component, covariance, white in zip(components, self.covariances, out, strict=False):
            taps = whitening_filter(covariance)
            if taps.size == 1:
                np.multiply(component, taps.item(), out=white)
            else:
                white[...] = correlated(component, taps)
        if self.slice_correlation:
            out = along(out, slice_whitening_filter(self.slice_correlation), -3)
        return out

    def share_in(self, white: Pixels, side: int) -> Pixels:
        """Return the local power of whitened components, as a share of the noise's."""
        power = local_mean(np.square(white), side)
        for local, covariance in zip(power, self.covariances, strict=True):
            local /= whitened_power(covariance)
        return np.maximum(power, 0)

    def patch_covariance(self, component: int, patch: tuple[int, ...]) -> Floats:
        """Return the covariance of a component's noise between the pixels of a patch."""
        places = np.indices(patch).reshape(len(patch), -1)
        *deep, down, across = np.abs(places[:, :, None] - places[:, None, :])
        covariance = np.pad(self.covariances[component], (0, max(patch)))[down, across]
        for axis, lag in enumerate(deep, 1):
            covariance *= (self.slice_correlation if axis == len(deep) else 0.0) ** lag**2
        return np.asarray(covariance)

    def estimates(self, sample: Sample) -> dict[str, Any]:
        """Describe the noise in the user's units, as JSON data."""
        scale, offset = sample.scale, sample.offset
        found: dict[str, Any] = {"sigma": self.sigma * scale}
        if not self.curves:
            found["note"] = "no noise could be measured, so nothing changed; set sigma to filter"
        if gain := sum(curve.gain for curve in self.curves):
            found["noise_gain"] = gain / len(self.curves) * scale
        if self.covariances and (covariance := self.covariances[0]).size > 1:
            found["correlation_x"] = float(covariance[0, 1] / covariance[0, 0])
            found["correlation_y"] = float(covariance[1, 0] / covariance[0, 0])
        if self.slice_correlation:
            found["correlation_z"] = self.slice_correlation
        found["variance_curves"] = [
            {
                "intensity": _rounded(offset + scale * curve.levels),
                "measured": _rounded(scale**2 * curve.measured),
                "model": _rounded(scale**2 * curve.variances),
            }
            for curve in self.curves
            if len(curve.levels) > 1
        ]
        return found


def _rotated(rotation: Floats, colours: Pixels) -> Pixels:
    return colours if len(colours) == 1 else np.tensordot(rotation.astype(np.float32), colours, 1)


def _rounded(values: Floats) -> list[float]:
    return [float(f"{value:.6g}") for value in values]
