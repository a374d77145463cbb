"""The images under File > Open Sample. None is downloaded."""

from importlib.resources import as_file, files
from typing import Any

import numpy as np
from numpy.typing import NDArray
from skimage import data

from napari_restore import io

LayerData = list[tuple[NDArray[Any], dict[str, Any], str]]

_CHANNELS = (("nuclei", "magenta"), ("filaments", "green"))


def cells() -> LayerData:
    """Return a noisy, blurred two-channel stack of simulated cells, a layer for each channel."""
    return _channels("cells.ome.tif", "cells")


def cells_psf() -> LayerData:
    """Return the point spread functions of `cells`."""
    return _channels("cells_psf.ome.tif", "PSF")


def ct_phantom() -> LayerData:
    """Return a simulated low-dose CT slice, in Hounsfield units."""
    pixels, look = _shipped("ct_phantom.ome.tif")
    return [(pixels, look | {"name": "CT phantom", "contrast_limits": (-160, 240)}, "image")]


def shaken() -> LayerData:
    """Return a photograph with simulated camera shake."""
    pixels, look = _shipped("shaken.ome.tif")
    return [(pixels, look | {"name": "shaken"}, "image")]


def phase_cell() -> LayerData:
    """Return scikit-image's quantitative phase image of a cell."""
    return [(data.cell(), {"name": "cell"} | _calibration("YX", (0.107, 0.107)), "image")]


def histology() -> LayerData:
    """Return scikit-image's colour image of stained colonic glands."""
    return [(data.immunohistochemistry(), {"name": "histology", "rgb": True}, "image")]


def moving_clock() -> LayerData:
    """Return scikit-image's photograph of a clock, taken with a moving camera."""
    return [(data.clock(), {"name": "clock"}, "image")]


def _shipped(name: str) -> tuple[NDArray[Any], dict[str, Any]]:
    with as_file(files("napari_restore") / "sample_data" / name) as path:
        pixels, header = io.read(path)
    return np.asarray(pixels), _calibration(header.axes.removeprefix("C"), header.spacing)


def _channels(file: str, name: str) -> LayerData:
    stack, look = _shipped(file)
    look["blending"] = "additive"
    return [
        (pixels, look | {"name": f"{name}: {channel}", "colormap": colormap}, "image")
        for pixels, (channel, colormap) in zip(stack, _CHANNELS, strict=True)
    ]


def _calibration(axes: str, spacing: tuple[float, ...] | None) -> dict[str, Any]:
    return {"axis_labels": tuple(axes), "scale": spacing, "units": ("um",) * len(axes)}
