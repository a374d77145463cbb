"""The command line. What a subcommand needs is imported when it runs, so that help is quick."""

import argparse
import gc
import logging
import sys
from collections.abc import Sequence
from importlib.metadata import version

from napari_restore.cli import comparing, psf, restoring, training
from napari_restore.params import RestoreError

_INTERRUPTED = 130
_OBJECTS_PER_COLLECTION = 20_000


def program() -> int:
    """Run `main` in a process of its own.

    Sweeping the objects of numba or torch for cycles, as they load and again at the exit, would
    take a quarter of a short run.
    """
    gc.set_threshold(_OBJECTS_PER_COLLECTION)
    status = main()
    gc.freeze()
    return status


def main(arguments: Sequence[str] | None = None) -> int:
    """Run ``napari-restore``, and return its exit status."""
    options = parser().parse_args(arguments)
    logging.getLogger("tifffile").setLevel(logging.CRITICAL)  # a damaged file gets our one line
    try:
        return int(options.command(options) or 0)
    except (RestoreError, OSError) as error:
        print(f"napari-restore: {error}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        return _INTERRUPTED


def parser() -> argparse.ArgumentParser:
    """Build the parser of all subcommands."""
    top = argparse.ArgumentParser(
        prog="napari-restore", description="Restore microscopy and medical images."
    )
    top.add_argument("--version", action="version", version=version("napari-restore"))
    commands = top.add_subparsers(required=True, metavar="COMMAND")
    for module in (restoring, psf, comparing, training):
        module.add_commands(commands)
    return top
