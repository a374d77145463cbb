"""What the patch denoisers share: fitting patches and noise to an image, and guiding the search."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy.ndimage import gaussian_filter, uniform_filter

from napari_restore.contract import Pixels, Sample, Task
from napari_restore.numerics.grouping import Geometry, Grouping
from napari_restore.numerics.groups import Groups
from napari_restore.numerics.noise.blocks import cut_blocks, radii
from napari_restore.numerics.noise.estimate import noise_model
from napari_restore.numerics.noise.model import NoiseModel
from napari_restore.numerics.shrinkage import Gain, shrink

_LEAST_SIDE = 24  # room for the widest patch, and for a group of them
# Correlated noise is rarely even, and too little filtering costs more than too much.
_MARGIN_IF_CORRELATED = 1.1


@dataclass(frozen=True)
class PatchFit:
    """The whole-image decisions of a patch denoiser.

    Attributes
    ----------
    noise
        The noise that the filters assume.
    geometry
        The shape of patches and searches.
    guides
        How many of the leading colour components steer the search.
    """

    noise: NoiseModel
    geometry: Geometry
    guides: int = 1

    @classmethod
    def of(cls, sample: Sample, sigma: float | None, strength: float) -> "PatchFit":
        """Fit an image. `sigma` is in the user's units, or None to estimate the noise."""
        noise = noise_model(sample, sigma)
        depths = tuple(zip(sample.shape[1:-2], sample.spacing, strict=False))
        if not noise.stabilisers or strength == 0:
            return cls(replace(noise, stabilisers=()), Geometry(depths))
        coarse, fine = _signal_power(noise, sample.crops())
        # Larger patches pay where no fine detail rises above the noise. Noise that is not plain
        # marks a microscope or a scanner, which samples more finely than it resolves.
        zoom = 1.0 if noise.is_plain else 1.35
        if fine[0] < max(0.65, 0.011 * coarse[0]):
            zoom = 1.75 if not noise.is_plain or fine[0] < 0.3 else 1.35
        guides = 1 + int(np.count_nonzero(coarse[1:] > 0.15 * coarse[0]))
        if noise.covariances[0].size > 1:
            strength *= _MARGIN_IF_CORRELATED
        return cls(noise.scaled(strength), Geometry(depths, zoom), guides)

    def denoised(self, tile: Pixels, denoise: Callable[[Pixels], Pixels]) -> Pixels:
        """Apply a denoiser of noise-model components to a tile, however small."""
        *_, height, width = tile.shape
        short = [(0, max(_LEAST_SIDE - n, 0)) for n in (height, width)]
        padded = np.pad(tile, [(0, 0)] * (tile.ndim - 2) + short, "symmetric")
        return self.noise.denoised(padded, denoise)[..., :height, :width]

    def groups(self, white: Pixels, grouping: Grouping, task: Task, noisy: bool = False) -> Groups:
        """Group the patches of whitened components.

        If they are `noisy`, they are softened first, so that the search follows noise less.
        """
        guides = white[: self.guides]
        if noisy:
            guides = gaussian_filter(guides, 0.45, radius=1, axes=(-2, -1))
        groups = Groups(white.shape[1:], grouping)
        groups.match(guides, task)
        return groups


def shrink_components(
    groups: Groups, targets: Pixels, bases: Pixels, variances: Pixels, gain: Gain, task: Task
) -> Pixels:
    """Apply `shrink` to each component, with the same groups."""
    steps = zip(targets, bases, variances, task.split([1] * len(targets)), strict=True)
    return np.stack([shrink(groups, t, b, v, gain, part) for t, b, v, part in steps])


def local_power(white: Pixels, side: int) -> Pixels:
    """Return the mean square of whitened components over a window in the plane."""
    power: Pixels = uniform_filter(np.square(white), side, axes=(-2, -1))
    return np.maximum(power, 0)


def _signal_power(noise: NoiseModel, crops: list[Pixels]) -> Pixels:
    """Return each component's power above the noise's 1, at periods of about 13 and 4 pixels.

    It is taken in the tenth of the image that has the most structure.
    """
    bands = np.array(
        [(low < radii(16)) & (radii(16) < high) for low, high in ((1.5, 3.5), (5.5, 9.5))]
    )
    planar = NoiseModel(covariances=noise.covariances)
    found = []
    for planes in zip(
        *(planar.whitened(noise.components(crop)) for crop in crops[:4]), strict=True
    ):
        power = cut_blocks(list(planes), 16, 600).power @ (bands.T / bands.sum(axis=1))
        strongest = power[np.argsort(-power[:, 0])[: len(power) // 10 + 1]]
        found.append(strongest.sum(axis=0) / max(len(strongest), 1) - 1)
    return np.transpose(found).astype(np.float32)
