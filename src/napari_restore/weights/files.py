"""Safetensors files that say which model they hold. Nothing here unpickles."""

import json
import zlib
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError
from safetensors.numpy import load, save

from napari_restore.attachments import Weights
from napari_restore.params import RestoreError

_FORMAT = "1"


@dataclass(frozen=True)
class Stored:
    """The content of a weights file.

    Attributes
    ----------
    arrays
        The parameters, by name.
    architecture
        JSON values that the network is built from.
    training
        JSON values that say how it was trained.
    """

    arrays: dict[str, NDArray[Any]]
    architecture: dict[str, Any]
    training: dict[str, Any]


@cache
def shipped(model: str) -> Weights:
    """Return the weights that come with the package."""
    return Weights.of(Path(__file__).with_name(f"{model}.safetensors"))


def write(path: Path, model: str, stored: Stored) -> None:
    """Write a weights file, which appears whole or not at all."""
    arrays = {name: np.asarray(array, order="C") for name, array in stored.arrays.items()}
    metadata = {
        "model": model,
        "format": _FORMAT,
        "architecture": json.dumps(stored.architecture),
        "training": json.dumps(stored.training),
        "checksum": _checksum(arrays),
    }
    with TemporaryDirectory(dir=path.parent, prefix=".saving-") as folder:
        draft = Path(folder, "draft")
        draft.write_bytes(save(arrays, metadata))
        draft.replace(path)


def read(file: Weights, model: str) -> Stored:
    """Unpack a weights file of `model`.

    Raises
    ------
    RestoreError
        If the file is damaged, or holds another model or format.
    """
    remedy = "choose a file that `napari-restore train` wrote."
    try:
        arrays = load(file.content)
        # safetensors gives the metadata of files on disk only. They are in the JSON header.
        header = file.content[8 : 8 + int.from_bytes(file.content[:8], "little")]
        metadata = json.loads(header).get("__metadata__") or {}
        if metadata.get("model") != model:
            raise RestoreError(f"{file.name} holds no {model} weights; {remedy}")
        if metadata["format"] != _FORMAT:
            raise RestoreError(
                f"{file.name} has format {metadata['format']}, and this version of napari-restore "
                f"reads format {_FORMAT}; use the version that wrote it."
            )
        if metadata["checksum"] != _checksum(arrays):
            raise ValueError("its checksum does not match")
        if not all(np.isfinite(array).all() for array in arrays.values()):
            raise ValueError("it holds NaN or infinite values")
        return Stored(arrays, *(json.loads(metadata[key]) for key in ("architecture", "training")))
    except RestoreError:
        raise
    except (SafetensorError, KeyError, TypeError, ValueError) as error:
        raise RestoreError(
            f"{file.name} is damaged or not a safetensors file ({error}); {remedy}"
        ) from error


def _checksum(arrays: dict[str, NDArray[Any]]) -> str:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), total)
    return f"{total:08x}"
