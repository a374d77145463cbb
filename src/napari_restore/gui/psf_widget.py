"""The widget that makes a point spread function."""

from typing import Any

import numpy as np
from magicgui.widgets import ComboBox
from napari.viewer import Viewer

from napari_restore.attachments import PSF
from napari_restore.gui.axes import is_calibrated, layer_steps
from napari_restore.gui.form import Field, Form
from napari_restore.gui.job import Job
from napari_restore.gui.job_widget import Delivery, JobWidget, Work
from napari_restore.gui.kernel_view import KernelView
from napari_restore.gui.layers import laid_out
from napari_restore.gui.picker import Picked, Picker
from napari_restore.params import Parameter, Range, RestoreError
from napari_restore.pipeline.axes import spacing_of, trailing_steps, with_role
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
        picked = self._picker.picked("Z" * from_beads) if from_beads or self.image.value else None
        voxel: Any = _VOXEL.checked(self.voxel.value)
        if voxel is None and picked is not None and (voxel := _voxel_of(picked)):
            self.voxel.show_estimate([voxel])
        if not from_beads and (voxel is None or None in voxel):
            raise RestoreError(
                "The layer has no voxel size, or none along Z; untick auto and type it."
            )
        optics = None if from_beads else self.form.method()

        def work(job: Job) -> tuple[PSF, list[int]]:
            if optics is not None:
                return optics.psf(voxel), []
            assert picked is not None
            steps = trailing_steps(voxel)
            spacing = spacing_of(steps, picked.axes)
            return psf_from_beads(
                picked.data, axes=picked.axes, spacing=spacing, progress=job.progress
            )

        return work, lambda made: self._add(made[0], made[1], picked)

    def _add(self, psf: PSF, counts: list[int], picked: Picked | None) -> list[str]:
        axes, values = psf.axes or "", np.array(psf.values)
        self.kernel.show_kernel(values, axes, {})
        steps = trailing_steps(psf.spacing)
        place: dict[str, Any] = {
            "scale": [steps.get(a, 1) for a in axes],
            "units": ["um" if a in steps else "pixel" for a in axes],
        }
        if picked is not None:
            # Other units or other sliders than the image's would upset the whole scene.
            own = with_role(picked.axes, "Z" * ("Z" in axes))[: picked.layer.ndim]
            extra = "".join(letter for letter in axes if letter not in own)
            values, kept = laid_out(values, axes, extra + own)
            axes = "".join((extra + own)[n] for n in kept)
            fillers = {"scale": 1, "units": "pixel"}
            place = {
                key: [*[filler] * len(extra), *getattr(picked.layer, key)][kept[0] :]
                for key, filler in fillers.items()
            }
        self._viewer.add_image(
            values,
            name=f"PSF ({self.source.value})",
            rgb=False,
            colormap="magma",
            gamma=0.5,
            visible=picked is None,  # over the image, it would pass for a part of it
            contrast_limits=(0, float(values.max())),
            metadata={"psf_axes": axes, "psf_spacing": psf.spacing},
            **place,
        )
        return describe_psf(psf, counts)


def _voxel_of(picked: Picked) -> Any:
    """Return the spacing in the order Z, Y, X. An unnamed axis is taken as Z."""
    axes = with_role(picked.axes, "Z")
    if not is_calibrated(picked.layer, axes):
        return None
    steps = {a: float(f"{step:.6g}") for a, step in layer_steps(picked.layer, axes).items()}
    return spacing_of(steps, "ZYX"["Z" not in axes :])
