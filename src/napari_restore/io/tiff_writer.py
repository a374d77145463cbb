"""Writing OME-TIFF files."""

import math
import re
from pathlib import Path
from typing import Any

import numpy as np
import tifffile

from napari_restore.io.header import Header
from napari_restore.io.lazy import slabs
from napari_restore.pipeline.source import Array

_OME_AXES = re.compile(r"[TZC]*(YXS?|SYX)")
_CLASSIC_TIFF_BYTES = 2**32 - 2**25
_BYTES_BESIDE_A_PLANE = 512
_STRIP_BYTES = 2**20


def objection(header: Header) -> str | None:
    """Return None, as TIFF holds any axes."""
    return None


def save(path: Path, pixels: Array, header: Header, recipe: str, labels: bool) -> None:
    """Write uncompressed OME-TIFF, or for axes that OME cannot name, the same facts as JSON."""
    axes, steps = header.axes, header.steps
    options: dict[str, Any] = {"photometric": "minisblack"}
    if axes.endswith(("YXS", "SYX")) and (samples := header.length("S")) > 1:
        options = {
            "photometric": "rgb" if samples > 2 else "minisblack",
            "planarconfig": "contig" if axes.endswith("S") else "separate",
            "extrasamples": ["unassalpha"] * (samples % 2 == 0),
        }
    if "X" in steps and "Y" in steps:  # for programs that do not read OME-XML
        options["resolution"] = (1e4 / steps["X"], 1e4 / steps["Y"])
        options["resolutionunit"] = "CENTIMETER"
    planes = math.prod(n for a, n in zip(axes, header.shape, strict=True) if a not in "YXS")
    size = header.nbytes + planes * _BYTES_BESIDE_A_PLANE + len(recipe)
    row_bytes = header.length("X") * np.dtype(header.dtype).itemsize
    tifffile.imwrite(
        path,
        slabs(pixels),
        shape=header.shape,
        dtype=header.dtype,
        bigtiff=size > _CLASSIC_TIFF_BYTES,
        rowsperstrip=max(1, _STRIP_BYTES // row_bytes),
        ome=bool(_OME_AXES.fullmatch(axes)),
        metadata=_metadata(header, recipe),
        **options,
    )


def _metadata(header: Header, recipe: str) -> dict[str, Any]:
    metadata: dict[str, Any] = {"axes": header.axes}
    for letter, step in header.steps.items():
        metadata["TimeIncrement" if letter == "T" else f"PhysicalSize{letter}"] = float(step)
    if recipe:
        metadata["Description"] = recipe
    if header.channels:
        metadata["Channel"] = [{"Name": name} for name in header.channels]
    if origin := {a: float(header.origin[a]) for a in "ZYX" if a in header.origin}:
        # OME has no origin, only the position of each plane.
        stack = [(a, n) for a, n in zip(header.axes, header.shape, strict=True) if a not in "YXS"]
        metadata["Plane"] = []
        for place in np.ndindex(*(n for _, n in stack)):
            depth = sum(n for n, (a, _) in zip(place, stack, strict=True) if a == "Z")
            shift = {"Z": depth * header.steps.get("Z", 0)}
            metadata["Plane"].append(
                {f"Position{a}": start + shift.get(a, 0) for a, start in origin.items()}
                | {f"Position{a}Unit": "µm" for a in origin}
            )
    return metadata
