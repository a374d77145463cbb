"""Sorting DICOM frames into stacks, by where they lie and not by the names of their files."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from napari_restore.io.dicom_frames import Frame, frames_of
from napari_restore.params import RestoreError

_SAME_PLACE = 1e-3  # mm, and also for direction cosines
_ROUNDED_POSITION = 0.1  # mm; some scanners state positions to one decimal


@dataclass(frozen=True)
class Stack:
    """Frames in C order along the axes that come before Y and X.

    Attributes
    ----------
    stride
        The way from a slice to the next in millimetres, if the frames' positions tell it.
    """

    frames: Sequence[Frame]
    axes: str
    shape: tuple[int, ...]
    stride: NDArray[np.float64] | None = None


def grouped(frames: Iterable[Frame]) -> list[list[Frame]]:
    """Gather the frames of each image, by series number and with localisers last."""
    groups: dict[object, list[list[Frame]]] = defaultdict(list)
    seen = set()
    for frame in frames:
        identity = frame.instance, frame.kind, frame.order, frame.position, frame.orientation
        if frame.position and identity in seen:
            continue  # a copy of a file
        seen.add(identity)
        geometry = frame.orientation + frame.pixel_spacing
        alike = groups[frame.kind, frame.is_localiser, len(frame.position), len(geometry)]
        for group in alike:
            if np.allclose(geometry, group[0].orientation + group[0].pixel_spacing, 0, _SAME_PLACE):
                group.append(frame)
                break
        else:
            alike.append([frame])
    found = [group for alike in groups.values() for group in alike]
    return sorted(found, key=lambda g: (g[0].is_localiser, g[0].series_number, -len(g)))


def images_among(files: Sequence[Path]) -> list[Path]:
    """Return the folder of DICOM files if any of them belong together, or else the images."""
    frames: list[Frame] = []
    images = []
    for file in files:
        try:
            frames += frames_of(file)
            images += [file] * bool(frames_of(file))
        except RestoreError:
            images.append(file)  # reading it will say what is wrong
    is_series = any(len({frame.path for frame in group}) > 1 for group in grouped(frames))
    return [files[0].parent] if is_series else images


def stacked(group: Sequence[Frame], path: Path) -> Stack:
    """Order the frames of one image, or raise `RestoreError` if they do not fill a grid."""
    frames, first = sorted(group, key=lambda frame: frame.order), group[0]
    if len(frames) == 1:
        return Stack(frames, "", ())
    places = _by_place(frames) if first.position and first.orientation else []
    if len(places) < 2:
        is_one_file = len({frame.path for frame in frames}) == 1
        is_deep = first.slice_spacing and (is_one_file or not places)
        letter = "T" if first.milliseconds else "Z" if is_deep else "T" if places else "Q"
        return Stack(frames, letter, (len(frames),))
    counts = sorted({len(place) for place in places})
    if len(counts) > 1:
        raise RestoreError(
            f"{path} has {counts[0]} image(s) at some slice positions and {counts[-1]} at others; "
            "add the missing files, or give each acquisition its own folder."
        )
    stride = _even_stride(np.array([place[0].position for place in places]), path)
    ordered = [frame for volume in zip(*places, strict=True) for frame in volume]
    if counts == [1]:
        return Stack(ordered, "Z", (len(places),), stride)
    return Stack(ordered, "TZ", (counts[0], len(places)), stride)


def normal(frame: Frame) -> NDArray[np.float64]:
    """Return the direction in which the slices of a frame's stack are counted."""
    return np.asarray(np.cross(frame.orientation[:3], frame.orientation[3:]), np.float64)


def _by_place(frames: Sequence[Frame]) -> list[list[Frame]]:
    depths = np.array([frame.position for frame in frames]) @ normal(frames[0])
    order = np.argsort(depths)
    starts = np.flatnonzero(np.diff(depths[order]) > _SAME_PLACE) + 1
    return [[frames[n] for n in sorted(place)] for place in np.split(order, starts)]


def _even_stride(positions: NDArray[np.float64], path: Path) -> NDArray[np.float64]:
    stride: NDArray[np.float64] = (positions[-1] - positions[0]) / (len(positions) - 1)
    step = float(np.linalg.norm(stride))
    errors = positions - np.linspace(positions[0], positions[-1], len(positions))
    if np.linalg.norm(errors, axis=1).max() > np.clip(_ROUNDED_POSITION, 0.05 * step, 0.2 * step):
        gaps = np.linalg.norm(np.diff(positions, axis=0), axis=1)
        raise RestoreError(
            f"{path} has missing or unevenly spaced slices ({gaps.min():.3g} to {gaps.max():.3g} "
            f"mm apart, most after slice {gaps.argmax() + 1} of {len(positions)}); add the "
            "missing files, or restore the files one by one."
        )
    return stride
