"""The search for an image's kernel: which kinds to try, and which answer to trust."""

import math
from typing import NamedTuple

import numpy as np
from scipy import special

from napari_restore.algorithms.blind_deblur import kernels
from napari_restore.algorithms.blind_deblur.evidence import Evidence
from napari_restore.algorithms.blind_deblur.freeform import FreeForm, widest
from napari_restore.algorithms.blind_deblur.scene import luminosity
from napari_restore.algorithms.blind_deblur.shapes import Rings, line_kernel
from napari_restore.algorithms.blind_deblur.trial import tried
from napari_restore.algorithms.blind_deblur.view import View
from napari_restore.contract import Pixels, Task

_LONGEST_LINE = 71
# Each pair is for a camera's image and a microscope's.
# The log-likelihood by which a kernel must beat no blur. No model fits a scene exactly, so it
# grows with the number of measurements.
_LEAST_MARGIN = (4.0, 7.0)
_MARGIN_PER_FREEDOM = (0.003, 0.004)
# The edges of a sharp image are soft too, and give a kernel more concentrated than this.
_IN_FOCUS = (0.6, 0.34)
# So does a shake that mostly rests in one place, which must prove itself this many times over.
_CONCENTRATED_MARGINS = 2.5
# By the image's side. A small piece of a specimen may show no dark ground.
_LEAST_LUMINOUS = ((64, 128), (1.0, 0.0))
# The more a shape can adapt, the more margins it needs.
_MARGINS = {"round": 1.0, "line": 3.0, "free-form": 2.3}
# A kernel can mimic the spectrum of a striped or textured scene, but then has no telling phase.
_TELLING_PHASE = 0.007
_MARGINS_BY_PHASE = ((0.003, _TELLING_PHASE), (9.0, 0.0))
_PHASE_PAST_CUTOFF = 0.04
_CERTAIN_PHASE = 0.1
_WHOLE, _PHASE_OF_PIECES = 0.9, 0.02
# Layers and fibres that run one way ripple the spectrum too. Below this, the margins grow.
_ISOTROPIC = 0.08
_MOST_DISAGREEMENT = 2.0  # between the concentrations of the free-form and the round kernel
_MOST_GATHERING = 3.5
_STEEP = 0.45
_TIE = 2.0  # margins
_CAUTION = 2.0
_MOST_RINGING, _MOST_DEFICIT = 0.03, 1 / 3
_LEAST_SEEN = 0.15


class Found(NamedTuple):
    """A kernel, and the kind of shape that it has."""

    kernel: Pixels
    shape: str


class _Standard:
    """What a kernel has to show in one image. Scores are in margins."""

    def __init__(self, view: View, evidence: Evidence, is_cut_off: bool) -> None:
        least, per_freedom = (
            float(np.interp(evidence.luminous, (0, 1), pair))
            for pair in (_LEAST_MARGIN, _MARGIN_PER_FREEDOM)
        )
        luminous = max(evidence.luminous, np.interp(min(view.plane.shape), *_LEAST_LUMINOUS))
        self.in_focus = float(np.interp(luminous, (0, 1), _IN_FOCUS))
        self.margin = least + per_freedom * evidence.freedom
        self._doubt = max(_ISOTROPIC / max(view.isotropy, 1e-6), 1)
        self._is_cut_off = is_cut_off

    def looks_sharp(self, free: FreeForm) -> bool:
        # A microscope's own softness is symmetric, and no excuse for a lopsided kernel.
        is_lopsided = free.leader.phase_gain > _TELLING_PHASE
        return kernels.concentration(free.kernel) > (_IN_FOCUS[0] if is_lopsided else self.in_focus)

    def needed(self, shape: str, free: FreeForm) -> float:
        needed = _MARGINS[shape] * (_CONCENTRATED_MARGINS if self.looks_sharp(free) else 1)
        if shape != "free-form":
            return self._doubt * needed
        # A repeating texture gives a kernel in pieces, with a little phase by chance.
        phase = free.leader.phase_gain * (kernels.cohesion(free.kernel) / self._doubt) ** 2
        if self._is_cut_off and phase < _PHASE_PAST_CUTOFF:
            return math.inf
        return max(needed, self._doubt * float(np.interp(phase, *_MARGINS_BY_PHASE)))


