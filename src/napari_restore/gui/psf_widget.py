"""The widget that makes a point spread function."""

from typing import Any

import numpy as np
from magicgui.widgets import ComboBox
from napari.viewer import Viewer

from napari_restore.attachments import PSF
from napari_restore.gui.axes import layer_spacing
from napari_restore.gui.form import Field, Form
from napari_restore.gui.job import Job
from napari_restore.gui.job_widget import Delivery, JobWidget, Work
from napari_restore.gui.kernel_view import KernelView
from napari_restore.gui.picker import Picked, Picker
from napari_restore.params import Parameter, Range, RestoreError
from napari_restore.pipeline.axes import spatial_axes, with_role
from napari_restore.psfs import Optics, describe_psf, psf_from_beads

_VOXEL = Parameter(
    name="voxel_size",
    default=None,
    help="Micrometres along Z, Y and X, or Y and X alone. With auto, they are read from the layer.",
    kind=float,
    many=True,
    choices=(),
    optional=True,
    limits=Range(0),
    advanced=False,
)


class PSFWidget(JobWidget):
    """Compute a PSF from optics, or average it from beads, and add it as a layer."""

    def __init__(self, napari_viewer: Viewer) -> None:
        self._viewer = napari_viewer
        self._picker = Picker(napari_viewer, "The image that the PSF is for, or the beads.")
        self.image, self.axes = self._picker.image, self._picker.axes
        self.source = ComboBox(
            name="source",
            label="from",
            choices=("optics", "beads"),
            tooltip="Compute the PSF, or average the single beads of the image.",
        )
        self.voxel, self.kernel = Field(_VOXEL), KernelView()
        self.form = Form(Optics, napari_viewer, self._picker)
        super().__init__(
            "Make a point spread function for Deconvolve.",
            [self.source, self.image, self.axes, self.voxel, *self.form.rows],
            outputs=[self.kernel],
        )
        self.source.changed.connect(lambda: self.form.fold(self.source.value == "optics"))
        self._picker.follow()
        self.form.fold()

    def prepare(self) -> tuple[Work, Delivery]:
        from_beads = self.source.value == "beads"
        picked = self._picker.picked() if from_beads or self.image.value is not None else None
        voxel = _VOXEL.checked(self.voxel.value)
        if voxel is None and picked is not None:
            voxel = _voxel_of(picked)
            self.voxel.show_estimate([voxel] if voxel else [])
        if voxel is None and not from_beads:
            raise RestoreError("The layer has no voxel size; untick auto, and type it.")
        optics = None if from_beads else self.form.method()

        def work(job: Job) -> tuple[PSF, list[int]]:
            if optics is not None:
                return optics.psf(voxel), []
            assert picked is not None
            axes = with_role(picked.axes, "Z")
            return psf_from_beads(
                picked.data, axes=axes, spacing=_ordered(voxel, axes), progress=job.progress
            )

        return work, lambda made: self._add(made[0], made[1], picked)

    def _add(self, psf: PSF, counts: list[int], picked: Picked | None) -> list[str]:
        axes, values = psf.axes or "", np.array(psf.values)
        scale: list[Any] = [1.0] * values.ndim
        units: list[Any] = ["pixel"] * values.ndim
        # One layer in other units would make napari drop the units of the whole scene.
        own = picked.layer.units if picked else ()
        if psf.spacing and (not own or (1 * own[-1]).check("[length]")):
            scale[-len(psf.spacing) :], units[-len(psf.spacing) :] = (
                psf.spacing,
                ["um"] * len(psf.spacing),
            )
        elif picked is not None:
            shared = min(len(spatial_axes(axes)), picked.layer.ndim)
            scale[-shared:] = picked.layer.scale[-shared:]
        self._viewer.add_image(
            values,
            name=f"PSF ({self.source.value})",
            rgb=False,
            colormap="magma",
            gamma=0.5,
            visible=picked is None,  # over the image, it would pass for a part of it
            contrast_limits=(0, float(values.max())),
            scale=scale,
            units=units,
            metadata={"psf_axes": axes, "psf_spacing": psf.spacing},
        )
        self.kernel.show_kernel(values, axes, {})
        return describe_psf(psf, counts)


def _voxel_of(picked: Picked) -> tuple[float, ...] | None:
    """Return the spacing in the order Z, Y, X. An unnamed axis with a scale of its own is Z."""
    axes = with_role(picked.axes, "Z")
    steps = dict(zip(spatial_axes(axes), layer_spacing(picked.layer, axes) or (), strict=False))
    return tuple(float(f"{steps[a]:.6g}") for a in "ZYX" if a in steps) or None


def _ordered(voxel: Any, axes: str) -> Any:
    if voxel is None or len(voxel) != len(spatial_axes(axes)):
        return voxel
    steps = dict(zip("ZYX"[-len(voxel) :], voxel, strict=True))
    return [steps[a] for a in spatial_axes(axes)]
