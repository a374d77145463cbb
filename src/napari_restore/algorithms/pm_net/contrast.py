"""Local contrast against local noise: whether there is anything to judge, and how fine it is."""

import torch
from torch import Tensor
from torch.nn import functional

from napari_restore.algorithms.pm_net.network import enlarged

CELL, BLOCK = 4, 64
_LEAST_STRUCTURE = 0.002  # of the area; one bead gives more, and noise less
_LEAST_RATIO = 3.0  # of contrast to noise, as variances. White noise gives 1.0 ± 0.3.
_LEAST_CONTRAST = 0.004**2  # about one level in 255
_GRAIN_RATIO, _MOST_GRAIN = 25.0, 0.025**2  # anything stronger is a texture


def contrast_planes(image: Tensor) -> Tensor:
    """Return three planes with a value for each cell of a ``(n, colours, y, x)`` image.

    The first is positive where there is structure. The others are the variances, less that of
    the noise, of details about 4 and about 30 pixels in size.
    """
    height, width = image.shape[-2:]
    grey = image.mean(1, keepdim=True).clamp_(-1e3, 1e3)
    grey = functional.pad(grey, (0, -width % CELL, 0, -height % CELL), "replicate")
    rows = grey[..., ::2, :] + grey[..., 1::2, :]
    quarters = (rows[..., ::2] + rows[..., 1::2]) / CELL**2
    a, b, c, d = functional.pixel_unshuffle(quarters, 2).chunk(4, dim=1)
    # Of a cell's Haar coefficients the diagonal holds least of the scene, and as much of the noise.
    means, noise = a + b + c + d, (a - b - c + d).square()
    fine = ((a + b - c - d).square() + (a - b + c - d).square()) / 2
    coarse = (means - _local_mean(means, 9)).square()
    excess = _local_mean(coarse - _LEAST_RATIO * noise, 7) - _LEAST_CONTRAST
    return torch.cat([excess, fine - noise, coarse - noise], 1)


def far_from_structure(contrast: Tensor) -> Tensor:
    """Return 1 for each block that has next to no structure within about 300 pixels, else 0."""
    shares = functional.avg_pool2d((contrast[:, :1] > 0).float(), BLOCK // CELL, ceil_mode=True)
    return (_local_mean(shares, 9) < _LEAST_STRUCTURE).float()


def without_grain(contrast: Tensor) -> Tensor:
    """Return the contrast planes, with no structure where there is only a faint, even grain.

    Noise in bands, or shared by neighbours, has too much coarse contrast to be known as noise in
    one place. It shows as fine detail that no block within about 300 pixels is free of.
    """
    cells = BLOCK // CELL
    if min(contrast.shape[-2:]) < cells:
        return contrast
    fine = functional.avg_pool2d(contrast[:, 1:2], cells)
    least = -functional.max_pool2d(-fine, 9, 1, 4)
    grain = functional.pad((_GRAIN_RATIO * least).clamp_(0, _MOST_GRAIN), (0, 1, 0, 1), "replicate")
    excess = contrast[:, :1] - enlarged(grain, cells, contrast, "nearest")
    return torch.cat([excess, contrast[:, 1:]], 1)


def _local_mean(maps: Tensor, side: int) -> Tensor:
    """Average over a square of cells, as far as the image goes."""
    both = functional.pad(torch.cat([maps, torch.ones_like(maps[:1])]), (side // 2,) * 4)
    sums = functional.avg_pool2d(functional.avg_pool2d(both, (side, 1), 1), (1, side), 1)
    return sums[:-1] / sums[-1:]
