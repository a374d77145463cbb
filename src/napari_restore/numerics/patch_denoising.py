"""What the patch denoisers share: fitting patches and noise to an image, and guiding the search."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from napari_restore.contract import Pixels, Sample, Task
from napari_restore.numerics.grouping import Geometry, Grouping
from napari_restore.numerics.groups import Groups
from napari_restore.numerics.noise.blocks import Blocks, Floats, cut_blocks, radii
from napari_restore.numerics.noise.estimate import noise_model
from napari_restore.numerics.noise.model import NoiseModel
from napari_restore.numerics.planes import at_least, gaussian, local_mean
from napari_restore.numerics.shrinkage import Gain, shrink

_BLOCK = 16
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
    few_photons
        Whether parts of the image hold less than about a photon per pixel.
    """

    noise: NoiseModel
    geometry: Geometry
    guides: int = 1
    few_photons: bool = False

    @classmethod
    def of(cls, sample: Sample, sigma: float | None, strength: float) -> "PatchFit":
        """Fit an image. `sigma` is in the user's units, or None to estimate the noise."""
        noise = noise_model(sample, sigma)
        depths = tuple(zip(sample.shape[1:-2], sample.spacing, strict=False))
        if not (noise.stabilisers and strength and (crops := sample.crops()[:4])):
            return cls(noise.scaled(0), Geometry(depths))
        planar = replace(noise, slice_correlation=0)
        white = [planar.whitened(noise.components(crop)) for crop in crops]
        blocks = [cut_blocks(list(planes), _BLOCK, 500) for planes in zip(*white, strict=True)]
        coarse, fine = np.transpose([_signal_power(each) for each in blocks])
        # Larger patches pay where no fine detail rises above the noise. Noise that is not plain
        # marks a microscope or a scanner, which samples more finely than it resolves.
        detail = fine[0] / max(1, coarse[0] / 60)
        zoom = 1.65 if detail < 1.2 else 1.35
        if noise.is_plain:
            zoom = 1.65 if detail < 0.3 else 1.35 if detail < 0.65 else 1.0
        zoom **= 0.5 if depths else 1  # patches of a volume are large already
        guides = 1 + int(np.count_nonzero(coarse[1:] > 0.15 * coarse[0]))
        if not noise.is_white:
            strength *= _MARGIN_IF_CORRELATED
        return cls(
            noise.scaled(strength), Geometry(depths, zoom), guides, _has_few_photons(blocks[0])
        )

    def denoised(self, tile: Pixels, denoise: Callable[[Pixels], Pixels], task: Task) -> Pixels:
        """Apply a denoiser of noise-model components to a tile, however small."""
        *_, height, width = tile.shape
        return self.noise.denoised(at_least(tile, _LEAST_SIDE), denoise, task)[..., :height, :width]

    def groups(self, white: Pixels, grouping: Grouping, task: Task, soften: bool = False) -> Groups:
        """Group the patches of whitened components.

        To `soften` an image with all its noise keeps the groups from following that noise.
        """
        guides = white = white[: self.guides]
        if soften:
            guides = gaussian(white, 0.45, 1)
        if soften and self.few_photons:
            guides = _softened_where_sparse(guides, white)
        groups = Groups(white.shape[1:], grouping)
        groups.match(guides, task)
        return groups


def shrink_components(
    groups: Groups, targets: Pixels, bases: Pixels, variances: Pixels, gain: Gain, task: Task
) -> Pixels:
    """Apply `shrink` to each component, with the same groups."""
    steps = zip(targets, bases, variances, task.split([1] * len(targets)), strict=True)
    return np.stack([shrink(groups, t, b, v, gain, part) for t, b, v, part in steps])


def _signal_power(blocks: Blocks) -> Floats:
    """Return the power above the noise's 1 at periods of about 13 and 4 pixels.

    It is taken in the few whitened blocks that have the most structure.
    """
    bands = np.array([abs(radii(_BLOCK) - 2.5) < 1, abs(radii(_BLOCK) - 7.5) < 2])
    power = blocks.power @ (bands.T / bands.sum(axis=1))
    strongest = power[np.argsort(-power[:, 0])[: len(power) // 25 + 1]]
    return np.asarray(strongest.sum(axis=0) / max(len(strongest), 1) - 1)


def _has_few_photons(blocks: Blocks) -> bool:
    """Tell whether whitened noise is lopsided in some part of the image."""
    if blocks.coverage < 0.5:  # gaps between photons look like constant areas
        return True
    _, skews = blocks.moments(blocks.power[:, 1:].mean(axis=1) < 1.2)
    return bool(np.count_nonzero(skews > 0.5) > 0.02 * len(blocks.means))


def _softened_where_sparse(guides: Pixels, white: Pixels) -> Pixels:
    """Blur `guides` where `white` consists of single photons.

    There the emptiest patch is nearest to every other, and would dim the result.
    """
    around = partial(local_mean, side=_BLOCK - 1)
    detail = np.clip(white - around(white), -10, 10)
    variance = np.maximum(around(detail * detail), 1e-3)
    skew = around(detail * detail * detail) / (variance * np.sqrt(variance))
    sparse: Pixels = np.clip(2 * skew - 0.5, 0, 1) * np.clip(4 - 2 * variance, 0, 1)
    return guides + sparse * (gaussian(white, 1.8, 4) - guides)
