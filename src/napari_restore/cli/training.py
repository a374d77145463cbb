"""The ``train`` subcommand."""

import argparse
from typing import Any, get_args

from napari_restore.cli import common
from napari_restore.params import summary
from napari_restore.training import Model, TrainingSettings, train


def add_commands(commands: Any) -> None:
    """Add the subcommand."""
    command = common.add_command(commands, "train", summary(TrainingSettings), _train)
    command.add_argument("model", choices=get_args(Model))
    common.add_parameters(command, TrainingSettings)


def _train(options: argparse.Namespace) -> None:
    settings = common.settings_from(options, TrainingSettings)
    with common.progress_bar(f"Training {options.model}", options) as progress:
        record = train(options.model, settings, progress)
    lines = [f"{name.replace('_', ' ')}: {value}" for name, value in record.items()]
    common.tell([*lines, f"Wrote {settings.output}"], options)
