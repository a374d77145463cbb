"""Making a point spread function, from a microscope's optics or from an image of beads."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Annotated, Any, Literal

import numpy as np

from napari_restore.attachments import PSF
from napari_restore.contract import Task
from napari_restore.params import Advanced, Range, RestoreError, Settings
from napari_restore.pipeline.axes import (
    Layout,
    Spacing,
    checked_axes,
    spatial_axes,
    steps_of,
    with_role,
)

_STOKES_RATIO = 0.94  # excitation over emission, for common dyes
_TWO_PHOTON_RATIO = 1.75


@dataclass(frozen=True, kw_only=True)
class Optics(Settings):
    """Compute the point spread function of a microscope.

    Parameters
    ----------
    microscope
        How the image was formed. A spinning disc counts as confocal.
    na
        The numerical aperture, as engraved on the objective.
    wavelength
        The emission wavelength in nanometres. Give one for each channel.
    immersion_index
        The refractive index of the immersion: 1 for air, 1.33 for water, 1.518 for oil.
    excitation
        The excitation wavelength in nanometres, one for each channel, for confocal and two-photon
        images. When left out, it is 0.94 or 1.75 times the emission's.
    sample_index
        The refractive index of the specimen. When left out, it matches the immersion.
    depth
        How far the specimen lies beyond the coverslip, in micrometres. Where the two refractive
        indices differ, this adds spherical aberration.
    pinhole
        The diameter of the confocal pinhole, in Airy units.
    sheet_thickness
        The light sheet's full width at half maximum, in micrometres.
    """

    microscope: Literal["widefield", "confocal", "two-photon", "light-sheet"] = "widefield"
    na: Annotated[float, Range(0.02, 1.7)] = 1.4
    wavelength: Annotated[tuple[float, ...], Range(200, 2000)] = (520.0,)
    immersion_index: Annotated[float, Range(1, 1.8)] = 1.518
    excitation: Annotated[tuple[float, ...] | None, Range(200, 2000), Advanced()] = None
    sample_index: Annotated[float | None, Range(1, 1.8), Advanced()] = None
    depth: Annotated[float, Range(0, 500), Advanced()] = 0.0
    pinhole: Annotated[float, Range(0.1, 10), Advanced()] = 1.0
    sheet_thickness: Annotated[float, Range(0.2, 100), Advanced()] = 2.0

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.na >= self.immersion_index:
            raise RestoreError(
                f"na {self.na} is not below the immersion_index {self.immersion_index}; "
                "check both on the objective."
            )
        if not self.wavelength or len(self.excitation or self.wavelength) != len(self.wavelength):
            raise RestoreError("Give one wavelength, and one excitation if any, for each channel.")

    def psf(self, spacing: Spacing) -> PSF:
        """Return the PSF on the image's voxels.

        Parameters
        ----------
        spacing
            Micrometres along Z, Y and X. Two values give the plane in focus.

        Returns
        -------
        PSF
            Each channel sums to 1. There is a ``C`` axis if there are several wavelengths.
        """
        from napari_restore.numerics.optics import Lens
        from napari_restore.numerics.psf.microscope import Microscope

        axes = "YX" if len(spacing) == 2 else "ZYX"
        *deep, height, width = steps_of(spacing, axes).values()
        if len(deep) + 2 < len(spacing):
            raise RestoreError("The step along Z is unknown; give the whole voxel size.")
        voxel = (deep[0] if deep else 1.0, height, width)
        ratio = _TWO_PHOTON_RATIO if self.microscope == "two-photon" else _STOKES_RATIO
        medium = self.sample_index or self.immersion_index
        channels = []
        for n, wavelength in enumerate(self.wavelength):
            emission, excitation = (
                Lens(self.na, nanometres / 1000, self.immersion_index, medium, self.depth)
                for nanometres in (wavelength, (self.excitation or {n: ratio * wavelength})[n])
            )
            if not 0.01 < emission.airy_radius / max(height, width) < 100:
                raise RestoreError(
                    f"Pixels of {width:g} µm do not fit a resolution of "
                    f"{emission.airy_radius:.2g} µm; check that the spacing is in micrometres."
                )
            sheet = self.sheet_thickness if self.microscope == "light-sheet" else math.inf
            model = Microscope(self.microscope, emission, excitation, self.pinhole, sheet)
            reach = model.reach(voxel)
            if not deep:
                reach = (0, *(math.ceil(6 * emission.airy_radius / step) for step in voxel[1:]))
            volume = model.psf(voxel, reach)
            channels.append(PSF(volume if deep else volume[0], axes, voxel[-len(axes) :]))
        return channels[0] if len(channels) == 1 else PSF.of(channels)


def psf_from_beads(
    image: Any,
    *,
    axes: str | None = None,
    spacing: Spacing | None = None,
    progress: Callable[[float], None] | None = None,
) -> tuple[PSF, list[int]]:
    """Average the single beads of an image into a PSF.

    Beads that are clumped, saturated or close to another are left out. The result includes the
    size of the beads, so they should be well below the resolution.

    Parameters
    ----------
    image
        A plane or a stack of fluorescent beads, with any number of channels.
    axes, spacing, progress
        As in `napari_restore.run`. An unnamed axis is taken as Z.

    Returns
    -------
    psf, counts
        The PSF, and the number of beads in each channel.
    """
    from napari_restore.numerics.psf.beads import averaged

    array = np.asarray(image)
    axes = checked_axes(axes, array.shape)
    steps = steps_of(spacing, axes)
    layout = Layout(with_role(axes, "Z"), array.shape, "Z")
    positions = layout.positions()
    if len(positions) != layout.length("C") or layout.colours > 1:
        raise RestoreError(f"Beads with axes {axes} are more than one stack; pass a single one.")
    if not np.isfinite(array).all():
        raise RestoreError("The beads hold NaN or infinite values; crop or replace them first.")
    voxel = [steps[a] for a in layout.inner if a in steps] or None
    task = Task(progress) if progress else Task()
    channels, counts = [], []
    for position, part in zip(positions, task.split([1] * len(positions)), strict=True):
        beads = layout.view(array, position, ())[0]
        volume, count = averaged(beads.reshape(-1, *beads.shape[-2:]), part)
        channels.append(PSF(volume if beads.ndim == 3 else volume[0], layout.inner, voxel))
        counts.append(count)
    return channels[0] if len(channels) == 1 else PSF.of(channels), counts


def fwhm(psf: PSF) -> list[dict[str, float]]:
    """Return the full widths at half maximum of each channel of a PSF, by axis letter.

    They are in micrometres, or in pixels along an axis without spacing.
    """
    from napari_restore.numerics.psf.repair import without_background
    from napari_restore.numerics.psf.shape import widths

    axes = spatial_axes(psf.axes or "ZYX"[-psf.values.ndim :])
    steps = ((1.0,) * 3 + (psf.spacing or ()))[-len(axes) :]
    channels = psf.values.reshape(-1, *psf.values.shape[-len(axes) :]).astype(np.float64)
    return [
        {a: width * step for a, width, step in zip(axes, found, steps, strict=True)}
        for found in (widths(without_background(channel, [])) for channel in channels)
    ]


def describe_psf(psf: PSF, bead_counts: Sequence[int] = ()) -> list[str]:
    """Return lines that give the widths of a PSF, and the beads that it came from."""
    channels, known = fwhm(psf), "ZYX"[3 - len(psf.spacing or ()) :]
    lines = [
        f"FWHM along {a}: "
        + " | ".join(f"{widths[a]:.3g}" for widths in channels)
        + (" µm" if a in known else " pixels")
        for a in channels[0]
    ]
    return lines + [f"beads: {' | '.join(map(str, bead_counts))}"] * bool(bead_counts)
