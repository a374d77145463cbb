"""A subcommand for each method, and ``replay``."""

import argparse
import sys
from dataclasses import fields
from pathlib import Path
from typing import Any

from napari_restore import io
from napari_restore.attachments import PSF, Region, Weights
from napari_restore.auto import METHODS
from napari_restore.batch import FORMATS, measures_only, run_batch
from napari_restore.cli import common
from napari_restore.estimates import account
from napari_restore.jobs import Job, Options, attachment_from
from napari_restore.params import summary
from napari_restore.recipes import Recipe

_ATTACHMENTS: dict[str, Any] = {"psf": PSF, "region": Region, "weights": Weights}


def add_commands(commands: Any) -> None:
    """Add the subcommands."""
    for method in METHODS:
        command = common.add_command(commands, method.name, summary(method), _apply_method)
        command.set_defaults(method=method)
        _add_files(command)
        common.add_parameters(command, method)
    command = common.add_command(commands, "replay", "Apply a saved recipe to files.", _replay)
    command.add_argument("recipe", type=Path, metavar="RECIPE", help="A .json or a result file.")
    _add_files(command)
    command.add_argument(
        "--no-earlier",
        dest="earlier",
        action="store_false",
        help="Leave out the steps that made the result's source in napari.",
    )
    for name in _ATTACHMENTS:
        command.add_argument(
            f"--{name}", type=Path, metavar="PATH", help="In place of the recipe's."
        )


def _add_files(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("inputs", type=Path, nargs="+", metavar="IN", help="Image files, or folders of them.")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help="A folder; or for one image a .tif, .ome.zarr, .nii.gz or .png file; "
        "or for the classifier a .csv file.",
    )
    common.add_geometry(command)
    add("--format", choices=FORMATS, default="auto", help="Of the results in a folder.")
    add(
        "--dtype",
        choices=("uint8", "uint16", "int16", "int32"),
        help="Round and clip the result to this type. Default: float32.",
    )
    add("--threads", type=int, help="Default: one for each core.")
    add("--scheduler", metavar="ADDRESS", help="A dask.distributed scheduler to do the work.")


def _apply_method(options: argparse.Namespace) -> int:
    return _apply(Recipe([common.settings_from(options, options.method)]), options)


def _replay(options: argparse.Namespace) -> int:
    paths = {name: path for name in _ATTACHMENTS if (path := getattr(options, name))}
    given = {name: attachment_from(path, _ATTACHMENTS[name]) for name, path in paths.items()}
    return _apply(Recipe.load(options.recipe, earlier=options.earlier, **given), options)


def _apply(recipe: Recipe, options: argparse.Namespace) -> int:
    how = Options(**{field.name: getattr(options, field.name) for field in fields(Options)})
    title = ", ".join(method.title for method in recipe.methods)
    output, (source, *others) = options.output, options.inputs
    is_many = others or (source.is_dir() and io.images_in(source) != [source])
    is_folder = not output.suffix or (output.is_dir() and ".zarr" not in output.suffix.lower())
    if is_many or is_folder or measures_only(recipe):
        with common.progress_bar(title, options) as progress:
            outcome = run_batch(
                recipe,
                options.inputs,
                output,
                series=options.series,
                format=options.format,
                options=how,
                progress=progress,
            )
        for message in outcome.failures:
            print(f"napari-restore: {message}", file=sys.stderr)
        common.tell([str(outcome)], options)
        return int(bool(outcome.failures))

    job = Job(recipe, source, options.series, output, how)
    read = [source, *(path for name in _ATTACHMENTS if (path := getattr(options, name, None)))]
    job.check_outputs([path for path in read if path.exists()], resuming=False)
    with common.progress_bar(title, options) as progress:
        done = job.restore(progress)
    lines = account(done.recipe, done.rows)
    common.tell([*lines, *(f"Wrote {path}" for path in done.written)], options)
    if done.clipped:
        print(f"{done.clipped} values were clipped to fit; float32 keeps them.", file=sys.stderr)
    return 0
