"""The ``compare`` subcommand."""

import argparse
from pathlib import Path
from typing import Any

from napari_restore import io
from napari_restore.cli import common
from napari_restore.comparison import Candidate, comparison_rows
from napari_restore.pipeline.axes import spacing_of
from napari_restore.tables import write_csv


def add_commands(commands: Any) -> None:
    """Add the subcommand."""
    command = common.add_command(
        commands, "compare", "Measure images against their source, and a truth if any.", _compare
    )
    add = command.add_argument
    add("inputs", type=Path, nargs="+", metavar="IN", help="The source, then its results.")
    add("--reference", type=Path, metavar="PATH", help="The truth, for PSNR, SSIM and NRMSE.")
    add("--fit", action="store_true", help="Fit shift, gain and offset to the reference first.")
    add("-o", "--output", type=Path, metavar="OUT", help="Also write the table to this .csv file.")
    common.add_geometry(command)


def _compare(options: argparse.Namespace) -> None:
    import pandas

    if options.output:
        common.check_free(options.output, options, [*options.inputs, options.reference or Path()])
    opened = [io.read(options.inputs[0], options.series), *map(io.read, options.inputs[1:])]
    header = opened[0][1]
    with common.progress_bar("Comparing", options) as progress:
        rows = comparison_rows(
            [
                Candidate(str(path), pixels, io.read_recipe(path))
                for path, (pixels, _) in zip(options.inputs, opened, strict=True)
            ],
            options.reference and io.read(options.reference)[0],
            options.axes or header.axes,
            options.spacing or spacing_of(header.steps, options.axes or header.axes),
            options.fit,
            progress,
        )
    common.tell([pandas.DataFrame(rows).to_string(index=False, na_rep="")], options)
    if options.output:
        write_csv(options.output, rows)
