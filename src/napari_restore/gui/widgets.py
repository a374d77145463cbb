"""The widget classes that napari.yaml names: one for each method, under the method's name."""

from napari_restore.algorithms import METHODS
from napari_restore.gui.method_widget import MethodWidget

globals().update(
    (method.__name__, type(f"{method.__name__}Widget", (MethodWidget,), {"method": method}))
    for method in METHODS
)
