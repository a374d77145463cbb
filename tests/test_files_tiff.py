"""TIFF files as scripts, Micro-Manager and Bio-Formats save them."""

import json
import struct
import sys
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import napari_restore as nr
from napari_restore import io
from napari_restore.io import lazy
from napari_restore.jobs import Job

RECIPE = nr.Recipe([nr.MQDP(sigma=5)])
OME = '<OME xmlns="http://www.openmicroscopy.org/Schemas/OME/2016-06" UUID="{}">{}</OME>'
NAMES = ("c0.ome.tif", "c1.ome.tif")


@pytest.fixture
def stack(rng):
    return rng.integers(0, 4000, (2, 3, 16, 20), np.uint16)


def ome_image(planes, size=0.2, name=""):
    return (
        f'<Image ID="Image:0" Name="{name}"><Pixels DimensionOrder="XYZCT" Type="uint16" '
        f'SizeX="20" SizeY="16" SizeZ="3" SizeC="2" SizeT="1" PhysicalSizeX="{size}" '
        f'PhysicalSizeY="{size}"><Channel Name="01"/><Channel Name="488,561"/>{planes}'
        "</Pixels></Image>"
    )


def planes_in(names):
    return "".join(
        f'<TiffData FirstC="{c}" PlaneCount="3"><UUID FileName="{name}">{name}</UUID></TiffData>'
        for c, name in enumerate(names)
    )


def save(path, pixels, description):
    tifffile.imwrite(path, pixels, description=description, metadata=None, photometric="minisblack")


@pytest.fixture(params=["in each file", "in the first file", "in a companion"])
def file_set(request, tmp_path, stack):
    """A file for each channel, with the description in one of the three places that OME allows."""
    folder, image = tmp_path / "in", ome_image(planes_in(NAMES))
    folder.mkdir()
    master = "set.companion.ome" if "companion" in request.param else NAMES[0]
    (folder / master).write_text(OME.format(master, image))
    for name, pixels in zip(NAMES, stack, strict=True):
        is_described = name == master or "each" in request.param
        link = f'<BinaryOnly MetadataFile="{master}" UUID="{master}"/>'
        save(folder / name, pixels, OME.format(name, image if is_described else link))
    return folder


def test_each_file_of_a_set_gives_the_whole(file_set, stack):
    for name in NAMES:
        pixels, header = io.read(file_set / name)
        assert_array_equal(pixels, stack)
        assert (header.axes, header.steps) == ("CZYX", {"Y": 0.2, "X": 0.2})
        assert header.channels == ("01", "488,561")


def test_a_batch_restores_a_set_once_and_notices_any_changed_file(file_set, tmp_path):
    def statuses():
        return [row["status"] for row in nr.run_batch(RECIPE, [file_set], tmp_path / "out").rows]

    assert (statuses(), statuses()) == (["done"], ["skipped"])
    (file_set / NAMES[1]).write_bytes((file_set / NAMES[1]).read_bytes() + b" ")
    assert statuses() == ["failed"]


def test_no_file_of_a_set_is_replaced_by_its_result(file_set):
    job = Job(RECIPE, file_set / NAMES[0], None, file_set / NAMES[1], nr.Options(overwrite=True))
    with pytest.raises(nr.RestoreError, match="is the input"):
        job.check_outputs([job.source], resuming=False)


def test_a_missing_file_of_a_set_is_named(file_set):
    (file_set / NAMES[1]).unlink()
    with pytest.raises(nr.RestoreError, match=f"set of files, .* {NAMES[1]}"):
        io.read(file_set / NAMES[0])


@pytest.mark.parametrize("absent", ["<MetadataOnly/>", planes_in(NAMES)], ids=["none", "elsewhere"])
def test_an_image_without_pixels_does_not_lend_its_calibration(tmp_path, stack, absent):
    images = ome_image(absent, 5, "overview") + ome_image("<TiffData/>", 0.2, "cell")
    save(tmp_path / "a.ome.tif", stack, OME.format("a", images))
    assert io.read(tmp_path / "a.ome.tif")[1].steps["X"] == 0.2


@pytest.mark.filterwarnings("ignore::DeprecationWarning")
@pytest.mark.parametrize(
    ("shape", "dtype", "axes"),
    [
        ((3, 32, 40), "u2", "QYX"),
        ((4, 32, 40), "u1", "QYX"),
        ((5, 4, 32, 40), "f4", "QCYX"),
        ((32, 40, 2), "u2", "YXC"),
        ((32, 40, 4), "u2", "YXC"),
        ((5, 32, 40, 6), "u2", "QYXC"),
        ((32, 40, 3), "u2", "YXS"),
        ((32, 40, 4), "u1", "YXS"),
    ],
)
def test_channels_saved_without_axes_are_not_colours_or_columns(tmp_path, shape, dtype, axes):
    tifffile.imwrite(tmp_path / "a.tif", np.zeros(shape, dtype))
    assert io.read(tmp_path / "a.tif")[1].axes == axes


def test_planes_appended_one_by_one_are_a_stack(tmp_path, stack):
    for plane in stack[0]:
        tifffile.imwrite(tmp_path / "a.tif", plane, append=True)
    assert_array_equal(io.read(tmp_path / "a.tif")[0], stack[0])


