"""MQDP's pair potential, as the form describes it."""

import numpy as np
from napari.viewer import Viewer

from napari_restore.algorithms import MQDP
from napari_restore.gui.form import Form
from napari_restore.gui.plot import Plot, Series
from napari_restore.params import RestoreError


class PotentialView(Plot):
    """Follows the fields of an MQDP form, and is hidden while they describe no potential."""

    def __init__(self, form: Form, viewer: Viewer) -> None:
        super().__init__(
            name="potential_plot",
            tooltip="<p>What a difference between neighbours costs, in noise standard deviations. "
            "Where the curve is flat, an edge keeps its contrast.</p>",
        )
        self._form = form
        form.on_change(self._redraw)
        self._redraw()

    def show_result(self, *_: object) -> None:
        """Do nothing, as the potential does not depend on the image."""

    def _redraw(self) -> None:
        try:
            method = self._form.method()
        except RestoreError:
            self.visible = False
            return
        assert isinstance(method, MQDP)
        potential = method.pair_potential()
        differences = np.linspace(0, 1.5 * max(potential.ranges, default=2), 200)
        self.draw(
            [Series(differences.tolist(), potential(differences).tolist())],
            "difference / σ",
            "cost",
        )
