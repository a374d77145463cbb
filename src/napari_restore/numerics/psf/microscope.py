"""The point spread functions of whole microscopes. All lengths share one unit."""

import math
from dataclasses import dataclass

import numpy as np

from napari_restore.contract import Pixels
from napari_restore.numerics.optics import Lens, on_pixels, through_pinhole

_MOST_REACH = (63, 127, 127)
_STEEPEST_CONE = 1.5  # the rays beyond it carry little light


@dataclass(frozen=True)
class Microscope:
    """A way of imaging.

    Parameters
    ----------
    kind
        ``widefield``, ``confocal``, ``two-photon`` or ``light-sheet``.
    emission, excitation
        The objective at each of the two wavelengths.
    pinhole
        The confocal pinhole's diameter, in Airy units.
    sheet
        The light sheet's full width at half maximum.
    """

    kind: str
    emission: Lens
    excitation: Lens
    pinhole: float = 1.0
    sheet: float = math.inf

    @property
    def _lens(self) -> Lens:
        return self.excitation if self.kind == "two-photon" else self.emission

    def reach(self, voxel: tuple[float, float, float]) -> tuple[int, ...]:
        """Return the voxels to each side of the centre that hold nearly all of the light."""
        lens = self._lens
        depth = {"widefield": 5.0, "light-sheet": 5.0, "confocal": 3.0, "two-photon": 1.5}
        axial = min(depth[self.kind] * lens.axial_width, 1.3 * self.sheet)
        axial += min(lens.depth * abs(lens.immersion / lens.medium - 1) / 2, axial)
        cone = min(lens.spread, _STEEPEST_CONE) * axial
        lateral = 2 * lens.airy_radius + cone * (1 if depth[self.kind] > 3 else 0.3)
        steps = zip((axial, lateral, lateral), voxel, _MOST_REACH, strict=True)
        return tuple(min(math.ceil(length / step), most) for length, step, most in steps)

    def psf(self, voxel: tuple[float, float, float], reach: tuple[int, ...]) -> Pixels:
        """Return the PSF on voxels of the given size, with its brightest plane in the middle."""
        lens = self._lens
        offsets = np.arange(-reach[0], reach[0] + 1) * voxel[0]
        defocus, pinhole = lens.focus() + offsets, self.pinhole * lens.airy_radius
        corner = math.hypot((reach[1] + 1) * voxel[1], (reach[2] + 1) * voxel[2])
        radii = lens.radii(corner + pinhole * (self.kind == "confocal"))
        profiles = lens.intensity(defocus, radii)
        if self.kind == "confocal":
            lit = self.excitation.intensity(defocus, radii)
            profiles = lit * through_pinhole(profiles, radii, pinhole)
        elif self.kind == "two-photon":
            profiles = profiles**2
        elif self.kind == "light-sheet":
            profiles = profiles * 0.5 ** ((2 * offsets[:, None] / self.sheet) ** 2)
        volume = on_pixels(profiles, radii, voxel[1:], (reach[1], reach[2]))
        return np.asarray(volume / volume.sum(), np.float32)
