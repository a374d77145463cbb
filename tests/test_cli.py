import json

import imagecodecs
import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from PIL import Image

import napari_restore as nr
from napari_restore import io
from napari_restore.auto import METHODS
from napari_restore.cli import main, parser
from napari_restore.cli.common import settings_from


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """Run a command line in an empty folder; return its status and what it printed."""
    monkeypatch.chdir(tmp_path)

    def run(line):
        return main(line.split()), "".join(capsys.readouterr())

    return run


@pytest.mark.parametrize("kind", [each for each in METHODS if each is not nr.Deconvolve])
def test_defaults_equal_python(kind):
    options = parser().parse_args([kind.name, "in.tif", "-o", "out.tif"])
    assert settings_from(options, kind) == kind()


def test_pixels_and_recipe_equal_python(method, degraded, command, untimed):
    tifffile.imwrite("in.tif", degraded.astype(">u2"))
    line = f"{method.name} in.tif -o out.tif"
    if isinstance(method, nr.Deconvolve):
        tifffile.imwrite("psf.tif", method.psf.values)
        line += " --psf psf.tif"
    status, printed = command(line)
    expected = nr.run(degraded, method)
    assert status == 0
    assert "100%" in printed
    assert "sigma: " in printed
    assert_array_equal(tifffile.imread("out.tif"), expected.image)
    description = tifffile.xml2dict(tifffile.tiffcomment("out.tif"))["OME"]["Image"]["Description"]
    assert untimed(json.loads(description)) == untimed(expected.recipe)
    if expected.kernel is not None:
        assert_array_equal(tifffile.imread("out_kernel.tif"), expected.kernel)


def test_imagej_calibration_is_kept(command, rng, tmp_path):
    metadata = {"axes": "TZCYX", "unit": "nm", "spacing": 300, "finterval": 2.5}
    stack = rng.poisson(50, (2, 3, 2, 20, 24)).astype(np.uint16)
    tifffile.imwrite("in.tif", stack, imagej=True, resolution=(0.01, 0.008), metadata=metadata)
    assert command("lpg-pca in.tif -o out.tif --quiet") == (0, "")
    pixels, header = io.read(tmp_path / "out.tif")
    assert (pixels.shape, header.axes) == (stack.shape, "TZCYX")
    assert header.steps == pytest.approx({"T": 2.5, "Z": 0.3, "Y": 0.125, "X": 0.1})


@pytest.mark.parametrize(
    ("axes", "shape"),
    [
        ("QYX", (3, 8, 9)),
        ("QQYX", (2, 4, 8, 3)),
        ("YXC", (8, 9, 3)),
        ("SYX", (3, 8, 9)),
        ("YXS", (8, 9, 2)),
        ("ZYXS", (2, 8, 9, 4)),
    ],
)
def test_any_axes_survive_a_file(tmp_path, rng, axes, shape):
    pixels, path = rng.random(shape, np.float32), tmp_path / "größe 1.tif"
    io.write(path, pixels, io.Header(shape, axes, steps={"Y": 0.2, "X": 0.1}), {})
    again, header = io.read(path)
    assert_array_equal(again, pixels)
    assert (header.axes, header.steps) == (axes, {"Y": 0.2, "X": 0.1})


def test_axes_and_spacing_can_be_given(command, rng, tmp_path):
    tifffile.imwrite("in.tif", rng.random((5, 20, 20)))
    assert command("lpg-pca in.tif -o out.tif --axes zyx --spacing 2 0.5 0.5")[0] == 0
    header = io.read(tmp_path / "out.tif")[1]
    assert (header.axes, header.spacing) == ("ZYX", (2, 0.5, 0.5))


def test_png_keeps_16_bit_colour_and_the_recipe(command, rng, untimed):
    image = rng.normal(30000, 100, (30, 40, 3)).astype(np.uint16)
    imagecodecs.imwrite("in.png", image)
    assert command("lpg-pca in.png -o out.png --sigma 100")[0] == 0
    expected = nr.run(image, nr.LPGPCA(sigma=100), axes="YXS")
    assert_array_equal(imagecodecs.imread("out.png"), np.rint(expected.image))
    with Image.open("out.png") as picture:
        assert untimed(json.loads(picture.text["Description"])) == untimed(expected.recipe)


