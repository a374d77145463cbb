"""The manual's examples run, and its links lead somewhere."""

import re
import shlex
from pathlib import Path

import numpy as np
import pytest
import tifffile
from PIL import Image

import napari_restore as nr
from napari_restore import cli, io

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
EXAMPLES = re.compile(r"```(python|sh)\n(.*?)```", re.DOTALL)
# Training has tests of its own.
RUNNABLE = [
    p
    for p in PAGES
    if EXAMPLES.search(p.read_text("utf-8")) and p.stem not in ("training", "benchmarks")
]


@pytest.fixture
def names(tmp_path, monkeypatch, degraded, photograph, rng):
    """The variables and files that the examples take for granted."""
    monkeypatch.chdir(tmp_path)
    stack = tifffile.imread(ROOT / "sample_data" / "cells.ome.tif")[:, 6:14, :64, :64]
    sizes = {"PhysicalSizeZ": 0.3, "PhysicalSizeY": 0.1, "PhysicalSizeX": 0.1}
    Path("raw").mkdir()
    for name in ("cells.tif", "denoised.tif", "raw/a.tif"):
        tifffile.imwrite(name, stack, ome=True, metadata={"axes": "CZYX", **sizes})
    tifffile.imwrite("stack.tif", stack[0])
    Image.fromarray(degraded.astype(np.uint8)).save("photo.png")
    io.write(Path("ct.nii.gz"), stack[0], io.Header(stack[0].shape, "ZYX"), {})
    bead = np.exp(-np.sum(np.square(np.indices((15, 41, 41)).T - (7, 20, 20)), axis=-1) / 8).T
    return {
        "nr": nr,
        "np": np,
        "image": degraded,
        "truth": photograph[: len(degraded), : degraded.shape[1]],
        "mask": np.ones(degraded.shape, bool),
        "stack": stack,
        "volume": stack[0],
        "movie": np.array([degraded] * 2),
        "beads": rng.poisson(10 + 900 * bead),
    }


@pytest.mark.parametrize("page", RUNNABLE, ids=lambda page: page.stem)
def test_examples_run(page, names):
    ran = 0
    for language, code in EXAMPLES.findall(page.read_text("utf-8")):
        if language == "python":
            exec(code, names)
            ran += 1
        for line in code.splitlines() if language == "sh" else ():
            program, *words = shlex.split(line, comments=True)
            if program == "napari-restore" and "--help" not in words:
                assert cli.main([*words, "--overwrite", "--quiet"]) == 0, line
                ran += 1
    assert ran


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_links_lead_somewhere(page):
    for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / path if path else page
        assert target.exists(), path
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", h).lower().replace(" ", "-") for h in headings]
