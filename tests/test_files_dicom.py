"""DICOM files and folders as scanners and archives save them."""

import gzip
import logging
import os
import shutil
import traceback
from pathlib import Path

import imagecodecs
import nibabel
import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from pydicom import Dataset, FileMetaDataset, dcmread, uid
from pydicom.encaps import encapsulate

import napari_restore as nr
from napari_restore import io

PATIENT = "Mustermann"
AXIAL = [1, 0, 0, 0, 1, 0]


def item(**elements):
    dataset = Dataset()
    dataset.update(elements)
    return dataset


def image(pixels, **elements):
    dataset = item(SOPClassUID=uid.CTImageStorage, SeriesInstanceUID="1.2.3", SeriesNumber=3)
    dataset.update({"PatientName": PATIENT, "PatientID": PATIENT, "SeriesDescription": PATIENT})
    dataset.file_meta = FileMetaDataset()
    photometric = elements.pop("PhotometricInterpretation", "MONOCHROME2")
    dataset.set_pixel_data(pixels, photometric, 8 * pixels.itemsize)
    dataset.update(elements)
    return dataset


def save(path, dataset):
    dataset.save_as(path, enforce_file_format=True)
    return path


def save_slice(path, pixels, depth, **elements):
    geometry = {"ImagePositionPatient": [10, 20, depth], "ImageOrientationPatient": AXIAL}
    values = {"PixelSpacing": [0.5, 0.25], "SliceThickness": 9, "RescaleIntercept": -1024}
    return save(path, image(pixels, RescaleSlope=2, **geometry | values | elements))


@pytest.fixture
def volume(rng):
    return rng.integers(0, 2000, (5, 32, 40), np.int16)


@pytest.fixture
def folder(tmp_path, volume):
    """A CT series whose names and instance numbers say nothing about the order."""
    folder = tmp_path / "série 1"
    folder.mkdir()
    for z, name in enumerate(["IM3", "1.2.840.9", "a.dcm", "IM1", "B.IMA"]):
        save_slice(folder / name, volume[z], 30 + 2.5 * z, InstanceNumber=z * 3 % 5)
    return folder


def test_a_folder_is_a_volume_in_hounsfield_units(folder, volume):
    pixels, header = io.read(folder)
    assert_array_equal(pixels, volume * np.float32(2) - 1024, strict=True)
    assert (header.axes, header.spacing) == ("ZYX", (2500, 500, 250))
    assert io.images_in(folder) == io.images_in(folder.parent) == [folder]
    assert io.read(folder / "IM3")[1].spacing == (500, 250)


def test_other_files_and_copies_change_nothing(folder, volume):
    (folder / "README").write_text("words")
    (folder / "._a.dcm").write_text("resource fork")
    shutil.copy(folder / "a.dcm", folder / "a copy.dcm")
    report = item(SOPClassUID=uid.BasicTextSRStorage, SOPInstanceUID="1.9")
    report.save_as(folder / "report.dcm", implicit_vr=True, enforce_file_format=True)
    assert_array_equal(io.read(folder)[0], volume * 2 - 1024)
    assert io.images_in(folder) == [folder]


def test_localisers_and_other_series_are_series_of_their_own(folder, volume):
    localiser = {"ImageType": ["ORIGINAL", "PRIMARY", "LOCALIZER"], "SeriesNumber": 1}
    save_slice(folder / "scout", volume[0], 0, **localiser)
    save_slice(folder / "side", volume[0], 0, ImageOrientationPatient=[0, 1, 0, 0, 0, -1])
    for z in range(2):
        save_slice(folder / f"b{z}", volume[z], z, SeriesInstanceUID="1.2.4", SeriesNumber=4)
    with pytest.raises(nr.RestoreError, match=r"holds 4 images .* 3: localiser"):
        io.read(folder)
    assert [io.read(folder, n)[1].length("Z") for n in range(4)] == [5, 1, 2, 1]


def test_a_disc_is_searched_below_its_index(folder, tmp_path, volume):
    index = item(SOPClassUID=uid.MediaStorageDirectoryStorage, SOPInstanceUID="1.9")
    index.save_as(tmp_path / "DICOMDIR", implicit_vr=True, enforce_file_format=True)
    assert io.images_in(tmp_path) == [tmp_path]
    for path in (tmp_path, tmp_path / "DICOMDIR"):
        assert_array_equal(io.read(path)[0], volume * 2 - 1024)


