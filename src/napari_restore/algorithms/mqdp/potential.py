"""Pair potentials that are minima of quadratics."""

from dataclasses import dataclass
from functools import cached_property, lru_cache
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike, NDArray

from napari_restore.params import RestoreError

Numbers = tuple[float, ...]

# The ranges and weights of each kind, fitted to photographs and phantoms with white noise.
_DEFAULTS: dict[str, tuple[Numbers, Numbers]] = {
    "multi-range": ((0.29, 0.74, 2.8), (40, 6.5, 0.63, 0)),
    "blake-zisserman": ((0.6,), (40,)),
    "quadratic": ((), (0.6,)),
}


@dataclass(frozen=True)
class Potential:
    """``V(Δ) = min over l of weights[l]·Δ² + constants[l]``, with Δ in noise standard deviations.

    Attributes
    ----------
    ranges
        The differences at which one quadratic takes over from the last.
    weights
        Decreasing, and one more than `ranges`.
    """

    ranges: Numbers
    weights: Numbers

    @classmethod
    @lru_cache(8)
    def of(cls, kind: str, ranges: Numbers | None, weights: Numbers | None) -> "Potential":
        """Fill in the defaults of a kind of potential, and check the rest."""
        usual_ranges, usual_weights = _DEFAULTS[kind]
        ranges = usual_ranges if ranges is None else ranges
        if kind != "multi-range" and len(ranges) != len(usual_ranges):
            raise RestoreError(
                f"The {kind} potential takes {len(usual_ranges)} range(s), not {len(ranges)}; "
                "leave ranges out, or choose multi-range."
            )
        if kind == "multi-range" and not ranges:
            raise RestoreError(
                "ranges is empty; give at least one, or leave it out for the default."
            )
        count = len(ranges) + 1 if kind == "multi-range" else 1
        if weights is None:
            # Another number of ranges gets weights along the same curve.
            places = np.linspace(0, len(usual_weights) - 1, count)
            roots = np.interp(places, range(len(usual_weights)), np.cbrt(usual_weights))
            weights = tuple(float(f"{root**3:.3g}") for root in roots)
        if len(weights) != count:
            raise RestoreError(
                f"The {kind} potential with {len(ranges)} range(s) takes {count} weight(s), "
                f"not {len(weights)}; give that many, or leave weights out."
            )
        if kind == "blake-zisserman":
            weights = (*weights, 0.0)
        if any(a >= b for a, b in (*pairwise((0, *ranges)), *pairwise(weights[::-1]))):
            raise RestoreError(
                f"Ranges {ranges} and weights {weights} are out of order; "
                "ranges must rise from above 0, and weights must fall."
            )
        return cls(ranges, weights)

    @cached_property
    def constants(self) -> NDArray[np.float64]:
        """The constant of each quadratic, which makes the potential continuous."""
        return np.cumsum([0.0, *-np.diff(self.weights) * np.square(self.ranges)])

    def __call__(self, differences: ArrayLike) -> NDArray[np.float64]:
        """Return the potential at each difference."""
        quadratics = np.multiply.outer(np.square(differences), self.weights) + self.constants
        return np.asarray(quadratics.min(axis=-1))
