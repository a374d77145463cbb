"""LPG-PCA: local pixel grouping, then shrinkage in each group's principal components."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

import numpy as np

from napari_restore.contract import Filter, Findings, Footprint, Pixels, Sample, Task
from napari_restore.numerics.grouping import Grouping
from napari_restore.numerics.noise import white_sigma
from napari_restore.params import Advanced, Range

_FIRST = Grouping((7, 7), (5, 5), (14, 16), 32)
_SECOND = Grouping((8, 8), (6, 6), (14, 16), 64)


@dataclass(frozen=True, kw_only=True)
class LPGPCA(Filter[float]):
    """Remove noise fast, by filtering groups of similar patches in their principal components.

    Parameters
    ----------
    sigma
        Standard deviation of white Gaussian noise, in the image's own units. Estimated when
        left out.
    stages
        1 stops after the first stage, which is quicker and leaves more noise.
    """

    name: ClassVar[str] = "lpg-pca"
    title: ClassVar[str] = "LPG-PCA"

    sigma: Annotated[float | None, Range(0)] = None
    stages: Annotated[int, Range(1, 2), Advanced()] = 2

    def fit(self, sample: Sample, task: Task) -> float:
        return white_sigma(sample.crops()) if self.sigma is None else self.sigma / sample.scale

    def findings(self, fit: float, sample: Sample) -> Findings:
        return Findings({"sigma": fit * sample.scale})

    def footprint(self, fit: float) -> Footprint:
        return Footprint((90, 90), (2048, 2048), 30)

    def apply(self, tile: Pixels, fit: float, task: Task) -> Pixels:
        from scipy.ndimage import gaussian_filter, uniform_filter

        from napari_restore.numerics.groups import Groups
        from napari_restore.numerics.shrinkage import Gain, shrink

        if fit < 1e-7:
            return tile
        noisy = np.pad(tile, [(0, 0), *((0, max(16 - n, 0)) for n in tile.shape[1:])], "symmetric")
        noisy /= np.float32(fit)
        groups = Groups(noisy.shape[1:], _FIRST)
        groups.match(gaussian_filter(noisy, 0.45, axes=(1, 2)), task.part(0, 0.1))
        part = task.part(0.1, 0.4)
        result = np.stack([shrink(groups, y, y, 1, Gain(3.1, 5), part) for y in noisy])
        if self.stages == 2:
            groups = Groups(noisy.shape[1:], _SECOND)
            groups.match(result, task.part(0.4, 0.5))
            for y, x in zip(noisy, result, strict=True):
                z = y + np.float32(0.35) * (x - y)
                left = np.maximum(1 - uniform_filter((y - z) ** 2, 9), 0.1)
                x[...] = shrink(groups, z, x, left, Gain(0.7), task.part(0.5, 1))
        return result[:, : tile.shape[1], : tile.shape[2]] * np.float32(fit)