def test_unrelated_images_are_listed_one_by_one(tmp_path, volume):
    paths = [
        save(tmp_path / f"{n}.dcm", image(volume[n], SeriesInstanceUID=f"1.{n}")) for n in range(3)
    ]
    os.truncate(paths[1], 300)
    assert io.images_in(tmp_path) == paths


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda folder, plane: (folder / "a.dcm").unlink(), "2.5 to 5 mm apart"),
        (lambda folder, plane: save_slice(folder / "z", plane, 43.5), "unevenly spaced"),
        (lambda folder, plane: save_slice(folder / "z", plane, 35), "2 at others"),
        (lambda folder, plane: os.truncate(folder / "IM3", 400), "IM3 cannot be read"),
        (lambda folder, plane: os.truncate(folder / "IM1", 2000), "IM1 cannot be read"),
        (lambda folder, plane: os.truncate(folder / "B.IMA", 0), "B.IMA cannot be read"),
    ],
)
def test_a_broken_series_names_the_cause(folder, volume, spoil, message):
    spoil(folder, volume[0])
    with pytest.raises(nr.RestoreError, match=message):
        io.read(folder)


def test_rounded_positions_are_even_enough(tmp_path, volume):
    for z, plane in enumerate(volume):
        save_slice(tmp_path / f"{z}.dcm", plane, round(0.625 * z, 1))
    assert io.read(tmp_path)[1].steps["Z"] == pytest.approx(625)


def test_repeated_positions_are_time(tmp_path, volume):
    for n, plane in enumerate(volume[:4]):
        save_slice(tmp_path / f"{9 - n}.dcm", plane, n % 2, InstanceNumber=n + 1)
    pixels, header = io.read(tmp_path)
    assert header.axes == "TZYX"
    assert_array_equal(pixels, volume[:4].reshape(2, 2, 32, 40) * 2 - 1024)


def test_the_affine_follows_orientation_and_tilt(tmp_path, volume):
    orientation = [0, 1, 0, 0.6, 0, -0.8]
    for n, plane in enumerate(volume):
        place = {
            "ImagePositionPatient": [10 - 2 * n, 20, 30],
            "ImageOrientationPatient": orientation,
        }
        save_slice(tmp_path / f"{n}.dcm", plane, 0, **place)
    io.write(tmp_path / "out.nii", *io.read(tmp_path), None)
    written = nibabel.load(tmp_path / "out.nii")
    left_back_up = np.array([10 - 2 * 3 + 0.6 * 0.5 * 7, 20 + 0.25 * 11, 30 - 0.8 * 0.5 * 7, 1])
    assert_allclose(written.affine @ [11, 7, 3, 1], left_back_up * [-1, -1, 1, 1], atol=1e-5)
    assert written.dataobj[11, 7, 3] == volume[3, 7, 11] * 2 - 1024


def test_enhanced_frames_have_their_own_places_and_slopes(tmp_path, volume):
    shared = item(
        PixelMeasuresSequence=[item(PixelSpacing=[0.5, 0.25])],
        PlaneOrientationSequence=[item(ImageOrientationPatient=AXIAL)],
    )
    frames = [
        item(
            PlanePositionSequence=[item(ImagePositionPatient=[0, 0, -3 * n])],
            PixelValueTransformationSequence=[item(RescaleSlope=n + 1, RescaleIntercept=0)],
        )
        for n in range(5)
    ]
    dataset = image(
        volume, SharedFunctionalGroupsSequence=[shared], PerFrameFunctionalGroupsSequence=frames
    )
    pixels, header = io.read(save(tmp_path / "a.dcm", dataset))
    assert_array_equal(pixels, (volume * np.arange(1, 6)[:, None, None])[::-1])
    assert header.spacing == (3000, 500, 250)


@pytest.mark.parametrize(
    ("elements", "axes", "steps"),
    [
        ({"FrameTime": 40}, "TYX", {"T": 0.04}),
        ({"SpacingBetweenSlices": 1.5}, "ZYX", {"Z": 1500}),
        ({}, "QYX", {}),
    ],
)
def test_plain_frames_are_time_depth_or_unknown(tmp_path, volume, elements, axes, steps):
    pixels, header = io.read(save(tmp_path / "a.dcm", image(volume, **elements)))
    assert_array_equal(pixels, volume, strict=True)
    assert (header.axes, header.steps) == (axes, steps)


@pytest.mark.parametrize(
    ("syntax", "encode"),
    [
        (
            uid.JPEGLosslessSV1,
            lambda a: imagecodecs.jpeg8_encode(a, lossless=True, bitspersample=16),
        ),
        (uid.JPEGLSLossless, imagecodecs.jpegls_encode),
        (uid.JPEG2000Lossless, lambda a: imagecodecs.jpeg2k_encode(a, codecformat="j2k")),
    ],
)
def test_compressed_frames(tmp_path, volume, syntax, encode):
    dataset = image(volume.astype(np.uint16))
    dataset.PixelData = encapsulate([bytes(encode(plane)) for plane in volume.astype(np.uint16)])
    dataset.file_meta.TransferSyntaxUID = syntax
    assert_array_equal(io.read(save(tmp_path / "a.dcm", dataset))[0], volume)
    os.truncate(tmp_path / "a.dcm", 4000)
    with pytest.raises(nr.RestoreError, match="cut off"):
        io.read(tmp_path / "a.dcm")


