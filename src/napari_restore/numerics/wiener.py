"""Wiener deconvolution, with a power law for the scene and an unknown boundary."""

from dataclasses import dataclass

import numpy as np
import torch

from napari_restore.contract import Pixels, Task
from napari_restore.numerics.convolver import Convolver
from napari_restore.numerics.gaps import bridged
from napari_restore.numerics.periodic import Grid, power

_ROUNDS = 20
# Errors at the border are not noise, and call for more smoothing than the noise does.
_CAUTION = 2.5
_TAIL = 6  # heavy tails keep what leaks from strong frequencies from deciding
_MOST_FREQUENCIES = 20000
_LEAST_NOISE = 0.002  # of the image's range; no PSF is exact


@dataclass(frozen=True)
class Penalty:
    """The ratio of noise to scene: `weight` times the Laplacian's response to the `exponent`."""

    weight: float
    exponent: float

    @classmethod
    def of(cls, image: Pixels, psf: Pixels, sigma: float) -> "Penalty":
        """Return the penalty under which the image's spectrum is most likely."""
        grid = Grid(np.maximum(image.shape, psf.shape).tolist(), 0)
        passed = power(grid.transfer(psf))
        used = np.flatnonzero((passed > 1e-4) & (grid.laplacian > 0))
        used = used[:: len(used) // _MOST_FREQUENCIES + 1]
        noise = sigma**2 + _LEAST_NOISE**2
        measured = grid.periodogram(bridged(image)).flat[used] / noise
        passed, laplacian = passed.flat[used], grid.laplacian.flat[used]

        def surprise(penalty: "Penalty") -> float:
            expected = 1 + passed / (penalty.weight * laplacian**penalty.exponent)
            return float(
                np.sum(np.log(expected) + (_TAIL + 1) * np.log1p(measured / (_TAIL * expected)))
            )

        weights = np.geomspace(1e-5, 1e3, 33)
        return min((cls(float(w), e) for w in weights for e in (0.5, 1, 1.5)), key=surprise)


def restored(
    image: Pixels, psf: Pixels, penalty: Penalty, device: torch.device, task: Task
) -> Pixels:
    """Filter a plane or a volume, after filling its margin and any NaN with what is predicted."""
    missing, image = np.isnan(image), bridged(image)
    convolver = Convolver(image.shape, psf, psf.shape, device)
    inside, filled = convolver.grid.observed, convolver.extended(image)
    inverse = convolver.inverse_filter(
        convolver.laplacian().pow_(penalty.exponent).mul_(_CAUTION * penalty.weight)
    )
    predictor, measured, previous = inverse * convolver.transfer, convolver.tensor(image), filled
    gaps = convolver.tensor(missing) if missing.any() else None
    for done in range(_ROUNDS):
        task.report(done / _ROUNDS)
        predicted = convolver.filtered(filled, predictor, torch.empty_like(filled))
        predicted[inside] = measured if gaps is None else predicted[inside].where(gaps, measured)
        filled, previous = torch.lerp(previous, predicted, 1 + done / (done + 3)), predicted
    return convolver.filtered(previous, inverse, torch.empty_like(measured)).cpu().numpy()
