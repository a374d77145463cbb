"""A recipe on many files."""

import csv
import errno
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest
import tifffile
from numpy.testing import assert_array_equal

import napari_restore as nr
from napari_restore import cli, io

RECIPE = nr.Recipe([nr.MQDP(sigma=5)])


@pytest.fixture
def folder(tmp_path, monkeypatch, rng):
    monkeypatch.chdir(tmp_path)
    Path("in").mkdir()
    for name in ("a.tif", "=b é.tif", "c.tif"):
        tifffile.imwrite(Path("in", name), rng.normal(100, 5, (64, 72)).astype(np.uint16))
    return Path("in")


def read_csv(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def statuses(summary):
    return [row["status"] for row in summary.rows]


def test_a_bad_file_does_not_stop_the_rest_but_sets_the_status(folder, capsys):
    (folder / "b.tif").write_bytes(b"not an image")
    assert cli.main(["mqdp", "in", "-o", "out", "--sigma", "5", "--quiet"]) == 1
    assert capsys.readouterr().err.count("\n") == 1
    (summary,) = Path("out").glob("*.csv")
    rows = read_csv(summary)
    assert [row["status"] for row in rows] == ["done", "done", "failed", "done"]
    assert rows[0]["output"] == "'=b é.ome.tif"
    expected = RECIPE.run(tifffile.imread("in/c.tif")).image
    assert_array_equal(io.read(Path("out/c.ome.tif"))[0], expected)


def test_a_rerun_skips_its_own_results_and_refuses_those_of_others(folder):
    nr.run_batch(RECIPE, [folder], "out")
    Path("out/a.ome.tif").unlink()
    assert statuses(nr.run_batch(RECIPE, [folder], "out")) == ["skipped", "done", "skipped"]

    before, other = Path("out/c.ome.tif").read_bytes(), nr.Recipe([nr.MQDP(sigma=6)])
    assert all("another recipe" in told for told in nr.run_batch(other, [folder], "out").failures)
    tifffile.imwrite("in/c.tif", np.zeros((9, 9), np.uint8))
    assert statuses(nr.run_batch(RECIPE, [folder], "out")) == ["skipped", "skipped", "failed"]
    assert Path("out/c.ome.tif").read_bytes() == before
    again = nr.run_batch(other, [folder], "out", options=nr.Options(overwrite=True))
    assert statuses(again) == ["done"] * 3


def test_names_never_collide_and_inputs_are_never_replaced(folder):
    Path("more").mkdir()
    for name in ("more/A.tif", "more/c_labels.tif"):
        Path(name).write_bytes(Path("in/c.tif").read_bytes())
    summary = nr.run_batch(nr.Recipe([nr.MQDP(edges=True)]), ["in", "more", "in/a.tif"], "out")
    assert statuses(summary) == ["done"] * 5
    assert len({path.name.lower() for path in Path("out").glob("*.tif")}) == 10

    Path("in/a.tif").rename("in/a.ome.tif")
    replacing = nr.Options(overwrite=True)
    assert (
        "is the input"
        in nr.run_batch(RECIPE, ["in/a.ome.tif"], "in", options=replacing).failures[0]
    )
    with pytest.raises(nr.RestoreError, match="is an input"):
        nr.run_batch(RECIPE, ["in"], "in")


def test_every_series_of_a_file_is_restored(folder):
    with tifffile.TiffWriter("two.ome.tif") as file:
        file.write(np.zeros((20, 30), np.uint8))
        file.write(np.ones((24, 30), np.uint8))
    nr.run_batch(RECIPE, ["two.ome.tif"], "out")
    assert [io.read(Path(f"out/two_s{n}.ome.tif"))[1].shape for n in (0, 1)] == [(20, 30), (24, 30)]


def test_a_full_disk_leaves_nothing_that_looks_finished(folder, monkeypatch):
    def fill(self, *arguments, **options):
        self.filehandle.write(b"half a file")
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(tifffile.TiffWriter, "write", fill)
        assert statuses(nr.run_batch(RECIPE, [folder], "out")) == ["failed"] * 3
    assert [path.suffix for path in Path("out").iterdir()] == [".csv"]
    assert statuses(nr.run_batch(RECIPE, [folder], "out")) == ["done"] * 3


def test_a_killed_batch_is_completed_by_a_rerun(folder, rng):
    for n in range(4):
        tifffile.imwrite(f"in/large{n}.tif", rng.integers(0, 99, (1200, 1200), np.uint8))
    arguments = ["mqdp", "in", "-o", "out", "--sigma", "5", "--edges", "--quiet"]
    script = "import sys; from napari_restore.cli import main; main(sys.argv[1:])"
    with subprocess.Popen([sys.executable, "-c", script, *arguments]) as process:
        while process.poll() is None and not Path("out/large0_labels.tif").exists():
            time.sleep(0.002)
        process.kill()
    assert not Path("out/large3.ome.tif").exists()
    for path in Path("out").glob("[!.]*.tif"):
        assert np.isfinite(tifffile.imread(path)).all()
    assert cli.main(arguments) == 0
    assert len(list(Path("out").iterdir())) == 2 * 7 + 1


def test_the_classifier_writes_one_table_for_a_folder(folder, monkeypatch):
    monkeypatch.chdir(folder)
    assert cli.main(["blur-classifier", ".", "-o", "types.csv"]) == 0
    rows = read_csv("types.csv")
    assert [row["file"] for row in rows] == ["'=b é.tif", "a.tif", "c.tif"]
    assert {row["blur_type"] for row in rows} == {"undetermined"}
    assert cli.main(["blur-classifier", ".", "-o", "types.csv"]) == 1


def test_a_blur_map_is_written_with_its_labels_and_table(folder, photograph):
    tifffile.imwrite("rgb.tif", np.dstack([photograph] * 3).astype(np.uint8))
    assert cli.main(["pm-net", "rgb.tif", "-o", "map.tif"]) == 0
    expected = nr.run(tifffile.imread("rgb.tif"), nr.PMNet(), axes="YXS")
    assert_array_equal(tifffile.imread("map.tif"), expected.image)
    assert_array_equal(tifffile.imread("map_labels.tif"), expected.labels)
    assert float(read_csv("map_table.csv")[0]["sharp_fraction"]) == expected.table.sharp_fraction[0]


def test_the_batch_widget_runs_a_folder(folder, dock, finish):
    widget = dock("batch")
    widget.adopt(RECIPE)
    finish(widget)
    assert "Choose a folder" in widget.status.value
    widget.inputs.value, widget.output.value = "in", "out"
    finish(widget)
    assert "3 done" in widget.status.value
    assert statuses(nr.run_batch(RECIPE, [folder], "out")) == ["skipped"] * 3


def test_a_resumed_summary_keeps_what_the_first_run_found(folder):
    recipe, options = nr.Recipe([nr.Simulate(noise=100)]), nr.Options(dtype="uint8")
    tifffile.imwrite("in/a.tif", np.arange(256, dtype=np.uint8).reshape(16, 16))
    first, second = (nr.run_batch(recipe, [folder], "out", options=options) for _ in range(2))
    assert "values were clipped" in str(first)
    assert str(second) == str(first).replace("done", "skipped")
    assert [row["message"] for row in second.rows] == [row["message"] for row in first.rows]


def test_results_beside_their_inputs_are_not_restored_again(folder):
    runs = [statuses(nr.run_batch(RECIPE, sorted(folder.glob("*.tif")), folder)) for _ in range(2)]
    assert runs == [["done"] * 3, ["skipped"] * 3]


def test_a_file_that_contradicts_the_recipes_axes_is_refused(folder):
    tifffile.imwrite("z.tif", np.ones((5, 9, 9), np.uint8), imagej=True, metadata={"axes": "ZYX"})
    recipe = nr.Recipe(RECIPE.methods, "TYX")
    assert "say which is right" in nr.run_batch(recipe, ["z.tif"], "out").failures[0]
    assert not nr.run_batch(recipe, ["z.tif"], "out", options=nr.Options(axes="TYX")).failures
