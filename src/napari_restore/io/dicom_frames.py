"""The geometry and the values of the frames in one DICOM file.

Only the elements named here are ever looked at, and pydicom's messages, which quote the values
of elements, are not passed on. That keeps details of patients out of everything else.
"""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any
from warnings import catch_warnings

import numpy as np
import pydicom
from numpy.typing import NDArray
from pydicom import Dataset
from pydicom.pixels.decoders.base import get_decoder
from pydicom.pixels.processing import apply_color_lut, apply_modality_lut
from pydicom.pixels.utils import pixel_array
from pydicom.uid import UID, ExplicitVRBigEndian, ExplicitVRLittleEndian, ImplicitVRLittleEndian

from napari_restore.contract import Window
from napari_restore.io import dicom_jpeg12, dicom_mosaics
from napari_restore.io.folders import remembered
from napari_restore.params import RestoreError

Numbers = tuple[float, ...]

# Frames that differ in any of these are not part of one stack.
_KIND = (
    *("SeriesInstanceUID", "Rows", "Columns", "SamplesPerPixel", "PhotometricInterpretation"),
    *("BitsAllocated", "PixelRepresentation", "EchoNumbers", "EffectiveEchoTime", "StackID"),
)
_ORDER = (
    *("TemporalPositionIndex", "TemporalPositionIdentifier", "TriggerTime"),
    *("AcquisitionNumber", "InstanceNumber"),
)
# Where enhanced multi-frame files keep what older files have at their top level.
_FUNCTIONAL_GROUPS = (
    "PixelMeasuresSequence",
    "PlanePositionSequence",
    "PlaneOrientationSequence",
    "PixelValueTransformationSequence",
    "FrameContentSequence",
    "MREchoSequence",
)
_SYNTAX_WITHOUT_META = {
    (True, True): ImplicitVRLittleEndian,
    (False, True): ExplicitVRLittleEndian,
    (False, False): ExplicitVRBigEndian,
}
# The settings of pydicom and of warnings are global.
_IN_PYDICOM = threading.Lock()

dicom_jpeg12.register()


@dataclass(frozen=True)
class Frame:
    """One plane of a DICOM file. Lengths are in millimetres, and what is unknown is empty or 0.

    Attributes
    ----------
    window
        The plane's part of the stored picture, or None in a mosaic that cannot be taken apart.
    """

    path: Path
    index: int
    instance: str
    kind: tuple[str, ...]
    series_number: int
    is_localiser: bool
    order: Numbers
    position: Numbers
    orientation: Numbers
    pixel_spacing: Numbers
    slice_spacing: float
    milliseconds: float
    slope: float
    intercept: float
    window: Window | None = ()

    @property
    def is_rescaled(self) -> bool:
        """Whether the stored values are not yet in real units."""
        return (self.slope, self.intercept) != (1, 0)


@remembered
def frames_of(path: Path) -> tuple[Frame, ...]:
    """Describe the frames of a file. Reports, plans and indexes have none."""
    with _discreetly(path, "it is damaged"):
        dataset = pydicom.dcmread(path, stop_before_pixels=True, force=True)
        if "Rows" in dataset and "BitsAllocated" in dataset:
            count = int(dataset.get("NumberOfFrames") or 1)
            frames = tuple(_frame(path, dataset, index, count) for index in range(count))
            is_mosaic = count == 1 and "MOSAIC" in _image_type(dataset)
            return _unpacked(frames[0], dataset) if is_mosaic else frames
        stated = dataset.file_meta.get("MediaStorageSOPClassUID") or dataset.get("SOPClassUID")
        if not stated or "Image Storage" in UID(stated).name:
            raise _unreadable(path, "it is cut off, or not DICOM")
        return ()


def load(path: Path) -> Dataset:
    """Read a file, without decoding its pixels."""
    with _discreetly(path, "it is damaged"):
        dataset = pydicom.dcmread(path, force=True)
        if "TransferSyntaxUID" not in dataset.file_meta:  # as older scanners save them
            is_implicit, is_little = map(bool, dataset.original_encoding)
            dataset.file_meta.TransferSyntaxUID = _SYNTAX_WITHOUT_META[is_implicit, is_little]
        syntax = dataset.file_meta.TransferSyntaxUID
        try:
            get_decoder(syntax)
        except NotImplementedError:
            raise RestoreError(
                f"{path} is compressed as video or in a private way; export it uncompressed."
            ) from None
        return dataset


