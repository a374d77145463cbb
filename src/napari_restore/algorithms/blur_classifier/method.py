"""The blur classifier as the pipeline runs it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, ClassVar

import numpy as np
from numpy.typing import NDArray

from napari_restore.attachments import Weights
from napari_restore.contract import Measure, Measurement, Pixels, Row, Sample, Task, Window
from napari_restore.params import Advanced, Range

if TYPE_CHECKING:
    from napari_restore.algorithms.blur_classifier.spectra import Spectrum
    from napari_restore.algorithms.blur_classifier.verdicts import Verdict

UNDETERMINED, SHARP, MOTION, DEFOCUS, JOINT = range(5)

_LEAST_SIDE = 48
_WIDE_BLUR = 20  # pixels across, from which a window shows a blur better at half the size
_BINNINGS = (2, 4, 8)
_LEAST_BINNED_SIDE = 256
_CLEAR_CONFIDENCE = 0.75


@dataclass(frozen=True, kw_only=True)
class BlurClassifier(Measure):
    """Name the blur of each plane and tile: sharp, motion, defocus, joint or undetermined.

    Parameters
    ----------
    tile_size
        The least side of the tiles in the labels, in pixels. Larger tiles are judged more reliably.
    min_confidence
        Answer "undetermined" when no class reaches this probability.
    weights
        A network that `napari-restore train blur-classifier` wrote, in place of the shipped one.
    """

    name: ClassVar[str] = "blur-classifier"
    title: ClassVar[str] = "Blur Classifier"
    label_names: ClassVar[tuple[str, ...]] = ("undetermined", "sharp", "motion", "defocus", "joint")
    fewest_shared: ClassVar[int] = 256**2

    tile_size: Annotated[int, Range(128, 1024)] = 192
    min_confidence: Annotated[float, Range(0, 1), Advanced()] = 0.4
    weights: Annotated[Weights | None, Advanced()] = None

    def measure(self, sample: Sample, task: Task) -> Measurement:
        from napari_restore.algorithms.blur_classifier.spectra import centred, total
        from napari_restore.algorithms.blur_classifier.survey import rows_of_tiles, spectra_of

        def surveyed(row: list[Window], _: Task) -> tuple["Spectrum", list["Verdict"]]:
            spectra = spectra_of(row, sample)
            return total(spectra), self._judged(spectra, sample)

        rows, tiles, whole = rows_of_tiles(sample, self.tile_size), [], total([])
        surveys = task.part(0, 0.7).map(surveyed, rows, share=len(rows) > 2)
        for row, (spectrum, verdicts) in zip(rows, surveys, strict=True):
            whole = total([whole, spectrum])
            for window, verdict in zip(row, verdicts, strict=True):
                tiles.append((window, self._label(verdict), self._row(verdict) | verdict.bands))
        (verdict,) = verdicts if len(tiles) == 1 else self._judged([whole], sample)
        verdict = self._at_best_scale(verdict, sample, task.part(0.7, 1))
        return Measurement(self._row(verdict), tiles, _picture(centred(whole.logarithm)))

    def _judged(self, spectra: Sequence["Spectrum"], sample: Sample) -> list["Verdict"]:
        from napari_restore.algorithms.blur_classifier.verdicts import stored_arrays, verdicts

        is_tiny = min(sample.shape[1:]) < _LEAST_SIDE
        certain = np.eye(len(self.label_names), dtype=np.float32)[UNDETERMINED]
        found = zip(spectra, verdicts(spectra, stored_arrays(self.weights)), strict=True)
        return [
            replace(verdict, chances=certain) if is_tiny or spectrum.is_flat else verdict
            for spectrum, verdict in found
        ]

    def _at_best_scale(self, best: "Verdict", sample: Sample, task: Task) -> "Verdict":
        """Judge the plane again at halving sizes while a wider blur may be showing."""
        for binning in _BINNINGS:
            side = min(sample.shape[1:]) // binning
            is_wide = 2 * _extent(best) > _WIDE_BLUR * binning and side >= _LEAST_BINNED_SIDE
            # A blur much wider than a window leaves only noise, grain and thin streaks in it.
            may_hide_blur = not _is_clearly_blurred(best) and side > _LEAST_BINNED_SIDE
            if not (is_wide or may_hide_blur):
                break
            part = task.part(1 - 2 / binning, 1 - 1 / binning)
            (coarse,) = self._judged([_binned_spectrum(sample, binning, part)], sample)
            if _is_clearly_blurred(coarse) or (is_wide and _extent(coarse)):
                best = replace(
                    coarse, length=coarse.length * binning, radius=coarse.radius * binning
                )
        return best

    def _label(self, verdict: "Verdict") -> int:
        is_sure = verdict.chances.max() >= self.min_confidence
        return int(verdict.chances.argmax()) if is_sure else UNDETERMINED

    def _row(self, verdict: "Verdict") -> Row:
        label = self._label(verdict)
        moves, is_defocused = label in (MOTION, JOINT), label in (DEFOCUS, JOINT)
        return {
            "blur_type": self.label_names[label],
            "confidence": round(float(verdict.chances.max()), 3),
            "motion_length": round(verdict.length, 1) if moves else None,
            "motion_angle": round(verdict.degrees, 1) % 180 if moves else None,
            "defocus_radius": round(verdict.radius, 1) if is_defocused else None,
        }


def _binned_spectrum(sample: Sample, binning: int, task: Task) -> "Spectrum":
    from napari_restore.algorithms.blur_classifier.spectra import total
    from napari_restore.algorithms.blur_classifier.survey import rows_of_tiles, spectra_of

    rows = rows_of_tiles(sample, _LEAST_BINNED_SIDE, binning)
    return total(task.map(lambda row, _: total(spectra_of(row, sample, binning)), rows))


def _extent(verdict: "Verdict") -> float:
    """Return the width of the likeliest blur in pixels, or 0 if that is no blur."""
    length, diameter = verdict.length, 2 * verdict.radius
    extents = {MOTION: length, DEFOCUS: diameter, JOINT: max(length, diameter)}
    return extents.get(int(verdict.chances.argmax()), 0)


def _is_clearly_blurred(verdict: "Verdict") -> bool:
    return bool(verdict.chances[[MOTION, DEFOCUS, JOINT]].max() > _CLEAR_CONFIDENCE)


def _picture(log_spectrum: Pixels) -> NDArray[np.uint8]:
    # The few lowest frequencies would use up most of the grey levels.
    low, high = np.sort(log_spectrum, axis=None)[[80, -80]]
    unit = np.clip((log_spectrum - low) / max(high - low, 1), 0, 1)
    return np.asarray(np.rint(255 * unit), np.uint8)
