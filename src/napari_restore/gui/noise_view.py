"""The measured noise variance against intensity."""

from typing import Any

from napari_restore.estimates import by_channel
from napari_restore.gui.plot import Plot, Series


class NoiseView(Plot):
    """Shows a curve for each channel or colour, from the middle image of a series."""

    def __init__(self) -> None:
        super().__init__(
            name="noise",
            tooltip="<p>Circles: the variance measured in flat areas. Line: what the filter "
            "assumed. Each channel has its own colour.</p>",
        )
        self.visible = False

    def show_noise(self, step: dict[str, Any]) -> None:
        """Draw the curves of a recipe step, or hide the view if it has none."""
        middles = [images[len(images) // 2] for images in by_channel(step)]
        curves = [curve for image in middles for curve in image.get("variance_curves", [])]
        series = [Series(c["intensity"], c["model"], c["measured"]) for c in curves]
        self.draw(series, "intensity", "noise variance")
