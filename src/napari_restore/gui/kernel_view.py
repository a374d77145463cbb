"""An estimated kernel, enlarged: at its true size it is a speck in the viewer."""

import numpy as np
from magicgui.widgets import Label
from napari.utils.colormaps import ensure_colormap
from qtpy.QtGui import QImage, QPixmap

from napari_restore.contract import Pixels

_SIDE = 160


class KernelView(Label):
    """Shows a kernel; of a stack of kernels, the one nearest to the viewer's sliders."""

    def __init__(self) -> None:
        super().__init__(name="kernel", label="kernel")

    def show_kernel(self, kernels: Pixels | None, sliders: tuple[int, ...]) -> None:
        """Draw a kernel, or hide the view if there is none."""
        self.visible = kernels is not None
        if kernels is None:
            return
        places = sliders[len(sliders) - kernels.ndim : -2]
        kernel = kernels[tuple(min(p, n - 1) for p, n in zip(places, kernels.shape, strict=False))]
        kernel = kernel.reshape(-1, *kernels.shape[-2:])[0]
        self.tooltip = (
            f"The blur of the plane in view, {kernel.shape[0]} × {kernel.shape[1]} pixels."
        )
        colours = ensure_colormap("magma").map((kernel / kernel.max()).ravel())
        rgba = np.ascontiguousarray(255 * colours, np.uint8)
        height, width = kernel.shape
        picture = QImage(rgba.tobytes(), width, height, QImage.Format.Format_RGBA8888).copy()
        self.native.setPixmap(QPixmap.fromImage(picture.scaledToHeight(_SIDE)))
