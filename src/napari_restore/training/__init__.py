"""Training and fine-tuning of the learned methods. torch loads when a training starts."""

from napari_restore.training.settings import Model, TrainingSettings
from napari_restore.training.trainer import train

__all__ = ["Model", "TrainingSettings", "train"]
