"""How the blur classifier learns."""

import math
from typing import NamedTuple

import numpy as np
import torch
from numpy.random import Generator
from torch import Tensor, nn
from torch.nn import functional

from napari_restore.algorithms.blur_classifier import network
from napari_restore.algorithms.blur_classifier.features import DIRECTIONS, features
from napari_restore.algorithms.blur_classifier.spectra import spectrum_of
from napari_restore.algorithms.blur_classifier.verdicts import stored_arrays
from napari_restore.attachments import Weights
from napari_restore.contract import Task
from napari_restore.numerics.devices import chosen_device
from napari_restore.training import sources
from napari_restore.training.loop import Course
from napari_restore.training.settings import TrainingSettings
from napari_restore.training.uniform_blur import example, widefield_example

_WIDTH = 72
_BATCH = 128
_WIDEFIELD_STEP = 3
_VALIDATION_SHARE = 0.05
_LEAST_VALIDATED = 300  # fewer would set the confidence by chance
_MOST_FOR_RANGES = 4000
_TEMPERATURES = np.geomspace(0.5, 4, 43).tolist()


class Pool(NamedTuple):
    """The features of simulated images, and their `Truth`s, with a row for each."""

    overall: Tensor
    directional: Tensor
    truths: Tensor


class BlurTypeCourse(Course):
    """The blur classifier, on simulated blur."""

    network: nn.ParameterDict

    def __init__(self, settings: TrainingSettings, task: Task) -> None:
        self._device, is_fresh = chosen_device(settings.device), settings.start != "shipped"
        given = Weights.of(settings.weights) if settings.weights else None
        stored = {} if is_fresh else stored_arrays(given)
        self._training, self._validation = pools(settings, task)
        tensors = {name: torch.tensor(array) for name, array in stored.items()}
        self.network = nn.ParameterDict(
            {
                name: nn.Parameter(tensor, name.endswith(("_weight", "_bias")))
                for name, tensor in (tensors or _first_tensors(self._training)).items()
            }
        ).to(self._device)
        self.architecture = {"width": len(self.network["ray_bias"])}
        self.rate = 3e-3 if is_fresh else 3e-4

    def loss(self, rng: Generator, done: float) -> Tensor:
        chosen = torch.from_numpy(rng.integers(len(self._training.truths), size=_BATCH))
        overall, directional, truths = (t[chosen].to(self._device).float() for t in self._training)
        labels, lengths, degrees, radii = truths.T
        if rng.random() < 0.5:  # the mirror image
            directional, degrees = directional.flip(1).roll(1, 1), -degrees
        outputs = network.forward(dict(self.network), overall, directional, torch)
        moves, has_radius = lengths.isfinite(), radii.isfinite()
        steps = (
            torch.arange(DIRECTIONS, device=self._device) - degrees[moves, None] * DIRECTIONS / 180
        )
        nearness = (40 * torch.cos(2 * math.pi * steps / DIRECTIONS)).softmax(1)
        errors: Tensor = (
            functional.cross_entropy(outputs.classes, labels.long(), reduction="sum")
            + functional.cross_entropy(outputs.directions[moves], nearness, reduction="sum") / 2
            + (outputs.log_length[moves] - lengths[moves].log()).abs().sum()
            + (outputs.log_radius[has_radius] - radii[has_radius].log()).abs().sum()
        )
        return errors / _BATCH

    @torch.no_grad()
    def finish(self) -> tuple[dict[str, Tensor], dict[str, float]]:
        overall, directional, truths = (t.to(self._device).float() for t in self._validation)
        logits = network.forward(dict(self.network), overall, directional, torch).classes
        labels = truths[:, 0].long()
        temperature = min(
            _TEMPERATURES, key=lambda t: float(functional.cross_entropy(logits / t, labels))
        )
        self.network["temperature"].fill_(temperature)
        accuracy = float((logits.argmax(1) == labels).float().mean())
        return dict(self.network), {"validation accuracy": round(accuracy, 4)}


def pools(settings: TrainingSettings, task: Task) -> tuple[Pool, Pool]:
    """Simulate the examples to train on, and others from other pictures to validate on."""
    loading, first, second = task.split([0.1, 1, _VALIDATION_SHARE])
    kept, held = sources.load(settings, loading)
    count = max(math.ceil(settings.examples * _VALIDATION_SHARE), _LEAST_VALIDATED)
    training = _pool(kept, range(settings.examples), settings.seed, first)
    numbers = range(settings.examples, settings.examples + count)
    return training, _pool(held, numbers, settings.seed, second)


def _pool(pictures: sources.Sources, numbers: range, seed: int, task: Task) -> Pool:
    def row(number: int, _: Task) -> tuple[np.ndarray, ...]:
        make = example if number % _WIDEFIELD_STEP else widefield_example
        plane, truth = make(pictures, np.random.default_rng([seed, number, 2]))
        overall, directional = features([spectrum_of(plane)])
        return overall[0], directional[0].astype(np.float16), np.array(truth, np.float32)

    columns = zip(*task.map(row, numbers), strict=True)
    return Pool(*(torch.from_numpy(np.stack(column)) for column in columns))


def _first_tensors(pool: Pool) -> dict[str, Tensor]:
    tensors = {
        name: torch.randn(shape) / math.sqrt(shape[0]) if len(shape) == 2 else torch.zeros(shape)
        for name, shape in network.shapes(_WIDTH).items()
    }
    for name, values in (("overall", pool.overall), ("directional", pool.directional)):
        rows = values[:_MOST_FOR_RANGES].flatten(0, -2).float().numpy()
        low, high = torch.from_numpy(np.quantile(rows, (0.001, 0.999), axis=0)).float()
        tensors |= {f"{name}_low": low, f"{name}_span": (high - low).clamp(min=1e-3)}
    return tensors | {"temperature": torch.ones(())}
