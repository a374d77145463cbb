"""The widget classes that napari.yaml names: one for each method, under the method's name."""

from napari_restore import algorithms
from napari_restore.auto import METHODS
from napari_restore.gui.method_widget import MethodWidget
from napari_restore.gui.plane_views import BlurTypeView, FocusView
from napari_restore.gui.potential_view import PotentialView

_PANELS: dict[type, tuple[type, ...]] = {
    algorithms.MQDP: (PotentialView,),
    algorithms.PMNet: (FocusView,),
    algorithms.BlurClassifier: (BlurTypeView,),
}

for _method in METHODS:
    _attributes = {"method": _method, "panels": _PANELS.get(_method, ())}
    globals()[_method.__name__] = type(f"{_method.__name__}Widget", (MethodWidget,), _attributes)
