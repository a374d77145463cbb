"""Random choices that the simulations share."""

import math
from collections.abc import Sequence
from typing import TypeVar

import numpy as np
from numpy.random import Generator
from PIL import Image

from napari_restore.contract import Pixels

ItemT = TypeVar("ItemT")


def log_uniform(low: float, high: float, rng: Generator) -> float:
    """Return a number whose logarithm is evenly distributed."""
    return math.exp(rng.uniform(math.log(low), math.log(high)))


def one_of(items: Sequence[ItemT], rng: Generator) -> ItemT:
    """Return any of the items."""
    return items[int(rng.integers(len(items)))]


def smooth_field(shape: Sequence[int], scale: float, rng: Generator) -> Pixels:
    """Return a random plane of about unit variance that changes over `scale` pixels."""
    knots = rng.standard_normal([int(length / scale) + 2 for length in shape], np.float32)
    return np.asarray(Image.fromarray(knots).resize((shape[1], shape[0]), Image.Resampling.BICUBIC))
