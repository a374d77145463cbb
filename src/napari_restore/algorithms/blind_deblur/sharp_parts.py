"""The parts of a plane that a kernel cannot have blurred, and that deconvolution would ruin."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy import fft

from napari_restore.contract import Pixels
from napari_restore.numerics.deconvolution import despiked
from napari_restore.numerics.degradations import blurred
from napari_restore.numerics.gaps import bridged
from napari_restore.numerics.planes import local_mean
from napari_restore.numerics.regularised import Regularised

_LOST_GAIN, _KEPT_GAINS = 0.08, (0.15, 0.8)
_FINEST = 0.3  # cycles per pixel, beyond which sharp images hold little
_LEAST_RATIO = 0.1  # below this, the kernel's own errors would pass for lost detail
_ABOVE_NOISE = 3.0
_MOST_ASYMMETRY = 0.1
_WINDOW, _ZONE, _MARGIN = 17, 49, 7
# A sharp part has so much of a sharp scene's lost detail, in so much of a zone. Less is asked in an
# image that is known to be partly sharp.
_EVIDENCE, _EVIDENCE_IF_PARTIAL = (0.6, 0.35), (0.25, 0.2)
_SURELY_BLURRED = 0.06


@dataclass(frozen=True)
class SharpParts:
    """Finds detail at the frequencies that a kernel removes.

    Attributes
    ----------
    kernel
        The blur.
    lost, kept
        Filters for the frequencies that it removes, and for those that it only weakens.
    ratio
        The power of the first over that of the second, in a sharp scene.
    solver, error
        The noise and the saturation, and the kernel's own error as noise.
    evidence
        What a sharp part needs.
    """

    kernel: Pixels
    lost: Pixels
    kept: Pixels
    ratio: float
    solver: Regularised
    error: float
    evidence: tuple[float, float]

    @classmethod
    def of(
        cls, kernel: Pixels, solver: Regularised, error: float, is_partial: bool
    ) -> "SharpParts":
        """Design the filters."""
        side = 4 * len(kernel) - 1  # shorter filters miss the narrow zeros of a line
        shape = (fft.next_fast_len(2 * side, real=True),) * 2
        gain = np.abs(fft.rfft2(kernel, shape))
        squares = np.add.outer(fft.fftfreq(shape[0]) ** 2, fft.rfftfreq(shape[0]) ** 2)
        passed = np.exp(-squares / _FINEST**2)

        def power(taps: Pixels) -> float:
            return float((np.abs(fft.rfft2(taps, shape)) ** 2 * passed / (squares + 1e-4)).sum())

        kept = _taps((gain > _KEPT_GAINS[0]) & (gain < _KEPT_GAINS[1]), side)
        lost = _taps(np.exp(-((gain / _LOST_GAIN) ** 2)) * passed, side)
        ratio = max(power(lost) / max(power(kept), 1e-30), _LEAST_RATIO)
        return cls(
            kernel,
            lost,
            kept,
            ratio,
            solver,
            error,
            _EVIDENCE_IF_PARTIAL if is_partial else _EVIDENCE,
        )

    @property
    def reach(self) -> int:
        """How far from a pixel the input decides whether it is spared."""
        return len(self.lost) // 2 + _WINDOW // 2 + _ZONE + _MARGIN // 2

    def found(self, colours: Pixels) -> NDArray[np.bool_]:
        """Return which pixels of a ``(colours, y, x)`` plane are sharp."""
        grey = despiked(bridged(colours.mean(axis=0)))
        noise = _ABOVE_NOISE * self.solver.noise(colours, self.error) ** 2 * (self.lost**2).sum()
        lost = local_mean(blurred(grey, self.lost) ** 2 - noise, _WINDOW)
        expected = self.ratio * local_mean(blurred(grey, self.kept) ** 2, _WINDOW)
        detail, share = self.evidence
        sure = lost > detail * expected
        if not sure.any():
            return sure
        sure &= ~_near(self._cut_off(colours), len(self.kernel) + _WINDOW)
        zone = _near(local_mean(sure, _ZONE) > share, _ZONE)
        would_show = detail * expected > noise
        return _near(zone & ~(would_show & (lost < _SURELY_BLURRED * expected)), _MARGIN)

    def _cut_off(self, colours: Pixels) -> NDArray[np.bool_]:
        """Return where a blurred image has sharp edges: clipped, padded, missing or mirrored."""
        cut = self.solver.saturation.clipped(colours) | self.solver.padded(colours)
        cut |= np.isnan(colours).any(axis=0)
        for axis in (0, 1):
            if np.abs(self.kernel - np.flip(self.kernel, axis)).sum() > _MOST_ASYMMETRY:
                np.moveaxis(cut, axis, 0)[[0, -1]] = True
        return cut


def _near(mask: NDArray[np.bool_], side: int) -> NDArray[np.bool_]:
    return local_mean(mask, side | 1) > 0.5 / side**2


def _taps(response: NDArray[Any], side: int) -> Pixels:
    """Return a filter that has about this response, and none to a constant."""
    whole = fft.irfft2(response, (len(response),) * 2)
    taps = np.roll(whole, (side // 2,) * 2, (0, 1))[:side, :side]
    taper = np.outer(*[np.hanning(side + 2)[1:-1]] * 2)
    return np.asarray(taper * (taps - np.average(taps, weights=taper)), np.float32)
