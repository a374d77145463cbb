"""A kernel, enlarged: at its true size it is a speck in the viewer."""

from collections.abc import Mapping

import numpy as np
from magicgui.widgets import Label

from napari_restore.contract import Pixels
from napari_restore.gui.parts import pixmap


class KernelView(Label):
    """Shows a planar kernel, or a volume from above and from the side."""

    def __init__(self) -> None:
        super().__init__(name="kernel", label="kernel")
        self.visible = False

    def show_kernel(self, kernels: Pixels | None, axes: str, places: Mapping[str, int]) -> None:
        """Draw the kernel at the given places along its leading axes, or hide the view."""
        self.visible = kernels is not None
        if kernels is None:
            return
        leading = len(axes) - (3 if axes.endswith("ZYX") else 2)
        kernel = kernels[
            *(
                min(places.get(a, 0), n - 1)
                for a, n in zip(axes[:leading], kernels.shape, strict=False)
            )
        ]
        self.tooltip = f"The blur, on {' × '.join(map(str, kernel.shape))} pixels."
        if kernel.ndim == 3 and len(kernel) > 1:
            depth, height, width = kernel.shape
            views = np.zeros((max(depth, height), 2 * width + 1))
            for view, left in ((kernel.max(axis=0), 0), (kernel.max(axis=1), width + 1)):
                top = (len(views) - len(view)) // 2
                views[top : top + len(view), left : left + width] = np.sqrt(view)
            self.tooltip += " From above and from the side, with faint parts brightened."
        else:
            views = kernel.reshape(kernel.shape[-2:])
        self.native.setPixmap(pixmap(views / views.max(), "magma"))