def test_centimetres_in_the_tag_outrank_imagejs_unit(tmp_path, stack):
    tifffile.imwrite(
        tmp_path / "a.tif",
        stack[0],
        imagej=True,
        resolution=(1e5, 1e5),
        resolutionunit="CENTIMETER",
        metadata={"axes": "ZYX", "unit": "um", "spacing": 0.3},
    )
    assert io.read(tmp_path / "a.tif")[1].spacing == pytest.approx((0.3, 0.1, 0.1))


def micro_manager_stack(path: Path, stack):
    """Write the header, the index and the directories of 162 bytes that its format prescribes."""
    summary = {"MicroManagerVersion": "2", "Frames": 1, "Channels": 2, "Slices": 3}
    summary, index = json.dumps(summary).ljust(100).encode(), b""
    description = OME.format("a", ome_image("<TiffData/>")).encode() + b"\0"
    start, size = 40 + len(summary), stack[0, 0].nbytes
    end = start + 6 * (162 + size)
    body = b""
    for n, (c, z) in enumerate(np.ndindex(2, 3)):
        at = start + len(body)
        numbers = {256: 20, 257: 16, 258: 16, 259: 1, 262: 1, 273: at + 162, 277: 1, 278: 16}
        tags = [(code, 4, 1, value) for code, value in (numbers | {279: size, 296: 3}).items()]
        tags += [(270, 2, len(description), end), (305, 2, 1, 0), (51123, 2, len(summary), 40)]
        body += struct.pack("<H", 13) + b"".join(struct.pack("<HHII", *t) for t in sorted(tags))
        body += struct.pack("<I", (at + 162 + size) * (n < 5)) + stack[c, z].tobytes()
        index += struct.pack("<5I", c, z, 0, 0, at)
    head = struct.pack("<7I", 54773648, end + len(description), 0, 0, 0, 0, 2355492)
    path.write_bytes(
        b"".join([b"II*\0", struct.pack("<I", start), head, struct.pack("<I", len(summary))])
        + b"".join([summary, body, description, struct.pack("<II", 3453623, 6), index])
    )


def test_a_micro_manager_stack_has_its_steps_and_channel_names(tmp_path, stack):
    micro_manager_stack(path := tmp_path / "a_MMStack.ome.tif", stack)
    with tifffile.TiffFile(path) as tiff:
        assert tiff.series[0].kind == "mmstack"
    pixels, header = io.read(path)
    assert_array_equal(pixels, stack.swapaxes(0, 1))
    assert (header.axes, header.steps["X"], header.channels) == ("ZCYX", 0.2, ("01", "488,561"))


@pytest.mark.parametrize(("times", "step"), [([0, 2.1, 4], {"T": 2}), ([0, 1, 9], {})])
def test_even_time_stamps_give_the_interval(tmp_path, stack, times, step):
    metadata = {"axes": "TYX", "Plane": {"DeltaT": times}}
    tifffile.imwrite(tmp_path / "a.ome.tif", stack[0], photometric="minisblack", metadata=metadata)
    assert io.read(tmp_path / "a.ome.tif")[1].steps == pytest.approx(step)


@pytest.mark.skipif(sys.platform == "win32", reason="an open file cannot be replaced there")
def test_an_open_image_outlasts_the_replacement_of_its_file(tmp_path, stack, monkeypatch):
    monkeypatch.setattr(lazy, "IN_MEMORY_BYTES", 0)
    io.write(tmp_path / "a.tif", stack, io.Header(stack.shape, "CZYX"), None)
    pixels, header = io.read(tmp_path / "a.tif")
    io.write(tmp_path / "a.tif", np.float32(stack), header, None)
    assert_array_equal(pixels[...], stack)


def test_an_edited_copy_that_kept_its_link_stands_alone(tmp_path, stack):
    save(tmp_path / NAMES[0], stack[0], OME.format(NAMES[0], ome_image(planes_in(NAMES))))
    link = OME.format(NAMES[1], f'<BinaryOnly MetadataFile="{NAMES[0]}" UUID="{NAMES[0]}"/>')
    save(tmp_path / NAMES[1], stack[1], link)
    save(tmp_path / "halved.ome.tif", stack[1] // 2, link)
    assert_array_equal(io.read(tmp_path / "halved.ome.tif")[0], stack[1] // 2)


def test_appended_images_with_their_own_pixel_sizes_stay_apart(tmp_path, stack):
    with tifffile.TiffWriter(path := tmp_path / "two.tif") as writer:
        for plane, dots in zip(stack[0], (1e4, 1e5), strict=False):
            writer.write(plane, resolution=(dots, dots), resolutionunit="CENTIMETER")
    assert [io.read(path, n)[1].steps["X"] for n in (0, 1)] == pytest.approx([1, 0.1])


def test_a_pixel_size_of_zero_and_bad_time_stamps_count_as_unknown(tmp_path, stack):
    tifffile.imwrite(
        path := tmp_path / "a.ome.tif",
        stack[0],
        photometric="minisblack",
        resolution=((2**32 - 1, 1),) * 2,
        resolutionunit="CENTIMETER",
        metadata={"axes": "TYX", "Plane": {"DeltaT": ["0,0", "1,5", "3,0"]}},
    )
    assert io.read(path)[1].steps == {}
