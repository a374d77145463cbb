"""The package as users get it: built, installed, and run outside the checkout."""

import os
import subprocess
import sys
from pathlib import Path

import pytest
import tifffile

CHECKOUT = Path(__file__).parents[1]
OPEN_SAMPLES = """
import napari_restore, npe2
plugin = npe2.PluginManifest.from_distribution("napari-restore").contributions
commands = {command.id: command.python_name for command in plugin.commands}
for sample in plugin.sample_data:
    assert npe2.manifest.utils.import_python_name(commands[sample.command])()
print(napari_restore.__file__)
"""


def python(*arguments, **options):
    return subprocess.check_output([sys.executable, *map(str, arguments)], text=True, **options)


@pytest.mark.parametrize("source", ["wheel", "git"])
def test_installed_package_runs(source, tmp_path):
    if source == "wheel":  # built from the sdist, as a release is
        python("-m", "build", "--no-isolation", "--outdir", tmp_path, CHECKOUT)
        (requirement,) = tmp_path.glob("*.whl")
    elif (CHECKOUT / ".git").exists():
        requirement = f"git+{CHECKOUT.as_uri()}"
    else:
        pytest.skip("not a git checkout")
    site = tmp_path / "site"
    python("-m", "pip", "install", "--no-deps", "--no-build-isolation", "-t", site, requirement)

    outside = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(site)}}
    assert Path(python("-c", OPEN_SAMPLES, **outside).strip()).is_relative_to(site)
    sample = site / "napari_restore" / "sample_data" / "shaken.ome.tif"
    python(site / "bin" / "napari-restore", "lpg-pca", sample, "-o", "out.tif", **outside)
    assert tifffile.imread(tmp_path / "out.tif").shape == tifffile.imread(sample).shape
