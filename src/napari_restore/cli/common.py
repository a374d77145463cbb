"""What the subcommands share: options from parameter declarations, and the progress bar."""

import argparse
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from typing import Any, TypeVar

from napari_restore.jobs import attachment_from
from napari_restore.params import RestoreError, Settings, parameters

SettingsT = TypeVar("SettingsT", bound=Settings)


def add_command(
    commands: Any, name: str, summary: str, work: Callable[[argparse.Namespace], int | None]
) -> argparse.ArgumentParser:
    """Add a subcommand that calls `work`."""
    command: argparse.ArgumentParser = commands.add_parser(name, help=summary, description=summary)
    command.set_defaults(command=work)
    command.add_argument("--quiet", action="store_true", help="Show nothing but errors.")
    return command


def add_geometry(command: argparse.ArgumentParser) -> None:
    """Add the options that correct what a file says."""
    add = command.add_argument
    add("--axes", help="A letter for each axis, such as ZYX or TCYX. Default: from the file.")
    add(
        "--spacing",
        type=float,
        nargs="+",
        metavar="UM",
        help="Micrometres per pixel along each spatial axis. Default: from the file.",
    )
    add("--series", type=int, help="Which image of a file that holds several, counted from 0.")
    add("--overwrite", action="store_true", help="Replace existing results.")


def add_parameters(command: argparse.ArgumentParser, settings: type) -> None:
    """Add an option for each field of a `Settings` class."""
    group = command.add_argument_group("parameters")
    for parameter in parameters(settings):
        reading: dict[str, Any] = {"type": parameter.kind, "choices": parameter.choices or None}
        default = f" Default: {'auto' if parameter.default is None else parameter.default}."
        if parameter.is_attachment or parameter.kind is Path:
            reading, default = {"type": Path, "metavar": "PATH"}, ""
        if parameter.many:
            reading["nargs"] = "+"
        if parameter.kind is bool:
            reading = {"action": argparse.BooleanOptionalAction}
        group.add_argument(
            *["-o"] * (parameter.name == "output"),
            f"--{parameter.name.replace('_', '-')}",
            default=parameter.default,
            required=parameter.required,
            help=(parameter.help + default).replace("%", "%%"),
            **reading,
        )


def settings_from(options: argparse.Namespace, settings: type[SettingsT]) -> SettingsT:
    """Return the settings that parsed options describe."""
    values = {}
    declaring: type = settings
    for parameter in parameters(declaring):
        value = getattr(options, parameter.name)
        is_file = parameter.is_attachment and value is not None
        values[parameter.name] = attachment_from(value, parameter.kind) if is_file else value
    return settings(**values)


def check_free(path: Path, options: argparse.Namespace, inputs: list[Path]) -> None:
    """Raise `RestoreError` unless `path` is new or may be replaced."""
    if path.exists() and any(each.exists() and path.samefile(each) for each in inputs):
        raise RestoreError(f"{path} is the input; choose another name for the result.")
    if path.exists() and not options.overwrite:
        raise RestoreError(f"{path} exists; choose another name, or add --overwrite.")


@contextmanager
def progress_bar(title: str, options: argparse.Namespace) -> Iterator[Callable[[float], None]]:
    """Provide a progress callback that draws a bar, from its first call on."""
    from tqdm import tqdm

    look = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
    with ExitStack() as stack:

        @cache
        def bar() -> Any:
            made = tqdm(desc=title, total=100, bar_format=look, disable=options.quiet)
            return stack.enter_context(made)

        yield lambda done: bar().update(max(int(100 * done) - bar().n, 0))


def tell(lines: list[str], options: argparse.Namespace) -> None:
    """Print lines, unless the command is to be quiet."""
    if not options.quiet:
        print("\n".join(lines))
