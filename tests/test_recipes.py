"""Recipes, stored and run again."""

import json
import shlex

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal
from qtpy.QtWidgets import QApplication

import napari_restore as nr
from napari_restore import cli, io, weights

# As the first release wrote it.
FORMAT_1 = """{"format": 1, "versions": {"napari-restore": "0.1.0", "numpy": "2.4.6"},
"axes": "YX", "spacing": [0.2, 0.2], "steps": [
{"method": "lpg-pca", "parameters": {"sigma": 5.0, "strength": 1.0, "use_frames": false,
"stages": 2}, "looped_axes": "", "estimates": [{"position": [], "tile": [512, 512]}]},
{"method": "blind-deblur", "parameters": {"kernel_size": 15, "log_weight": 1.0, "sigma": null},
"looped_axes": "", "estimates": []}]}"""


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_recipe_of_the_first_release_opens_however_an_editor_saved_it(tmp_path, encoding):
    (tmp_path / "r.JSON").write_text(FORMAT_1, encoding, newline="\r\n")
    expected = nr.Recipe([nr.LPGPCA(sigma=5), nr.BlindDeblur(kernel_size=15)], "YX", (0.2, 0.2))
    assert nr.Recipe.load(tmp_path / "r.JSON") == expected


@pytest.mark.parametrize(
    ("right", "wrong", "message"),
    [
        (
            '"strength"',
            '"strenght"',
            r"steps\[0\].parameters has no field 'strenght'; did you mean",
        ),
        ('"lpg-pca"', '"lpgpca"', r"steps\[0\].method is 'lpgpca'; did you mean 'lpg-pca'"),
        ("15", '"15"', r"steps\[1\].parameters: kernel_size is '15'"),
        ('"steps"', '"step"', "no field 'step'; did you mean 'steps'"),
        ('"format": 1', '"format": 2', "newer napari-restore"),
        ("[0.2, 0.2]", '["a", 0.2]', "spacing is"),
        ('"YX"', "3", "axes is 3"),
        ('"stages": 2', '"stages": 2, "sigma": 1', "sigma is given twice"),
        ("5.0", "5,0", "line 3"),
        (
            '"blind-deblur", "parameters": {"kernel_size": 15, "log_weight": 1.0, ',
            '"deconvolve", "parameters": {',
            "lacks the field 'psf'",
        ),
    ],
)
def test_a_typing_error_is_named(tmp_path, right, wrong, message):
    (tmp_path / "r.json").write_text(FORMAT_1.replace(right, wrong))
    with pytest.raises(nr.RestoreError, match=message):
        nr.Recipe.load(tmp_path / "r.json")


def test_a_saved_recipe_holds_a_large_psf_that_a_result_only_names(tmp_path, rng):
    recipe = nr.Recipe([nr.Deconvolve(psf=rng.random((60, 101, 101)))])
    recipe.save(tmp_path / "r.json")
    assert nr.Recipe.load(tmp_path / "r.json") == recipe
    with pytest.raises(nr.RestoreError, match="too large for the recipe"):
        nr.Recipe.load(recipe.as_json())
    assert nr.Recipe.load(recipe.as_json(), psf=recipe.methods[0].psf) == recipe


def test_weights_travel_beside_the_recipe_and_are_checked(tmp_path):
    (tmp_path / "mine.safetensors").write_bytes(weights.shipped("pm-net").content)
    recipe, folder = nr.Recipe([nr.PMNet(weights=tmp_path / "mine.safetensors")]), tmp_path / "a"
    folder.mkdir()
    recipe.save(folder / "r.json")
    assert nr.Recipe.load(folder / "r.json") == recipe
    (folder / "mine.safetensors").write_bytes(b"other")
    with pytest.raises(nr.RestoreError, match="missing or have changed"):
        nr.Recipe.load(folder / "r.json")


