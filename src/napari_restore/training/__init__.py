"""Training and fine-tuning of the learned methods. torch loads when a training starts."""

from napari_restore.training.session import train
from napari_restore.training.settings import Model, Settings

__all__ = ["Model", "Settings", "train"]
