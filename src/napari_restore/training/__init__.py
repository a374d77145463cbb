"""Training and fine-tuning of the learned methods. torch loads when a training starts."""

from napari_restore.training.session import train
from napari_restore.training.settings import Model, TrainingSettings

__all__ = ["Model", "TrainingSettings", "train"]
