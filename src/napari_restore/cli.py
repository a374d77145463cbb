"""The command line: a subcommand for each method, built from its parameters."""

import argparse
import logging
import sys
from collections.abc import Sequence
from dataclasses import replace
from importlib.metadata import version
from pathlib import Path
from typing import Any

from napari_restore.algorithms import METHODS
from napari_restore.api import run
from napari_restore.contract import Filter
from napari_restore.estimates import describe
from napari_restore.params import RestoreError, parameters, summary
from napari_restore.pipeline.axes import checked_axes, checked_spacing, spatial_axes

_INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    """Run ``napari-restore``, and return its exit status."""
    options = parser().parse_args(arguments)
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # a damaged file gets our one line
    try:
        _restore_file(method_from(options), options)
    except (RestoreError, OSError) as error:
        print(f"napari-restore: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED
    return 0


def parser() -> argparse.ArgumentParser:
    """Build the parser of all subcommands."""
    top = argparse.ArgumentParser(
        prog="napari-restore", description="Restore microscopy and medical images."
    )
    top.add_argument("--version", action="version", version=version("napari-restore"))
    commands = top.add_subparsers(required=True, metavar="METHOD")
    for method in METHODS:
        command = commands.add_parser(
            method.name, help=summary(method), description=summary(method)
        )
        command.set_defaults(method=method)
        _add_file_options(command)
        group = command.add_argument_group(f"{method.title} parameters")
        for parameter in parameters(method):
            default = "auto" if parameter.default is None else parameter.default
            reading: dict[str, Any] = {"type": parameter.kind, "choices": parameter.choices or None}
            if parameter.many:
                reading["nargs"] = "+"
            if parameter.kind is bool:
                reading = {"action": argparse.BooleanOptionalAction}
            group.add_argument(
                f"--{parameter.name.replace('_', '-')}",
                default=parameter.default,
                help=f"{parameter.help} Default: {default}.".replace("%", "%%"),
                **reading,
            )
    return top


def method_from(options: argparse.Namespace) -> Filter[Any]:
    """Return the method that parsed options describe."""
    values = {p.name: getattr(options, p.name) for p in parameters(options.method)}
    method: Filter[Any] = options.method(**values)
    return method


def _add_file_options(command: argparse.ArgumentParser) -> None:
    add = command.add_argument
    add("input", type=Path, metavar="IN", help="A TIFF, PNG or JPEG file.")
    add(
        "-o",
        "--output",
        type=Path,
        required=True,
        metavar="OUT",
        help="The result: .tif (float32, with calibration) or .png (rounded to the input's type).",
    )
    add("--axes", help="A letter for each axis, such as ZYX or TCYX. Default: from the file.")
    add(
        "--spacing",
        type=float,
        nargs="+",
        metavar="UM",
        help="Micrometres per pixel along each spatial axis. Default: from the file.",
    )
    add("--series", type=int, help="Which image of a file that holds several, counted from 0.")
    add("--threads", type=int, help="Default: one for each core.")
    add("--overwrite", action="store_true", help="Replace existing results.")
    add("--quiet", action="store_true", help="Show neither progress nor estimates.")


def _restore_file(method: Filter[Any], options: argparse.Namespace) -> None:
    from tqdm import tqdm

    from napari_restore import io

    output: Path = options.output
    stem = output.stem.removesuffix(".ome")
    kernel_output, labels_output = (
        output.with_name(f"{stem}_{x}.tif") for x in ("kernel", "labels")
    )
    pixels, header = io.read(options.input, options.series)
    axes = checked_axes(options.axes or header.axes, pixels.shape)
    given = checked_spacing(options.spacing, axes) or ()
    steps = {**header.steps, **dict(zip(spatial_axes(axes), given, strict=False))}
    header = replace(header, axes=axes, steps=steps)
    io.check_writable(output, header)
    for path in (
        [output] + [kernel_output] * method.gives_kernel + [labels_output] * method.gives_labels
    ):
        if path.exists() and path.samefile(options.input):
            raise RestoreError(f"{path} is the input; choose another name for the result.")
        if path.exists() and not options.overwrite:
            raise RestoreError(f"{path} exists; choose another name, or add --overwrite.")

    look = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with tqdm(desc=method.title, total=100, bar_format=look, disable=options.quiet) as bar:
        result = run(
            pixels,
            method,
            axes=axes,
            spacing=header.spacing,
            progress=lambda done: bar.update(int(100 * done) - bar.n),
            threads=options.threads,
        )
    clipped = io.write(output, result.image, header, result.recipe)
    lines = [*describe(result.recipe["steps"][-1]), f"Wrote {output}"]
    if result.kernel is not None and result.kernel_axes is not None:
        kernel_header = io.Header(result.kernel.shape, result.kernel_axes, steps=steps)
        io.write(kernel_output, result.kernel, kernel_header, result.recipe)
        lines.append(f"Wrote {kernel_output}")
    if result.labels is not None:
        labels_header = io.Header(result.labels.shape, axes.replace("S", ""), steps=steps)
        io.write(labels_output, result.labels, labels_header, result.recipe)
        lines.append(f"Wrote {labels_output}")
    if not options.quiet:
        print("\n".join(lines))
    if clipped:
        print(f"{clipped} values were clipped to fit PNG; a .tif keeps them.", file=sys.stderr)
