"""The axes and calibration that the dialects of TIFF state."""

from typing import Any

import tifffile
from tifffile import PHOTOMETRIC, TiffFile

from napari_restore.io.header import Header
from napari_restore.io.units import converted, known_steps

_COLOURS = (PHOTOMETRIC.RGB, PHOTOMETRIC.YCBCR)


def header_of(tiff: TiffFile, index: int) -> Header:
    """Describe a series as it is stored."""
    series = tiff.series[index]
    page, axes = series.keyframe, series.axes
    # Samples that are neither colours nor grey with alpha are channels.
    is_colour = page.photometric in _COLOURS and page.samplesperpixel <= 4
    if not is_colour and not (page.samplesperpixel == 2 and any(page.extrasamples)):
        axes = axes.replace("S", "Q" if "C" in axes else "C")
    facts = ome_facts(tiff, index)
    steps = known_steps(_ome_steps(facts) or _other_steps(tiff, index))
    plane = next(iter(_listed(facts.get("Plane"))), {})
    origin = {
        a: converted(a, plane.get(f"Position{a}"), plane.get(f"Position{a}Unit")) for a in "ZYX"
    }
    names = [channel.get("Name") for channel in _listed(facts.get("Channel"))]
    return Header(
        series.shape,
        axes,
        series.dtype,
        steps,
        origin={a: start for a, start in origin.items() if start and a in steps},
        channels=() if None in names else tuple(map(str, names)),
    )


def ome_facts(tiff: TiffFile, index: int) -> dict[str, Any]:
    """Return OME's facts about an image and its pixels, from XML or from tifffile's JSON."""
    kind = tiff.series[index].kind
    if kind == "ome" and tiff.ome_metadata:
        image = _listed(tifffile.xml2dict(tiff.ome_metadata)["OME"]["Image"])[index]
        return {**image, **image["Pixels"]}
    return tiff.shaped_metadata[index] if kind == "shaped" and tiff.shaped_metadata else {}


def _listed(elements: Any) -> list[dict[str, Any]]:
    """Return XML elements as a list, also when there is one or none."""
    found = elements if isinstance(elements, list) else [elements]
    return [element for element in found if isinstance(element, dict)]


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
    # Dots per inch are a print setting, not a calibration.
    in_centimetres = series.keyframe.resolutionunit == tifffile.RESUNIT.CENTIMETER
    unit = imagej.get("unit", "cm" if in_centimetres else "")
    x, y = series.keyframe.resolution
    depth = imagej.get("spacing", int("Z" in series.axes and bool(imagej)))  # ImageJ omits a 1
    return {
        "X": converted("X", 1 / x if x else 0, unit),
        "Y": converted("Y", 1 / y if y else 0, imagej.get("yunit", unit)),
        "Z": converted("Z", depth, imagej.get("zunit", unit)),
        "T": converted("T", imagej.get("finterval"), imagej.get("tunit", "s")),
    }
