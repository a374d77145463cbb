"""The table of a series of planes: how sharp each is, which is best and which are bad."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from napari_restore.contract import Row

_RIVAL_SHARE = 0.5  # of the largest area, for a plane to compete for the best focus
_BAD_SHARE = 0.5  # of the best plane's sharp fraction
_LEAST_SHARP_FRACTION = 0.1
_BLANK_SHARE = 0.1  # of the contrast that a quarter of the planes reach


class Totals(NamedTuple):
    """The areas of a plane's labels, then sums over what is not empty."""

    empty: float
    sharp: float
    blurred: float
    probability: float
    fine: float
    coarse: float

    @property
    def judged(self) -> float:
        """The area that is not empty."""
        return self.sharp + self.blurred

    @property
    def sharp_fraction(self) -> float:
        """The share of the judged area that is sharp, or 0 if all is empty."""
        return self.sharp / max(self.judged, 1)

    @property
    def fine_detail(self) -> float:
        """The contrast of fine details against that of coarse ones."""
        return (max(self.fine, 0) / self.coarse) ** 0.5 if self.coarse > 0 else 0.0


def _are_blank(planes: list[Totals], scales: Sequence[float]) -> NDArray[np.bool_]:
    """Each plane is mapped at its own range, where a closed shutter's hot pixels look sharp."""
    contrasts = np.sqrt([max(plane.coarse, 0) / max(plane.judged, 1) for plane in planes]) * scales
    return np.less(contrasts, _BLANK_SHARE * np.quantile(contrasts, 0.75))


def _best(planes: list[Totals]) -> Totals | None:
    """Near the focus several planes are wholly sharp, and only their detail tells them apart."""
    sharp, judged = max(p.sharp for p in planes), max(p.judged for p in planes)
    if sharp > _LEAST_SHARP_FRACTION * judged:
        rivals = [plane for plane in planes if plane.sharp > _RIVAL_SHARE * sharp]
    else:
        rivals = [plane for plane in planes if plane.judged > _RIVAL_SHARE * judged]
    return max(rivals, key=lambda plane: plane.fine_detail, default=None)


def focus_rows(tallies: Sequence[NDArray[np.float64]], scales: Sequence[float]) -> list[Row]:
    """Return a row for each plane's `Totals` and `Sample.scale`."""
    planes = [Totals(*tally.tolist()) for tally in tallies]
    are_blank = _are_blank(planes, scales).tolist()
    best = _best([plane for plane, is_blank in zip(planes, are_blank, strict=True) if not is_blank])
    least_fraction = max(_BAD_SHARE * best.sharp_fraction if best else 0, _LEAST_SHARP_FRACTION)
    return [
        {
            "sharp_fraction": round(plane.sharp_fraction, 4),
            "empty_fraction": round(plane.empty / (plane.empty + plane.judged), 4),
            "mean_probability": round(plane.probability / plane.judged, 4)
            if plane.judged
            else None,
            "fine_detail": round(plane.fine_detail, 4),
            "best_focus": plane is best,
            "bad_frame": is_blank or plane.sharp_fraction < least_fraction,
        }
        for plane, is_blank in zip(planes, are_blank, strict=True)
    ]
