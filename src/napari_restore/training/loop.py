"""The training loop of both models: seeded, resumable and bounded in time."""

import time
from abc import ABC, abstractmethod
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn

from napari_restore import weights
from napari_restore.attachments import Weights
from napari_restore.contract import Task
from napari_restore.params import RestoreError
from napari_restore.training.settings import TrainingSettings

_WARM_UP, _FALLING_SHARE = 0.03, 0.7
_CHECKPOINT_SECONDS = 60


class Course(ABC):
    """A network, and what it learns from.

    Attributes
    ----------
    network
        The network, on its device.
    architecture
        The JSON values that the network is built from.
    rate, decay
        The highest learning rate, and the power of the curve along which it falls to zero.
    """

    network: nn.Module
    architecture: dict[str, Any]
    rate: float
    decay = 1

    @abstractmethod
    def loss(self, rng: Generator, done: float) -> Tensor:
        """Return the loss on a random batch, when a fraction `done` of the training has passed."""

    @abstractmethod
    def finish(self) -> tuple[dict[str, Tensor], dict[str, float]]:
        """Calibrate the network; return the tensors to store and the validation scores."""


@dataclass
class Position:
    """How far a training has come."""

    steps: int = 0
    seconds: float = 0.0


def follow(model: str, course: Course, settings: TrainingSettings, task: Task) -> Position:
    """Train until the steps or the minutes are used up, leaving a checkpoint."""
    parameters = list(course.network.parameters())
    groups = [
        {"params": [p for p in parameters if p.ndim > 1], "weight_decay": 0.03},
        {"params": [p for p in parameters if p.ndim <= 1], "weight_decay": 0.0},
    ]
    optimiser = torch.optim.AdamW(groups, betas=(0.9, 0.99), fused=True)
    position = _restore(model, course, optimiser, settings) if settings.resume else Position()
    highest_rate = settings.learning_rate or course.rate
    began, saved = time.monotonic() - position.seconds, position.seconds
    try:
        while True:
            time_used = position.seconds / (60 * settings.minutes)
            done = position.steps / settings.steps if settings.steps else time_used
            if max(done, time_used) >= 1:
                return position
            task.report(max(done, time_used))
            falling = ((1 - done) / _FALLING_SHARE) ** course.decay
            for group in optimiser.param_groups:
                group["lr"] = highest_rate * min(0.05 + done / _WARM_UP, 1, falling)
            # A generator for each step leaves no random state for the checkpoint to hold.
            loss = course.loss(np.random.default_rng([settings.seed, position.steps]), done)
            optimiser.zero_grad()
            torch.autograd.backward(loss)
            if nn.utils.clip_grad_norm_(parameters, 1.0).isfinite():
                optimiser.step()
            position.steps, position.seconds = position.steps + 1, time.monotonic() - began
            if position.seconds > saved + _CHECKPOINT_SECONDS:
                _save(model, course, optimiser, position, settings)
                saved = position.seconds
    finally:
        if position.steps:  # or a start that fails would destroy an earlier checkpoint
            _save(model, course, optimiser, position, settings)


def as_arrays(tensors: dict[str, Tensor]) -> dict[str, Any]:
    """Return tensors as NumPy arrays."""
    return {name: tensor.detach().cpu().numpy() for name, tensor in tensors.items()}


def _save(
    model: str,
    course: Course,
    optimiser: torch.optim.Optimizer,
    position: Position,
    settings: TrainingSettings,
) -> None:
    tensors = dict(course.network.state_dict())
    for number, moments in optimiser.state_dict()["state"].items():
        tensors |= {f"{number}/{name}": moment for name, moment in moments.items()}
    stored = weights.Stored(as_arrays(tensors), course.architecture, asdict(position))
    weights.write(settings.checkpoint, f"{model} checkpoint", stored)


def _restore(
    model: str, course: Course, optimiser: torch.optim.Optimizer, settings: TrainingSettings
) -> Position:
    stored = weights.read(Weights.of(settings.checkpoint), f"{model} checkpoint")
    names = {name for name in stored.arrays if "/" not in name}
    if stored.architecture != course.architecture or names != set(course.network.state_dict()):
        raise RestoreError(
            f"{settings.checkpoint} holds another network; resume with the settings and the "
            "version of napari-restore that began it."
        )
    tensors = {name: torch.from_numpy(array) for name, array in stored.arrays.items()}
    course.network.load_state_dict({name: tensors[name] for name in names})
    parameters = [p for group in optimiser.param_groups for p in group["params"]]
    state: dict[int, dict[str, Tensor]] = {}
    for key in (key for key in tensors if "/" in key):
        number, name = key.split("/")
        moment = tensors[key]
        if name != "step":  # the fused optimiser needs moments laid out like their parameter
            moment = torch.empty_like(parameters[int(number)]).copy_(moment)
        state.setdefault(int(number), {})[name] = moment
    optimiser.load_state_dict(optimiser.state_dict() | {"state": state})
    return Position(**stored.training)
