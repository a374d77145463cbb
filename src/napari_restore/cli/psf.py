"""The ``psf`` subcommand."""

import argparse
from pathlib import Path
from typing import Any

from napari_restore import io
from napari_restore.api import bare_recipe
from napari_restore.cli import common
from napari_restore.params import RestoreError
from napari_restore.pipeline.axes import checked_axes, spacing_of, trailing_steps, with_role
from napari_restore.psfs import Optics, describe_psf, psf_from_beads


def add_commands(commands: Any) -> None:
    """Add the subcommand."""
    command = common.add_command(
        commands, "psf", "Make a point spread function from optics or from beads.", _make
    )
    add = command.add_argument
    add("-o", "--output", type=Path, required=True, metavar="OUT", help="A .tif file.")
    source = command.add_mutually_exclusive_group().add_argument
    source("--like", type=Path, metavar="IMAGE", help="Take the voxel size from this image.")
    source("--beads", type=Path, metavar="IMAGE", help="Average these beads; ignore the optics.")
    common.add_geometry(command)
    common.add_parameters(command, Optics)


def _make(options: argparse.Namespace) -> None:
    source, spacing = options.beads or options.like, options.spacing
    common.check_free(options.output, options, [source] if source else [])
    if source:
        pixels, header = io.read(source, options.series)
        axes = with_role(checked_axes(options.axes or header.axes, pixels.shape), "Z")
        spacing = spacing or spacing_of(
            header.steps, axes if options.beads else "ZYX"["Z" not in axes :]
        )
    counts: list[int] = []
    if options.beads:
        psf, counts = psf_from_beads(pixels, axes=axes, spacing=spacing)
    elif spacing and None not in spacing:
        psf = common.settings_from(options, Optics).psf(spacing)
    else:
        raise RestoreError("The voxel size is unknown; give --spacing Z Y X in micrometres.")
    letters = psf.axes or ""
    steps = trailing_steps(psf.spacing)
    about = io.Header(psf.values.shape, letters, steps=steps)
    io.write(
        options.output, psf.values, about, bare_recipe([], letters, spacing_of(steps, letters))
    )
    common.tell([*describe_psf(psf, counts), f"Wrote {options.output}"], options)
