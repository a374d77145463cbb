"""From a weights file to a network."""

from pathlib import Path

import torch

from napari_restore import weights
from napari_restore.algorithms.pm_net.network import Network
from napari_restore.params import RestoreError

MODEL = "pm-net"


def stored_network(path: Path | None) -> Network:
    """Return the network in a file, or the shipped one, ready for more training."""
    stored = weights.read(path or weights.shipped(MODEL), MODEL)
    try:
        network = Network(stored.architecture["widths"])
        network.load_state_dict({name: torch.from_numpy(a) for name, a in stored.arrays.items()})
    except (KeyError, RuntimeError, TypeError) as error:
        raise RestoreError(f"{path} does not fit its own architecture; train it again.") from error
    return network
