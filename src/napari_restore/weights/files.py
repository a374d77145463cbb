"""Safetensors files that say which model they hold. Nothing here unpickles."""

import json
import zlib
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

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


def shipped(model: str) -> Path:
    """Return the file of the weights that come with the package."""
    return Path(__file__).with_name(f"{model}.safetensors")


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


def read(path: Path, model: str) -> Stored:
    """Read a weights file of `model`.

    Raises
    ------
    RestoreError
        If the file is missing or damaged, or holds another model or format.
    """
    remedy = f"choose a file that `napari-restore train {model}` wrote."
    if not path.is_file():
        raise RestoreError(f"{path} is not a file; {remedy}")
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("model") != model:
                raise RestoreError(f"{path} holds no {model} weights; {remedy}")
            if metadata["format"] != _FORMAT:
                raise RestoreError(
                    f"{path} has format {metadata['format']}, and this version of napari-restore "
                    f"reads format {_FORMAT}; use the version that wrote it."
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
        if metadata["checksum"] != _checksum(arrays):
            raise ValueError("its checksum does not match")
        return Stored(arrays, *(json.loads(metadata[key]) for key in ("architecture", "training")))
    except RestoreError:
        raise
    except (SafetensorError, OSError, KeyError, TypeError, ValueError) as error:
        raise RestoreError(
            f"{path} is damaged or not a safetensors file ({error}); {remedy}"
        ) from error


def _checksum(arrays: dict[str, NDArray[Any]]) -> str:
    total = 0
    for name in sorted(arrays):
        total = zlib.crc32(arrays[name].tobytes(), total)
    return f"{total:08x}"