def test_widget_python_command_and_replay_give_the_same_pixels(
    viewer, dock, finish, degraded, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    image = np.float32([degraded[:60, :70] + n for n in range(5)])
    tifffile.imwrite("in put.tif", image)
    viewer.add_image(image, scale=(0.3, 0.1, 0.1))
    widget = dock(nr.MQDP)
    widget.axes[0].value = "Z"
    widget.form.show(nr.MQDP(strength=1.5, ranges=(0.5, 3), edges=True))
    finish(widget)
    expected, actions = (
        viewer.layers[-2].data,
        {a.text(): a for a in widget.recipe_menu.menu.actions()},
    )

    actions["Copy as Python"].trigger()
    exec(QApplication.clipboard().text(), names := {"image": image})
    assert_array_equal(names["result"].image, expected)

    actions["Copy as a command"].trigger()
    words = shlex.split(QApplication.clipboard().text())
    assert cli.main(["in put.tif" if word == "IN" else word for word in words[1:]]) == 0
    widget.recipe_menu.save(tmp_path / "r.json")
    assert cli.main(["replay", "r.json", "in put.tif", "-o", "json.tif"]) == 0
    assert cli.main(["replay", "OUT.tif", "in put.tif", "-o", "folder"]) == 0
    for name in ("OUT.tif", "json.tif", "folder/in put.ome.tif"):
        assert_array_equal(io.read(tmp_path / name)[0], expected)
    assert_array_equal(nr.Recipe.load("r.json").run(image).image, expected)

    wanted = widget.form.method()
    widget.form.show(nr.MQDP())
    actions["Take from the selected layer"].trigger()
    assert widget.form.method() == wanted
    other = dock(nr.CSR)
    other.recipe_menu.menu.actions()[2].trigger()
    assert "holds MQDP" in other.status.value


def test_a_recipe_is_edited_and_replayed_in_the_viewer(viewer, dock, finish, degraded):
    viewer.add_image(degraded)
    widget, deconvolve = dock("replay"), nr.Deconvolve(psf=np.eye(7))
    finish(widget)
    assert "no recipe yet" in widget.status.value
    widget.adopt(nr.Recipe([nr.MQDP(), deconvolve]))
    steps = json.loads(widget.editor.value)
    steps[0]["parameters"]["strength"] = 0.5
    widget.editor.value = json.dumps(steps)
    finish(widget)
    expected = nr.run(degraded, [nr.MQDP(strength=0.5), deconvolve])
    assert_array_equal(viewer.layers[-1].data, expected.image)


def test_a_layer_made_from_a_result_gives_all_its_steps(viewer, dock, finish, degraded):
    viewer.add_image(degraded)
    first, second, replay = dock(nr.MQDP), dock(nr.LPGPCA), dock("replay")
    finish(first)
    second.image.value = viewer.layers[-1]
    finish(second)
    replay.recipe_menu.menu.actions()[2].trigger()
    assert replay.recipe().methods == (nr.MQDP(), nr.LPGPCA())


def test_steps_that_led_to_the_source_are_replayed_first():
    first, second = (nr.Recipe([method]).as_json() for method in (nr.MQDP(sigma=3), nr.CSR()))
    chained = nr.Recipe.load(second | {"earlier": first["steps"]})
    assert chained.methods == (nr.MQDP(sigma=3), nr.CSR())
    with pytest.raises(nr.RestoreError, match="earlier must be a list"):
        nr.Recipe.load(second | {"earlier": 1})


def test_a_result_opens_without_the_psf_of_an_earlier_step(dock, viewer, tmp_path, rng):
    earlier = nr.Recipe([nr.Deconvolve(psf=rng.random((41, 101, 101)))]).as_json()["steps"]
    recipe = nr.Recipe([nr.MQDP(sigma=3)]).as_json() | {"earlier": earlier}
    io.write(path := tmp_path / "r.tif", np.zeros((8, 8), "f4"), io.Header((8, 8), "YX"), recipe)
    command = ["replay", str(path), str(path), "-o", str(tmp_path / "again.tif")]
    assert (cli.main(command), cli.main([*command, "--no-earlier"])) == (1, 0)
    viewer.add_image(np.zeros((8, 8)))
    widget = dock(nr.MQDP)
    widget.recipe_menu.load(path)
    assert widget.recipe().methods == (nr.MQDP(sigma=3),)
    assert "without the steps that made its source" in widget.status.value