def test_12_bit_lossy_jpeg(tmp_path):
    ramp = np.add.outer(np.arange(32), np.arange(40)).astype(np.uint16) * 50
    dataset = image(ramp, BitsStored=12, HighBit=11)
    dataset.PixelData = encapsulate([bytes(imagecodecs.jpeg8_encode(ramp, 99, bitspersample=12))])
    dataset.file_meta.TransferSyntaxUID = uid.JPEGExtended12Bit
    assert_allclose(io.read(save(tmp_path / "a.dcm", dataset))[0], ramp, atol=4)


def test_white_is_high_and_colour_is_rgb(tmp_path, volume, rng):
    plane, colours = volume[0].astype(np.uint16), rng.integers(0, 256, (8, 9, 3), np.uint8)
    radiograph = image(plane, PhotometricInterpretation="MONOCHROME1", BitsStored=12, HighBit=11)
    assert_array_equal(io.read(save(tmp_path / "a.dcm", radiograph))[0], 4095 - plane)
    photograph = save(tmp_path / "b.dcm", image(colours, PhotometricInterpretation="RGB"))
    assert_array_equal(io.read(photograph)[0], colours)
    assert io.read(photograph)[1].axes == "YXS"


def test_a_file_without_preamble(tmp_path, volume):
    dataset = image(volume[0])
    del dataset.file_meta
    dataset.save_as(tmp_path / "a.dcm", implicit_vr=True)
    assert_array_equal(io.read(tmp_path / "a.dcm")[0], volume[0])


def test_the_patient_reaches_no_output_log_or_message(folder, tmp_path, caplog, recwarn, capfd):
    caplog.set_level(logging.DEBUG)
    series = io.read_series(folder)
    for name in ("a.tif", "a.nii", "a.zarr"):
        io.write(tmp_path / name, series.levels[0], series.header, None)
    written = [path for path in tmp_path.rglob("*") if path.is_file() and path.parent != folder]
    assert not any(PATIENT.encode() in path.read_bytes() for path in written)
    spoilt = (folder / "IM1").read_bytes().replace(b"10.0\\20.0\\", PATIENT.encode())
    (folder / "IM1").write_bytes(spoilt)
    with pytest.raises(nr.RestoreError) as caught:
        io.read(folder)
    said = [series, traceback.format_exception(caught.value), caplog.text, capfd.readouterr()]
    assert PATIENT not in str([*said, *map(str, recwarn)])


@pytest.fixture
def mosaic(rng):
    """A scanner's mosaic of 48 slices, from nibabel's tests, with pixels that tell them apart."""
    with gzip.open(Path(nibabel.__file__).parent / "nicom/tests/data/siemens_dwi_0.dcm.gz") as file:
        dataset = dcmread(file)
    dataset.PixelData = rng.integers(0, 4096, (dataset.Rows, dataset.Columns), "<u2").tobytes()
    return dataset


@pytest.mark.filterwarnings("ignore:The DICOM readers")
def test_mosaics_are_unpacked_as_nibabel_does(tmp_path, mosaic):
    from nibabel.nicom.dicomwrappers import wrapper_from_data

    for number in (1, 2):
        mosaic.AcquisitionNumber = mosaic.InstanceNumber = number
        save(tmp_path / f"{number}.dcm", mosaic)
    (pixels, header), expected = io.read(tmp_path), wrapper_from_data(mosaic)
    assert (header.axes, header.shape) == ("TZYX", (2, 48, 128, 128))
    assert header.steps["T"] == pytest.approx(6.6)
    assert_array_equal(pixels[1], np.moveaxis(expected.get_data(), -1, 0))
    in_nifti_terms = np.diag([-1, -1, 1, 1]) @ expected.affine[:, [1, 0, 2, 3]]
    assert_allclose(header.affine.matrix, in_nifti_terms, atol=1e-3)


def test_a_mosaic_without_its_private_header_is_refused(tmp_path, mosaic):
    mosaic.remove_private_tags()
    with pytest.raises(nr.RestoreError, match=r"Siemens mosaic .* dcm2niix"):
        io.read(save(tmp_path / "a.dcm", mosaic))


def test_a_batch_resumes_with_its_results_inside_the_series_folder(folder):
    recipe = nr.Recipe([nr.MQDP(sigma=5)])
    rows = [nr.run_batch(recipe, [folder], folder / "restored").rows[0] for _ in range(2)]
    assert [row["status"] for row in rows] == ["done", "skipped"]


def test_the_viewer_gets_the_good_series_and_whole_volumes(folder, volume, monkeypatch):
    from napari.components import ViewerModel

    from napari_restore.gui import files, parts

    viewer, errors = ViewerModel(), []
    monkeypatch.setattr(parts, "show_error", errors.append)
    for depth in (0, 1, 9):
        save_slice(folder / f"b{depth}", volume[0], depth, SeriesInstanceUID="1.2.4")
    files.open_paths(viewer, folder.iterdir())
    assert [layer.data.shape for layer in viewer.layers] == [volume.shape]
    assert ["unevenly spaced" in error for error in errors] == [True]
