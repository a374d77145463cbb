"""The search for an image's kernel: which kinds to try, and which answer to trust."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy import special

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.evidence import Evidence
from napari_restore.algorithms.blind_deblur.freeform import FreeForm, widest
from napari_restore.algorithms.blind_deblur.ringing import ringing
from napari_restore.algorithms.blind_deblur.scene import luminosity
from napari_restore.algorithms.blind_deblur.shapes import line_kernel, round_kernel
from napari_restore.algorithms.blind_deblur.view import View
from napari_restore.contract import Pixels, Task

_LONGEST_LINE = 71
# Each pair is for a camera's image and a microscope's.
# The log-likelihood by which a kernel must beat no blur. No model fits a scene exactly, so it
# grows with the number of measurements.
_LEAST_MARGIN = (3.0, 7.0)
_MARGIN_PER_FREEDOM = (0.003, 0.004)
# The edges of a sharp image are soft too, and give a kernel more concentrated than this.
_IN_FOCUS = (0.64, 0.34)
# So does a shake that mostly rests in one place, which must prove itself this many times over.
_CONCENTRATED_MARGINS = 2.5
# The more a shape can adapt, the more margins it needs.
_MARGINS = {"round": 1.0, "line": 3.0, "free-form": 2.3}
# A kernel can mimic the spectrum of a striped or textured scene, but then has no telling phase.
_MARGINS_BY_PHASE = ((0.004, 0.015), (9.0, 0.0))
_TIE = 2.0  # margins
_CAUTION = 2.0
_MOST_RINGING = 0.03


class Found(NamedTuple):
    """A kernel, and the kind of shape that it has."""

    kernel: Pixels
    shape: str


def find_kernel(view: View, size: int | None, log_weight: float, task: Task) -> Found | None:
    """Return the best supported kernel of at most `size` taps, if it clearly beats no blur."""
    side = min(view.plane.shape)
    size = min(size, side // 2 - 1 | 1) if size else widest(side)
    if not size:
        return None
    luminous = luminosity(view)
    least, per_freedom, in_focus = (
        float(np.interp(luminous, (0, 1), pair))
        for pair in (_LEAST_MARGIN, _MARGIN_PER_FREEDOM, _IN_FOCUS)
    )
    evidence = Evidence(view, luminous)
    margin = least + per_freedom * evidence.freedom

    free = FreeForm(view, evidence, size, log_weight)
    free.search(task.part(0, 0.5))
    looks_sharp = kernels.concentration(free.kernel) > in_focus
    needed = margin * (_CONCENTRATED_MARGINS if looks_sharp else 1)
    is_suspect = not looks_sharp or free.support > needed * _MARGINS["free-form"]
    shapes = [Found(round_kernel(evidence, size), "round")]
    # A repeating pattern ripples the spectrum as a line does, but its edges are sharp.
    if is_suspect:
        shapes.append(Found(line_kernel(evidence, min(size, _LONGEST_LINE)), "line"))
    candidates = [each for each in shapes if kernels.concentration(each.kernel) < in_focus]
    scores = [evidence(each.kernel) for each in candidates]
    is_confirmed = any(abs(score - free.support) < _TIE * margin for score in scores)
    if is_suspect and not is_confirmed and not free.is_convincing:
        free.search_again(task.part(0.55, 1))
    is_free_proven = free.support > max(
        needed * _MARGINS["free-form"], margin * np.interp(free.phase_gain, *_MARGINS_BY_PHASE)
    )
    pairs = zip(scores, candidates, strict=True)
    if not is_free_proven and all(score < needed * _MARGINS[each.shape] for score, each in pairs):
        return None
    # An unproven kernel that outdoes a proven shape by far has fitted the scene.
    if is_free_proven or free.support < max(scores) + _TIE * margin:
        candidates.append(Found(free.kernel, "free-form"))
        scores.append(free.support)
    found = _blended(candidates, np.array(scores) / margin)
    return found if ringing(view, found.kernel) < _MOST_RINGING else None


def _blended(candidates: list[Found], margins: NDArray[np.float64]) -> Found:
    """Return the mean of the kernels that the evidence cannot tell apart.

    They err in different ways, so their mean errs less. Too wide a kernel does far more harm than
    too narrow a one, so the concentrated ones count for more.
    """
    tied = np.flatnonzero(margins > margins.max() - _TIE)
    blurs = [candidates[n].kernel for n in tied]
    caution = _CAUTION * np.log([kernels.concentration(blur) for blur in blurs])
    weights = special.softmax(margins[tied] + caution)
    return Found(kernels.mean(blurs, weights), candidates[tied[weights.argmax()]].shape)