def values_of(frame: Frame, dataset: Dataset) -> NDArray[Any]:
    """Decode a frame of the loaded file into real units, RGB, or grey with white at the top."""
    if frame.window is None:
        raise RestoreError(
            f"{frame.path} is a Siemens mosaic without the private header that places its slices; "
            "export it with the private elements, or convert it to NIfTI with dcm2niix."
        )
    with _discreetly(frame.path, "its pixels are cut off or damaged"):
        # The dataset keeps its own array, which spares a mosaic's other slices the decoding.
        whole = dataset.pixel_array if frame.window else pixel_array(dataset, index=frame.index)
        values: NDArray[Any] = whole[frame.window]
        if dataset.PhotometricInterpretation == "PALETTE COLOR":
            return apply_color_lut(values, dataset)
        if dataset.get("ModalityLUTSequence"):
            return apply_modality_lut(values, dataset)
        if frame.is_rescaled:
            return np.asarray(values * np.float64(frame.slope) + frame.intercept)
        if dataset.PhotometricInterpretation == "MONOCHROME1" and values.dtype.kind != "f":
            # No format that we write could say that low values are white.
            white: int = -1 if values.dtype.kind == "i" else 2 ** int(dataset.BitsStored) - 1
            return np.asarray(white - values)
        return values


def _frame(path: Path, dataset: Dataset, index: int, count: int) -> Frame:
    groups = [
        *dataset.get("PerFrameFunctionalGroupsSequence", ())[index : index + 1],
        *dataset.get("SharedFunctionalGroupsSequence", ()),
    ]
    own = [item for group in groups for name in _FUNCTIONAL_GROUPS for item in group.get(name, ())]

    def element(*keywords: str) -> Any:
        found = (place.get(keyword) for keyword in keywords for place in (*own, dataset))
        return next((value for value in found if value not in (None, "")), None)

    def numbers(length: int, *keywords: str) -> Numbers:
        values = np.array(element(*keywords) or (), float).ravel()
        return tuple(values.tolist()) if len(values) == length else ()

    def number(*keywords: str) -> float:
        return sum(numbers(1, *keywords))

    image_type = _image_type(dataset)
    orientation = numbers(6, "ImageOrientationPatient")
    offsets = numbers(count, "GridFrameOffsetVector")
    return Frame(
        path,
        index,
        instance=str(element("SOPInstanceUID")),
        kind=(*(str(element(k)) for k in _KIND), *image_type[2:4], str(path) * (count > 1)),
        series_number=int(number("SeriesNumber")),
        is_localiser="LOCALIZER" in image_type,
        order=(*map(number, _ORDER), index),
        position=numbers(3, "ImagePositionPatient"),
        orientation=orientation if any(orientation) else (),
        pixel_spacing=numbers(
            2, "PixelSpacing", "ImagerPixelSpacing", "NominalScannedPixelSpacing"
        ),
        slice_spacing=(
            offsets[1] - offsets[0]
            if offsets[1:]
            else number("SpacingBetweenSlices", "SliceThickness")
        ),
        milliseconds=number("FrameTime"),
        slope=number("RescaleSlope", "DoseGridScaling") or 1,
        intercept=number("RescaleIntercept"),
    )


def _image_type(dataset: Dataset) -> list[str]:
    return [str(word) for word in np.ravel(dataset.get("ImageType") or ())]


def _unpacked(mosaic: Frame, dataset: Dataset) -> tuple[Frame, ...]:
    timed = replace(mosaic, milliseconds=float(dataset.get("RepetitionTime") or 0))
    slices = tuple(
        replace(timed, window=window, position=position)
        for window, position in dicom_mosaics.tiles_of(dataset)
    )
    return slices or (replace(mosaic, window=None),)


@contextmanager
def _discreetly(path: Path, cause: str) -> Iterator[None]:
    try:
        with (
            _IN_PYDICOM,
            pydicom.config.disable_value_validation(),
            catch_warnings(action="ignore"),
        ):
            yield
    except (RestoreError, PermissionError, MemoryError):
        raise
    except Exception:
        raise _unreadable(path, cause) from None


def _unreadable(path: Path, cause: str) -> RestoreError:
    return RestoreError(f"{path} cannot be read ({cause}); copy or export it again, or remove it.")
