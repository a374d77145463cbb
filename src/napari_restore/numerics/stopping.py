"""Choosing the number of rounds of Richardson-Lucy, by how well they predict hidden pixels."""

from collections.abc import Iterator

import numpy as np
import torch
from numpy.typing import NDArray
from scipy import ndimage, special

from napari_restore.contract import Pixels, Task
from napari_restore.numerics import neighbours
from napari_restore.numerics.levels import Levels
from napari_restore.numerics.richardson_lucy import Solver

_HELD_OUT = 0.08
_PATIENCE, _LEAST_PATIENCE = 0.15, 5  # a share of the best number of rounds, plus so many
_MOST_MISFIT = 8  # times the noise's variance
_LEAST_BRIGHT_ROUNDS, _LEAST_BRIGHT_PATIENCE = 10, 30


def best_rounds(
    image: Pixels,
    psf: Pixels,
    levels: Levels,
    grain: int,
    most: int,
    device: torch.device,
    task: Task,
) -> int:
    """Return the number of rounds, up to `most`, after which hidden pixels are predicted best.

    That is the earlier of the best for the pixels and the best for their fine detail. Haze keeps
    improving the first long after sharp features have begun to overshoot.

    Where the pixels are missed by far more than their noise, the errors come from a few bright
    peaks, which a narrow PSF does not give away. They rise and fall by chance. Then the detail has
    no say, the first rounds are done in any case, and the search goes on for longer.

    A hidden pixel takes a block of `grain` pixels a side with it, so that neighbours which share
    its noise do not give it away.
    """
    image = np.ma.filled(image, np.nan)
    unseen = levels.unseen(image)
    scored = np.random.default_rng(0).random(image.shape, np.float32) < _HELD_OUT / grain**2
    scored &= ~unseen
    hidden = unseen | (ndimage.maximum_filter(scored, grain) if grain > 1 else scored)
    counts = np.maximum(image[scored] - levels.zero, 0, dtype=np.float64)
    errors = _errors(Solver(image, psf, levels, hidden, device), scored, counts)
    history, most_misfit = [], _MOST_MISFIT * levels.photon * counts.size
    for done in range(1, most + 1):
        task.report(done / (done + 30))
        history.append(next(errors))
        for_pixels, for_detail = np.argmin(history, axis=0)
        best, patience = int(for_pixels) + 1, _LEAST_PATIENCE
        if history[for_detail][0] <= most_misfit:
            best = min(best, int(for_detail) + 1)
        elif history[for_pixels][0] > most_misfit:
            best, patience = max(best, min(done, _LEAST_BRIGHT_ROUNDS)), _LEAST_BRIGHT_PATIENCE
        if done >= (1 + _PATIENCE) * best + patience:
            break
    return best


def _errors(
    solver: Solver, scored: NDArray[np.bool_], counts: NDArray[np.float64]
) -> Iterator[tuple[float, float]]:
    """Yield for each round the deviance of the scored pixels, and the error of their detail.

    The detail of the counts would involve neighbours that the solver has seen. But the change in
    its squared error is the pixels' own error times the change in the predicted detail. So that
    error is known up to a constant.
    """
    places = torch.from_numpy(np.flatnonzero(scored)).to(solver.scene.device)
    soft, scratch = solver.scene.new_empty(2, *scored.shape)
    detail_error, before = 0.0, None
    while True:
        expected = solver.step()
        neighbours.smooth(soft.copy_(expected), scratch)
        means, around = (v.view(-1)[places].cpu().numpy().astype(float) for v in (expected, soft))
        error, detail = means - counts, means - around
        if before is not None:
            detail_error += np.sum((error + before[0]) * (detail - before[1]))
        before = error, detail
        yield 2 * np.sum(special.kl_div(counts, means)), detail_error