def test_png_clipping_is_counted(tmp_path):
    pixels = np.float32([[-3, 0.4, 255.4, 300]])
    assert io.write(tmp_path / "a.png", pixels, io.Header((1, 4), "YX", np.uint8), {}) == 2
    assert io.read(tmp_path / "a.png")[0].tolist() == [[0, 0, 255, 255]]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("absent.tif -o out.tif", "check the path"),
        ("empty.tif -o out.tif", "cannot be read"),
        ("text.png -o out.tif", "cannot be read"),
        ("cut.tif -o out.tif", "cannot be read"),
        ("notes.txt -o out.tif", "convert it to TIFF"),
        ("two.tif -o out.tif", "choose one with --series"),
        ("two.tif -o out.tif --series 2", "from 0 to 1"),
        ("stack.tif -o out.png", "write a .tif"),
        ("stack.tif -o out.bmp", "end the name with"),
        ("stack.tif -o absent/out.tif", "create it first"),
        ("stack.tif -o stack.tif --overwrite", "is the input"),
        ("stack.tif -o two.tif", "add --overwrite"),
        ("stack.tif -o out.tif --axes YX", "one letter for each"),
        ("stack.tif -o out.tif --sigma -2", "at least 0"),
    ],
)
def test_bad_input_gets_one_line_and_changes_nothing(command, tmp_path, line, message):
    tifffile.imwrite("stack.tif", np.ones((6, 40, 40), np.uint16), imagej=True)
    (tmp_path / "cut.tif").write_bytes((tmp_path / "stack.tif").read_bytes()[:9000])
    for side in (8, 9):
        tifffile.imwrite("two.tif", np.ones((side, side)), append=True)
    for name, text in (("empty.tif", ""), ("text.png", "words"), ("notes.txt", "words")):
        (tmp_path / name).write_text(text)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    status, printed = command(f"lpg-pca {line}")
    assert status == 1
    assert message in printed
    assert printed.count("\n") == 1
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before


def test_a_series_can_be_chosen(command):
    for side in (8, 9):
        tifffile.imwrite("two.tif", np.ones((side, side)), append=True)
    assert command("lpg-pca two.tif -o out.tif --series 1")[0] == 0
    assert tifffile.imread("out.tif").shape == (9, 9)


def test_lists_choices_and_labels(command, degraded):
    tifffile.imwrite("in.tif", degraded)
    assert command("mqdp in.tif -o out.tif --potential multi-range --ranges 0.5 2 --edges")[0] == 0
    expected = nr.run(degraded, nr.MQDP(ranges=(0.5, 2), edges=True))
    assert_array_equal(tifffile.imread("out.tif"), expected.image)
    assert_array_equal(tifffile.imread("out_labels.tif"), expected.labels)


def test_imagej_value_calibration_is_applied(tmp_path):
    stored = np.full((8, 8), 32768 - 1000, np.uint16)
    tifffile.imwrite(
        tmp_path / "ct.tif", stored, imagej=True, metadata={"cf": 0, "c0": -32768, "c1": 1}
    )
    assert (io.read(tmp_path / "ct.tif")[0] == -1000).all()


@pytest.mark.parametrize(
    ("stored", "given", "step"),
    [({"axes": "TYX"}, "ZYX", None), ({"axes": "ZYX", "spacing": 7}, "QYX", 7)],
)
def test_other_axes_neither_invent_nor_lose_a_z_step(command, tmp_path, stored, given, step):
    stack = np.ones((5, 8, 8), np.uint8)
    tifffile.imwrite("in.tif", stack, imagej=True, metadata=stored | {"unit": "um"})
    assert command(f"mqdp in.tif -o out.tif --axes {given}")[0] == 0
    assert io.read(tmp_path / "out.tif")[1].steps.get("Z") == step
