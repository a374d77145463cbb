"""The axes and calibration that the dialects of TIFF state."""

from contextlib import suppress
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np
from tifffile import PHOTOMETRIC, RESUNIT, TiffFile, TiffPageSeries

from napari_restore.io.header import Header, with_trailing_channels
from napari_restore.io.tiff_sets import ome_root
from napari_restore.io.units import converted, known_steps

_COLOURS = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)
# Dots per inch are a print setting, not a calibration.
_RESOLUTION_UNITS: dict[int, str] = {
    RESUNIT.CENTIMETER: "cm",
    RESUNIT.MILLIMETER: "mm",
    RESUNIT.MICROMETER: "um",
}
_UNCALIBRATED = (2**32 - 1, 2**31 - 1)  # what Micro-Manager makes of a pixel size of 0
_TIMING_JITTER = 0.25  # of the interval between frames


def header_of(tiff: TiffFile, index: int) -> Header:
    """Describe a series as it is stored."""
    series, facts = tiff.series[index], ome_facts(tiff, index)
    planes = _listed(facts.get("Plane"))
    stated = _ome_steps(facts)
    others = {} if "X" in stated else _other_steps(tiff, index)
    steps = known_steps({"T": _interval(planes)}) | known_steps(others) | known_steps(stated)
    plane = next(iter(planes), {})
    origin = {
        a: converted(a, plane.get(f"Position{a}"), plane.get(f"Position{a}Unit")) for a in "ZYX"
    }
    names = [channel.get("Name") for channel in _listed(facts.get("Channel"))]
    return Header(
        series.shape,
        _axes(series, is_guessed=series.kind == "shaped" and "axes" not in facts),
        series.dtype,
        steps,
        origin={a: start for a, start in origin.items() if start and a in steps},
        channels=() if None in names else tuple(map(str, names)),
    )


def ome_facts(tiff: TiffFile, index: int) -> dict[str, Any]:
    """Return OME's facts about an image and its pixels, from XML or from tifffile's JSON."""
    kind = tiff.series[index].kind
    if kind == "shaped" and tiff.shaped_metadata:
        return tiff.shaped_metadata[index]
    image = _ome_image(tiff, index) if kind in ("ome", "mmstack") else None
    if image is None or (pixels := image.find("{*}Pixels")) is None:
        return {}
    # tifffile's own parser would turn a channel called "01" or "488,561" into numbers.
    parts = {n: [e.attrib for e in pixels.iterfind(f"{{*}}{n}")] for n in ("Channel", "Plane")}
    return {**pixels.attrib, **parts, "Description": image.findtext("{*}Description", "")}


def _ome_image(tiff: TiffFile, index: int) -> Element | None:
    """Find the description of a series. Images whose pixels are elsewhere are no series."""
    root, series = ome_root(tiff), tiff.series[index]
    images = [] if root is None else root.findall("{*}Image")
    images = [image for image in images if image.find("{*}Pixels/{*}TiffData") is not None]
    if series.kind == "ome" and len(images) != len(tiff.series):
        images = [image for image in images if image.get("Name", "") == series.name]
        index = sum(other.name == series.name for other in tiff.series[:index])
    return images[index] if index < len(images) else None


def _axes(series: TiffPageSeries, is_guessed: bool) -> str:
    page, axes = series.keyframe, series.axes
    samples = page.samplesperpixel
    is_colour = page.photometric in _COLOURS and samples <= 4
    if is_guessed and "S" not in axes:
        return with_trailing_channels(axes, series.shape)
    # Unless told otherwise, tifffile and scikit-image save any three or four planes as RGB(A).
    if is_guessed and is_colour:
        is_planar, is_8_bit = not axes.endswith("S"), series.dtype == np.uint8
        is_colour = not (is_planar and samples == 4) if is_8_bit else not is_planar and samples == 3
        if not is_colour and axes == "SYX":
            return "QYX"
    # Samples that are neither colours nor grey with alpha are channels.
    if is_colour or (samples == 2 and any(page.extrasamples)):
        return axes
    return axes.replace("S", "Q" if "C" in axes else "C")


def _listed(elements: Any) -> list[dict[str, Any]]:
    """Return elements as a list, also when there is one or none."""
    found = elements if isinstance(elements, list) else [elements]
    return [element for element in found if isinstance(element, dict)]


def _interval(planes: list[dict[str, Any]]) -> float:
    """Return the seconds between frames from their time stamps, or 0 if they are uneven."""
    starts: dict[int, float] = {}
    for plane in planes:
        with suppress(KeyError, TypeError, ValueError):  # a bad stamp must not cost the pixels
            seconds = converted("T", plane["DeltaT"], plane.get("DeltaTUnit", "s"))
            starts.setdefault(int(plane["TheT"]), seconds)
    if len(starts) < 2:
        return 0
    frames, times = np.transpose(sorted(starts.items()))
    gaps = np.diff(times) / np.diff(frames)
    return float(gaps.mean()) if np.allclose(gaps, gaps.mean(), _TIMING_JITTER, 0) else 0


def _ome_steps(facts: dict[str, Any]) -> dict[str, float]:
    keys = {"T": "TimeIncrement"} | {a: f"PhysicalSize{a}" for a in "ZYX"}
    return {
        a: converted(a, facts[key], facts.get(f"{key}Unit", "s" if a == "T" else "µm"))
        for a, key in keys.items()
        if key in facts
    }


def _other_steps(tiff: TiffFile, index: int) -> dict[str, float]:
    if lsm := tiff.lsm_metadata:
        steps = {a: converted(a, lsm.get(f"VoxelSize{a}"), "m") for a in "ZYX"}
        return steps | {"T": converted("T", lsm.get("TimeIntervall"), "s")}
    series, imagej = tiff.series[index], tiff.imagej_metadata or {}
    # Micro-Manager gives the resolution in centimetres, and only the Z step in ImageJ's unit.
    tagged = _RESOLUTION_UNITS.get(series.keyframe.resolutionunit)
    unit = imagej.get("unit", tagged)
    x, y = (0 if each in _UNCALIBRATED else each for each in series.keyframe.resolution)
    depth = imagej.get("spacing", int("Z" in series.axes and bool(imagej)))  # ImageJ omits a 1
    return {
        "X": converted("X", 1 / x if x else 0, tagged or unit),
        "Y": converted("Y", 1 / y if y else 0, imagej.get("yunit", tagged or unit)),
        "Z": converted("Z", depth, imagej.get("zunit", unit)),
        "T": converted("T", imagej.get("finterval"), imagej.get("tunit", "s")),
    }
