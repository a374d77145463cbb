"""One training, from its settings to its weights file."""

from collections.abc import Callable
from typing import Any, get_args

from napari_restore.attachments import Weights
from napari_restore.contract import Task
from napari_restore.params import RestoreError
from napari_restore.training.settings import Model, TrainingSettings


def train(
    model: Model, settings: TrainingSettings, progress: Callable[[float], None] | None = None
) -> dict[str, Any]:
    """Train a model and write its weights to ``settings.output``.

    Parameters
    ----------
    model
        ``"pm-net"`` or ``"blur-classifier"``.
    settings
        The data, the start and the budget.
    progress
        Called with the fraction done. If it raises, the training stops and can be resumed.

    Returns
    -------
    dict
        The seed, the steps and seconds taken, and the scores on the validation images. The
        weights file holds the same record.

    Raises
    ------
    RestoreError
        If the data, the starting weights or the checkpoint cannot be used.
    """
    _check(model, settings)
    import torch

    from napari_restore import weights
    from napari_restore.training.blur_maps import BlurMapCourse
    from napari_restore.training.blur_types import BlurTypeCourse
    from napari_restore.training.loop import as_arrays, follow

    whole = Task(progress) if progress else Task()
    preparing, learning = whole.split([1, 9])
    torch.manual_seed(settings.seed)
    course = (BlurMapCourse if model == "pm-net" else BlurTypeCourse)(settings, preparing)
    position = follow(model, course, settings, learning)
    tensors, scores = course.finish()
    if not all(tensor.isfinite().all() for tensor in tensors.values()):
        raise RestoreError("The training diverged; start again with a lower learning rate.")
    record = {"seed": settings.seed, "steps": position.steps, "seconds": round(position.seconds)}
    stored = weights.Stored(as_arrays(tensors), course.architecture, record | scores)
    weights.write(settings.output, model, stored)
    whole.report(1)
    return stored.training


def _check(model: str, settings: TrainingSettings) -> None:
    if model not in get_args(Model):
        raise RestoreError(f"There is no model {model!r}; choose {' or '.join(get_args(Model))}.")
    output = settings.output
    if output.suffix != ".safetensors" or output.is_dir() or not output.parent.is_dir():
        raise RestoreError(
            f"{output} cannot be written; name a .safetensors file in an existing folder."
        )
    if not (settings.masked or settings.photographs or settings.micrographs):
        raise RestoreError(
            "There are no images to train on; give masked, photographs or micrographs."
        )
    if settings.weights and settings.start != "shipped":
        raise RestoreError(f"The start is both {settings.start} and {settings.weights}; give one.")
    if settings.weights:
        Weights.of(settings.weights)  # refuses a missing file before the images are read
    if settings.start == "imagenet" and model != "pm-net":
        raise RestoreError("Only PM-Net can start from ImageNet; start from shipped or random.")
    if settings.subnets > 1 and settings.start == "shipped":
        raise RestoreError("A trained model keeps its subnets; start from imagenet or random.")
    if settings.resume and not settings.checkpoint.is_file():
        raise RestoreError(f"There is no checkpoint {settings.checkpoint}; start without resume.")