def find_kernel(view: View, size: int | None, log_weight: float, task: Task) -> Found | None:
    """Return the best supported kernel of at most `size` taps, if it clearly beats no blur."""
    side = min(view.plane.shape)
    size = min(size, side // 2 - 1 | 1) if size else widest(side)
    if not size:
        return None
    evidence = Evidence(view, luminosity(view))
    # Of objects that the border cuts, the spectrum holds only the glow, which looks like defocus.
    if evidence.seen < _LEAST_SEEN:
        return None
    rings = Rings(evidence)
    standard = _Standard(view, evidence, rings.is_cut_off)
    margin = standard.margin

    free = FreeForm(view, evidence, size, log_weight)
    # Steep edges rule out a small blur, and the tail of a large one shows at half resolution.
    is_steep = not evidence.luminous and view.steepness > _STEEP
    if not free.search(margin if is_steep else -math.inf, task.part(0, 0.55)):
        return None
    blur = rings.round_kernel(size)
    shapes = [] if _describes_the_scene(view, rings, blur, free.kernel) else [Found(blur, "round")]
    is_suspect = not standard.looks_sharp(free)
    is_suspect |= free.support > margin * _CONCENTRATED_MARGINS * _MARGINS["free-form"]
    # A repeating pattern ripples the spectrum as a line does, but its edges are sharp.
    if is_suspect:
        shapes.append(Found(line_kernel(evidence, min(size, _LONGEST_LINE)), "line"))
    shapes = [each for each in shapes if kernels.concentration(each.kernel) < standard.in_focus]
    scored = [(evidence(each.kernel) / margin, each) for each in shapes]
    is_confirmed = any(abs(score - free.promise / margin) < _TIE for score, _ in scored)
    if is_suspect and not is_confirmed and free.promise > margin and not free.is_convincing:
        free.search_nearby(task.part(0.6, 1))

    support = free.support / margin
    is_free_proven = support > standard.needed("free-form", free)
    best = max((score for score, _ in scored), default=-math.inf)
    if any(score >= standard.needed(each.shape, free) for score, each in scored):
        # A texture's repeats add pieces to the kernel of a plainer blur.
        is_scattered = kernels.cohesion(free.kernel) < _WHOLE
        is_free_proven &= not is_scattered or free.leader.phase_gain > _PHASE_OF_PIECES
    elif not is_free_proven:
        return None
    # An unproven kernel that outdoes a proven shape by far has fitted the scene.
    if is_free_proven or support < best + _TIE:
        scored.append((support, Found(free.kernel, "free-form")))
    found = _blended({each.shape: (score, each.kernel) for score, each in scored})
    # Fine print overshoots both ways under its true kernel too.
    if found.shape == "free-form" and free.leader.phase_gain > _CERTAIN_PHASE:
        return found
    trial = tried(view, found.kernel)
    return found if trial.ringing < _MOST_RINGING and trial.deficit < _MOST_DEFICIT else None


def _describes_the_scene(view: View, rings: Rings, blur: Pixels, free_kernel: Pixels) -> bool:
    """Return whether a round kernel is likelier to describe the scene than its blur.

    Where the edges are far too sharp for it, it needs dips in the spectrum. Beads or droplets of
    one size have those too, and would shrink to points.
    """
    if rings.is_cut_off:
        return True
    least = max(_IN_FOCUS[1], _MOST_DISAGREEMENT * kernels.concentration(blur))
    if kernels.concentration(free_kernel) <= least:
        return False
    return not rings.has_dips or tried(view, blur).gathering > _MOST_GATHERING


def _blended(scored: dict[str, tuple[float, Pixels]]) -> Found:
    """Return the mean of the kernels that the evidence cannot tell apart, given by shape.

    They err in different ways, so their mean errs less. Too wide a kernel does far more harm than
    too narrow a one, so the concentrated ones count for more.
    """
    scores = {shape: score for shape, (score, _) in scored.items()}
    least = max(scores.values()) - _TIE
    tied = {shape: blur for shape, (score, blur) in scored.items() if score > least}
    is_round = max(tied, key=lambda shape: scores[shape] - _MARGINS[shape]) == "round"
    if is_round:
        # Whatever direction the others have comes from the scene.
        tied.pop("line", None)
        if "free-form" in tied:
            tied["free-form"] = kernels.rounded(tied["free-form"])
    caution = _CAUTION * np.log([kernels.concentration(blur) for blur in tied.values()])
    weights = special.softmax([scores[shape] for shape in tied] + caution)
    shape = "round" if is_round else list(tied)[weights.argmax()]
    return Found(kernels.mean(list(tied.values()), weights), shape)
